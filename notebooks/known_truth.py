# %% [markdown]
# (ch-known_truth)=
# # When the truth is known
#
# An auditor tells a woman that her twin would have been given the loan. How far off might that twin
# be? On real data nobody can say, because nobody is seen in both groups. In a simulation we can: keep
# a person's luck, change her group, and run the world again.
#
# This chapter scores every method against such true twins, in eight worlds that are built to be
# awkward.
#
# ```{admonition} Objectives
# :class: tip
# - Measure each method's distance from the truth, and see whether more rows reduce it.
# - Learn why some error remains even with endless data.
# - Check that twins pass for real members of the reference group.
# - Check that 95% intervals cover the truth 95% of the time.
#
# Read {ref}`ch-metrics` first, or at least {ref}`ch-transport_primer`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
sizes = [100, 800, 6400]
n_large = 10000
n_samples = 60
n_resamples = 39

# %% tags=["hide-input"]
import warnings
from itertools import count

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

from fairtwin import FairAdapt, Naive, OptimalTransport, SequentialTransport
from fairtwin.analysis import counterfactual_intervals, diagnose
from fairtwin.chapter import claim, record, show_figure, show_table
from fairtwin.datasets import make_population
from fairtwin.metrics import UndefinedMetricWarning, counterfactual_metrics
from fairtwin.plots import METHOD_NAMES, PALETTE, TWIN_METRIC_NAMES
from fairtwin.replication import published_sequential_transport

groups = {"sensitive": "s", "reference": 1}
names = METHOD_NAMES | {"published": "Published recipe"}
colours = PALETTE | {"published": PALETTE["ink"]}
worlds = {
    "linear": ("Linear", "Normal noise and straight lines"),
    "curved": ("Curved", "Curves, a threshold and interactions"),
    "bounded": ("Bounded", "Shares, and marks capped at 100"),
    "heavy_tailed": ("Heavy tails", "Pareto and Student noise"),
    "shifting_shape": (
        "Shifting shape",
        "Skew that varies with the parents",
    ),
    "zero_inflated": ("Point masses", "Zero gains, and a heap at 40 hours"),
    "counts": ("Counts", "Overdispersed and zero-inflated counts"),
    "categories": ("Categories", "Five trades with no order"),
}
titles = {world: title for world, (title, _) in worlds.items()}

# %% [markdown]
# ## A world with known twins
#
# Each variable is a function of its parents, the group and a uniform noise $u_j$ of its own:
#
# $$
# \begin{aligned}
# x_j &= f_j(s, \mathrm{pa}_j, u_j), \\
# x_j^\star &= f_j(1, \mathrm{pa}_j^\star, u_j).
# \end{aligned}
# $$ (eq-truth-world)
#
# `make_population` draws the noise once and evaluates both sides. A method sees only the table of
# real people and, if it uses one, the true graph.


# %%
def all_twins(people):
    causal = {"graph": people.graph, **groups}
    methods = {
        "naive": Naive(**groups),
        "optimal_transport": OptimalTransport(**groups),
        "fairadapt": FairAdapt(**causal),
        "sequential_transport": SequentialTransport(**causal),
    }
    twins = {k: m.fit_transform(people.frame) for k, m in methods.items()}
    twins["published"] = published_sequential_transport(
        people.frame, **causal
    )
    return twins


people = make_population("curved", 2000, random_state=seed)
twins = all_twins(people)

# %% [markdown]
# The fifth entry is the recipe behind the sequential transport tables of
# {footcite:t}`fernandesmachado2024`, in our own implementation; {ref}`ch-replication` describes it.
# It aims at the same map as our `SequentialTransport`, and estimates it differently.

# %% tags=["hide-input"]
truth = people.twins["output"]
fig, panels = plt.subplots(
    2, 3, sharex=True, sharey=True, figsize=(6.8, 4.7)
)
for ax, (method, estimate) in zip(panels.flat, twins.items(), strict=False):
    guess = estimate.loc[truth.index, "output"]
    ax.axline((1, 1), slope=1, color=PALETTE["ink"], lw=0.7)
    ax.scatter(truth, guess, s=4, c=colours[method], alpha=0.5, lw=0)
    ax.set_title(names[method])
panels[1, 2].remove()
panels[0, 2].tick_params(labelbottom=True)
fig.supxlabel("True twin's output", fontsize="medium")
fig.supylabel("Estimated twin's output", fontsize="medium")
show_figure(
    fig,
    "fig-truth-scatter",
    "The last variable of the curved world. A perfect method would put everyone on the diagonal.",
    alt="Five scatter plots of estimated against true twins. Sequential transport lies closest to the diagonal. The naive twins lie below it, and the published recipe's are widely scattered.",
)

# %% [markdown]
# To turn {numref}`fig-truth-scatter` into one number, take each variable that truly moves, and find
# the mean distance between estimated and true twins, in standard deviations of that variable. For a
# label, take the share that is wrong. The **error** is the average over the variables.
#
# ## Eight worlds, as rows grow
#
# One world proves little, so we try eight ({numref}`tab-truth-worlds`), at several sizes and with
# default settings throughout. The smallest samples have about 50 people in each group. All but the
# largest are drawn three times.

# %% tags=["hide-input"]
show_table(
    pd.DataFrame(
        worlds.values(), columns=["World", "What makes it awkward"]
    ).set_index("World"),
    "tab-truth-worlds",
    "The simulated worlds. Their equations are in `fairtwin.datasets.POPULATIONS`.",
)

# %% tags=["hide-input"]
results, seeds = [], count(seed)
for world in worlds:
    for size in sizes:
        for _ in range(1 if size == max(sizes) else 3):
            people = make_population(world, size, next(seeds))
            for method, estimate in all_twins(people).items():
                results.append(
                    (world, size, method, people.error(estimate))
                )
errors = (
    pd.DataFrame(results, columns=["world", "size", "method", "error"])
    .pivot_table("error", ["world", "size"], "method")
    .loc[list(worlds), list(names)]
)

fig, panels = plt.subplots(
    3, 3, sharex=True, sharey=True, figsize=(6.8, 6.4)
)
for ax, world in zip(panels.flat, worlds, strict=False):
    for method, marker in zip(names, "s^Dox", strict=True):
        line = errors.loc[world, method]
        ax.loglog(
            line,
            marker=marker,
            ms=4,
            lw=1.4,
            color=colours[method],
            label=names[method],
        )
    ax.set_title(titles[world])
    ax.grid(axis="y")
ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
ax.set_yticks([0.03, 0.1, 0.3, 1], ["0.03", "0.1", "0.3", "1"])
ax.minorticks_off()
ax.set_xlim(min(sizes) / 1.5, max(sizes) * 1.8)
panels[2, 2].axis("off")
panels[2, 2].legend(*ax.get_legend_handles_labels(), loc="center")
panels[1, 2].tick_params(labelbottom=True)
fig.supxlabel("Rows", fontsize="medium")
fig.supylabel("Error", fontsize="medium")
show_figure(
    fig,
    "fig-truth-errors",
    "Error against true twins, on logarithmic scales. Lower is better, and a falling line means that more data help.",
    alt="Eight panels of error against rows. Sequential transport ends lowest in each, and optimal transport and fairadapt come next. The naive method and the published recipe stay level.",
)

# %% tags=["hide-input"]
largest = errors.xs(max(sizes), level="size")
show_table(
    largest.rename(index=titles, columns=names).rename_axis(
        index="World", columns=None
    ),
    "tab-truth-errors",
    f"Error against true twins with {max(sizes):,} rows.",
)

# %% tags=["remove-input"]
smallest = errors.xs(min(sizes), level="size")
ours, continuous = largest["sequential_transport"], list(worlds)[:5]
advantage = (largest.drop(columns=ours.name).min(axis=1) / ours)[continuous]
record("least_advantage", advantage.min())
record("most_advantage", advantage.max())
record("published_worse", (largest["published"] > largest["naive"]).sum())
record("small_ours", smallest[ours.name].mean())
record("small_naive", smallest["naive"].mean())
for world, error in ours.items():
    record(f"error_{world}", error)
claim(
    (largest.idxmin(axis=1) == ours.name).all(),
    "sequential transport is closest in every world",
)
claim((ours < smallest[ours.name]).all(), "its error falls with the rows")
claim(
    (smallest[ours.name] < smallest["naive"]).all(),
    "small samples still beat the naive twin",
)

# %% [markdown]
# Sequential transport ends closest to the truth in every world ({numref}`fig-truth-errors` and
# {numref}`tab-truth-errors`). In the five worlds of continuous variables, the next best method has
# {glue:text}`least_advantage:.1f` to {glue:text}`most_advantage:.1f` times its error. Even with 50
# people in a group, sequential transport's mean error is {glue:text}`small_ours:.2f`, against
# {glue:text}`small_naive:.2f` for the naive twin.
#
# The slopes say more than the ranking.
#
# - The **naive** twin estimates nothing, so data cannot help it.
# - **Optimal transport** improves, but it aims at the shortest map, which need not be the causal one.
# - **fairadapt** aims at the right map. In our implementation, the leaves of its forests may hold as
#   few as 20 people however large the sample, so its ranks stay rough.
# - The **published recipe**, as we rewrote it, gains little or nothing from more rows at these sizes.
#   Person by person, it is further from the truth than the naive twin in
#   {glue:text}`published_worse:.0f` of the 8 worlds. That concerns its rules of estimation, and not
#   the map that its authors propose.
#
# ```{admonition} Home advantage
# :class: warning
# We wrote these worlds, and used them while developing our conditional model. Every one obeys the
# assumptions of the causal methods, and they are given the true graph. Expect larger errors on real
# data.
# ```
#
# ## The error that remains
#
# In the last three worlds even the best line levels off. The cause is ties. Someone with a gain of
# zero might have been just short of a gain or nowhere near one, and her record does not say which. A
# method can only draw her rank.
#
# Take a variable that is 1 for 30% of one group and 70% of the other. Of those with a 0, four in seven
# truly change. A draw picks the right *number* of them, but disagrees with the truth for
# $2 \times \frac47 \times \frac37$ of them, whatever the sample size.

# %%
coin = {"x": lambda u, s: (u > 0.7 - 0.4 * s).astype(int)}
people = make_population(coin, n_large, random_state=seed)
method = SequentialTransport(graph=people.graph, **groups)
drawn = method.fit_transform(people.frame).loc[people.twins.index, "x"]

wrong = (drawn != people.twins["x"]).mean()
unavoidable = 0.7 * 2 * (4 / 7) * (3 / 7)

# %% tags=["remove-input"]
record("wrong", wrong)
record("unavoidable", unavoidable)
record("drawn_share", drawn.mean())
claim(abs(wrong - unavoidable) < 0.03, "the error is the unavoidable one")

# %% [markdown]
# The twins are wrong for {glue:text}`wrong:.0%` of the group, where the calculation above predicts
# {glue:text}`unavoidable:.0%`. Yet {glue:text}`drawn_share:.0%` of them have a 1, as they should.
# Where a variable has ties, read one person's twin as a plausible twin, and trust averages more.
#
# ## Do twins pass for real people?
#
# There is one test that needs no truth, and so works on real data too. Train a boosted classifier to
# tell twins from real members of the reference group. Its AUC, the area under its ROC curve on
# held-out rows, is 1 if it always can. It is 0.5 if it can only guess, as it must when the twins are
# right. We also use this larger sample to see what a plain linear model of each variable would cost.

# %% tags=["hide-input"]
rows = {}
for world in worlds:
    people = make_population(world, n_large, seed)
    fitted = {
        "Naive": Naive(**groups),
        "Linear": SequentialTransport(
            graph=people.graph, conditional="linear", **groups
        ),
        "Default": SequentialTransport(graph=people.graph, **groups),
    }
    row = rows[titles[world]] = {}
    for name, method in fitted.items():
        row["AUC", name] = diagnose(
            method.fit(people.frame), people.frame
        ).auc
        if name != "Naive":
            row["Error", name] = people.error(
                method.transform(people.frame)
            )
checks = pd.DataFrame(rows).T[["AUC", "Error"]].rename_axis("World")
show_table(
    checks,
    "tab-truth-auc",
    f"With {n_large:,} rows: how well a classifier spots the twins, and their true error, for sequential transport with linear and with default conditional models.",
)

# %% tags=["remove-input"]
record("worst_auc", checks["AUC", "Default"].max())
claim(
    checks["AUC", "Default"].max() <= 0.56,
    "no classifier spots the default twins",
)
claim(checks["AUC", "Linear"].max() > 0.56, "it spots some linear twins")

# %% [markdown]
# The AUC of the default twins never exceeds {glue:text}`worst_auc:.2f` ({numref}`tab-truth-auc`).
# Values a little under 0.5 are normal when the twins were fitted on the same rows. The test has
# teeth: it catches the naive twins, and the linear model where that is badly wrong. But it is
# blunter than the true error, and {ref}`ch-wrong_graph` shows twins that pass it and are still wrong.
#
# ## Do the intervals keep their promise?
#
# A 95% interval should contain the true value in 95% of samples. We fix a model in the linear world,
# and compute its true metrics from a million true twins. Then we draw many small samples, put
# bootstrap intervals on each, and count.


# %%
def model(rows):
    return expit(0.5 * rows["s"] + rows["test"] - 0.5)


def sample(size, random_state):
    people = make_population("linear", size, random_state)
    luck = np.random.default_rng([1, random_state]).random(size)
    return people, luck < expit(people.frame["test"])


crowd, y = sample(2_000_000, seed)
moved = crowd.twins.index
true = counterfactual_metrics(
    y[moved], model(crowd.frame)[moved], model(crowd.twins)
)

# %% tags=["hide-input"]
shown = [
    "demographic_parity",
    "equal_opportunity",
    "class_balance_fpr",
    "class_balance_fnr",
    "flipped_to_positive",
]
method = SequentialTransport(graph=crowd.graph, **groups)
tables = []
with warnings.catch_warnings():
    # Equal treatment divides by a rate that is sometimes zero here.
    warnings.simplefilter("ignore", UndefinedMetricWarning)
    for run in range(seed + 1, seed + 1 + n_samples):
        people, y = sample(500, run)
        table = counterfactual_intervals(
            method,
            model,
            people.frame,
            y,
            n_resamples=n_resamples,
            random_state=run,
        )
        tables.append(table.loc[shown])
covered = sum(true[shown].between(t["low"], t["high"]) for t in tables)
limits = [stats.binomtest(k, n_samples).proportion_ci() for k in covered]
coverage = pd.DataFrame(
    {
        "True value": true[shown],
        "Mean width": sum(t["high"] - t["low"] for t in tables) / n_samples,
        "Coverage": covered / n_samples,
        "Margin": [f"{low:.0%} to {high:.0%}" for low, high in limits],
    }
)
show_table(
    coverage.rename(index=TWIN_METRIC_NAMES).rename_axis("Metric"),
    "tab-truth-coverage",
    f"Coverage of 95% intervals in {n_samples} samples of 500 people, with {n_resamples} refits each. The margin is a 95% interval for the coverage itself.",
    {"Coverage": "{:.0%}"},
)

# %% tags=["remove-input"]
record("least_coverage", coverage["Coverage"].min())
record("most_coverage", coverage["Coverage"].max())
claim(
    all(high >= 0.95 for _, high in limits),
    "no coverage is clearly below 95%",
)

# %% [markdown]
# Coverage runs from {glue:text}`least_coverage:.0%` to {glue:text}`most_coverage:.0%`, and for no
# metric is it clearly below the promise ({numref}`tab-truth-coverage`). This is the kindest world.
# The bootstrap measures the luck of the sample, and not the bias of a model that fits badly.
#
# ## Conclusions
#
# - With the right graph, sequential transport's twins approach the true ones as rows grow, through
#   bounds, heavy tails and changing shapes.
# - Methods that aim at the same map can differ greatly. The accuracy lies in the conditional laws.
# - Ties and labels leave an error for each person that no method removes, although the twins are right
#   as a group.
# - None of this says that a real graph is right.
#
# ## Exercises
#
# **Exercise 1.** Write a world of your own in which the group changes only the *spread* of a
# variable. What is the naive twin's error, roughly? Predict, then check.

# %% tags=["solution", "hide-cell"]
spread = {"x": lambda u, s: (1 + s) * stats.norm.ppf(u)}
people = make_population(spread, 4000, random_state=seed)
for name, estimate in all_twins(people).items():
    print(f"{names[name]:21} {people.error(estimate):.2f}")
print("The true twin is 2x, so the naive one misses by E|x| / 2, or 0.4.")

# %% [markdown]
# **Exercise 2.** Break the assumption that ranks are kept: let the noise raise the variable in one
# group and lower it in the other. Does the classifier notice?

# %% tags=["solution", "hide-cell"]
flipped = {"x": lambda u, s: (1 - 2 * s) * stats.norm.ppf(u)}
people = make_population(flipped, 4000, random_state=seed)
method = SequentialTransport(graph=people.graph, **groups).fit(people.frame)
print(f"Error: {people.error(method.transform(people.frame)):.2f}")
print(f"AUC:   {diagnose(method, people.frame).auc:.2f}")
print("The groups look identical, so nobody moves and no test can object.")

# %% [markdown]
# ## References
#
# ```{footbibliography}
# ```
