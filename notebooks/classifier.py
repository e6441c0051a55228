# %% [markdown]
# (ch-classifier)=
# # Two classifiers, aware and unaware
#
# Student 501 applies to law school, and a model scores her chance of a good first year. To make the
# score fair, the school deletes race from the data. A model cannot discriminate by what it cannot
# see. Or can it?
#
# ```{admonition} Objectives
# :class: tip
# - Train an *aware* model, which reads race, and an *unaware* one, which does not.
# - Compute one student's score by hand.
# - See why deleting race leaves a gap, and account for that gap exactly.
#
# This chapter uses the data and the split of {ref}`ch-data`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from fairtwin.chapter import (
    claim,
    record,
    score_all,
    show_figure,
    show_table,
)
from fairtwin.classifiers import fit_baselines
from fairtwin.datasets import load_law
from fairtwin.plots import PALETTE, plot_scores_by_model

# %% [markdown]
# ## Scores and decisions
#
# A **score** $m(s, x)$ estimates the probability that a student of group $s$ with marks $x$
# finishes above the median. We use logistic regression, which adds up the evidence and then
# squeezes the sum between 0 and 1:
#
# $$
# \begin{aligned}
# z &= \beta_0 + \beta_S\, s + \beta_1 x_1 + \beta_2 x_2, \\
# m(s, x) &= \frac{1}{1 + e^{-z}}.
# \end{aligned}
# $$ (eq-classifier-score)
#
# The *coefficients* $\beta$ are learnt from the training students, and say how much each input
# counts. The sum $z$ is called the *log odds*, because it equals $\log\big(m / (1 - m)\big)$. A
# score becomes a **decision** $\hat Y$ by way of a threshold $t$: we predict success when
# $m(s, x) > t$, and take $t = 0.5$ throughout. For short, we say that the model then *accepts* the
# student, and otherwise *refuses* her.
#
# The **aware** model learns all four coefficients. The **unaware** model is trained without the
# race column, so that $\beta_S = 0$. The hope that this suffices is called *fairness through
# unawareness*.

# %%
law = load_law()
train, test = law.split(random_state=seed)
models = fit_baselines(train.X, train.y, sensitive="race")
scores = score_all(models, test.X)

# %% tags=["hide-input"]
# Raise one input at a time from zero, to read the coefficients in the data's units.
probes = pd.DataFrame(
    [["Black", 0, 0], ["White", 0, 0], ["Black", 1, 0], ["Black", 0, 1]],
    index=["Intercept", "White", "UGPA", "LSAT"],
    columns=test.X.columns,
)
beta = logit(score_all(models, probes))
beta.iloc[1:] -= beta.iloc[0]
show_table(
    beta.T.rename_axis("Model"),
    "tab-classifier-coefficients",
    "The coefficients of the two logistic regressions. Each is what is added to the log odds of "
    "success by being White, by one grade point (UGPA) or by one point on the test (LSAT). The "
    "unaware model is not given race.",
)

# %% [markdown]
# {numref}`tab-classifier-coefficients` lists the coefficients, which describe the two models
# completely. Student 501 is Black, so $s = 0$, and she has a `UGPA` of 3.3 and an `LSAT` of 34. Her
# aware score takes two lines.

# %%
b = beta["aware"]
by_hand = expit(b["Intercept"] + b["UGPA"] * 3.3 + b["LSAT"] * 34)
by_model = score_all(models, law.X.loc[[501]]).loc[501]
print(f"By hand: {by_hand:.4f}. From the model: {by_model['aware']:.4f}.")

# %% tags=["remove-input"]
record("aware_501", by_model["aware"])
record("unaware_501", by_model["unaware"])
record("race_in_points", b["White"] / b["LSAT"])
claim(
    abs(by_hand - by_model["aware"]) < 1e-9,
    "the score by hand is the model's",
)
claim(by_model.max() < 0.5, "both models predict that student 501 fails")

# %% [markdown]
# The aware model gives her {glue:text}`aware_501:.2f`, and the unaware one
# {glue:text}`unaware_501:.2f`. Both refuse her, although she in fact finished above the median. To
# the aware model, being White is worth as much as {glue:text}`race_in_points:.0f` points on the
# test. {numref}`fig-classifier-boundaries` shows what that does to decisions.


# %% tags=["hide-input"]
def draw_boundaries(test, beta, seed):
    """Draw the Law School models' boundaries, from their coefficients, over some students."""
    is_black = test.X["race"] == "Black"
    rng = np.random.default_rng(seed)
    shown = {
        "White": (
            test.X[~is_black].sample(is_black.sum(), random_state=seed),
            "reference",
            "s",
        ),
        "Black": (test.X[is_black], "moved", "o"),
    }
    fig, ax = plt.subplots(figsize=(6.8, 4.2))
    for race, (rows, colour, marker) in shown.items():
        jitter = rng.uniform(-0.04, 0.04, len(rows))
        ax.scatter(
            rows["UGPA"] + jitter,
            rows["LSAT"],
            11,
            PALETTE[colour],
            marker=marker,
            alpha=0.6,
            lw=0,
            label=race,
        )
    grades = np.array([1.7, 4.2])
    for model, s, style, name in [
        ("aware", 0, "-", "Aware, if Black"),
        ("unaware", 0, "--", "Unaware"),
        ("aware", 1, "-", "Aware, if White"),
    ]:
        c = beta[model]
        needed = (
            -(c["Intercept"] + s * c["White"] + c["UGPA"] * grades)
            / c["LSAT"]
        )
        ax.plot(grades, needed, style, color=PALETTE["ink"], lw=1.3)
        ax.annotate(
            name,
            (4.2, needed[1]),
            (4, -8 * s),
            textcoords="offset points",
            va="center",
        )
    ax.plot(
        3.3,
        34,
        "*",
        color=PALETTE["ink"],
        mec="white",
        ms=16,
        label="Student 501",
    )
    ax.set(xlabel="UGPA", ylabel="LSAT", xlim=(1.7, 4.2), ylim=(8, 68))
    ax.legend(
        loc="lower right", ncols=3, columnspacing=0.6, handletextpad=0
    )
    return fig


is_black = test.X["race"] == "Black"
fig = draw_boundaries(test, beta, seed)
show_figure(
    fig,
    "fig-classifier-boundaries",
    "A student above the line is predicted to succeed. The aware model has "
    "one line for each group; the unaware model has one for all. The dots "
    "are the Black test students and as many White ones.",
    alt="A scatter of LSAT against UGPA with three falling lines. The aware "
    "line for Black students passes above all of them. The unaware line "
    "passes above most Black students and through the middle of the White ones.",
)

# %% [markdown]
# Under the aware model, a Black student would need higher marks than anyone in the data has. The
# unaware model has one line, but most Black students are still below it.
#
# ## The gap remains
#
# {numref}`tab-classifier-groups` and {numref}`fig-classifier-scores` compare the groups on the test
# set.

# %%
race = test.X["race"]
mean_score = scores.groupby(race).mean()
selected = (scores > 0.5).groupby(race).mean()
gap = mean_score.loc["White"] - mean_score.loc["Black"]

# %% tags=["hide-input"]
truth = test.y.groupby(race).mean()
summary = pd.concat(
    {
        "Mean score": mean_score.T,
        "Predicted to succeed": selected.T,
        "Did succeed": truth.to_frame("").T,
    }
)
show_table(
    summary.assign(Gap=summary["White"] - summary["Black"]).rename_axis(
        ["Measure", "Model"]
    ),
    "tab-classifier-groups",
    "Each group's mean score on the test set, the share of it that each model predicts to succeed, "
    "and the share that did. The gap is the White figure less the Black one.",
)
show_figure(
    plot_scores_by_model(
        scores[is_black], None, scores[~is_black], groups=("Black", "White")
    )[0],
    "fig-classifier-scores",
    "Deleting race from the model brings the two groups' scores closer, but leaves them far apart. "
    "Each curve is the distribution of a group's scores. A score above the dotted threshold "
    "predicts success.",
    alt="Densities of scores. Under the aware model the two groups barely "
    "overlap. Under the unaware model they overlap, but most Black students "
    "remain below one half.",
)

# %% tags=["remove-input"]
auc = scores.apply(lambda score: roc_auc_score(test.y, score))
for model in models:
    record(f"{model}_gap", gap[model])
    record(f"{model}_auc", auc[model])
record("black_selected", selected.loc["Black", "unaware"])
record("white_selected", selected.loc["White", "unaware"])
claim(
    0.35 < gap["unaware"] / gap["aware"] < 0.65,
    "about half of the gap remains",
)
claim(
    selected.loc["Black", "aware"] == 0,
    "the aware model selects no Black student",
)

# %% [markdown]
# The gap in mean score falls from {glue:text}`aware_gap:.2f` to {glue:text}`unaware_gap:.2f`, so
# about half of it survives. The aware model predicts success for no Black student at all. The
# unaware model predicts it for {glue:text}`black_selected:.0%` of them, and for
# {glue:text}`white_selected:.0%` of White students.
#
# Neither model is a good one. Pick a student who succeeded and one who did not: the aware model
# ranks them correctly {glue:text}`aware_auc:.0%` of the time, and the unaware one
# {glue:text}`unaware_auc:.0%`, where a coin would manage half. This share is called the *AUC*, for
# "area under the ROC curve".
#
# ## Where race went
#
# The marks may still carry the information that we deleted. To find out, we train a model to
# predict race from the two marks.

# %%
guesser = fit_baselines(train.X, train.X["race"], sensitive="race")
guess = score_all(guesser, test.X)["unaware"]
race_auc = roc_auc_score(race == "White", guess)
print(f"AUC for race, from UGPA and LSAT alone: {race_auc:.2f}")

# %% [markdown]
# The marks predict race much better than they predict success. A feature from which the group can
# be guessed is called a **proxy**. We should expect proxies here, since race is a cause of both
# marks in {numref}`fig-data-graph`.
#
# How much of the gap does each input carry? The log odds are a sum, so the gap in mean log odds
# splits exactly into one term for each input. Write $\Delta$ for the White mean less the Black
# mean. Then, from {eq}`eq-classifier-score`,
#
# $$
# \Delta z = \beta_S + \beta_1\, \Delta x_1 + \beta_2\, \Delta x_2 .
# $$ (eq-classifier-gap)

# %%
inputs = test.X.assign(White=race == "White").groupby("race").mean()
delta = inputs.loc["White"] - inputs.loc["Black"]
parts = beta.drop("Intercept").mul(delta, axis=0)

# %% tags=["hide-input"]
show_table(
    parts.T[["White", "UGPA", "LSAT"]]
    .assign(Total=parts.sum())
    .rename_axis("Model"),
    "tab-classifier-gap",
    "White students' mean log odds of success less Black students', split into the parts due to "
    "race itself (White), to grades (UGPA) and to the test (LSAT).",
    "{:.2f}",
)

# %% tags=["remove-input"]
growth = beta["unaware"] / beta["aware"] - 1
record("race_auc", race_auc)
record("lsat_growth", growth["LSAT"])
log_odds = logit(scores).groupby(race).mean()
claim(
    np.allclose(parts.sum(), log_odds.loc["White"] - log_odds.loc["Black"]),
    "the parts sum to the gap in log odds",
)
claim(
    race_auc > auc.max() + 0.15,
    "the marks predict race better than success",
)
claim(
    growth[["UGPA", "LSAT"]].min() > 0.05,
    "the unaware model leans harder on both marks",
)

# %% [markdown]
# In {numref}`tab-classifier-gap` the unaware model has lost the first term, but leans harder on the
# others: the weight of the test rises by {glue:text}`lsat_growth:.0%`.
#
# ```{admonition} In formal terms
# :class: note
# A model is unaware if $m(0, x) = m(1, x)$ for all $x$. That rules out *disparate treatment*, in
# which two people with the same features get different scores. It still allows *disparate impact*,
# in which the groups get different scores on average, $E[m \mid S = 0] \ne E[m \mid S = 1]$,
# because they differ in $X$. Both can be checked without any causal assumption.
# ```
#
# ## Conclusions
#
# - The aware model treats students with equal marks very differently.
# - The unaware model treats them alike, yet keeps about half of the gap in scores, because the
#   marks carry race.
# - A gap between groups does not by itself show that any one person was wronged. For that we need
#   twins.
#
# {footcite:t}`kusner2017` call a model **counterfactually fair** when each person's score would
# have been the same in the other group. The next four chapters put both models to that test.
#
# ## Exercises
#
# **Exercise 1.** If the test is a proxy, why not delete it too? Predict what happens to the gap and
# to the AUC when the unaware model reads only `UGPA`.

# %% tags=["solution", "hide-cell"]
fewer = fit_baselines(train.X[["race", "UGPA"]], train.y, sensitive="race")
score = score_all(fewer, test.X)["unaware"]
print(f"Gap: {score[~is_black].mean() - score[is_black].mean():.2f}")
print(f"AUC: {roc_auc_score(test.y, score):.2f}")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# Both fall, and yet a gap remains, because grades are a proxy too.
# ```
#
# **Exercise 2.** A model is *calibrated* in a group if its scores there match the share who
# succeed. Which model in {numref}`tab-classifier-groups` is closer to that for Black students? Does
# that make it the fairer one?
#
# ```{admonition} Solution
# :class: dropdown
# The aware model: its mean score in each group is almost the share who succeeded, while the unaware
# model is too hopeful about Black students. So the model that predicts the recorded outcome more
# faithfully is also the one that never accepts a Black student. That need not make it fairer,
# because calibration assumes that the recorded outcome is itself fair. If discrimination lowered
# some first-year grades, a calibrated model reproduces it.
# ```

# %% tags=["remove-input"]
miss = mean_score.loc["Black"] - truth["Black"]
claim(
    abs(miss["aware"]) < 0.03 and miss["unaware"] > 0.1,
    "only the aware model is calibrated by group",
)

# %% [markdown]
# **Exercise 3.** What test score would student 501 need, with her grades, to pass the threshold of
# each model? Compare it with the highest score in the data.

# %% tags=["solution", "hide-cell"]
needed = (
    -(beta.loc["Intercept"] + 3.3 * beta.loc["UGPA"]) / beta.loc["LSAT"]
)
for model, points in needed.items():
    print(f"The {model} model asks for {points:.1f}.")
print(f"The highest score in the data is {law.X['LSAT'].max():.0f}.")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# The unaware model asks for a few points more than she has, and the aware model for more than
# anyone has.
# ```
#
# ## Further reading
#
# {footcite:t}`hardt2016` and {footcite:t}`kusner2017` each explain why unawareness is not enough,
# and draw different lessons.
#
# ```{footbibliography}
# ```
