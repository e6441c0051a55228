# %% [markdown]
# (ch-credit_thresholds)=
# # Credit and thresholds
#
# A woman who would have paid every bill applies for credit, and the bank's model turns her down.
# Does it make such mistakes more often for women than for men? Would it help to hide her sex from
# it? And if the bank lowered the bar for women, who would pay?
#
# ```{admonition} Objectives
# :class: tip
# - Measure a model's accuracy and its two kinds of error for each group.
# - See why removing the sensitive attribute need not remove a disparity.
# - Choose a threshold that gives equal opportunity, and count its price.
#
# You need to know that a classifier gives each person a score, and nothing about twins.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 1234
n_simulated = 200_000
n_seeds = 20

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import plotly.graph_objects as go
from scipy.stats import norm
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, precision_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

from fairtwin.chapter import claim, emit, record, show_figure, show_table
from fairtwin.classifiers import predict_scores
from fairtwin.datasets import load_credit, load_published
from fairtwin.metrics import (
    MetricFrame,
    calibration_curves,
    confusion_counts,
    false_positive_rate,
    matching_threshold,
    roc_curves,
    selection_rate,
    threshold_sweep,
    true_positive_rate,
)
from fairtwin.plots import (
    PALETTE,
    plot_calibration_curves,
    plot_confusion_matrices,
    plot_roc_curves,
    plot_threshold_sweep,
)

# %% [markdown]
# ## The bank's model
#
# The data describe credit card holders in Taiwan {footcite:p}`yeh2009`: their limit, age, sex,
# education and marriage, and six months of bills and payments. The outcome is $Y = 1$ for someone
# who stays in good standing the next month, and $Y = 0$ for someone who defaults. We prepare them
# as the classroom activity *Fairness Live*, of Mount Holyoke College, does {footcite:p}`comsc2026`.
#
# ```{admonition} One feature is synthetic
# :class: warning
# `Interest` is not in the real data. It is generated **from the outcome**, with twice as much noise
# for women as for men, to plant a disparity whose cause we know. This chapter is not evidence about
# any bank.
# ```


# %% tags=["hide-input", "definitions"]
def published_credit(random_state=1234):
    """Prepare training, validation and test rows of the credit data as the activity does.

    Its files and seed are not public, so the recipe and the default seed are inferred from
    fairlearn's credit-loan example. Sizes match for any seed, and figures within sampling noise.

    ``Interest`` is synthetic and made from the outcome. It is normal, with mean 2 for those who
    default and 0 for the others, and standard deviation 1 for men and 2 for women.

    Returns
    -------
    train : DataFrame
        8,626 rows: the defaulters outside ``test``, and as many others drawn with replacement.
    validation : DataFrame
        Everyone in neither of the other two. All are in good standing, so these rows can measure
        a true positive rate but not a false positive rate. The activity does not use them.
    test : DataFrame
        10,500 rows, stratified by the outcome.
    """
    rng = np.random.RandomState(random_state)
    people = pd.get_dummies(
        load_credit().frame, columns=["EDUCATION", "MARRIAGE"], dtype=int
    )
    default = 1 - people["good_standing"]
    people["Interest"] = rng.normal(
        2 * default, np.where(people["sex"] == "Male", 1, 2)
    )
    rest, test = train_test_split(
        people, test_size=0.35, stratify=default, random_state=rng
    )
    good = rest["good_standing"] == 1
    drawn = rng.choice(rest.index[good], size=(~good).sum())
    train = pd.concat([rest[~good], rest.loc[drawn]], ignore_index=True)
    return train, rest[good].drop(index=drawn), test


def published_credit_model(train, without=()):
    """Fit the activity's model: a default logistic regression on standardised features.

    It reads every column but the outcome and those in ``without``. With ``sex`` that makes 33.
    """
    X = train.drop(columns=["good_standing", *without])
    sex = OrdinalEncoder(), X.columns.intersection(["sex"]).tolist()
    encoder = make_column_transformer(sex, remainder="passthrough")
    model = make_pipeline(encoder, StandardScaler(), LogisticRegression())
    return model.fit(X, train["good_standing"])


# %%
train, validation, test = published_credit(seed)
aware = published_credit_model(train)

y, sex = test["good_standing"], test["sex"]
aware_score = predict_scores(aware, test)

# %% tags=["remove-input"]
sizes = {
    "train": len(train),
    "features": aware.n_features_in_,
    "test": len(test),
    "defaults": (y == 0).sum(),
}
for name, size in (
    sizes | {"women": (sex == "Female").sum(), "spare": len(validation)}
).items():
    record(f"credit_{name}", size)
claim(
    list(sizes.values()) == [8626, 33, 10500, 2323],
    "the sizes are those published",
)
claim(
    train["good_standing"].mean() == 0.5,
    "half of the training rows default",
)

# %% [markdown]
# The model is a logistic regression on {glue:text}`credit_features:.0f` standardised features, sex
# among them. It learns from {glue:text}`credit_train:,.0f` rows, balanced so that half default. We
# judge it on {glue:text}`credit_test:,.0f` other people, of whom {glue:text}`credit_women:,.0f` are
# women and {glue:text}`credit_defaults:,.0f` default.
#
# The bank approves anyone whose score is above a threshold $t$, which starts at 0.5. How often is
# that decision, $\hat Y$, right for each sex?

# %%
rows = {"y_true": y, "sensitive_features": sex}
with_sex = MetricFrame(
    metrics=accuracy_score, y_pred=aware_score > 0.5, **rows
)
intervals = with_sex.intervals()

# %% tags=["hide-input"]
accuracy = intervals.loc["accuracy_score", ["estimate", "low", "high"]]
show_table(
    accuracy,
    "tab-credit-accuracy",
    "The share of the bank's decisions that are right, by sex, with 95% confidence intervals.",
)

# %% tags=["remove-input"]
record("credit_accuracy", with_sex.overall)
record("credit_aware_gap", 100 * with_sex.difference())
claim(
    accuracy.loc["Female", "high"] < accuracy.loc["Male", "low"],
    "women's accuracy is lower",
)

# %% [markdown]
# The overall accuracy, {glue:text}`credit_accuracy:.1%`, describes neither group. The model is less
# accurate for women by {glue:text}`credit_aware_gap:.1f` percentage points, far more than the
# intervals can explain.
#
# ## Hiding sex does not help
#
# The obvious repair, *fairness through unawareness*, refits the model without the column. Guess how
# much of the gap it closes.

# %%
unaware = published_credit_model(train, without=["sex"])
score = predict_scores(unaware, test)
without_sex = MetricFrame(
    metrics=accuracy_score, y_pred=score > 0.5, **rows
)

# %% tags=["hide-input"]
accuracies = {
    "with sex": with_sex.by_group,
    "without sex": without_sex.by_group,
}
show_table(
    pd.DataFrame(accuracies),
    "tab-credit-unaware",
    "The share of decisions that are right for each sex, when the model is given sex and when it is "
    "not.",
)

# %% tags=["remove-input"]
record("credit_unaware_gap", 100 * without_sex.difference())
record("credit_unaware_accuracy", without_sex.overall)
claim(
    without_sex.difference() > with_sex.difference(),
    "unawareness widens the gap",
)

# %% [markdown]
# None of it. Overall accuracy is still {glue:text}`credit_unaware_accuracy:.1%`, and the gap has
# grown to {glue:text}`credit_unaware_gap:.1f` points. Sex must be reaching the decisions by another
# route, and {numref}`fig-credit-interest` shows which.

# %% tags=["hide-input"]
sex_colours = {"Female": PALETTE["moved"], "Male": PALETTE["reference"]}


def draw_interest(test):
    """Draw the synthetic feature of the credit data, by sex and outcome."""
    fig, panels = plt.subplots(
        2, 1, figsize=(6.4, 3.8), sharex=True, sharey=True
    )
    bins = np.linspace(-6, 8, 43)
    for ax, (group, people) in zip(
        panels, test.groupby("sex"), strict=True
    ):
        good = people["good_standing"] == 1
        shape = {"bins": bins, "density": True}
        ax.hist(
            people["Interest"][good],
            **shape,
            color=sex_colours[group],
            label="Good standing",
        )
        ax.hist(
            people["Interest"][~good],
            **shape,
            histtype="step",
            ec=PALETTE["ink"],
            label="Default",
        )
        ax.set(title=group, ylabel="Density")
        ax.legend(loc="upper right")
    panels[-1].set_xlabel("Interest (synthetic)")
    return fig


fig = draw_interest(test)
show_figure(
    fig,
    "fig-credit-interest",
    "`Interest` separates good customers from defaulters well among men, and poorly among women.",
    alt="Histograms of Interest by outcome. For men they are narrow and overlap little. For women "
    "they have the same centres but are twice as wide, and overlap heavily.",
)

# %% [markdown]
# `Interest` is a **proxy**: a feature that carries information about sex. Here the information lies
# in its spread, as an extreme value almost always belongs to a woman. The model gives `Interest`
# the same weight for everyone, although it is less reliable for women, and so makes more mistakes
# for them.
#
# Would it help to drop the proxy too? With it and without it, we train one model to guess each
# person's sex, and refit the bank's model.

# %%
checks = {}
for hidden in (["sex"], ["sex", "Interest"]):
    features = train.drop(columns=["good_standing", *hidden])
    guesser = HistGradientBoostingClassifier(max_iter=30, random_state=seed)
    guess = predict_scores(guesser.fit(features, train["sex"]), test)
    model = published_credit_model(train, without=hidden)
    approved = predict_scores(model, test) > 0.5
    frame = MetricFrame(metrics=accuracy_score, y_pred=approved, **rows)
    checks[" and ".join(hidden)] = [
        roc_auc_score(sex, guess),
        *frame.by_group,
    ]

# %% tags=["hide-input"]
checks = pd.DataFrame(
    checks, index=["guessing sex", "accuracy, women", "accuracy, men"]
).T
show_table(
    checks.rename_axis("hidden"),
    "tab-credit-proxy",
    "What happens when `Interest` is hidden from the model as well as sex. The first figure says "
    "how well sex can be guessed from the remaining features, as an area under the ROC curve: 0.5 "
    "is chance, and 1 is certainty. The others are the accuracy of the bank's model.",
)

# %% tags=["remove-input"]
kept, dropped = checks.loc["sex"], checks.loc["sex and Interest"]
record("credit_guess", kept["guessing sex"])
record("credit_guess_real", dropped["guessing sex"])
record("credit_real_gap", 100 * frame.difference())
claim(
    kept["guessing sex"] > dropped["guessing sex"] + 0.05,
    "Interest reveals sex",
)
claim(dropped["guessing sex"] > 0.55, "the real features reveal sex too")
claim(
    frame.difference() < without_sex.difference() / 3,
    "Interest makes most of the gap",
)
claim(
    (dropped.iloc[1:] < kept.iloc[1:]).all(),
    "dropping Interest harms both groups",
)

# %% [markdown]
# Without `Interest` the gap falls to {glue:text}`credit_real_gap:.1f` points, but only because the
# model is now worse for both sexes. And the real features still give sex away better than chance.
# So we keep the proxy, and look at what the unaware model gets wrong.
#
# ## Two ways to be wrong
#
# Accuracy adds up two mistakes. A **false negative** refuses a good customer, like our applicant. A
# **false positive** approves someone who will default. A *confusion matrix* keeps them apart, by
# counting people for each combination of outcome and decision.

# %%
counts = confusion_counts(y, score > 0.5, sensitive_features=sex)

# %% tags=["hide-input"]
show_figure(
    plot_confusion_matrices(counts),
    "fig-credit-confusion",
    "Women suffer more of both mistakes. A positive outcome is good standing, and a positive "
    "decision is approval. The shares add up to 100% along each row of a matrix.",
    alt="Confusion matrices for women and men. About a quarter of women in each row are "
    "misclassified, against about a seventh of men.",
)

# %% [markdown]
# For group $s$, the **true positive rate** is the share of good customers who are approved, and the
# **false positive rate** is the share of defaulters who are approved:
#
# $$
# \begin{aligned}
# \mathrm{TPR}_s &= P(\hat Y = 1 \mid Y = 1, S = s), \\
# \mathrm{FPR}_s &= P(\hat Y = 1 \mid Y = 0, S = s).
# \end{aligned}
# $$
#
# {footcite:t}`hardt2016` say that a model gives **equal opportunity** when the groups have the same
# true positive rate, and **equalised odds** when they have the same false positive rate as well.

# %%
rates = {
    "TPR": true_positive_rate,
    "FPR": false_positive_rate,
    "accuracy": accuracy_score,
}
before = MetricFrame(metrics=rates, y_pred=score > 0.5, **rows)

gaps = before.intervals("difference")[["estimate", "low", "high"]]

# %% tags=["hide-input"]
show_table(
    gaps,
    "tab-credit-gaps",
    "The size of the gap between women and men in the true positive rate (TPR), the false positive "
    "rate (FPR) and accuracy, at a threshold of 0.5, with 95% confidence intervals.",
)

# %% tags=["remove-input"]
for group, label in {"Female": "women", "Male": "men"}.items():
    record(f"credit_tpr_{label}", before.by_group.loc[group, "TPR"])
    record(f"credit_fpr_{label}", before.by_group.loc[group, "FPR"])
claim((gaps["low"] > 0).all(), "the model meets neither criterion")
claim(
    before.by_group.idxmax().tolist() == ["Male", "Female", "Male"],
    "women suffer both errors",
)

# %% [markdown]
# This model gives neither. A good customer is approved {glue:text}`credit_tpr_men:.1%` of the time
# if he is a man, and {glue:text}`credit_tpr_women:.1%` of the time if she is a woman.
#
# ## A lower bar, worked by hand
#
# Lowering the threshold for women approves more of them, so it can raise their true positive rate
# to the men's. To see what else it does, take a toy score that mimics `Interest`, turned round so
# that high is good. It is normal, with mean 2 for good customers and 0 for defaulters. Its standard
# deviation $\sigma$ is 1 for men and 2 for women. With $\Phi$ the normal distribution function,
#
# $$
# \begin{aligned}
# \mathrm{TPR} &= \Phi\big((2 - t) / \sigma\big), \\
# \mathrm{FPR} &= \Phi(-t / \sigma).
# \end{aligned}
# $$
#
# Give men the threshold $t = 1$, so that their TPR is $\Phi(1)$. Women match it when
# $(2 - t)/2 = 1$, that is at $t = 0$. Their FPR is then $\Phi(0)$: one defaulter in two is
# approved. `matching_threshold` should find the same answer from simulated people.

# %%
rng = np.random.default_rng(seed)
toy_sex = rng.choice(["Female", "Male"], n_simulated)
toy_y = rng.integers(2, size=n_simulated)
toy_score = rng.normal(2 * toy_y, np.where(toy_sex == "Male", 1, 2))

toy = matching_threshold(
    toy_y,
    toy_score,
    sensitive_features=toy_sex,
    group="Female",
    reference="Male",
    threshold=1,
)

# %% tags=["hide-input"]
women = toy_sex == "Female"
toy_fpr = false_positive_rate(
    toy_y[women], toy_score[women] > toy.threshold
)
print(
    f"Library: threshold {toy.threshold:5.2f}, TPR {toy.rate:.3f}, FPR {toy_fpr:.3f}"
)
print(
    f"By hand: threshold {0:5.2f}, TPR {norm.cdf(1):.3f}, FPR {norm.cdf(0):.3f}"
)

# %% tags=["remove-input"]
claim(abs(toy.threshold) < 0.06, "the toy threshold is 0")
claim(
    abs(toy.rate - norm.cdf(1)) < 0.01 and abs(toy_fpr - 0.5) < 0.015,
    "the toy rates match",
)

# %% [markdown]
# ## Choosing the threshold
#
# A threshold tuned on the test rows would look perfect on them, so we choose it on a third set of
# people, the *validation* rows: {glue:text}`credit_spare:,.0f` good customers who were left over
# when the training rows were balanced. They are all that we need, since a true positive rate is
# computed from good customers alone.

# %%
match = matching_threshold(
    validation["good_standing"],
    predict_scores(unaware, validation),
    sensitive_features=validation["sex"],
    group="Female",
    reference="Male",
)
thresholds = {"Female": match.threshold, "Male": 0.5}
approved = score > sex.map(thresholds)
after = MetricFrame(metrics=rates, y_pred=approved, **rows)

# %% tags=["hide-input"]
sweep = threshold_sweep(y, score, sensitive_features=sex)
fig, panels = plt.subplots(1, 2, figsize=(6.8, 3.2), sharey=True)
for ax, rate in zip(
    panels, ["true_positive_rate", "false_positive_rate"], strict=True
):
    plot_threshold_sweep(sweep, rate, thresholds=thresholds, ax=ax)
panels[1].get_legend().remove()
show_figure(
    fig,
    "fig-credit-sweep",
    "Each sex's true and false positive rates at every threshold, on the test rows. The chosen "
    "thresholds (dots) make the true positive rates equal, but leave the false positive rates far "
    "apart.",
    alt="True and false positive rates fall as the threshold rises. In the left panel the dots for "
    "women and men are at the same height. In the right panel the women's dot is much higher.",
)

# %% tags=["hide-input"]
result = {
    "Men, at 0.5": before.by_group.loc["Male"],
    "Women, at 0.5": before.by_group.loc["Female"],
    f"Women, at {match.threshold:.2f}": after.by_group.loc["Female"],
}
show_table(
    pd.DataFrame(result).T.rename_axis("Group"),
    "tab-credit-after",
    "True positive rate (TPR), false positive rate (FPR) and accuracy on the test rows, at the "
    "threshold that each row names. A lower threshold for women brings their true positive rate up "
    "to the men's, and raises their false positive rate too.",
)

# %% tags=["remove-input"]
gained = (
    confusion_counts(y, approved, sensitive_features=sex).loc["Female"]
    - counts.loc["Female"]
)
left = after.intervals("difference")
record("credit_threshold", match.threshold)
record("credit_gap_before", 100 * before.difference()["TPR"])
record("credit_gap_after", 100 * left.loc["TPR", "estimate"])
record("credit_gap_after_high", 100 * left.loc["TPR", "high"])
record("credit_fpr_after", after.by_group.loc["Female", "FPR"])
record("credit_gained_good", gained["tp"])
record("credit_gained_bad", gained["fp"])
record("credit_break_even", gained["tp"] / gained["fp"])
claim(
    left.loc["TPR", "low"] == 0,
    "no gap in TPR can be detected on the test rows",
)
claim(
    left.loc["FPR", "low"] > gaps.loc["FPR", "high"],
    "the gap in FPR widens",
)
claim(
    after.overall["accuracy"] > before.overall["accuracy"], "accuracy rises"
)

# %% [markdown]
# The threshold for women is {glue:text}`credit_threshold:.2f`. On the test rows, the gap in true
# positive rate falls from {glue:text}`credit_gap_before:.1f` points to
# {glue:text}`credit_gap_after:.1f`, with an interval from 0 to
# {glue:text}`credit_gap_after_high:.1f`. Another {glue:text}`credit_gained_good:.0f` women in good
# standing are approved.
#
# So are another {glue:text}`credit_gained_bad:.0f` who will default. That is the price: women's
# false positive rate climbs from {glue:text}`credit_fpr_women:.1%` to
# {glue:text}`credit_fpr_after:.1%`, while men's stays at {glue:text}`credit_fpr_men:.1%`. Accuracy
# happens to rise, since most customers are good and a model trained on balanced rows is too
# cautious for them.
#
# ### Try it yourself
#
# Drag the slider, or tab to the figure and use the arrow keys, to set the threshold for women,
# while men stay at 0.5. It moves in steps of 0.01, so its figures differ a little from those above.
# Can you level both the true and the false positive rates?


# %% tags=["hide-input"]
def threshold_slider(sweep):
    """Make bars of both sexes' rates, with a slider for the women's threshold."""
    names = {
        "true_positive_rate": "Good customers approved (TPR)",
        "false_positive_rate": "Defaulters approved (FPR)",
        "selection_rate": "All applicants approved",
        "accuracy": "Decisions that are right",
    }
    shown = sweep[list(names)].round(6)
    slider = go.Figure()
    for group, label, offset in [
        ("Female", "Women", -0.12),
        ("Male", "Men", 0.16),
    ]:
        slider.add_bar(
            x=shown.loc[(group, 0.5)].tolist(),
            y=[row + offset for row in range(len(names))],
            width=0.26,
            name=label,
            orientation="h",
            marker_color=sex_colours[group],
            texttemplate=label + " %{x:.1%}",
            textposition="auto",
            textfont={"size": 12, "color": "black"},
            constraintext="none",
            hoverinfo="skip",
        )
    for row, name in enumerate(names.values()):
        slider.add_annotation(
            x=0, y=row - 0.4, text=name, xanchor="left", showarrow=False
        )
    steps = [
        {
            "label": f"{t:.2f}",
            "method": "restyle",
            "args": [{"x": [values.tolist()]}, [0]],
        }
        for t, values in shown.loc["Female"].iterrows()
    ]
    slider.update_layout(
        template="simple_white",
        height=460,
        margin={"l": 20, "r": 25, "t": 10, "b": 10},
        font={"size": 13, "color": PALETTE["ink"]},
        showlegend=False,
        barmode="overlay",
        xaxis={"range": [0, 1], "tickformat": ".0%", "fixedrange": True},
        yaxis={
            "range": [len(names) - 0.6, -0.6],
            "visible": False,
            "fixedrange": True,
        },
        sliders=[
            {
                "steps": steps,
                "active": shown.loc["Female"].index.get_loc(0.5),
                "currentvalue": {"prefix": "Threshold for women: "},
                "pad": {"t": 35},
                "minorticklen": 0,
            }
        ],
    )
    return slider


# %% tags=["hide-input"]
# Plotly's sliders take no focus, so the figure does, and passes the arrow keys on.
KEYBOARD = """
const plot = document.getElementById("{plot_id}");
const describe = () => {
  const { steps, active, currentvalue } = plot.layout.sliders[0];
  Object.assign(plot, {
    role: "slider", tabIndex: 0, ariaLabel: currentvalue.prefix, ariaValueMin: 0,
    ariaValueMax: steps.length - 1, ariaValueNow: active, ariaValueText: steps[active].label,
  });
};
describe();
plot.on("plotly_sliderchange", describe);
plot.addEventListener("keydown", (event) => {
  const { steps, active } = plot.layout.sliders[0];
  const move = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
  if (!move) return;
  event.preventDefault();
  event.stopPropagation();
  const step = steps[active + move];
  if (step) Plotly[step.method](plot, ...structuredClone(step.args))
    .then(() => Plotly.relayout(plot, { "sliders[0].active": active + move })).then(describe);
});
"""


def show_interactive(figure, name):
    """Show a plotly figure with a slider, under the anchor ``name``. It works offline."""
    options = {
        "full_html": False,
        "div_id": name,
        "auto_play": False,
        "post_script": KEYBOARD,
        "config": {"displayModeBar": False, "responsive": True},
    }
    # The notebook carries plotly's script; the site has one copy for all its pages.
    for_site = figure.to_html(include_plotlyjs=False, **options)
    emit(
        {"text/html": figure.to_html(include_plotlyjs=True, **options)},
        {"kind": "interactive", "name": name, "html": for_site},
    )


show_interactive(threshold_slider(sweep), "fig-credit-slider")

# %% [markdown]
# ## What a threshold cannot do
#
# No setting levels both, and {numref}`fig-credit-roc` shows why. A group's **ROC curve** plots its
# true positive rate against its false positive rate, with one point for each threshold. Equal
# opportunity puts the two groups at the same height. Equalised odds would put them on the same
# point, and the curves meet only in the corners, where nearly everybody is approved or nearly
# everybody refused.

# %%
curves = roc_curves(y, score, sensitive_features=sex)

# %% tags=["hide-input"]
show_figure(
    plot_roc_curves(curves, thresholds=thresholds),
    "fig-credit-roc",
    "Each sex's ROC curve has one point for each threshold. The women's curve lies below the men's, "
    "so no useful pair of thresholds makes both rates equal. Dots mark the chosen thresholds, and "
    "the diagonal is a model that guesses.",
    alt="Two ROC curves. The men's lies above the women's. Their dots are at the same height, with "
    "the women's further to the right.",
)

# %% tags=["remove-input"]
odds = ["true_positive_rate", "false_positive_rate"]
distance = (
    (sweep.loc["Female", odds] - sweep.loc[("Male", 0.5), odds])
    .abs()
    .max(axis=1)
)
record("credit_closest_odds", 100 * distance.min())
claim(distance.min() > 0.05, "no threshold for women levels both rates")

# %% [markdown]
# Wherever the slider stands, one of the two gaps is at least {glue:text}`credit_closest_odds:.0f`
# points. The score separates good customers from defaulters less well among women, and no threshold
# can change that. To close both gaps the bank must collect better information on them, or
# deliberately make worse decisions about men, as some methods in {ref}`ch-postprocessing` do.
#
# We have also treated a score of 0.5 as if it meant the same for everyone. A **calibration curve**
# shows how many of the people with each score are good customers.

# %%
calibration = calibration_curves(y, score, sensitive_features=sex)

# %% tags=["hide-input"]
show_figure(
    plot_calibration_curves(calibration),
    "fig-credit-calibration",
    "A woman with a low score is more likely to be a good customer than a man with the same score. "
    "Bars are 95% confidence intervals. Scores that were true probabilities would follow the "
    "diagonal. These are mostly too low, because the model learnt from rows of which half default.",
    alt="Calibration curves for women and men. At low scores, women are in good standing much more "
    "often than men. The curves cross near one half, and above it the men's is a little higher.",
)

# %% tags=["remove-input"]
lowest = calibration.xs(0.0, level="bin")
record("credit_lowest_women", lowest.loc["Female", "outcome_rate"])
record("credit_lowest_men", lowest.loc["Male", "outcome_rate"])
claim(
    lowest.loc["Female", "low"] > lowest.loc["Male", "high"],
    "low scores understate women",
)

# %% [markdown]
# Among people who score below 0.1, {glue:text}`credit_lowest_women:.0%` of the women are good
# customers, against {glue:text}`credit_lowest_men:.0%` of the men.
#
# ## Beside the published figures
#
# The activity's data files and seed are not public, so we inferred its recipe from a credit-loan
# example in the documentation of fairlearn {footcite:p}`weerts2023`, and took that example's seed.
# The numbers of training rows, test rows, defaulters and features are exactly those published. The
# rates depend on the random split, so we repeat the recipe with other seeds to see how much.


# %% tags=["hide-input", "definitions"]
def compare_credit(random_state=1234):
    """Recompute the activity's twelve rates.

    Returns ``load_published("credit")`` with the column ``ours`` beside ``value``.
    """
    train, _, test = published_credit(random_state)
    table = load_published("credit")
    for name, without in {"aware": [], "unaware": ["sex"]}.items():
        score = predict_scores(published_credit_model(train, without), test)
        sweep = pd.concat(
            threshold_sweep(
                test["good_standing"], score, sensitive_features=groups
            )
            for groups in (test["sex"], ["All"] * len(test))
        )
        for row in table[table["model"] == name].itertuples():
            table.loc[row.Index, "ours"] = sweep.loc[
                (row.group, row.threshold), row.metric
            ]
    return table


# %% tags=["hide-input"]
compared = compare_credit(seed).set_index(
    ["model", "threshold", "group", "metric"]
)
reruns = np.array(
    [compare_credit(other)["ours"] for other in range(n_seeds)]
)
compared = compared.assign(
    mean=reruns.mean(axis=0), sd=reruns.std(axis=0, ddof=1)
)
short = {"true_positive_rate": "TPR", "false_positive_rate": "FPR"}
show_table(
    compared.rename(
        index=short, columns={"value": "published"}
    ).rename_axis(index={"threshold": "t"}),
    "tab-credit-published",
    "The figures published in the activity *Fairness Live*, beside ours from the same recipe. The "
    "last two columns are the mean and standard deviation of ours over other random splits. The "
    "column t is the threshold, and TPR and FPR are the true and false positive rates.",
    "{:.4f}",
)

# %% tags=["remove-input"]
distances = ((compared["value"] - compared["mean"]) / compared["sd"]).abs()
record("credit_seeds", n_seeds)
record("credit_largest_z", distances.max())
claim(
    distances.max() < 3, "every published figure is within sampling noise"
)
claim(
    abs(match.threshold - 0.37) < 0.04,
    "our threshold is near the published one",
)

# %% [markdown]
# Over {glue:text}`credit_seeds:.0f` seeds, every published figure lies within
# {glue:text}`credit_largest_z:.1f` standard deviations of our mean. The activity finds its
# threshold of 0.37 by trial on the test rows; ours, chosen without them, is close.
#
# ```{admonition} In formal terms
# :class: note
# Equalised odds, also called *separation*, is $\hat Y \perp S \mid Y$: the decision is independent
# of the group, given the outcome. Equal opportunity asks the same only for $Y = 1$. Calibration
# within groups implies *sufficiency*, $Y \perp S \mid m$. All three are *observational* criteria:
# the data identify them, with no causal assumption.
# ```
#
# ## Conclusions
#
# - Hiding the sensitive attribute does not make a model fair. Other features carry it, or work less
#   well for one group.
# - A threshold for each group can give equal opportunity, on new people too.
# - When the score is less informative for one group, equal true positive rates mean unequal false
#   positive rates. Which error matters more is a judgement, not a calculation.
#
# The disparity here was planted, and everyone in the data already had a card, so we know nothing of
# those who were refused one. A threshold that depends on sex also treats people differently by sex,
# which the law may forbid whatever the aim.
#
# ## Exercises
#
# **Exercise 1.** Why does the gap in accuracy persist without sex? Test your answer: if `Interest`
# were equally noisy for both sexes, what would the unaware model's gap be?

# %% tags=["solution", "hide-cell"]
even_train, even_test = (
    people.assign(Interest=rng.normal(2 * (1 - people["good_standing"]), 1))
    for people in (train, test)
)
even_score = predict_scores(
    published_credit_model(even_train, ["sex"]), even_test
)
even = MetricFrame(metrics=accuracy_score, y_pred=even_score > 0.5, **rows)
print(
    f"Gap in accuracy: {even.difference():.3f}, down from {without_sex.difference():.3f}"
)

# %% tags=["remove-input"]
claim(even.difference() < 0.025, "equal noise all but closes the gap")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# The gap all but vanishes. The model's best feature measured women less well. Removing the column
# for sex does not make that feature any more accurate.
# ```
#
# **Exercise 2.** Suppose that the score decides who gets a home loan. Should the bank equalise the
# true or the false positive rate? Find the threshold that would equalise the second, and see what
# it does to the first.

# %% tags=["solution", "hide-cell"]
# The validation rows hold no defaulter, so choose on half of the test rows and judge on the rest.
half = np.arange(len(test)) % 2 == 0
strict = matching_threshold(
    y[half],
    score[half],
    sensitive_features=sex[half],
    group="Female",
    reference="Male",
    metric=false_positive_rate,
)
decided = score > sex.map({"Female": strict.threshold, "Male": 0.5})
judged = MetricFrame(
    metrics=rates,
    y_true=y[~half],
    y_pred=decided[~half],
    sensitive_features=sex[~half],
)
print(f"Threshold for women: {strict.threshold:.2f}")
for group, rate in judged.by_group.iterrows():
    print(f"{group}: TPR {rate['TPR']:.3f}, FPR {rate['FPR']:.3f}")

# %% tags=["remove-input"]
claim(strict.threshold > 0.5, "equal FPR needs a higher bar for women")
claim(
    judged.difference()["TPR"] > before.difference()["TPR"],
    "equal FPR widens the gap in TPR",
)

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# Equal false positive rates need a *higher* bar for women, and widen the gap among good customers.
# If a loan is a benefit, the person wronged is the one refused despite being able to repay, which
# argues for equal true positive rates. But a loan that cannot be repaid may cost the borrower her
# home, so false positives harm applicants as well as the bank.
# ```
#
# **Exercise 3.** At the threshold for equal opportunity, are women and men approved equally often?
# Is an approved woman as likely to be a good customer as an approved man? Predict both from the
# false positive rates, then check.

# %% tags=["solution", "hide-cell"]
others = {"approved": selection_rate, "good if approved": precision_score}
others = MetricFrame(metrics=others, y_pred=approved, **rows).by_group
for name, rate in others.items():
    print(f"{name}: women {rate['Female']:.3f}, men {rate['Male']:.3f}")

# %% tags=["remove-input"]
claim(
    others.idxmax().tolist() == ["Female", "Male"],
    "women are approved more, less precisely",
)

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# Neither. With the same share of good customers approved and a larger share of defaulters, women
# are now approved more often, and an approval is less reliable for them. When the groups default at
# different rates, an imperfect classifier cannot in general equalise both error rates and the
# reliability of its approvals {footcite:p}`chouldechova2017`.
# ```
#
# **Exercise 4.** Say that a default costs the bank five times what a good customer earns it. Does
# the lower threshold for women make or lose money?
#
# ```{admonition} Solution
# :class: dropdown
# It loses money. The change brings {glue:text}`credit_gained_good:.0f` good customers and
# {glue:text}`credit_gained_bad:.0f` defaulters, so it pays only while a default costs less than
# {glue:text}`credit_break_even:.1f` times the earnings. Accuracy rose because it counts the two
# mistakes as equally costly.
# ```

# %% tags=["remove-input"]
claim(
    gained["tp"] < 5 * gained["fp"],
    "the change loses money at a cost of five to one",
)

# %% [markdown]
# ## Further reading
#
# {footcite:t}`hardt2016` introduce both criteria, and {footcite:t}`chouldechova2017` proves their
# conflict with reliable approvals.
#
# ```{footbibliography}
# ```
