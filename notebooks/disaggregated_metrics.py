# %% [markdown]
# (ch-disaggregated_metrics)=
# # Group fairness metrics, disaggregated
#
# A Black woman applies for a loan and is refused. The lender points out that its model scores well
# on thousands of past applicants. But how does it treat Black applicants, or women, or Black women
# with her credit score? And when only a handful of such people are on file, what can their figures
# show at all?
#
# ```{admonition} Objectives
# :class: tip
# - Split any metric by group, by intersections of groups and within strata.
# - Summarise the result as a minimum, a difference or a ratio.
# - Put intervals on all of these, and tell a disparity from noise.
#
# You need the confusion matrix from {ref}`ch-credit_thresholds`, and nothing about twins.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_shuffles = 100

# %% tags=["hide-input"]
import warnings
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from fairtwin.chapter import claim, record, show_figure, show_table
from fairtwin.datasets import load_published, load_table
from fairtwin.metrics import (
    MetricFrame,
    conditional_demographic_parity_difference,
    count,
    demographic_parity_difference,
    selection_rate,
)
from fairtwin.plots import PALETTE, plot_metric_frame

SIX = "{:.6f}"

# %% [markdown]
# ## A lender and its applicants
#
# We follow the example *Metrics with Multiple Features* from the documentation of fairlearn
# {footcite:p}`weerts2023`, and reproduce its figures. It takes the Adult survey data
# {footcite:p}`becker1996` and pretends that they are loan applications: a high income stands for a
# loan repaid, and a logistic regression decides whom to approve.
#
# Two columns are **invented**. The credit score is marital status under another name (Medium for
# the married, High for the widowed, Low for the rest), and a loan is Large when the applicant is a
# machine operator. Nothing here is a finding about real lending.


# %% tags=["hide-input", "definitions"]
def published_loans():
    """Rebuild the example's 14,653 test rows and its model's decisions on them.

    The example reads Adult as loan applications. ``repaid`` is an income above 50,000 dollars,
    ``credit_score`` is made from marital status and ``loan_size`` from occupation. As published,
    the features are standardised before the split, and include sex, race and the survey weight.

    Returns
    -------
    DataFrame
        ``race``, ``sex``, ``credit_score``, ``loan_size``, ``repaid``, ``score`` and ``approved``.
    """
    adult = load_table("adult")
    # The example reads OpenML's copy, in which UCI's test file comes first.
    adult = adult.sort_values(
        "uci_file", kind="stable", ignore_index=True
    ).drop(columns="uci_file")
    repaid = (adult.pop("income") == ">50K").astype(int)
    adult["race"] = adult["race"].where(
        adult["race"].isin(["White", "Black"]), "Other"
    )
    X = StandardScaler().fit_transform(
        pd.get_dummies(adult.replace("?", np.nan))
    )
    train, test = train_test_split(
        adult.index, test_size=0.3, random_state=12345, stratify=repaid
    )
    model = LogisticRegression(solver="liblinear").fit(
        X[train], repaid[train]
    )

    people = adult.loc[test]
    status = people["marital_status"]
    bands = [status.str.startswith("Married"), status == "Widowed"]
    loans = people[["race", "sex"]].assign(
        credit_score=np.select(bands, ["Medium", "High"], "Low"),
        loan_size=np.where(
            people["occupation"] == "Machine-op-inspct", "Large", "Small"
        ),
        repaid=repaid,
        score=model.predict_proba(X[test])[:, 1],
        approved=model.predict(X[test]),
    )
    return loans.reset_index(drop=True)


def compare_loans(loans):
    """Recompute every unweighted figure that the example prints.

    Returns ``load_published("disaggregated")`` with the column ``ours`` beside ``value``. As in the
    example, an undefined F-score counts as 0.
    """
    metrics = {
        "selection_rate": selection_rate,
        "fbeta_06": partial(fbeta_score, beta=0.6, zero_division=0),
        "count": count,
    }
    table = load_published("disaggregated").fillna(
        {"controls": "", "cell": ""}
    )
    for (groups, controls, result), printed in table.groupby(
        ["groups", "controls", "result"]
    ):
        frame = MetricFrame(
            metrics={name: metrics[name] for name in printed["metric"]},
            y_true=loans["repaid"],
            y_pred=loans["approved"],
            sensitive_features=loans[groups.split()],
            control_features=loans[controls.split()] if controls else None,
        )
        name, *method = result.split()
        ours = getattr(frame, name)
        ours = ours(*method) if callable(ours) else ours
        table.loc[printed.index, "ours"] = [
            ours[metric].loc[tuple(cell.split())] if cell else ours[metric]
            for metric, cell in zip(
                printed["metric"], printed["cell"], strict=True
            )
        ]
    return table


# %%
loans = published_loans()

# %% tags=["hide-input"]
show_table(
    loans.head(),
    "tab-loans-rows",
    "The first applicants in the test set, with whether they repaid, the model's score and its "
    "decision (1 is yes).",
)

# %% [markdown]
# Two metrics will do. The **selection rate** is the share of applicants approved, $P(\hat Y = 1)$.
# The **F-score** says how good the decisions are, from the numbers of true positives, false
# negatives and false positives:
#
# $$
# F_\beta = \frac{(1 + \beta^2)\,\mathrm{TP}}
# {(1 + \beta^2)\,\mathrm{TP} + \beta^2\,\mathrm{FN} + \mathrm{FP}}.
# $$
#
# It runs from 0 to 1, and higher is better. With $\beta = 0.6$, approving a bad loan costs more
# than refusing a good one. We follow the example in counting $0/0$ as 0, which causes trouble later
# in the chapter.

# %%
f_score = partial(fbeta_score, beta=0.6, zero_division=0)
metrics = {"selection rate": selection_rate, "F-score": f_score}
decisions = {"y_true": loans["repaid"], "y_pred": loans["approved"]}

by_sex = MetricFrame(
    metrics=metrics, **decisions, sensitive_features=loans["sex"]
)

# %% tags=["hide-input"]
show_table(
    by_sex.by_group,
    "tab-loans-sex",
    "The selection rate, which is the share approved, and the F-score, by sex. The F-score rates "
    "the decisions from 0 to 1, and higher is better.",
    SIX,
)

# %% tags=["remove-input"]
record("loans_rows", len(loans))
record("loans_selection", by_sex.overall["selection rate"])
record("loans_f", by_sex.overall["F-score"])
record("loans_sex_ratio", 1 / by_sex.ratio()["selection rate"])
direct = [
    metric(loans["repaid"], loans["approved"])
    for metric in metrics.values()
]
claim(
    np.allclose(by_sex.overall, direct, atol=1e-12, rtol=0),
    "overall equals a direct call",
)

# %% [markdown]
# A `MetricFrame` holds each metric twice. Its `overall` covers all {glue:text}`loans_rows:,.0f`
# applicants: a selection rate of {glue:text}`loans_selection:.6f` and an F-score of
# {glue:text}`loans_f:.6f`. Its `by_group`, in {numref}`tab-loans-sex`, shows what those averages
# hide. Men are approved {glue:text}`loans_sex_ratio:.1f` times as often as women. Race shows a
# second disparity.

# %%
by_race = MetricFrame(
    metrics=metrics, **decisions, sensitive_features=loans["race"]
)

# %% tags=["hide-input"]
show_table(
    by_race.by_group,
    "tab-loans-race",
    "The share approved (selection rate) and the quality of the decisions (F-score), by race.",
    SIX,
)

# %% [markdown]
# ### Weights
#
# In a survey, one row may stand for more people than another. Weights go in `sample_params`. These
# are random, so they should change little.

# %%
weights = np.random.default_rng(seed).random(len(loans))
weighted = MetricFrame(
    metrics=metrics,
    **decisions,
    sensitive_features=loans["sex"],
    sample_params={name: {"sample_weight": weights} for name in metrics},
)

# %% tags=["hide-input"]
show_table(
    weighted.by_group,
    "tab-loans-weighted",
    "The selection rate and F-score by sex, when each applicant is given a random weight. They "
    "change little.",
    SIX,
)

# %% tags=["remove-input"]
direct = [
    metric(*decisions.values(), sample_weight=weights)
    for metric in metrics.values()
]
claim(
    np.allclose(weighted.overall, direct, atol=1e-12, rtol=0),
    "weights match a direct call",
)
claim(
    (weighted.by_group - by_sex.by_group).abs().max(axis=None) < 0.04,
    "weights change little",
)

# %% [markdown]
# ## One number for a disparity
#
# Write $r_s$ for the metric in group $s$ and $r$ for its overall value. We can report the worst
# group, $\min_s r_s$, or compare the two extremes:
#
# $$
# \begin{aligned}
# \text{difference} &= \max_s r_s - \min_s r_s, \\
# \text{ratio} &= \min_s r_s \,/\, \max_s r_s .
# \end{aligned}
# $$
#
# With `method="to_overall"`, each group is compared with $r$ instead, and the furthest is reported.
# Equal groups give a difference of 0 and a ratio of 1. For the selection rate, the difference is
# known as the *demographic parity difference*, and the ratio as the *disparate impact* ratio.

# %%
summaries = {
    "minimum": by_race.group_min(),
    "maximum": by_race.group_max(),
    "difference": by_race.difference(),
    "difference to overall": by_race.difference(method="to_overall"),
    "ratio": by_race.ratio(),
    "ratio to overall": by_race.ratio(method="to_overall"),
}

# %% tags=["hide-input"]
show_table(
    pd.DataFrame(summaries).T.rename_axis("Summary"),
    "tab-loans-summaries",
    "Ways to sum up the three racial groups in one number. The difference and the ratio compare the "
    "lowest group with the highest. Those marked *to overall* compare the furthest group with all "
    "applicants together.",
    SIX,
)

# %% tags=["remove-input"]
record("loans_race_f_min", by_race.group_min()["F-score"])
claim(by_race.group_min()["F-score"] > 0.6, "every race meets the rule")
claim(by_sex.group_min()["F-score"] > 0.6, "both sexes meet the rule")

# %% [markdown]
# Suppose that the lender has a rule: *no group may have an F-score below 0.6*. The lowest by race
# is {glue:text}`loans_race_f_min:.3f`, and both sexes do better than that. The model passes.
#
# ## Intersections
#
# Our applicant is not Black on one form and a woman on another. {footcite:t}`buolamwini2018` found
# that commercial face classifiers erred far more often on darker-skinned women than their results
# by sex or by skin type suggested. Passing two columns gives every combination of them.

# %%
race_and_sex = loans[["race", "sex"]]
by_both = MetricFrame(
    metrics=metrics, **decisions, sensitive_features=race_and_sex
)

# %% tags=["hide-input"]
show_table(
    by_both.by_group,
    "tab-loans-both",
    "The selection rate and F-score for each combination of race and sex.",
    SIX,
)

# %% tags=["remove-input"]
record("loans_both_ratio", by_both.ratio()["selection rate"])
record("loans_both_f_min", by_both.group_min()["F-score"])
rates = by_both.by_group["selection rate"]
claim(
    rates.idxmin() == ("Black", "Female"), "Black women are approved least"
)
claim(rates.idxmax() == ("White", "Male"), "White men are approved most")
claim(
    by_both.by_group["F-score"].idxmin() == ("Other", "Female"),
    "Other women score lowest",
)
claim(
    by_both.group_min()["F-score"] < 0.6, "an intersection breaks the rule"
)

# %% [markdown]
# The disparities compound. Black women are approved at {glue:text}`loans_both_ratio:.3f` times the
# rate of White men, a lower ratio than for race or sex alone. And the rule now seems broken: women
# in the group Other have an F-score of {glue:text}`loans_both_f_min:.3f`.
#
# ## Comparing like with like
#
# The lender may reply that credit scores differ between groups, and that it is entitled to act on
# them. A **control feature** grants that point. It divides the applicants into *strata*, here the
# sets of people with the same credit score, and groups are compared only within a stratum. Every
# summary, `overall` included, then has one row for each.

# %%
within_score = MetricFrame(
    metrics=metrics,
    **decisions,
    sensitive_features=race_and_sex,
    control_features=loans["credit_score"],
)

# %% tags=["hide-input"]
summaries = {
    "overall": within_score.overall,
    "minimum": within_score.group_min(),
    "ratio": within_score.ratio(),
}
show_table(
    pd.concat(summaries).rename_axis(["Summary", "credit_score"]),
    "tab-loans-strata",
    "The groups by race and sex, summed up separately for each credit score: the value for everyone "
    "with that score (overall), the lowest group's value (minimum), and the lowest over the highest "
    "(ratio).",
    SIX,
)

# %% [markdown]
# In two strata of {numref}`tab-loans-strata` the ratios are 0, the worst possible: some group had
# no approval at all. {numref}`tab-loans-cells` shows which.

# %% tags=["hide-input"]
show_table(
    within_score.by_group,
    "tab-loans-cells",
    "The selection rate and F-score for each combination of race and sex, among applicants with the "
    "same credit score.",
    SIX,
)

# %% [markdown]
# We add the size of the loan as a second control, and count the people in each *cell*, which is one
# group within one stratum.

# %%
within_both = MetricFrame(
    metrics={**metrics, "people": count},
    **decisions,
    sensitive_features=race_and_sex,
    control_features=loans[["loan_size", "credit_score"]],
)

# %% tags=["hide-input"]
formats = {"selection rate": SIX, "F-score": SIX, "people": "{:,.0f}"}
show_table(
    within_both.overall,
    "tab-loans-six-strata",
    "The selection rate, F-score and number of applicants for each combination of loan size and "
    "credit score.",
    formats,
)

# %% tags=["hide-input"]
show_table(
    within_both.by_group,
    "tab-loans-members",
    "The two metrics by race and sex, within each loan size and credit score. Many cells hold very "
    "few people. A dash means that a cell is empty, and summaries pass over it.",
    formats,
)

# %% tags=["remove-input"]
sizes = within_both.sizes
record("loans_cells", len(sizes))
record("loans_empty", (sizes == 0).sum())
record(
    "loans_small",
    (within_both.too_small["selection rate"] & (sizes > 0)).sum(),
)
claim(
    (within_score.ratio()["selection rate"] == 0).sum() == 2,
    "two strata have a ratio of 0",
)

compared = compare_loans(loans)
largest_error = (compared["ours"] - compared["value"]).abs().max()
record("loans_printed", compared["value"].count())
claim(
    largest_error <= 5e-7,
    "every printed figure is reproduced to six decimals",
)
claim(
    compared["ours"].isna().equals(compared["value"].isna()),
    "the same cells are empty",
)

# %% [markdown]
# Of the {glue:text}`loans_cells:.0f` cells, {glue:text}`loans_empty:.0f` are empty and another
# {glue:text}`loans_small:.0f` hold fewer than 30 people. Six decimals on a rate from three people
# mean little.
#
# The published example ends here. All {glue:text}`loans_printed:.0f` of its unweighted figures
# agree with ours to the six decimals printed; its weights were drawn without a seed. But which of
# them mean anything?
#
# ## What can five people show?
#
# Take five applicants, all refused. Their selection rate is 0, but the rate for people like them
# need not be. If it were $p$, five refusals in a row would have probability $(1 - p)^5$. A 95%
# *confidence interval* rules out only the values that make this rarer than 2.5%, so it reaches up
# to
#
# $$
# p = 1 - 0.025^{1/5}.
# $$
#
# This is the interval of {footcite:t}`clopper1934`.

# %%
five = MetricFrame(
    metrics=selection_rate,
    y_true=None,
    y_pred=[0] * 5,
    sensitive_features=["refused"] * 5,
)
low, high = five.intervals()[["low", "high"]].iloc[0]
print(f"Library: {low:.3f} to {high:.3f}")
print(f"By hand: 0.000 to {1 - 0.025 ** (1 / 5):.3f}")

# %% tags=["remove-input"]
record("loans_five_high", high)
claim(
    low == 0 and np.isclose(high, 1 - 0.025**0.2),
    "the interval matches the closed form",
)

# %% [markdown]
# Five refusals are compatible with a rate of {glue:text}`loans_five_high:.0%`. The usual bootstrap,
# which redraws the five people again and again, would never meet an approval and would report an
# interval from 0 to 0.
#
# Other metrics and gaps have no exact formula, so for them `MetricFrame` uses the *Bayesian
# bootstrap*, which gives the people random weights {footcite:p}`rubin1981`. To avoid the fault just
# described, it adds one imaginary person to each resample. For the upper limit this is the kind of
# person who would raise the result most, such as an approved applicant, and for the lower limit the
# kind who would lower it most. For a plain rate, this gives the Clopper-Pearson interval.
#
# ## Which disparities survive?
#
# Here are the intersections again, with intervals.

# %% tags=["hide-input"]
fig, (top, bottom) = plt.subplots(2, 1, figsize=(6.4, 5.2))
plot_metric_frame(by_both, "selection rate", ax=top)
plot_metric_frame(by_both, "F-score", ax=bottom)
bottom.axvline(
    0.6,
    color=PALETTE["ink"],
    linewidth=4,
    alpha=0.2,
    label="The lender's rule",
)
bottom.legend(
    loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0
)
show_figure(
    fig,
    "fig-loans-intersections",
    "Selection rates clearly differ between groups; F-scores do not. Bars are 95% intervals. "
    "An F-score rests only on those who were approved or repaid, so its $n$ is smaller.",
    alt="Two dot plots for six groups of race and sex. The intervals for selection rate are short "
    "and far apart. Those for the F-score are long and overlap, and four of them cross 0.6.",
)

# %% tags=["remove-input"]
worst = by_both.intervals().loc[("F-score", "Other", "Female")]
record("loans_worst_n", worst["n"])
record("loans_worst_low", worst["low"])
record("loans_worst_high", worst["high"])
claim(
    worst["low"] < 0.6 < worst["high"],
    "the breach of the rule is not established",
)

# %% [markdown]
# The F-score that broke the rule rests on {glue:text}`loans_worst_n:.0f` women, and could be
# anywhere from {glue:text}`loans_worst_low:.2f` to {glue:text}`loans_worst_high:.2f`. The data show
# neither that the rule is broken nor that it is kept.
#
# Overlapping bars are only a rough guide. `intervals("difference")` puts an interval on the gap
# itself, and allows for our having picked the two most extreme of several groups. A disparity
# survives if its interval stays above 0.

# %% tags=["hide-input"]
frames = {"sex": by_sex, "race": by_race, "both": by_both}
gaps = {
    name: frame.intervals("difference") for name, frame in frames.items()
}
for band, rows in within_score.intervals("difference").groupby(
    "credit_score"
):
    gaps[f"both, {band} score"] = rows.droplevel("credit_score")

gaps = (
    pd.concat(gaps, names=["groups"])
    .swaplevel()
    .loc[list(metrics), ["estimate", "low", "high"]]
)
gaps["survives"] = np.where(gaps["low"] > 0, "yes", "no")
show_table(
    gaps,
    "tab-loans-gaps",
    "The difference between the highest and the lowest group, when the groups are sexes, races or "
    "both, with 95% confidence intervals. Rows that name a credit score compare only the applicants "
    "who have it. A difference survives if its interval stays above zero.",
)

# %% tags=["remove-input"]
for (metric, groups), gap in gaps.iterrows():
    name = (
        f"loans_gap_{metric[0]}_{groups}".replace(",", "")
        .replace(" ", "_")
        .lower()
    )
    record(f"{name}_low", gap["low"])
claim(
    (gaps.loc["selection rate", "low"] > 0).all(),
    "every gap in selection rate survives",
)
claim(
    gaps.loc["F-score"].query("low > 0").index.tolist() == ["sex"],
    "of the gaps in F-score, only that by sex survives",
)
claim(
    gaps.loc[("F-score", "both, High score"), "estimate"] == 1,
    "one gap is 1",
)

# %% tags=["remove-input"]
cells = within_score.intervals().loc[("selection rate", "High")]
claim(
    cells.loc[("White", "Male"), "low"]
    > cells.loc[("White", "Female"), "high"],
    "White men and women with high scores differ",
)
claim(
    cells["estimate"].idxmax() == ("Black", "Male"),
    "Black men lead the High stratum",
)
record("loans_high_black_men", cells.loc[("Black", "Male"), "n"])

# %% [markdown]
# Every gap in selection rate survives, even among people with the same credit score. Of the gaps in
# F-score only that between the sexes does, and narrowly. The largest gap in
# {numref}`tab-loans-gaps`, a difference of 1 among high credit scores, is also the least
# informative: its interval covers every possible value.
#
# A surviving gap need not lie between the groups that look most extreme. Among high credit scores
# in {numref}`fig-loans-strata`, the highest rate belongs to {glue:text}`loans_high_black_men:.0f`
# Black men and tells us little. The evidence comes from White men and White women, whose intervals
# are well apart.

# %% tags=["hide-input"]
show_figure(
    plot_metric_frame(within_score, "selection rate"),
    "fig-loans-strata",
    "Selection rates by credit score, race and sex, with 95% confidence intervals. The smallest "
    "groups have intervals too wide to show anything, but large groups with the same credit score "
    "still differ.",
    alt="A dot plot of selection rate for eighteen cells in three strata. Three cells with high "
    "credit scores have hollow dots and very long intervals.",
)

# %% [markdown]
# ## How slicing goes wrong
#
# ### Gaps grow out of nothing
#
# A lender who approves by lottery has a true gap of 0. We shuffle the decisions, and measure the
# gap over ever finer groups.

# %%
rng = np.random.default_rng(seed)
features = ["sex", "race", "credit_score", "loan_size"]
trials = []
for _ in range(n_shuffles):
    lottery = {"y_true": None, "y_pred": rng.permutation(loans["approved"])}
    for depth in range(1, 5):
        groups = loans[features[:depth]]
        frame = MetricFrame(
            metrics=selection_rate,
            **lottery,
            sensitive_features=groups,
            n_resamples=1000,
        )
        gap = frame.intervals("difference")
        trials.append(gap.assign(groups=(frame.sizes > 0).sum()))
trials = pd.concat(trials)

# %% tags=["hide-input"]
levels, positions = np.unique(trials["groups"], return_inverse=True)
positions = positions + rng.uniform(-0.1, 0.1, len(trials))

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(6.4, 3.4))
dots = {"markersize": 3.5, "alpha": 0.6, "linestyle": "none"}
ax.plot(
    positions - 0.15,
    trials["estimate"],
    "o",
    color=PALETTE["naive"],
    label="Measured gap",
)
ax.plot(
    positions + 0.15,
    trials["low"],
    "^",
    color=PALETTE["ink"],
    label="Its lower 95% limit",
)
plt.setp(ax.lines, **dots)
ax.set_xticks(range(len(levels)), levels)
ax.set(xlabel="Number of groups", ylabel="Gap in selection rate")
ax.legend(loc="upper left", markerscale=1.6)
show_figure(
    fig,
    "fig-loans-lottery",
    "When loans are approved by lottery the true gap is zero, yet the measured gap between the "
    "highest and the lowest group grows as people are split into more groups. The lower limit of "
    "its confidence interval nearly always stays at zero. Each mark is one lottery.",
    alt="A strip plot. Measured gaps rise from near zero with two groups to around one half with "
    "33 groups, while nearly all lower limits stay at zero.",
)

# %% tags=["remove-input"]
finest = trials[trials["groups"] == levels[-1]]
record("loans_lottery_groups", levels[-1])
record("loans_lottery_gap", finest["estimate"].mean())
record("loans_lottery_alarms", (trials["low"] > 0).mean())
record("loans_sex_gap", by_sex.difference()["selection rate"])
claim(
    finest["estimate"].mean() > by_sex.difference()["selection rate"],
    "noise over the finest groups exceeds the real gap by sex",
)
claim(
    (trials["low"] > 0).mean() <= 0.07, "false alarms are about 5% or fewer"
)

# %% [markdown]
# With {glue:text}`loans_lottery_groups:.0f` groups, the lottery's gap averages
# {glue:text}`loans_lottery_gap:.2f`. That is more than the real model's gap between the sexes,
# {glue:text}`loans_sex_gap:.2f`. The largest of many noisy numbers minus the smallest is always
# positive, so a gap without an interval cannot be read. The interval wrongly excluded 0 in
# {glue:text}`loans_lottery_alarms:.1%` of these trials, where a 95% interval is allowed 5%.
#
# ### A zero that is not a zero
#
# If nobody in a cell repaid and nobody was approved, every decision there was right, and the
# F-score is $0/0$. By counting that as 0, we gave those cells the worst possible mark. Without
# `zero_division=0`, the library gives NaN, and a warning that names the cells.

# %%
with warnings.catch_warnings(record=True) as caught:
    strict = MetricFrame(
        metrics=partial(fbeta_score, beta=0.6),
        **decisions,
        sensitive_features=race_and_sex,
        control_features=loans[["loan_size", "credit_score"]],
    )
undefined = strict.by_group.isna() & (strict.sizes > 0)
print(f"Undefined cells: {undefined.sum()}. Warnings: {len(caught)}.")

# %% tags=["remove-input"]
record("loans_undefined", undefined.sum())
record("loans_f_zeros", (within_both.by_group["F-score"] == 0).sum())
claim(len(caught) == 1, "there is one warning")
claim(
    strict.difference()
    .isna()
    .equals(undefined.groupby(strict.control_levels).any()),
    "a gap is NaN exactly where it rests on an undefined cell",
)

# %% [markdown]
# So {glue:text}`loans_undefined:.0f` of the {glue:text}`loans_f_zeros:.0f` zeros among the F-scores
# of {numref}`tab-loans-members` are not failures of the model. The gap in their strata is now NaN
# too, since it depends on a value that does not exist.
#
# ```{admonition} In formal terms
# :class: note
# Demographic parity, or *independence*, is $\hat Y \perp S$. Conditional demographic parity is
# $\hat Y \perp S \mid C$, for control features $C$. The intervals assume independent rows and a
# fixed model.
# ```
#
# ## Conclusions
#
# - An overall metric can hide gaps between groups, and those can hide larger ones at intersections.
# - Finer groups mean fewer people. Always read a rate with its size and a gap with its interval.
# - Here the gaps in who is approved are not noise, while most gaps in the quality of the decisions
#   could be noise. "Could be noise" does not mean "is fair": the intervals also allow large gaps.
#
# Each interval allows for comparing several groups within one gap. It does not allow for our having
# examined many gaps, some of which may exclude 0 by chance. This is the problem of *multiple
# comparisons*. And none of this says why a gap exists: for that we need twins.
#
# ## Exercises
#
# **Exercise 1.** Suppose that every applicant in some group is refused. How many must there be
# before the interval rules out the overall selection rate? Use the formula, then the library.

# %% tags=["solution", "hide-cell"]
overall = by_sex.overall["selection rate"]
needed = int(np.ceil(np.log(0.025) / np.log(1 - overall)))
for n in (needed - 1, needed):
    refused = MetricFrame(
        metrics=selection_rate,
        y_true=None,
        y_pred=[0] * n,
        sensitive_features=["refused"] * n,
    )
    print(
        f"0 of {n}: up to {refused.intervals()['high'].item():.4f}, against {overall:.4f}"
    )

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# Solve $1 - 0.025^{1/n} < p$ for $n$, where $p$ is the overall rate. It takes well over a dozen
# refusals in a row.
# ```
#
# **Exercise 2.** Predict whether the gap in selection rate between the sexes grows or shrinks when
# it is averaged within credit scores, which is called *conditional demographic parity*. Should the
# lender be reassured?

# %% tags=["solution", "hide-cell"]
plain = demographic_parity_difference(
    **decisions, sensitive_features=loans["sex"]
)
conditional = conditional_demographic_parity_difference(
    **decisions,
    sensitive_features=loans["sex"],
    control_features=loans["credit_score"],
)
print(
    f"Gap: {plain:.3f}. Averaged within credit scores: {conditional:.3f}."
)

# %% tags=["remove-input"]
claim(conditional < plain / 2, "the credit score absorbs most of the gap")
married = (loans["credit_score"] == "Medium").groupby(loans["sex"]).mean()
claim(
    married["Male"] > 2 * married["Female"],
    "far more of the men are married",
)

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# Most of the gap disappears, but that is no comfort. Our credit score is marital status, and in
# these data far more of the men are married. To control for a feature is to accept as fair any
# disparity that passes through it.
# ```
#
# **Exercise 3.** The area under the ROC curve is a metric of scores, so it cannot be computed from
# a confusion matrix. Split it by sex, with intervals. Does the model rank women worse than men?

# %% tags=["solution", "hide-cell"]
ranking = MetricFrame(
    metrics={"area": roc_auc_score},
    y_true=loans["repaid"],
    y_pred=loans["score"],
    sensitive_features=loans["sex"],
    n_resamples=200,
    random_state=seed,
)
for (_, sex), area in ranking.intervals().iterrows():
    print(
        f"{sex}: {area['estimate']:.3f} ({area['low']:.3f} to {area['high']:.3f})"
    )

# %% tags=["remove-input"]
areas = ranking.intervals().loc["area"]
claim(
    areas.loc["Female", "low"] > areas.loc["Male", "high"],
    "women are ranked better",
)

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# No: it ranks women better, although their F-score is lower. The F-score depends on how common
# repayment is in a group and on where the threshold lies, and the area depends on neither. Which
# group is "served worse" can turn on the metric, so choose it before looking.
# ```
#
# ## Further reading
#
# {footcite:t}`buolamwini2018` is the classic intersectional audit, and {footcite:t}`weerts2023`
# describe the library whose interface ours follows.
#
# ```{footbibliography}
# ```
