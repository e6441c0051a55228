# %% [markdown]
# (ch-optimal_transport)=
# # Optimal transport
#
# fairadapt needed a causal graph, and reasonable people may disagree about graphs. Can we find
# student 501 a twin without one?
#
# Pair off the Black students with the White students, so that everybody has a partner and the
# partners are, on the whole, as alike as possible. Her twin is her partner. {footcite:t}`black2020`
# proposed this audit as *FlipTest*, and {footcite:t}`delara2024` gave it a causal footing. The
# mathematics of such pairings is called **optimal transport** {footcite:p}`peyre2019`.
#
# ```{admonition} Objectives
# :class: tip
# - Solve a small transport problem by brute force, and a large one exactly.
# - Turn a transport plan into twins, also for people outside the training set.
# - See two prices of the method: averaged twins vary too little, and things move that should not.
#
# This chapter uses the models of {ref}`ch-classifier`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_simulated = 2000

# %% tags=["hide-input"]
from itertools import permutations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.stats import norm
from sklearn.base import clone

from fairtwin import OptimalTransport
from fairtwin.analysis import flip_probabilities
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
from fairtwin.plots import PALETTE, plot_scores_by_model

law, train, test, models, black, white, students = law_school(seed)
marks = ["UGPA", "LSAT"]
blue = PALETTE["optimal_transport"]

# %% [markdown]
# ## Six and six
#
# Take six students from each group. The **cost** of pairing two students is the squared distance
# between their marks, in standard deviations. There are 720 pairings, few enough to try them all.

# %%
dozen = train.X.groupby("race").head(6)
scaled = dozen[marks] / dozen[marks].std(ddof=0)
cost = cdist(
    *(rows for _, rows in scaled.groupby(dozen["race"])), "sqeuclidean"
)


def mean_cost(partners):
    return cost[range(6), partners].mean()


best = min(permutations(range(6)), key=mean_cost)


# %% tags=["hide-input"]
def draw_moves(ax, start, end, colour):
    """Draw an arrow from each Law School student to a twin."""
    arrow = {
        "arrowstyle": "-|>",
        "color": colour,
        "lw": 1,
        "shrinkA": 3,
        "shrinkB": 3,
    }
    for tail, head in zip(
        start[marks].to_numpy(), end[marks].to_numpy(), strict=True
    ):
        ax.annotate("", head, tail, arrowprops=arrow)
    ax.plot(
        *start[marks].to_numpy().T,
        "o",
        color=PALETTE["moved"],
        label="Black",
    )
    ax.set(xlabel="UGPA", ylabel="LSAT")


def draw_pairings(dozen, cost, best):
    """Draw six students' nearest neighbours, and their partners under the ``best`` pairing."""
    six_black, six_white = (rows for _, rows in dozen.groupby("race"))
    fig, panels = plt.subplots(1, 2, sharey=True, figsize=(6.8, 3.3))
    pairings = {
        "Nearest neighbour": (cost.argmin(axis=1), PALETTE["naive"]),
        "Optimal transport": (list(best), PALETTE["optimal_transport"]),
    }
    for ax, (title, (partners, colour)) in zip(
        panels, pairings.items(), strict=True
    ):
        draw_moves(ax, six_black, six_white.iloc[partners], colour)
        ax.plot(
            *six_white[marks].to_numpy().T,
            "s",
            color=PALETTE["reference"],
            label="White",
        )
        ax.set_title(title)
        ax.label_outer()
    fig.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=2
    )
    return fig


six_black, six_white = (rows for _, rows in dozen.groupby("race"))
fig = draw_pairings(dozen, cost, best)
show_figure(
    fig,
    "fig-transport-six",
    "Two ways to pair six Black students with six White ones. If each takes her nearest neighbour "
    "(left), some White students are taken often and others never. Optimal transport (right) uses "
    "everyone once, with the least total squared distance.",
    alt="Two panels with six circles and six squares. On the left, arrows "
    "from the circles crowd onto the closest squares. On the right, each square receives one arrow.",
)

# %% [markdown]
# It matters that every White student is used exactly once ({numref}`fig-transport-six`). Nearest
# neighbours would give us twins drawn from the White students with the lowest marks. Under
# transport, the six twins are exactly the six White students, so the twins have the White students'
# distribution. The library finds the same pairing.

# %%
transport = OptimalTransport(sensitive="race", reference="White")
small = clone(transport).fit(dozen)
print(
    f"Brute force: {mean_cost(best):.6f}. The library: {small.cost_:.6f}."
)

# %% tags=["remove-input"]
record("six_cost", small.cost_)
claim(
    abs(small.cost_ - mean_cost(best)) < 1e-9,
    "the library finds the least cost",
)
claim(
    np.allclose(
        small.transform(six_black)[marks], six_white.iloc[list(best)][marks]
    ),
    "the library finds the same pairing",
)
claim(
    len(set(cost.argmin(axis=1))) < 6,
    "nearest neighbours leave someone out",
)

# %% [markdown]
# ## Groups of unequal size
#
# The training set has {glue:text}`n_black:,.0f` Black and {glue:text}`n_white:,.0f` White students,
# so they cannot pair off. Think of each group as one unit of sand instead, spread evenly over its
# members. A **plan**, or *coupling*, $P$ says how much sand goes from Black student $i$, with marks
# $x_i$, to White student $k$, with marks $x'_k$. We want the cheapest plan that empties each of the
# $n_0$ sources and fills each of the $n_1$ targets:
#
# $$
# \begin{gathered}
# \min_{P \ge 0} \; \sum_{i,k} P_{ik}\, \lVert x_i - x'_k \rVert^2 \\
# \sum_k P_{ik} = \frac{1}{n_0}, \;\; \sum_i P_{ik} = \frac{1}{n_1}.
# \end{gathered}
# $$ (eq-transport-plan)
#
# The first line is the total cost. The second says that every Black student sends all her sand, and
# every White student receives an equal share. This is the *Kantorovich problem*, a linear
# programme. The square root of its least cost is the *Wasserstein distance* between the groups. We
# solve it exactly with POT {footcite:p}`flamary2021`. Each Black student is now shared among
# several White ones. Her twin is their average, the *barycentric projection*:
#
# $$
# x_i^\star = n_0 \sum_k P_{ik}\, x'_k .
# $$ (eq-transport-twin)
#
# A plan covers only the students that it was fitted to, and student 501 is in the test set. To
# place her, we need a rule that also works for new people. "Go to the nearest White student" will
# not do, since those far from the Black students would never be chosen.
#
# The solver therefore also returns a number $v_k$ for each White student, her *dual potential*.
# Think of it as a discount on the cost of going to her. Remote students offer larger discounts,
# just large enough to attract their share of the sand. In the best plan, every Black student goes
# to the partners whose cost after the discount, $\lVert x - x'_k \rVert^2 - v_k$, is lowest. We
# send a new student by the same rule.

# %%
twins = transport.fit(train.X).transform(black)

# %% tags=["hide-input"]
pairs = beside_twins(students, transport.transform(students), models)
show_table(
    pairs,
    "tab-transport-students",
    "Three students and their twins by optimal transport. The last two columns are the scores from "
    "the aware and the unaware model.",
    {"UGPA": "{:.2f}", "LSAT": "{:.1f}"},
)

# %% tags=["remove-input"]
chances = flip_probabilities(transport, models["unaware"], students)
record("chance_501", chances.at[501, "flip_probability"])

# %% [markdown]
# Student 501's twin has a grade average of {glue:text}`twin_ugpa:.1f` and a test score of
# {glue:text}`twin_lsat:.0f` ({numref}`tab-transport-students`). The unaware model accepts
# {glue:text}`chance_501:.0%` of the real students behind that average. We used no graph and no
# ranks, yet her twin is very near that of {numref}`tab-fairadapt-students`.
# {numref}`fig-transport-moves` suggests why: the two groups are clouds of much the same shape, so
# that any sensible method slides one onto the other.

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(6.8, 4))
cloud = white.sample(1500, random_state=seed)
jitter = np.random.default_rng(seed).uniform(-1, 1, (len(cloud), 2)) * [
    0.05,
    0.5,
]
ax.scatter(
    *(cloud[marks] + jitter).to_numpy().T,
    9,
    PALETTE["reference"],
    marker="s",
    alpha=0.45,
    lw=0,
    label="White",
)
draw_moves(ax, black.head(40), twins.head(40), blue)
ax.set(xlim=(1.8, 4.25), ylim=(14, 49))
ax.legend(loc="lower right")
show_figure(
    fig,
    "fig-transport-moves",
    "Forty Black students of the test set, with arrows to their twins by optimal transport. All "
    "move in much the same direction, towards higher grades and test scores.",
    alt="Nearly parallel arrows lead up and to the right, from Black students into the cloud of White students.",
)

# %% [markdown]
# ## The whole group
#
# Now we score the twins of all the Black test students.

# %% tags=["hide-input"]
before, after, reference = (
    score_all(models, rows) for rows in (black, twins, white)
)
show_figure(
    plot_scores_by_model(
        before,
        after,
        reference,
        method="optimal_transport",
        groups=("Black", "White"),
    )[0],
    "fig-transport-scores",
    "Twins by optimal transport score like real White students, under both models.",
    alt="Densities of scores for the aware and the unaware model. In both, "
    "the twins' curve follows the White students' closely.",
)

# %% tags=["remove-input"]
sizes, twin = train.X["race"].value_counts(), pairs.loc[(501, "twin")]
record("n_black", sizes["Black"])
record("n_white", sizes["White"])
record("twin_ugpa", twin["UGPA"])
record("twin_lsat", twin["LSAT"])
for model, change in (after - before).mean().items():
    record(f"{model}_change", change)
claim(
    (after.mean() - reference.mean()).abs().max() < 0.02,
    "twins score like White students",
)

# %% [markdown]
# The mean score rises by {glue:text}`aware_change:.2f` under the aware model and by
# {glue:text}`unaware_change:.2f` under the unaware one ({numref}`fig-transport-scores`). The twins'
# curve matches the White students', but that is no evidence that each twin is right. The
# constraints of {eq}`eq-transport-plan` all but force the match.
#
# ## Averages vary too little
#
# An average of several people is less extreme than the people themselves. So the twins of
# {eq}`eq-transport-twin` have the reference group's mean, but a smaller *variance*, which is the
# square of the standard deviation.
#
# The alternative, `twin="match"`, draws one real person from the plan in place of the average. We
# try both on ever fewer Black students.

# %%
train_black, train_white = (rows for _, rows in train.X.groupby("race"))


def variance_kept(size, twin):
    few = train_black.head(size)
    method = clone(transport).set_params(twin=twin)
    method.fit(pd.concat([few, train_white]))
    # Each copy of a student makes a draw of her own.
    copies = few.sample(
        20_000, replace=True, ignore_index=True, random_state=seed
    )
    return (
        method.transform(copies)["LSAT"].var() / train_white["LSAT"].var()
    )


# %% tags=["hide-input"]
counts = [3, 10, 30, 100, 300, len(train_black)]
kept = pd.DataFrame(
    {
        twin: [variance_kept(size, twin) for size in counts]
        for twin in ["mean", "match"]
    },
    index=counts,
)

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(6.8, 3))
ax.plot(kept["mean"], "o-", color=blue, label="Average of the partners")
ax.plot(
    kept["match"],
    "s--",
    color=PALETTE["ink"],
    lw=1.2,
    ms=4,
    label="One partner, drawn",
)
ax.set(
    xscale="log",
    xlabel="Black students in the plan",
    ylabel="Variance of LSAT kept",
    ylim=(0, 1.1),
)
ax.set_xticks(counts, counts)
ax.minorticks_off()
ax.yaxis.set_major_formatter("{x:.0%}")
ax.legend(loc="lower right")
show_figure(
    fig,
    "fig-transport-variance",
    "The variance of the twins' test scores, as a share of the White students' variance. A twin who "
    "is the average of several White partners varies too little, above all when few Black students "
    "are moved. A twin who is one partner, drawn at random, does not.",
    alt="Variance kept against group size. The line for averaging rises "
    "towards 100 per cent. The line for drawing stays near 100 per cent.",
)

# %% tags=["remove-input"]
record("kept_ten", kept.loc[10, "mean"])
record("kept_all", kept["mean"].iloc[-1])
claim(
    kept.loc[10, "mean"] < 0.9 < kept["mean"].iloc[-1],
    "averaging shrinks small groups most",
)
claim(
    (kept["match"] - 1).abs().max() < 0.05, "drawn twins keep the variance"
)

# %% [markdown]
# With ten students, averaging keeps {glue:text}`kept_ten:.0%` of the test score's variance; with
# all of them, {glue:text}`kept_all:.0%` ({numref}`fig-transport-variance`). So it does little harm
# here. Averaging does more harm when there are many columns, or columns of whole numbers. In
# {ref}`ch-compas`, it gives twins a fraction of a prior offence.
#
# ## The cheapest twin need not be the true one
#
# Transport knows distances and nothing of causes. Simulate a world in which both groups start on
# the same pay, but only group 1's pay rises with age. The groups have the same ages, and changing
# group cannot make anyone older.

# %%
world = {
    "age": lambda u: 20 + 40 * u,
    "pay": lambda u, s, age: 30 + 0.8 * s * (age - 20) + 4 * norm.ppf(u),
}
people = make_population(world, n_simulated, random_state=seed)
moved = people.frame[people.frame["s"] == 0]
cheapest = OptimalTransport(sensitive="s", reference=1).fit(people.frame)
ageing = cheapest.transform(moved)["age"] - moved["age"]
print(f"Age changes by {ageing.abs().mean():.1f} years on average.")


# %% tags=["hide-input"]
def draw_ageing(people, moved, cheapest):
    """Draw some people's true moves in age and pay, and those of optimal transport."""
    fig, panels = plt.subplots(1, 2, sharey=True, figsize=(6.8, 3.3))
    some = moved.head(30)
    ends = {
        "True twins": (people.twins, PALETTE["ink"]),
        "Optimal transport": (
            cheapest.transform(moved),
            PALETTE["optimal_transport"],
        ),
    }
    for ax, (title, (end, colour)) in zip(
        panels, ends.items(), strict=True
    ):
        steps = end.loc[some.index] - some
        ax.scatter(
            "age",
            "pay",
            6,
            PALETTE["reference"],
            marker="s",
            data=people.frame.drop(moved.index),
            alpha=0.4,
            lw=0,
        )
        ax.quiver(
            some["age"],
            some["pay"],
            steps["age"],
            steps["pay"],
            color=colour,
            angles="xy",
            scale_units="xy",
            scale=1,
            width=0.005,
        )
        ax.plot(some["age"], some["pay"], "o", color=PALETTE["moved"], ms=4)
        ax.set(title=title, xlabel="Age")
    panels[0].set_ylabel("Pay")
    return fig


fig = draw_ageing(people, moved, cheapest)
show_figure(
    fig,
    "fig-transport-age",
    "A simulation in which changing group raises pay and cannot change age. Arrows lead from people "
    "to their twins, among the gold dots of the reference group. True twins keep their age (left). "
    "Optimal transport makes the well paid older and the poorly paid younger (right), because that "
    "shortens the moves.",
    alt="Two panels of arrows from group 0 into the cloud of group 1. The "
    "true arrows are vertical. The transport arrows slant left and right.",
)

# %% tags=["remove-input"]
claim(ageing.abs().mean() > 1.5, "transport changes ages by years")
claim(ageing.corr(moved["pay"]) > 0.5, "the well paid are made older")

# %% [markdown]
# Both sets of arrows in {numref}`fig-transport-age` end in the same cloud, so no comparison with
# the reference group could tell them apart. Getting the group right is not the same as getting each
# person right.
#
# ```{admonition} In formal terms
# :class: note
# Among all couplings of the two groups' distributions, {eq}`eq-transport-plan` picks the one of
# least cost. The data identify it. It is the causal counterfactual only if the true map is the
# gradient of a convex function, as it is when everyone shifts by the same amount
# {footcite:p}`delara2024`.
# ```
#
# ## Conclusions
#
# - Optimal transport moves one group onto the other at the least cost, and needs no graph.
# - On the Law School data it agrees with fairadapt.
# - Its assumptions are hidden in the cost, which treats every column as free to change.
#
# ## Exercises
#
# **Exercise 1.** With a single column, the cheapest plan pairs the lowest with the lowest, the next
# with the next, and so on. Transport `UGPA` alone. Which earlier answer should student 501 get?

# %% tags=["solution", "hide-cell"]
line = clone(transport).set_params(columns=["UGPA"]).fit(train.X)
print(f"Her twin has {line.transform(students).loc[501, 'UGPA']:.2f}.")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# About the grade that counting gave her in the last chapter. On a line, transport keeps ranks, so
# this is fairadapt's first step.
# ```
#
# **Exercise 2.** Set `scale=False`, so that a test point costs as much as a whole grade point, as
# in the published analysis. Do the students get other twins? Does the mean score of the twins
# change?

# %% tags=["solution", "hide-cell"]
raw = clone(transport).set_params(scale=False).fit(train.X).transform(black)
differ = ((raw[marks] - twins[marks]).abs() > [0.05, 0.5]).any(axis=1)
shift = (score_all(models, raw) - after).mean().abs().max()
print(
    f"{differ.mean():.0%} of twins differ by over 0.05 in UGPA or 0.5 in LSAT."
)
print(f"The mean score changes by {shift:.4f} at most.")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# Many students get another twin. The mean score hardly moves, because the twins as a group still
# match the White students.
# ```
#
# **Exercise 3.** Why must the outcome stay out of the cost?
#
# ```{admonition} Solution
# :class: dropdown
# Twins would depend on how the first year turned out, so the future would shape the past. A new
# applicant, whose outcome is unknown, would have no twin at all. And error rates computed on such
# twins would be flattered, since each twin's marks would carry a hint of the answer.
# ```
#
# ## Further reading
#
# {footcite:t}`peyre2019` is the textbook. {footcite:t}`black2020` show how to read the set of
# people whose decision flips.
#
# ```{footbibliography}
# ```
