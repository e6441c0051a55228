# %% [markdown]
# (ch-wrong_graph)=
# # When the graph is wrong
#
# An applicant is told that her twin would have got the job, and that her group as a whole is scored
# too low. Both statements rest on a causal graph. If it is wrong, which fails, and would anyone
# find out?
#
# We make mistakes on purpose, in a simulation where the true twins are known.
#
# ```{admonition} Objectives
# :class: tip
# - See what a reversed arrow, a missing arrow, a hidden cause and poor overlap each break.
# - Learn which of them the diagnostics catch.
# - Report a result under several graphs when the data cannot choose one.
#
# This chapter builds on {ref}`ch-sequential_transport` and {ref}`ch-transport_primer`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_rows = 10000

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.special import ndtri as z

from fairtwin import SequentialTransport
from fairtwin.analysis import compare_graphs, decompose, diagnose
from fairtwin.chapter import claim, record, show_figure, show_table
from fairtwin.datasets import make_population
from fairtwin.plots import (
    PALETTE,
    TWIN_METRIC_NAMES,
    plot_diagnostics,
    plot_graph,
)

# %% [markdown]
# ## A small world
#
# The group affects schooling. Both affect skill, and schooling pays off much better in the
# reference group. A hiring model reads the two variables, and not the group. In the equations,
# `z(u)` is standard normal noise.

# %%
equations = {
    "school": lambda u, s: s + z(u),
    "skill": lambda u, s, school: (0.2 + s) * school + 0.7 * z(u),
}
world = make_population(equations, n_rows, random_state=seed)


def model(rows):
    return expit(rows["school"] / 2 + rows["skill"] - 1)


# %% [markdown]
# For each mistake, `study` fits sequential transport and compares the twins' scores with the truth.

# %% tags=["hide-input"]
results, fitted, checks = {}, {}, {}


def study(name, world, graph):
    seen = world.frame[graph.nodes]
    method = SequentialTransport(graph=graph, sensitive="s", reference=1)
    steps = decompose(method.fit(seen), model, seen)
    fitted[name], checks[name] = steps, diagnose(method, seen)
    table = checks[name].table
    failed = table.index[~table["passed"]].unique("check")
    results[name] = {
        "Error for a person": (steps.twin_score - model(world.twins))
        .abs()
        .mean(),
        "Mean change": (steps.twin_score - steps.score).mean(),
        "True mean change": (model(world.twins) - steps.score).mean(),
        "Checks failed": ", ".join(failed) or "none",
    }
    print(
        "Error for a person {:.3f}; mean change {:.3f} (truly {:.3f}).\n"
        "Checks failed: {}.".format(*results[name].values())
    )


# %% tags=["hide-input"]
def bias(name):
    return results[name]["Mean change"] - results[name]["True mean change"]


def draw(graph, title, ax, **options):
    plot_graph(
        graph,
        sensitive="s",
        labels={"s": "group"},
        legend=False,
        ax=ax,
        **options,
    )
    ax.set_title(title)


# %%
study("True graph", world, world.graph)

# %% [markdown]
# The result under the true graph is our standard of comparison. {numref}`fig-wrong-graphs` shows
# three ways to spoil it.

# %% tags=["hide-input"]
edge = ("school", "skill")
backwards = world.graph.edit(remove=[edge], add=[edge[::-1]])
missing = world.graph.edit(remove=[edge])
behind = world.graph.edit(add=[("wealth", "s"), ("wealth", "school")])

fig, panels = plt.subplots(2, 2, figsize=(6.8, 4.4))
draw(world.graph, "The truth: school → skill", panels[0, 0])
draw(
    backwards,
    "We reverse an arrow: skill → school",
    panels[0, 1],
    order=world.graph.nodes,
)
draw(missing, "We miss an arrow", panels[1, 0])
draw(behind, "The world has a hidden cause", panels[1, 1], hidden="wealth")
show_figure(
    fig,
    "fig-wrong-graphs",
    "The true graph, two wrong drawings of it, and a world with a cause that the data do not record.",
    alt="Four graphs of group, school and skill. School points to skill in the first, skill to school in the second, and neither in the third. In the fourth, wealth points to group and school.",
)

# %% [markdown]
# ## A reversed arrow
#
# Perhaps skilled people stay at school longer, rather than school making people skilled.

# %%
study("Reversed arrow", world, backwards)

# %% tags=["hide-input"]
true_score = model(world.twins)
fig, panels = plt.subplots(1, 2, sharey=True, figsize=(6.8, 3.3))
for ax, name in zip(panels, results, strict=True):
    ax.axline((0, 0), slope=1, color=PALETTE["ink"], lw=0.7)
    ax.scatter(
        true_score[:1500],
        fitted[name].twin_score[:1500],
        s=5,
        lw=0,
        alpha=0.5,
        c=PALETTE["sequential_transport"],
    )
    ax.set(title=name, xlabel="True twin's score")
panels[0].set_ylabel("Estimated twin's score")
show_figure(
    fig,
    "fig-wrong-reversed",
    "Estimated against true twins' scores, with one dot for each person. Under the true graph they "
    "agree (left). With an arrow reversed (right), the scores are right on average but wrong for "
    "individuals.",
    alt="Two scatter plots. With the true graph the points lie on the diagonal. With the reversed arrow they form a wide cloud around it.",
)

# %% tags=["remove-input"]
disagree = (fitted["Reversed arrow"].twin_score > 0.5) != (true_score > 0.5)
record("reversed_decisions", disagree.mean())
claim(
    results["True graph"]["Checks failed"] == "none",
    "the true graph passes",
)
claim(
    results["Reversed arrow"]["Checks failed"] == "none",
    "so does the reversed one",
)
claim(
    abs(bias("Reversed arrow")) < 0.02,
    "the mean change survives a reversal",
)

# %% [markdown]
# The mean change is as good as before, since both maps turn one group's distribution into the
# other's. But they pair people differently ({numref}`fig-wrong-reversed`), and the model's decision
# on the twin is now wrong for {glue:text}`reversed_decisions:.0%` of the group.
#
# No check fails, and none could. The two graphs are *Markov equivalent*: any distribution that fits
# one also fits the other. That is so when two graphs join the same pairs of variables and have the
# same *v-structures* {footcite:p}`verma1990`. A v-structure is a pair of arrows that point into one
# variable, from two causes that have no arrow between them.
#
# The mean change stays right only because a second condition holds too: the group has the same
# descendants in both graphs, so the same variables move.
#
# If either condition fails, a reversed arrow has other effects. First, take a chain from school to
# skill to pay, and reverse the last arrow. This makes a v-structure at skill, so the graphs are not
# equivalent: the wrong one claims that school and pay are unrelated within a group.

# %%
chain = make_population(
    equations | {"pay": lambda u, s, skill: s + skill + z(u)}, n_rows, seed
)
last = ("skill", "pay")
turned = chain.graph.edit(remove=[last], add=[last[::-1]])
study("Reversed in a chain", chain, turned)

# %% [markdown]
# A check fails, so this mistake would be noticed.
#
# Second, take a world in which schooling comes first, and affects who joins which group. Suppose
# that we wrongly draw the arrow from the group to schooling. The graphs are equivalent again, but
# now schooling moves when it should not.

# %%
sorted_in = make_population(
    {
        "school": lambda u: z(u),
        "s": lambda u, school: (u < expit(school)).astype(int),
        "skill": equations["skill"],
    },
    n_rows,
    seed,
)
study("Reversed at the group", sorted_in, world.graph)

# %% tags=["remove-input"]
root = results["Reversed at the group"]
record("root_change", root["Mean change"])
record("root_truth", root["True mean change"])
claim(
    results["Reversed in a chain"]["Checks failed"] != "none",
    "a reversal that is not Markov equivalent fails a check",
)
claim(
    root["Checks failed"] == "none" and bias("Reversed at the group") > 0.1,
    "a reversal at the group spoils the mean, unseen",
)

# %% [markdown]
# No check fails, and the mean change is {glue:text}`root_change:.2f` where the truth is
# {glue:text}`root_truth:.2f`.
#
# ## A missing arrow
#
# Leaving the arrow out claims that, within a group, school and skill are unrelated. The data can
# show that claim to be false.

# %%
study("Missing arrow", world, missing)

# %% tags=["hide-input"]
show_figure(
    plot_diagnostics(checks["Missing arrow"]),
    "fig-wrong-missing",
    "With the arrow between school and skill left out, the twins fail the checks marked with a "
    "cross. The last two point to the fault: each variable's rank is related to a variable that the "
    "graph does not call its parent. The margin gives each check's value and its limit.",
    alt="A dot for each check, between its ideal and its limit. Support, resemblance and the two checks of ranks against non-parents are beyond their limits.",
)

# %% tags=["remove-input"]
record("missing_auc", checks["Missing arrow"].auc)
claim(
    results["Missing arrow"]["Checks failed"].endswith(
        "resemblance, ranks and non-parents"
    ),
    "the checks catch the missing arrow",
)

# %% [markdown]
# Each variable is moved on its own, so the twins keep their own group's weak link between school
# and skill. A classifier can tell them from real members of the reference group, with an AUC of
# {glue:text}`missing_auc:.2f`, and the ranks point to the pair at fault
# ({numref}`fig-wrong-missing`). So when in doubt, draw the arrow.
#
# ## A hidden cause
#
# Now add a hidden cause, or *unmeasured confounder*: a common cause of two variables that the table
# lacks. Let family wealth raise schooling, and also make membership of the reference group more
# likely. A twin would keep her wealth, but it is not in our data.

# %%
confounded = make_population(
    {
        "wealth": lambda u: z(u),
        "s": lambda u, wealth: (u < expit(1.5 * wealth)).astype(int),
        "school": lambda u, s, wealth: s + wealth + z(u),
        "skill": equations["skill"],
    },
    n_rows,
    random_state=seed,
)
study("Hidden cause", confounded, world.graph)

# %% tags=["remove-input"]
hidden = results["Hidden cause"]
record("overstated", hidden["Mean change"] / hidden["True mean change"] - 1)
claim(bias("Hidden cause") > 0.1, "a hidden cause inflates the mean change")
claim(
    hidden["Checks failed"] == "none", "no check notices the hidden cause"
)

# %% [markdown]
# This is the worst case. Even the mean change is overstated, by {glue:text}`overstated:.0%`, and
# every check passes. The twins resemble the reference group perfectly, *and that is the mistake*:
# they have been given its wealth. The only cure is to measure the cause and put it in the graph.
# Where that cannot be done, {ref}`ch-hidden_cause` bounds the harm.

# %%
study("Cause measured", confounded, confounded.graph)

# %% tags=["remove-input"]
claim(
    abs(bias("Cause measured")) < 0.02,
    "measuring the cause removes the bias",
)

# %% [markdown]
# With wealth recorded and in the graph, the estimate is close to the truth again. A check now
# fails, and rightly: few members of the reference group are as poor as the poorest applicants.
#
# Whether wealth *should* be held fixed is another matter. If the group is race, and the gap in
# wealth is itself a product of past discrimination, many would count it as part of what race does
# {footcite:p}`kohlerhausmann2019`.
#
# ### A hidden cause of two marks
#
# In the law school graph, the likelier omission is a talent that drives both grades and test, and
# has nothing to do with race. Here it drives school and skill, and the reference group rewards it
# more.

# %%
gifted = make_population(
    {
        "talent": lambda u: z(u),
        "school": lambda u, s, talent: s + 0.7 * talent + 0.7 * z(u),
        "skill": lambda u, s, talent: s + (0.4 + s) * talent + 0.7 * z(u),
    },
    n_rows,
    seed,
)
study("Hidden cause of two marks", gifted, world.graph)

# %% tags=["remove-input"]
talent = results["Hidden cause of two marks"]
record("talent_error", talent["Error for a person"])
claim(
    abs(bias("Hidden cause of two marks")) < 0.02
    and talent["Checks failed"] == "none"
    and talent["Error for a person"]
    > 3 * results["True graph"]["Error for a person"],
    "it spares the mean, passes the checks and spoils individuals",
)

# %% [markdown]
# The mean change is right, but a twin's score is off by {glue:text}`talent_error:.2f` on average.
# Her record does not say how much of her skill was talent.
#
# ## Poor overlap
#
# *Overlap*, or *positivity*, means that the reference group has people like each twin that we need.
# To break it, let nobody in the reference group be older than 50. Age does not move, so an older
# person's twin is a kind of person whom the data never show. Suppose that the reference group's
# advantage grows after that age.

# %%
aged = make_population(
    {
        "age": lambda u: 20 + 50 * u,
        "s": lambda u, age: ((u < 0.7) & (age < 50)).astype(int),
        "school": lambda u, s, age: (
            s * np.maximum(1, (age - 40) / 10) + z(u)
        ),
        "skill": equations["skill"],
    },
    n_rows,
    random_state=seed,
)
study("Poor overlap", aged, aged.graph)

# %% tags=["hide-input"]
miss = fitted["Poor overlap"].twin_score - model(aged.twins)
outside = checks["Poor overlap"].outside_support
fig, ax = plt.subplots(figsize=(6.8, 3.1))
for rows, colour, marker, label in [
    (~outside, PALETTE["moved"], "o", "Inside the support"),
    (outside, PALETTE["ink"], "x", "Flagged as outside"),
]:
    ax.scatter(
        aged.twins["age"][rows][:700],
        miss[rows][:700],
        s=9,
        c=colour,
        marker=marker,
        lw=0.6,
        alpha=0.6,
        label=label,
    )
ax.set(xlabel="Age", ylabel="Error in the twin's score")
ax.legend(loc="lower left", markerscale=2)
show_figure(
    fig,
    "fig-wrong-overlap",
    "The reference group has nobody over 50. Twins' scores are accurate up to that age, and more "
    "and more wrong beyond it. The check for overlap flags the people concerned (crosses).",
    alt="Error against age. It is near zero up to 50, and increasingly negative beyond, where all the points are flagged.",
)

# %% tags=["remove-input"]
record("outside_share", outside.mean())
record("error_inside", miss[~outside].abs().mean())
record("error_outside", miss[outside].abs().mean())
claim(
    (outside == (aged.twins["age"] > 50)).mean() > 0.97,
    "the flag finds the older people",
)

# %% [markdown]
# The check flags {glue:text}`outside_share:.0%` of the group as outside the reference group's
# *support*, the range of values that occur in it. The error is {glue:text}`error_inside:.3f` for
# those inside and {glue:text}`error_outside:.3f` for those outside ({numref}`fig-wrong-overlap`).
# More rows of the same kind would not help. Report the two sets apart.
#
# ## What the data cannot settle

# %% tags=["hide-input"]
show_table(
    pd.DataFrame.from_dict(results, orient="index").rename_axis("Case"),
    "tab-wrong-summary",
    "What each mistake does to the twins, and which checks notice it. The error is the mean "
    "distance between the scores of a person's estimated and true twins. The mean change is the "
    "twin's score less the person's own, as estimated and in truth.",
)

# %% [markdown]
# In {numref}`tab-wrong-summary`, most of the mistakes pass every check. Where reasonable people
# would draw different graphs, run them all, and report what they agree on.

# %% tags=["hide-input"]
luck = np.random.default_rng([1, seed]).random(n_rows)
hired = luck < model(world.frame)

# %%
graphs = {"School first": world.graph, "Skill first": backwards}
method = SequentialTransport(graph=world.graph, sensitive="s", reference=1)
side_by_side = compare_graphs(method, graphs, model, world.frame, hired)

# %% tags=["hide-input"]
show_table(
    side_by_side.rename(index=TWIN_METRIC_NAMES).rename_axis("Metric"),
    "tab-wrong-graphs",
    "The group's counterfactual metrics are nearly the same under two graphs that fit the data "
    "equally well: school causes skill, or skill causes school.",
)

# %% tags=["remove-input"]
first, second = (fitted[name] for name in ["True graph", "Reversed arrow"])
record(
    "disputed",
    ((first.twin_score > 0.5) != (second.twin_score > 0.5)).mean(),
)
record("school_first", first.mean()["school"] / first.mean().sum())
record("school_second", second.mean()["school"] / second.mean().sum())
claim(
    np.allclose(*side_by_side.T.to_numpy(), rtol=0.1, atol=0.01),
    "the graphs agree on the group's metrics",
)

# %% [markdown]
# Here the graphs agree on every metric of the group ({numref}`tab-wrong-graphs`), so those findings
# stand whichever is right. They still disagree about the twin's decision for
# {glue:text}`disputed:.0%` of the applicants, and schooling's share of the change is
# {glue:text}`school_first:.0%` under one and {glue:text}`school_second:.0%` under the other. So
# what our applicant was told about her own twin depends on an arrow whose direction the data cannot
# settle.
#
# ```{admonition} In formal terms
# :class: note
# Data can refute a graph only through the *conditional independences* that it implies: statements
# that two variables are unrelated once certain others are held fixed. Markov equivalent graphs
# imply the same ones. Neither the absence of confounding nor the choice within an equivalence class
# can be tested.
# ```
#
# ## Conclusions
#
# - A missing arrow and poor overlap leave traces, which the diagnostics find.
# - A reversed arrow leaves none if the two graphs are Markov equivalent. It spoils statements about
#   individuals, and spares the mean change only if the same variables move.
# - A hidden cause leaves none either. If it acts on the group, it spoils everything. If it acts on
#   two features, it spoils statements about individuals.
# - Passing the checks does not show that a graph is right.
#
# ## Exercises
#
# **Exercise 1.** Add a variable that is pure noise, and draw arrows from it to school and to skill.
# How much do two needless arrows cost?

# %% tags=["solution", "hide-cell"]
noisy = make_population(equations | {"noise": lambda u: u}, n_rows, seed)
needless = [("noise", "school"), ("noise", "skill")]
study("Needless arrows", noisy, noisy.graph.edit(add=needless))

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# Next to nothing, because the regression drops a parent that does not help to predict the variable.
# ```
#
# **Exercise 2.** A colleague tries every possible graph, and keeps the one whose twins have the AUC
# closest to 0.5. What is wrong with that?
#
# ```{admonition} Solution
# :class: dropdown
# Every graph that joins all its variables can reproduce the reference group, whatever their order,
# so the choice among those would be made by noise. Worse, the test rewards the hidden cause: twins
# who wrongly inherit the reference group's wealth resemble it *better* than the true twins do.
# ```
#
# ## Further reading
#
# {footcite:t}`verma1990` characterise equivalent graphs. The companion book of
# {footcite:t}`fernandesmachado2024` also has a chapter on wrong causal assumptions.
#
# ```{footbibliography}
# ```
