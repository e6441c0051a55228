# %% [markdown]
# (ch-sequential_transport)=
# # Sequential transport
#
# Two methods now agree that student 501 would have been accepted, had she been White. But *why*?
# How much is the model's use of race, how much her grades, how much the test? And how sure are we?
#
# **Sequential transport** {footcite:p}`fernandesmachado2025` joins the two previous ideas. It moves
# one variable at a time, in the order of the causal graph, and each move is an optimal transport
# along a line. So the change in score comes in steps too.
#
# ```{admonition} Objectives
# :class: tip
# - Follow one student through the *map*, the rule that takes a person to her twin, and check that
#   rule against an exact formula.
# - Split a change in score into a direct effect and one term for each variable.
# - Put an interval on the result, and run the checks that could refute it.
# - See what reversing an arrow does.
#
# This chapter builds on {ref}`ch-fairadapt` and {ref}`ch-optimal_transport`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_simulated = 4000
n_resamples = 100

# %% tags=["hide-input"]
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.base import clone

from fairtwin import FairAdapt, SequentialTransport
from fairtwin.analysis import (
    counterfactual_intervals,
    decompose,
    diagnose,
    flip_probabilities,
)
from fairtwin.chapter import (
    beside_twins,
    claim,
    law_school,
    record,
    score_all,
    show_figure,
    show_table,
)
from fairtwin.datasets import make_population
from fairtwin.metrics import UndefinedMetricWarning
from fairtwin.plots import (
    PALETTE,
    plot_counterfactual_intervals,
    plot_diagnostics,
    plot_scores_by_model,
    plot_waterfall,
)

law, train, test, models, black, white, students = law_school(seed)
pink = PALETTE["sequential_transport"]
# The aware model selects no Black student, so one ratio divides by zero.
warnings.filterwarnings(
    "ignore", ".*class_balance_fpr", UndefinedMetricWarning
)

# %% [markdown]
# ## One variable at a time
#
# We fit the method as we did fairadapt.

# %%
method = SequentialTransport(
    graph=law.graph,
    sensitive="race",
    reference="White",
    outcome=law.outcome,
    random_state=seed,
)
twins = method.fit(train.X).transform(black)


# %% tags=["hide-input"]
def draw_test_bands(method, her, twin, rank):
    grades = np.arange(20, 41) / 10
    fig, panels = plt.subplots(1, 2, sharey=True, figsize=(6.8, 3.5))
    views = [
        ("Black", "moved", her.loc[501], "Student 501"),
        ("White", "reference", twin, "Her twin"),
    ]
    for ax, (race, colour, person, name) in zip(panels, views, strict=True):
        given = method.law(
            "LSAT", pd.DataFrame({"race": race, "UGPA": grades})
        )
        levels = [0.05, 0.25, 0.75, 0.95, rank["LSAT"]]
        *bands, hers = (
            given.quantile(np.full(len(grades), u)) for u in levels
        )
        for low, high in [(0, 3), (1, 2)]:
            ax.fill_between(
                grades,
                bands[low],
                bands[high],
                color=PALETTE[colour],
                alpha=0.25,
                lw=0,
            )
        ax.plot(grades, hers, color=PALETTE["sequential_transport"])
        place = person["UGPA"], person["LSAT"]
        ax.plot(*place, "*", color=PALETTE["ink"], ms=13)
        ax.annotate(
            name, place, (0, 9), textcoords="offset points", ha="right"
        )
        ax.set(title=f"{race} students", xlabel="UGPA", xlim=(2, 4))
    panels[0].set_ylabel("LSAT")
    return fig


# %% tags=["hide-input"]
her = law.X.loc[[501]]
twin, rank = method.transform(her).loc[501], method.ranks(her).loc[501]
fig = draw_test_bands(method, her, twin, rank)
show_figure(
    fig,
    "fig-sequential-laws",
    "The estimated distribution of test scores at each grade average, in each group. The dark band "
    "holds the middle half of the students, and the light band the middle 90%. The line joins the "
    "scores that have student 501's rank. Her twin has that same rank among White students.",
    alt="Two panels of bands of LSAT against UGPA. The White students' bands "
    "are higher. A star in each marks the student and her twin, at the same height within the bands.",
)

# %% [markdown]
# The twin in {numref}`fig-sequential-laws` was reached in two moves. The first was sideways: her
# grades went to the same rank among White students. The second was upwards: her test score went to
# the same rank among White students *with the new grades*.
#
# For any graph, visit the descendants of $S$ so that parents come before their children. Write
# $\mathrm{pa}_j$ for a person's values of the parents of variable $j$, and $\mathrm{pa}_j^\star$
# for her twin's, which are known by then. Set
#
# $$
# x_j^\star = Q_1\big(F_0(x_j \mid \mathrm{pa}_j) \;\big|\; \mathrm{pa}_j^\star\big).
# $$ (eq-sequential-map)
#
# What $S$ cannot reach, such as age, stays as it is. On a line, keeping ranks is the cheapest way
# to turn one distribution into another, so each step is an optimal transport. The chain of steps is
# known as the Knothe–Rosenblatt map {footcite:p}`knothe1957,rosenblatt1952`;
# {ref}`ch-transport_primer` builds it up slowly.
#
# Here is the second step by hand. `method.law` gives the fitted distribution of a variable for
# people of a given group and parents. Many students scored exactly 34, so that score covers a range
# of ranks, and the method draws her rank from that range.

# %%
her = law.X.loc[[501]]
own = method.law("LSAT", her)
below, upto = own.interval(np.array([34.0]))
u = method.ranks(her)["LSAT"].to_numpy()
by_hand = method.law("LSAT", method.transform(her)).quantile(u)

print(f"A score of 34 spans the ranks {below[0]:.2f} to {upto[0]:.2f}.")
print(f"Her draw is {u[0]:.2f}, which takes her to {by_hand[0]}.")

# %% tags=["hide-input"]
pairs = beside_twins(students, method.transform(students), models)
show_table(
    pairs,
    "tab-sequential-students",
    "Three students and their twins by sequential transport. The last two columns are the scores "
    "from the aware and the unaware model.",
    {"UGPA": "{:.1f}", "LSAT": "{:.1f}"},
)

# %% tags=["remove-input"]
claim(
    by_hand[0] == twin["LSAT"] and below <= u <= upto,
    "the step by hand is the library's",
)
claim(
    pairs.loc[(501, "twin"), ["aware", "unaware"]].min() > 0.5,
    "both models select student 501's twin",
)

# %% [markdown]
# That is her twin in {numref}`tab-sequential-students`.
#
# ```{admonition} Is this not fairadapt again?
# :class: note
# Nearly. Both methods keep a person's rank, by the same formula: {eq}`eq-fairadapt-walk` is
# {eq}`eq-sequential-map` for two variables. They differ in how they estimate $F$ and $Q$, the
# distribution of a variable among people with given parents.
#
# **fairadapt looks up similar people.** Its forest finds the students whose grades are like hers,
# and uses their test scores as the distribution. That assumes little, but each answer rests on only
# some of the students, so it is noisy.
#
# **Our `SequentialTransport` fits a regression to everyone.** One smooth curve says how the typical
# test score changes with grades, and a second how widely the scores spread around it. They give the
# bands of {numref}`fig-sequential-laws`. Every student helps to fit the curves, so the answer is
# steadier.
#
# Smooth curves do not suit every variable. If many people share one exact value, such as a working
# week of 40 hours, the probability of that value is modelled separately. The method also tries
# other models, from a straight line to a small neural network, and favours those that best predict
# people who were left out of the fit. {ref}`estimator` has the details.
#
# The authors of sequential transport estimate $F$ and $Q$ in a third way, by weighting people
# according to their distance from the person. {ref}`ch-replication` examines their recipe.
# ```
#
# ## A known answer
#
# If a variable is normal in each group, with a mean $\mu_s$ that depends on its parents and a
# standard deviation $\sigma_s$, then {eq}`eq-sequential-map` has a closed form:
#
# $$
# x_j^\star = \mu_1(\mathrm{pa}_j^\star) + \frac{\sigma_1}{\sigma_0}\big(x_j - \mu_0(\mathrm{pa}_j)\big).
# $$ (eq-sequential-gaussian)
#
# The bracket on the right is her *residual*: how far she lies above the mean for people like her.
# It is rescaled to the other group's spread, and added to the mean for people like her twin. Our
# simulation is of this kind. Group 1 gains 1 on the grade. The test has the mean
# $0.5\,s + 0.8 \times \text{grade}$, and a standard deviation of 1 in group 0 and 0.7 in group 1.
# The method is told none of this, and we try it on people that it has not seen.

# %%
people = make_population("linear", n_simulated, random_state=seed)
fresh = make_population("linear", n_simulated, random_state=seed + 1)
moved = fresh.frame[fresh.frame["s"] == 0]

grade = moved["grade"] + 1
exact = 0.5 + 0.8 * grade + 0.7 * (moved["test"] - 0.8 * moved["grade"])

fitted = SequentialTransport(graph=people.graph, sensitive="s", reference=1)
estimate = fitted.fit(people.frame).transform(moved)["test"]
print(f"True move: {(exact - moved['test']).mean():.2f} on average.")
print(f"Error:     {(estimate - exact).abs().mean():.2f} on average.")

# %% tags=["remove-input"]
samples = [
    make_population("linear", n_simulated, random_state=seed + 2 + run)
    for run in range(5)
]
error, forest_error = (
    np.mean(
        [
            (each.fit(sample.frame).transform(moved)["test"] - exact)
            .abs()
            .mean()
            for sample in samples
        ]
    )
    for each in (
        clone(fitted),
        FairAdapt(graph=people.graph, sensitive="s", reference=1),
    )
)

# %% tags=["remove-input"]
record("error", error)
record("forest_error", forest_error)
claim(
    np.allclose(exact, fresh.twins["test"]),
    "the closed form gives the true twins",
)
claim(
    error < min(0.1, forest_error),
    "the map is close to the closed form, and closer than the forests",
)

# %% [markdown]
# Over five more samples, the mean error is {glue:text}`error:.2f`. For the forests of fairadapt, on
# the same rows, it is {glue:text}`forest_error:.2f`. This world is an easy one;
# {ref}`ch-known_truth` tries harder ones.
#
#
# ## The whole group
#
# Back to the law school.

# %% tags=["hide-input"]
before, after, reference = (
    score_all(models, rows) for rows in (black, twins, white)
)
show_figure(
    plot_scores_by_model(
        before, after, reference, groups=("Black", "White")
    )[0],
    "fig-sequential-scores",
    "Twins by sequential transport score like real White students, under both models.",
    alt="Densities of scores for the aware and the unaware model. In both, the twins' curve nearly covers the White students'.",
)

# %% [markdown]
# {numref}`fig-sequential-scores` is familiar, but now we can take it apart.
#
# ## Why the score changes
#
# Turn student 501 into her twin one column at a time, and ask the model for a score after each
# change. The three differences add up to the whole:
#
# $$
# \begin{aligned}
# d_S &= m(1, x_1, x_2) - m(0, x_1, x_2), \\
# d_1 &= m(1, x_1^\star, x_2) - m(1, x_1, x_2), \\
# d_2 &= m(1, x_1^\star, x_2^\star) - m(1, x_1^\star, x_2).
# \end{aligned}
# $$ (eq-sequential-steps)
#
# The first line is the direct effect, which is the naive twin's change, {eq}`eq-naive-direct`. The
# others are the *indirect effects* that it missed: $d_1$ comes through grades, and $d_2$ through
# the test.

# %%
steps = {
    name: decompose(method, model, test.X) for name, model in models.items()
}

# %% tags=["hide-input"]
her_steps = {
    name: decompose(method, model, her) for name, model in models.items()
}


def waterfalls(steps, person=None):
    fig, panels = plt.subplots(1, 2, sharey=True, figsize=(6.8, 2.8))
    for ax, name in zip(panels, models, strict=True):
        plot_waterfall(steps[name], person, threshold=0.5, ax=ax)
        ax.set(title=f"Model: {name}", xlim=(0.05, 0.95))
    return fig


show_figure(
    waterfalls(her_steps, 501),
    "fig-sequential-waterfall",
    "Student 501's score changes as she is turned into her twin, one column at a time: first her "
    "race (the direct effect), then her grades (UGPA), then her test score (LSAT). Under both "
    "models she starts below the dotted threshold, and her twin ends above it.",
    alt="Two waterfalls. Under the aware model the direct effect is the largest "
    "step, then LSAT, then UGPA. Under the unaware model the direct effect is zero, and LSAT is the largest.",
)

# %% tags=["remove-input"]
for name, kept in {"chance_501": 1, "free_501": 0}.items():
    chances = flip_probabilities(
        method,
        models["unaware"],
        her,
        rank_correlation=kept,
        n_draws=20_000,
    )
    record(name, chances["flip_probability"].item())

# %% [markdown]
# The aware model gives her {glue:text}`own_501:.2f` and her twin {glue:text}`twin_501:.2f`
# ({numref}`fig-sequential-waterfall`). Of that change, {glue:text}`direct_501:.2f` is the model's
# use of race itself, {glue:text}`UGPA_501:.2f` comes through her grades, and
# {glue:text}`LSAT_501:.2f` through the test. The unaware model has no direct effect, but the other
# two steps still carry her over the threshold.
#
# If ranks are kept, the unaware model accepts her twin with a probability of
# {glue:text}`chance_501:.0%`. If her ranks said nothing about her twin's, the twin could be any
# White student, and the probability would be the share of them who are accepted. Drawing many such
# twins puts it at about {glue:text}`free_501:.0%`. {ref}`ch-how_sure` explores the range between.
#
# Averaging each step over the group gives {numref}`fig-sequential-mean`.

# %% tags=["hide-input"]
show_figure(
    waterfalls(steps),
    "fig-sequential-mean",
    "The change in score from race itself (the direct effect), from grades (UGPA) and from the test "
    "(LSAT), averaged over the Black test students. Deleting race from the model removes the direct "
    "effect, but not the other two.",
    alt="Two waterfalls of mean scores. The aware model has a large direct "
    "step. Both have a small step for UGPA and a larger one for LSAT.",
)

# %% tags=["remove-input"]
aware, unaware = steps["aware"], steps["unaware"]
hers = her_steps["aware"]
record("own_501", hers.score[501])
record("twin_501", hers.twin_score[501])
for term, size in hers.terms.loc[501].items():
    record(f"{term}_501", size)
record("direct_share", aware.mean()["direct"] / aware.mean().sum())
record("lsat_share", unaware.mean()["LSAT"] / unaware.mean().sum())
claim(
    np.allclose(aware.terms.sum(axis=1), (after - before)["aware"]),
    "the steps sum to the change",
)
claim(
    (after.mean() - reference.mean()).abs().max() < 0.02,
    "twins score like White students",
)
claim(
    her_steps["unaware"].score[501]
    < 0.5
    < her_steps["unaware"].twin_score[501],
    "the unaware decision on student 501 flips",
)

# %% [markdown]
# The direct effect is {glue:text}`direct_share:.0%` of the aware model's change. In the unaware
# model, {glue:text}`lsat_share:.0%` runs through the test, so that is the input to examine first.
# The test's step includes what the new grades do to the test score.
#
# ## How sure are we?
#
# Our figures depend on two samples: the training students, from whom the map was estimated, and the
# test students, over whom we averaged. Other samples would have given other figures. The
# **bootstrap** imitates that. It draws new samples from the ones that we have, *with replacement*,
# so that a student may be drawn twice or not at all. It refits the map each time. The spread of the
# answers gives a 95% **confidence interval**, a range built to hold the true value in 95% of
# studies.

# %%
intervals = counterfactual_intervals(
    method,
    models,
    test.X,
    test.y,
    n_resamples=n_resamples,
    random_state=seed,
)

# %% tags=["hide-input"]
ax = plt.subplots(figsize=(6.8, 2.6))[1]
plot_counterfactual_intervals(
    intervals,
    ["demographic_parity", "flipped_to_positive", "flipped_to_negative"],
    ax=ax,
)
ax.set_yticks(
    range(3),
    [
        "Mean change in score",
        "Refused, twin accepted",
        "Accepted, twin refused",
    ],
)
show_figure(
    ax,
    "fig-sequential-intervals",
    "Twins score higher than the Black test students by far more than chance explains, and almost "
    "every decision that changes favours the twin. The last two rows are shares of the students. "
    f"Lines are 95% confidence intervals, from {n_resamples} bootstrap refits.",
    alt="Intervals for both models. The mean change and the share refused "
    "whose twin is accepted are far above zero. The opposite share is zero.",
)

# %% tags=["remove-input"]
for model in models:
    for end, value in intervals.loc[(model, "demographic_parity")][
        :3
    ].items():
        record(f"{model}_{end}", value)
claim(
    intervals.loc[("unaware", "demographic_parity"), "low"] > 0.1,
    "chance does not explain the change",
)

# %% [markdown]
# The mean change is {glue:text}`aware_estimate:.3f` under the aware model (95% confidence interval
# {glue:text}`aware_low:.3f` to {glue:text}`aware_high:.3f`), and {glue:text}`unaware_estimate:.3f`
# under the unaware one ({glue:text}`unaware_low:.3f` to {glue:text}`unaware_high:.3f`). Chance does
# not explain either ({numref}`fig-sequential-intervals`). These intervals take the graph and the
# models as given.
#
# `diagnose` looks for signs that the twins are wrong. It asks whether any twin lies where no White
# student does, whether a classifier can tell twins from White students, and whether the ranks
# behave as ranks should: evenly spread, and unrelated to the parents. It also compares the twins'
# means, and their shares of extreme values (*tails*), with the White students'. And it runs a
# *placebo test*: it assigns people to groups at random, so that nobody should move, and measures
# how far the method moves them.

# %%
checks = diagnose(method, test.X)

# %% tags=["hide-input"]
show_figure(
    plot_diagnostics(checks),
    "fig-sequential-checks",
    "The twins of the test students pass every check. The checks ask whether the twins resemble "
    "real White students, and whether the estimated ranks behave as ranks should. Each dot lies "
    "between its check's ideal value and the limit beyond which it would fail. The margin gives the "
    "value and the limit.",
    alt="Each check is drawn as a dot between its ideal value and its limit.",
)

# %% tags=["remove-input"]
record("auc", checks.auc)
claim(checks.table["passed"].all(), "every check passes")

# %% [markdown]
# Nothing is amiss ({numref}`fig-sequential-checks`): the classifier's AUC is {glue:text}`auc:.2f`,
# where 0.5 is guessing. A failed check would show that something is wrong. Passing them all does
# not show that the twins are right, as we now see.
#
# ## Reverse an arrow
#
# In the simulation the grade causes the test. Tell the method the opposite, and run the same
# checks.

# %%
backwards = people.graph.edit(
    remove=[("grade", "test")], add=[("test", "grade")]
)
misled = clone(fitted).set_params(graph=backwards).fit(people.frame)

# %% tags=["hide-input"]
verdicts = pd.DataFrame(
    [
        {
            "Mean move in test": (each.transform(moved) - moved)[
                "test"
            ].mean(),
            "Error for a person": fresh.error(each.transform(moved)),
            "Checks failed": (
                ~diagnose(each, fresh.frame).table["passed"]
            ).sum(),
        }
        for each in (fitted, misled)
    ],
    index=pd.Index(["True", "Reversed"], name="Graph"),
)
show_table(
    verdicts,
    "tab-sequential-reversed",
    "Simulated twins under the true graph, and under one with the arrow from grade to test "
    "reversed. The mean change in the test score is the same, but individual twins are worse, and "
    "no check notices. The error is the mean distance from the true twin, in standard deviations.",
    "{:.2f}",
)

# %% tags=["remove-input"]
errors = verdicts["Error for a person"]
record("reversed_error", errors["Reversed"])
claim(
    errors["Reversed"] > 2 * errors["True"],
    "the reversed graph more than doubles the error",
)
claim(
    np.ptp(verdicts["Mean move in test"]) < 0.05,
    "the mean move is the same",
)
claim(
    verdicts["Checks failed"].sum() == 0,
    "no check notices the reversed arrow",
)

# %% [markdown]
# The group's mean move is the same, the twins are much further from the truth, and no check notices
# ({numref}`tab-sequential-reversed`). The two graphs are *Markov equivalent*: any data that fit one
# fit the other equally well, so no check could choose between them. {ref}`ch-wrong_graph` explains
# when that happens.
#
# ```{admonition} In formal terms
# :class: note
# {eq}`eq-sequential-map` is the Knothe–Rosenblatt rearrangement along the graph. It is the true
# counterfactual if the graph is right, there is no unobserved confounder, the groups overlap, and
# ranks are preserved. The mean change needs only the first three. See {ref}`causal-model`.
# ```
#
# ## Conclusions
#
# - Sequential transport moves each descendant of the sensitive attribute in turn, keeping its rank
#   given its parents.
# - The change in score splits exactly into steps. Here the test carries most of what is not direct.
# - Confidence intervals measure sampling error, and the checks catch a poor fit. Neither rules out
#   a wrong graph.
#
# ## Exercises
#
# **Exercise 1.** Reverse the arrow between `UGPA` and `LSAT` in the real data. Will student 501's
# twin change as much as the simulated people's did? Look at the slopes in
# {numref}`fig-sequential-laws` before you answer.

# %% tags=["solution", "hide-cell"]
other = law.graph.edit(remove=[("UGPA", "LSAT")], add=[("LSAT", "UGPA")])
swapped = clone(method).set_params(graph=other).fit(train.X)
ugpa, lsat = swapped.transform(her).loc[501, ["UGPA", "LSAT"]]
moves = (score_all(models, swapped.transform(black)) - after)["aware"].abs()
print(f"Her twin has UGPA {ugpa} and LSAT {lsat}.")
print(f"Twins' aware scores differ by {moves.mean():.3f} on average.")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# No. The two marks are only weakly related, so their order matters little.
# ```
#
# **Exercise 2.** The steps of {eq}`eq-sequential-steps` change race first. Change it last instead.
# Is student 501's direct effect the same? Is her total?

# %% tags=["solution", "hide-cell"]
whole = method.transform(her)
almost = whole.assign(race="Black")
last = (score_all(models, whole) - score_all(models, almost))["aware"]
print(f"Race first: {her_steps['aware'].terms.loc[501, 'direct']:.3f}.")
print(f"Race last:  {last[501]:.3f}.")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# Her total is the same, and her direct effect is not, because the score is not linear in its
# inputs: the same rise in log odds adds more to a score near one half than to one near 0 or 1.
# `decompose(..., split="shapley")` averages each step over all the orders, which gives its *Shapley
# value*.
# ```
#
# ## Further reading
#
# {footcite:t}`fernandesmachado2025` introduce the method.
#
# ```{footbibliography}
# ```
