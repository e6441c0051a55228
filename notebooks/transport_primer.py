# %% [markdown]
# (ch-transport_primer)=
# # A primer on transport maps
#
# A student has a grade of 0.5, which is good for her group. Had she been in the other group, where
# grades run higher, what would she have had? The data hold two crowds of strangers, and nobody who
# was in both. Any answer is a pairing, or *coupling*, of the people of one crowd with those of the
# other. A rule that gives each person one partner is a **transport map**.
#
# ```{admonition} Objectives
# :class: tip
# - See why, on a line, a twin is the person of the same rank.
# - Write the map down for normal distributions.
# - Extend it to two variables by taking them one at a time.
# - See that the order matters, and that the data cannot choose it.
#
# You need to know what a distribution function and a normal distribution are.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_rows = 10000

# %% tags=["hide-input"]
from itertools import pairwise, permutations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats
from scipy.linalg import sqrtm

from fairtwin import SequentialTransport
from fairtwin.chapter import claim, record, show_figure, show_table
from fairtwin.datasets import make_population
from fairtwin.plots import PALETTE

green, gold, ink = PALETTE["moved"], PALETTE["reference"], PALETTE["ink"]
pink, blue = PALETTE["sequential_transport"], PALETTE["optimal_transport"]
arrow = {"arrowstyle": "-|>", "shrinkA": 0, "shrinkB": 0, "lw": 1.6}

# %% [markdown]
# ## On a line
#
# Start with one variable, whose distribution has a different shape in each group.

# %%
own, other = stats.norm(0, 1), stats.gamma(4, loc=-0.5, scale=0.6)

rank = own.cdf(0.5)
twin = other.ppf(rank)

# %% tags=["hide-input"]
grid = np.linspace(-3, 5.5, 300)
fig, ax = plt.subplots(figsize=(6.8, 3.3))
ax.plot(grid, own.cdf(grid), color=green, label="Her group, $F_0$")
ax.plot(grid, other.cdf(grid), "--", color=gold, label="Reference, $F_1$")
path = [(0.5, 0), (0.5, rank), (twin, rank), (twin, 0)]
for start, end in pairwise(path):
    ax.annotate("", end, start, arrowprops=arrow | {"color": ink})
ax.text(0.42, 0.12, "$x$", ha="right")
ax.text(twin + 0.08, 0.12, r"$x^\star$")
ax.set(xlabel="Grade", ylabel="Rank", ylim=(0, 1.02))
ax.legend(loc="upper left")
show_figure(
    fig,
    "fig-primer-line",
    r"A person with grade $x$ has a twin with grade $x^\star$, at the same rank in the reference "
    "group. Follow the arrows up to her own group's distribution function, which gives her rank, "
    "across to the reference group's, and down.",
    alt="Two distribution functions. Arrows lead up from a grade to the first, across to the second, and down to a higher grade.",
)

# %% tags=["remove-input"]
record("rank", rank)
record("twin", twin)

# %% [markdown]
# She is ahead of {glue:text}`rank:.0%` of her group, and so her twin has a grade of
# {glue:text}`twin:.2f` ({numref}`fig-primer-line`). Write $F_0$ and $F_1$ for the distribution
# functions of her group and of the *reference* group. With $Q_1$ for the inverse of $F_1$, the map
# is
#
# $$
# x^\star = Q_1\big(F_0(x)\big).
# $$ (eq-primer-line)
#
# Ranks are spread evenly between 0 and 1 in any group, so the twins have exactly the reference
# group's distribution. But so they would under *any* pairing of the two crowds. Two things single
# out this one.
#
# **It moves people least.** Suppose that one student has a lower grade than another, but is given
# the higher twin. Swapping their twins lowers the sum of the squared distances moved. So the
# cheapest pairing has no such pair of students, which means that it keeps the order
# {footcite:p}`peyre2019`. With six people in each group we can try every pairing.

# %%
rng = np.random.default_rng(seed)
starts = np.sort(own.rvs(6, random_state=rng))
ends = np.sort(other.rvs(6, random_state=rng))

cheapest = min(permutations(ends), key=lambda e: ((e - starts) ** 2).sum())
print("The cheapest pairing keeps the order:", (cheapest == ends).all())

# %% tags=["remove-input"]
claim((cheapest == ends).all(), "the cheapest pairing keeps the order")

# %% [markdown]
# **It is the true counterfactual, under two assumptions.** Suppose that a grade depends on the group
# and on one number $u$ that sums up all else about her, and that in both groups a higher $u$ gives
# a higher grade. Suppose too that there is no confounding: $u$ has the same distribution in both
# groups. Then her rank in her group reveals $u$, and changing her group while keeping $u$ is
# {eq}`eq-primer-line`. No data can test either assumption.
#
# ## The Gaussian map
#
# If both groups are normal, with means $\mu_s$ and standard deviations $\sigma_s$, the map is a
# straight line. She stays as many standard deviations from the mean as she was:
#
# $$
# x^\star = \mu_1 + \frac{\sigma_1}{\sigma_0}\,(x - \mu_0).
# $$ (eq-primer-gaussian)
#
# In the simulation below, the first equation gives $\mu_0 = 0$, $\sigma_0 = 1$, $\mu_1 = 2$ and
# $\sigma_1 = 0.8$. The second adds a test score, which rises with the grade in one group and falls
# in the other.

# %%
z = stats.norm.ppf
equations = {
    "grade": lambda u, s: 2 * s + (1 - 0.2 * s) * z(u),
    "test": lambda u, s, grade: (
        3 * s + (0.8 - 1.3 * s) * grade + 0.6 * z(u)
    ),
}
people = make_population(equations, n_rows, random_state=seed)
moved = people.frame[people.frame["s"] == 0]

method = SequentialTransport(graph=people.graph, sensitive="s", reference=1)
twins = method.fit(people.frame).transform(moved)
line_error = (twins["grade"] - (2 + 0.8 * moved["grade"])).abs().mean()

# %% tags=["remove-input"]
record("line_error", line_error)
claim(line_error < 0.05, "the estimate agrees with the Gaussian map")

# %% [markdown]
# The estimated twins are within {glue:text}`line_error:.3f` of {eq}`eq-primer-gaussian` on average.
#
# ## The conditional map
#
# With two variables there is no single rank, since a student may be ahead in one and behind in the
# other. So we take one variable at a time. First move the grade, as above. Then rank her test score
# among people of her group *with her grade*, and find the score of that rank among people of the
# other group *with her twin's grade*:
#
# $$
# \begin{aligned}
# x_1^\star &= Q_1\big(F_0(x_1)\big), \\
# x_2^\star &= Q_1\big(F_0(x_2 \mid x_1) \mid x_1^\star\big).
# \end{aligned}
# $$ (eq-primer-conditional)
#
# This map is called *triangular*, because the first line uses one variable, the second two, and so
# on. It is due to {footcite:t}`knothe1957` and {footcite:t}`rosenblatt1952`. Take a student with a
# grade of 1 and a test score of 1.5. Her twin's grade is $2 + 0.8 \times 1$. Her test score is
# $1.5 - 0.8 \times 1$ above what her grade predicts, and the spread is the same in both groups, so
# her twin's is as far above what the *twin's* grade predicts.

# %%
grade = 2 + 0.8 * 1.0
test = (3 - 0.5 * grade) + (1.5 - 0.8 * 1.0)

her = pd.DataFrame({"s": [0], "grade": [1.0], "test": [1.5]})
found = method.transform(her).iloc[0]
print(f"By hand: grade {grade:.2f}, test {test:.2f}")
print(f"Library: grade {found['grade']:.2f}, test {found['test']:.2f}")

# %% tags=["remove-input"]
claim(
    np.allclose(found[["grade", "test"]], [grade, test], atol=0.1),
    "the library agrees with the steps by hand",
)

# %% [markdown]
# ## Why order matters
#
# We could as well have moved the test score first, and then the grade given the score. Or we could
# have moved both at once, by the shortest paths, as {ref}`optimal transport <ch-optimal_transport>`
# does. Suppose that each group is normal, with a *covariance matrix* $\Sigma_s$, which holds the
# variances of the two variables and their covariance. Then, for some matrix $A$, all three maps
# have the form
#
# $$
# x^\star = \mu_1 + A\,(x - \mu_0),
# $$ (eq-primer-affine)
#
# and give twins with the right distribution whenever $A \Sigma_0 A^\top = \Sigma_1$. That equation
# has infinitely many solutions. Moving the grade first picks the solution that is lower triangular,
# with a zero above its diagonal. Moving the test first picks the upper triangular one. Optimal
# transport picks the symmetric one, and its mean squared move is the squared *Wasserstein
# distance*.

# %% tags=["hide-input"]
columns = ["grade", "test"]
means = np.array([[0.0, 0.0], [2.0, 2.0]])
roots = np.array([[[1, 0], [0.8, 0.6]], [[0.8, 0], [-0.4, 0.6]]])
covs = roots @ roots.transpose(0, 2, 1)


def triangular(order):
    source, target = np.linalg.cholesky(covs[:, order][:, :, order])
    return (target @ np.linalg.inv(source))[order][:, order]


half = sqrtm(covs[0])
shortest = np.linalg.inv(half) @ sqrtm(half @ covs[1] @ half)
matrices = {
    "Grade first": triangular([0, 1]),
    "Test first": triangular([1, 0]),
    "Optimal transport": shortest @ np.linalg.inv(half),
}


def carry(name, points):
    return means[1] + (points - means[0]) @ matrices[name].T


# %% tags=["hide-input"]
start = her[columns].to_numpy()[0]
fig, ax = plt.subplots(figsize=(6.2, 4.6))
for s, colour, label in [(0, green, "Her group"), (1, gold, "Reference")]:
    crowd = people.frame[people.frame["s"] == s][:700]
    ax.scatter(
        *crowd[columns].T.to_numpy(), s=7, c=colour, alpha=0.35, lw=0
    )
    ax.text(*means[s] + [-2.8 + 3.9 * s, 0.2 + 1.5 * s], label, color=ink)
for name, colour, style, corner in [
    ("Grade first", pink, "-", lambda end: [(end[0], start[1])]),
    ("Test first", ink, ":", lambda end: [(start[0], end[1])]),
    ("Optimal transport", blue, "--", lambda end: []),
]:
    end = carry(name, start)
    route = np.array([start, *corner(end), end])
    ax.plot(*route.T, style, color=colour, label=name, lw=2.2)
    ax.plot(*end, "o", color=colour, ms=8)
ax.plot(*start, "*", color=ink, ms=15)
ax.set(xlabel="Grade", ylabel="Test score", xlim=(-3, 4.5), ylim=(-3, 4.2))
ax.set_aspect("equal")
ax.legend(loc="lower right")
show_figure(
    fig,
    "fig-primer-order",
    "Three ways to move one student (the star) give three different twins. Yet each of them, "
    "applied to her whole group (green), gives the distribution of the reference group (gold).",
    alt="Two clouds of points. From a star, three paths lead to three different points of the second cloud.",
)

# %% tags=["hide-input"]
points, truth = moved[columns].to_numpy(), people.twins[columns].to_numpy()
rows = {}
for name in matrices:
    carried = carry(name, points)
    rows[name] = {
        "Mean grade": carried[:, 0].mean(),
        "Mean test": carried[:, 1].mean(),
        "Correlation": np.corrcoef(carried.T)[0, 1],
        "Squared move": ((carried - points) ** 2).sum(axis=1).mean(),
        "Miss": np.linalg.norm(carried - truth, axis=1).mean(),
    }
maps = pd.DataFrame(rows).T.rename_axis("Map")
show_table(
    maps,
    "tab-primer-maps",
    "The three maps give twins with nearly the same means and correlation, but only one finds the "
    "true twins. The squared move is the mean squared distance from a person to her estimated twin. "
    "The miss is the mean distance from the estimated twin to the true one.",
    "{:.2f}",
)

# %% tags=["remove-input"]
record("miss_reversed", maps.loc["Test first", "Miss"])
record("miss_optimal", maps.loc["Optimal transport", "Miss"])
claim(
    all(np.allclose(a @ covs[0] @ a.T, covs[1]) for a in matrices.values()),
    "every map gives the reference distribution",
)
claim(
    maps["Squared move"].idxmin() == "Optimal transport", "it moves least"
)
claim(maps.loc["Grade first", "Miss"] < 1e-9, "the causal order is exact")

# %% [markdown]
# The three twins in {numref}`fig-primer-order` are different people. Yet as crowds they cannot be
# told apart: the first three columns of {numref}`tab-primer-maps` agree.
#
# Optimal transport moves people least. But here the grade causes the test score, and only the map
# that follows that order finds the true twins. The reverse order misses by
# {glue:text}`miss_reversed:.2f` on average, and the shortest paths by
# {glue:text}`miss_optimal:.2f`. There is no reason why a true twin should be the nearest one.
#
# The causal graph gives that order, and says which earlier variables each step needs.
#
# ```{admonition} In formal terms
# :class: note
# A map $T$ *pushes forward* one distribution to another if $T(X)$ has the second whenever $X$ has
# the first. The data identify that property, and not $T$. For continuous variables in a given
# order, just one such map is triangular and increasing: the Knothe–Rosenblatt map.
# ```
#
# ## Conclusions
#
# - On a line, keeping ranks is both the cheapest map and, if a person's rank would be the same in
#   either group, the true one.
# - With more variables, many maps fit the data equally well, and they disagree about individuals.
# - Taking the variables in causal order picks the right one. These data cannot reveal that order.
#
# ## Exercises
#
# **Exercise 1.** The map $x^\star = Q_1\big(1 - F_0(x)\big)$ also gives twins with the reference
# group's distribution. What does it say about people, and what does it cost?

# %% tags=["solution", "hide-cell"]
grades = own.rvs(n_rows, random_state=seed)
for name, ranks in [
    ("Kept", own.cdf(grades)),
    ("Reversed", own.sf(grades)),
]:
    cost = np.mean((other.ppf(ranks) - grades) ** 2)
    print(f"{name} ranks: mean squared move {cost:.2f}")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# It says that the best student would have been the worst, and it costs far more. The data cannot
# rule it out; only our knowledge of the subject does.
# ```
#
# **Exercise 2.** Remove the arrow from the grade to the test score in the simulation, so that the
# two are independent within each group. Does the order still matter?

# %% tags=["solution", "hide-cell"]
apart = make_population(
    equations | {"test": lambda u, s: 2 * s + 0.6 * z(u)}, n_rows, seed
)
for edge in [("grade", "test"), ("test", "grade")]:
    method.set_params(graph=apart.graph.edit(add=[edge]))
    error = apart.error(method.fit_transform(apart.frame))
    print(f"{edge[0]} first: error {error:.3f}")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# No. Conditioning on an unrelated variable changes no rank.
# ```
#
# ## Further reading
#
# {footcite:t}`peyre2019` treat transport on a line and between Gaussians. The companion book of
# {footcite:t}`fernandesmachado2024` also introduces transport before it applies it.
#
# ```{footbibliography}
# ```
