# %% [markdown]
# (ch-their_benchmarks)=
# # On other people's benchmarks
#
# We wrote the populations of {ref}`ch-known_truth`, and developed our estimator on their like. A
# reader may fairly ask how it does on a test that somebody else set. Here are four: three from papers
# on counterfactuals, and one real experiment.
#
# ```{admonition} Objectives
# :class: tip
# - Compare our twins with published methods, on their authors' own simulations.
# - Trace a disagreement about COMPAS to its cause.
# - See where we lose.
#
# Read {ref}`ch-known_truth` first, and {ref}`ch-pay_gap` for the indirect effect.
# ```
#
# We wrote each simulation afresh from its equations, and kept its authors' sizes, number of seeds and
# measure of error. Our methods have their default settings, which were chosen on other data. There is
# one exception. {ref}`Our estimator <estimator>` looks for thresholds at which a variable jumps, and we used
# the second benchmark to check that it seldom finds one in a smooth curve. The long runs come from
# `make bench ONLY=accuracy`.

# %% tags=["parameters", "remove-cell"]
seed = 0
n_deals = 5

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import gmean

from fairtwin import CausalGraph, SequentialTransport
from fairtwin.analysis import decompose_gap
from fairtwin.chapter import claim, record, show_figure, show_table
from fairtwin.classifiers import fit_baselines, predict_scores
from fairtwin.datasets import (
    load_compas,
    load_measured,
    load_published,
    load_table,
)
from fairtwin.plots import PALETTE

OURS = "sequential_transport"

# %% [markdown]
# ## Three arms of a trial
#
# In experiment 8.2 of {footcite:t}`dance2025`, three arms of 500 people have two outcomes each, with
# heavy-tailed noise. In design I an arm only shifts the outcomes, and $\rho$ sets how strongly they
# are correlated. In design II the arms also differ in spread and correlation, more so as $\rho$ grows.
#
# Each person of the first arm gets a twin in both of the others. The error is the mean distance between
# the difference of those twins and the true difference. The authors compare their *cocycles*, which
# are flows fitted to all arms at once, with optimal transport and with a sequential transport that
# uses kernel weights.

# %%
cell = ["design", "rho"]
arms = load_measured("cocycles")
ours = arms.pivot_table("error", cell, "method")
printed = load_published("cocycles").pivot_table("error", cell, "method")
best = printed[["cocycles", "optimal_transport", OURS]].min(axis=1)
ratios = ours[OURS] / best

# %% tags=["hide-input"]
noise = arms[arms["method"] == OURS].groupby(cell)["error"].sem()
columns = {
    "Their sequential": printed[OURS],
    "Optimal transport": printed["optimal_transport"],
    "Cocycles": printed["cocycles"],
    "Ours": ours[OURS],
    "±": noise,
    "Ours over the best": ratios,
}
show_table(
    pd.DataFrame(columns).rename_axis(["Design", "Correlation"]),
    "tab-theirs-arms",
    "The mean error over 20 seeds in each of the ten settings of Dance and Bloem-Reddy; lower is "
    "better. The first three methods' errors are as they publish them, without the most extreme "
    "seeds. *Ours* is our sequential transport over all the seeds, and ± its standard error. The "
    "last column divides our error by the least published one.",
    {"Ours over the best": "{:.2f}"},
)

# %% tags=["remove-input"]
agreement = ours["optimal_transport"] / printed["optimal_transport"] - 1
record("arms_least", ratios.min())
record("arms_most", ratios.max())
record("arms_agreement", agreement.abs().max())
record("arms_wrong", ours.at[("II", 0.9), "wrong_order"])
record(
    "arms_wrong_cocycles", printed.at[("II", 0.9), "cocycles_wrong_order"]
)
record("arms_wrong_theirs", printed.at[("II", 0.9), f"{OURS}_wrong_order"])
claim((ours[OURS] + 2 * noise < best).all(), "ours is least in every cell")
claim(
    (ours["wrong_order"] > printed["optimal_transport"])["II"][0.5:].all(),
    "with the wrong order, optimal transport wins the last three cells",
)

# %% [markdown]
# Our error is the least in all ten cells, at {glue:text}`arms_least:.2f` to
# {glue:text}`arms_most:.2f` times the best published one ({numref}`tab-theirs-arms`). To check that we
# run the same experiment, we also ran our own optimal transport. It comes within
# {glue:text}`arms_agreement:.1%` of their figure for it in every cell.
#
# This needs the right order of the two outcomes. With the arrow between them reversed, our error in the
# last cell is {glue:text}`arms_wrong:.2f`. They report {glue:text}`arms_wrong_cocycles:.2f` for cocycles
# and {glue:text}`arms_wrong_theirs:.2f` for their sequential transport. Optimal transport needs no
# order, and then beats us in the last three cells.
#
# ## Twelve structural models
#
# {footcite:t}`javaloy2023` test their *causal normalizing flow* on twelve models of three to nine
# continuous variables. A method sees the graph and 20,000 rows. Several variables in turn are then set
# to each of their quartiles, so each is a {ref}`continuous attribute <guide-continuous>`, and most have
# causes of their own. The error is the mean distance from the true twin, for 2,500 new rows.
#
# We reran the flow from its authors' library, for their 1,000 epochs, and kept the weights that did
# best on 2,500 further rows. They try six sizes of network. We use one of those throughout, with three
# layers of 32 units, so a full search might do somewhat better.

# %%
runs = load_measured("structural")
means = runs.pivot_table(
    ["error", "seconds"], "model", "method", sort=False
)
errors, seconds = means["error"], means["seconds"]
relative = errors[OURS] / errors["flow"]


# %% tags=["hide-input"]
def draw_errors(runs, order):
    """Draw each method's mean error in each model, and its range over the seeds."""
    fig, ax = plt.subplots(figsize=(6.8, 4.2))
    sides = [
        ("flow", "Flow", PALETTE["ink"], "s", -0.15),
        (OURS, "Sequential transport", PALETTE[OURS], "o", 0.15),
    ]
    for method, label, colour, marker, shift in sides:
        own = runs[runs["method"] == method].groupby("model")["error"]
        own = own.agg(["min", "mean", "max"]).loc[order]
        rows = np.arange(len(order)) + shift
        ax.hlines(rows, own["min"], own["max"], color=colour, lw=1.2)
        ax.plot(own["mean"], rows, marker, color=colour, ms=5, label=label)
    ax.set_yticks(
        range(len(order)), [name[0].upper() + name[1:] for name in order]
    )
    ax.set(xscale="log", xlabel="Error", ylim=(len(order) - 0.4, -0.6))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.grid(axis="x")
    ax.legend(loc="lower left")
    return fig


show_figure(
    draw_errors(runs, errors["flow"].sort_values().index),
    "fig-theirs-structural",
    "The mean distance from the true twin, for the normalizing flow of Javaloy and others and for "
    "sequential transport, in twelve of their simulated causal models. Further left is better, and "
    "the scale is logarithmic. A mark is the mean of five seeds, and a line their range.",
    alt="Twelve rows, each with a mark for the flow and one for sequential transport. "
    "Sequential transport is to the left in all but the nonlinear fork and the nonlinear triangle.",
)

# %% tags=["remove-input"]
speed = seconds["flow"] / seconds[OURS]
record("structural_won", (relative < 1).sum())
record("structural_ratio", gmean(relative))
record("structural_fork", relative["fork, nonlinear"])
record("structural_triangle", relative["triangle, nonlinear"])
claim(
    set(relative.index[relative > 1])
    == {"fork, nonlinear", "triangle, nonlinear"},
    "we lose in the nonlinear fork and triangle",
)
record("structural_speed_least", speed.min())
record("structural_speed_most", speed.max())

# %% [markdown]
# Ours has the smaller error in {glue:text}`structural_won:.0f` of the twelve ({numref}`fig-theirs-structural`).
# On the geometric mean, it has {glue:text}`structural_ratio:.2f` times the flow's error. It is also
# {glue:text}`structural_speed_least:.0f` to {glue:text}`structural_speed_most:.0f` times as fast on one thread,
# though we fit once for each variable that is set, and the flow once in all. Fewer epochs would narrow that gap.
#
# **We lose in the nonlinear fork and the nonlinear triangle,** with {glue:text}`structural_fork:.1f` and
# {glue:text}`structural_triangle:.1f` times the flow's error. In both, a variable is a steep logistic
# function of a parent's square.
#
# ## Two answers for COMPAS
#
# The authors of sequential transport have since applied it to mediation
# {footcite:p}`fernandesmachado2026`. They use the defendants of {ref}`ch-compas`, with age, priors and
# the charge as mediators between race and a new charge. Their indirect effect is the change in the
# Non-White defendants' rate of new charges, were their mediators those of their White twins. To
# estimate it, they score the twins with a random forest. We ask `decompose_gap`, which needs no twins.

# %%
compas = load_compas()
mediators = ["age", "priors_count", "c_charge_degree"]
tiers = [["race"], ["age"], mediators[1:], [compas.outcome]]
graph = CausalGraph.from_tiers(tiers).edit(remove=[tuple(mediators[1:])])
asked = {"graph": graph, "sensitive": "race", "outcome": compas.outcome}
indirect = {
    reference: decompose_gap(
        compas.frame, **asked, reference=reference, random_state=seed
    ).effects.loc["indirect", ["estimate", "low", "high"]]
    for reference in ("White", "Non-White")
}

# %% tags=["hide-input"]
theirs = load_published("successor").set_index("method")["indirect"]
samples = load_measured("successor")
wider = samples["method"] == "forest_every_variable"
deeper = (
    samples[wider].query("estimator == 'forest_twins'")["estimate"].mean()
)
samples = samples[~wider]
real = (
    samples.query("setting == 'compas'")
    .groupby("estimator")["estimate"]
    .mean()
)

# %% tags=["hide-input"]
ladder = pd.Series(
    {
        "Their twins, scored by their forest (published)": theirs[OURS],
        "Our twins, scored by their forest": real["forest_twins"],
        "Real White defendants, scored by their forest": real[
            "forest_real"
        ],
        "Our twins, with every mediator tried at each split": deeper,
        "Their linear mediation analysis (published)": theirs["classical"],
        "Ours, for their definition": -indirect["Non-White"]["estimate"],
        "Ours, for this book's definition": indirect["White"]["estimate"],
    }
)
show_table(
    ladder.rename_axis("Estimate").to_frame("Indirect effect"),
    "tab-theirs-compas",
    "Estimates of the indirect effect of race on the probability of a new charge. They depend on "
    "the model that predicts the outcome, and hardly on whose twins it scores. Their forest is R's "
    "randomForest at its default settings. The last two rows come from `decompose_gap`, which needs "
    "no twins.",
)

# %% tags=["remove-input"]
record("compas_printed", theirs[OURS])
record("compas_book", indirect["White"]["estimate"])
record("compas_ours", -indirect["Non-White"]["estimate"])
record("compas_forest", real["forest_twins"])
record("compas_every_variable", deeper)
claim(np.ptp(ladder.iloc[:3]) < 0.004, "the twins make no difference")
claim(
    -theirs[OURS] < indirect["Non-White"]["low"],
    "their figure is outside our interval",
)

# %% [markdown]
# They find {glue:text}`compas_printed:.3f`, and we find {glue:text}`compas_book:.3f`. Three things differ,
# and {numref}`tab-theirs-compas` tries each.
#
# - **The definition.** They change the mediators first and race second, and this book does the reverse.
#   That is not the cause: for their definition we find {glue:text}`compas_ours:.3f`, which is further away.
# - **The twins.** Nor are they. With their forest, our twins give {glue:text}`compas_forest:.3f`, and the
#   real White defendants give much the same.
# - **The forest.** This is the cause. By default it tries one of the three mediators at each split, and
#   its trees stay small, so its predictions are too flat. If it tries all three, the same forest gives
#   {glue:text}`compas_every_variable:.3f`.
#
# Which is right? Their two simulations have known effects, and we run each at its base setting. We add
# a third, which keeps the real defendants and draws their outcomes from boosted trees, so that it
# favours no straight line.


# %% tags=["hide-input"]
def judge(runs):
    misses = runs["estimate"] - runs["truth"]
    return pd.Series(
        {
            "Truth": runs["truth"].mean(),
            "Bias": misses.mean(),
            "RMSE": np.sqrt((misses**2).mean()),
        }
    )


settings = {
    "gaussian": "Gaussian",
    "mixed": "Mixed",
    "compas_redrawn": "COMPAS, redrawn",
}
estimators = {
    "forest_twins": "Twins and forest",
    "doubly_robust": "Our default",
    "linear": "Ours, linear",
}
keys = ["setting", "estimator"]
scores = samples.groupby(keys)[["estimate", "truth"]].apply(judge)
scores = scores.loc[list(settings), list(estimators), :]
show_table(
    scores.rename(settings | estimators).rename_axis(
        ["Simulation", "Estimator"]
    ),
    "tab-theirs-effects",
    "Three estimators of the indirect effect, in simulations where its true value is known. Bias is "
    "the mean error, and RMSE the root mean squared error, over 200 samples of each of their two "
    "simulations and 20 of ours. The first estimator scores our twins with their forest; the other "
    "two are `decompose_gap`.",
    "{:z.3f}",
)

# %% tags=["remove-input"]
redrawn, rmse = scores.loc["compas_redrawn"], scores["RMSE"].unstack()
missed = -redrawn["Bias"] / redrawn["Truth"]
worse = (rmse["doubly_robust"] / rmse["forest_twins"])[
    ["gaussian", "mixed"]
]
default = samples.query(
    "estimator == 'doubly_robust' and setting in @worse.index"
)
record("forest_missed", missed["forest_twins"])
record("default_missed", abs(missed["doubly_robust"]))
record("worse_least", worse.min())
record("worse_most", worse.max())
record("withheld", default["low"].isna().sum())
claim(worse.min() > 1, "our default loses in both of their simulations")
claim((rmse.idxmin(axis=1) == "linear").all(), "the linear one does best")

# %% [markdown]
# On data like COMPAS, the forest misses {glue:text}`forest_missed:.0%` of the effect, and our default
# {glue:text}`default_missed:.0%` ({numref}`tab-theirs-effects`). So we trust the larger figure, which
# their own linear analysis also gives.
#
# **In their two simulations, our default loses.** Its error is {glue:text}`worse_least:.1f` to
# {glue:text}`worse_most:.1f` times the forest's. The groups there hardly overlap, so a few rows get very
# large weights and the estimate is noisy. `decompose_gap` does notice, and gives no interval in
# {glue:text}`withheld:.0f` of the 400 samples. With `linear=True` it has the least error of the three, but
# only because these outcomes are nearly linear, which groups so far apart cannot confirm.
#
# ## A real experiment
#
# {footcite:t}`bertrand2004` sent fictitious résumés to employers, each under a first name drawn at
# random to sound White or African American. So the answers are known by design. The name cannot affect
# the rest of the résumé: a true twin has the same one, and the whole gap in callbacks is direct.
#
# We withhold that knowledge, and give a graph in which the name may affect all twelve entries.

# %%
resumes = load_table("resumes")
entries = list(
    resumes.columns.drop(["ethnicity", "gender", "city", "call"])
)
tiers = [["gender", "city", "ethnicity"], entries, ["call"]]
design = {
    "graph": CausalGraph.from_tiers(tiers),
    "sensitive": "ethnicity",
    "reference": "cauc",
    "outcome": "call",
    "random_state": seed,
}
split = decompose_gap(resumes, **design, pos_label="yes").effects

# %% tags=["hide-input"]
show_table(
    (100 * split[["estimate", "low", "high"]])
    .rename(index=str.capitalize, columns=str.capitalize)
    .rename_axis("Effect"),
    "tab-theirs-resumes",
    "The gap in callbacks between résumés with White and with African American names, and its "
    "parts, in percentage points with 95% confidence intervals. Names were assigned at random, so "
    "the true indirect and spurious effects are zero. The intervals take the résumés as "
    "independent, though several answered each advertisement.",
    "{:z.2f}",
)

# %% [markdown]
# The split is right ({numref}`tab-theirs-resumes`): {glue:text}`resumes_direct:.2f` of the
# {glue:text}`resumes_total:.2f` percentage points are direct, and the other two intervals hold zero. Now for
# the twins. We count what they change, with the real names and with names that we deal again at random.

# %%
features = resumes.drop(columns="call")
models = fit_baselines(
    features, resumes["call"] == "yes", sensitive="ethnicity"
)


def changes(rows):
    own = rows[rows["ethnicity"] == "afam"]
    twins = SequentialTransport(**design).fit(rows).transform(own)
    changed = twins[entries] != own[entries]
    before, after = (
        predict_scores(models["unaware"], each) for each in (own, twins)
    )
    return (
        changed.any(axis=1).mean(),
        changed.mean(axis=None),
        np.mean(after - before),
    )


rng, names = np.random.default_rng(seed), resumes["ethnicity"]
found = changes(features)
dealt = [
    changes(features.assign(ethnicity=rng.permutation(names)))
    for _ in range(n_deals)
]

# %% tags=["remove-input"]
record("resumes_total", 100 * split.at["total", "estimate"])
record("resumes_direct", 100 * split.at["direct", "estimate"])
record("resumes_changed", found[0])
record("entries_changed", found[1])
record("resumes_score", 100 * found[2])
record("dealt_least", np.min(dealt, axis=0)[0])
record("dealt_most", np.max(dealt, axis=0)[0])
null = split.loc[["indirect", "spurious"]]
claim((null["low"] * null["high"] < 0).all(), "two intervals hold zero")
claim(split.at["direct", "low"] > 0, "the direct effect is clear")
claim(abs(found[2]) < 0.005, "the changes all but cancel")

# %% [markdown]
# **Here the naive twin is exactly right, and ours is not.** It changes {glue:text}`entries_changed:.1%` of
# the entries, and so at least one entry on {glue:text}`resumes_changed:.0%` of the résumés. With names
# dealt again, that share is {glue:text}`dealt_least:.0%` to {glue:text}`dealt_most:.0%`. Any two random halves
# differ a little, the method takes some of that for an effect, and each change passes on to later entries.
#
# The changes all but cancel: under a model of callbacks that does not see the name, the twins' mean score
# moves by {glue:text}`resumes_score:.2f` of a percentage point. But one résumé's twin can mislead. If you
# know that an arrow is absent, leave it out. If you do not, compare with a placebo ({ref}`ch-how_sure`).
#
# ```{admonition} In formal terms
# :class: note
# With $\mu_s(w) = E(Y \mid S = s, W = w)$, the indirect effect of {footcite:t}`fernandesmachado2026` is
# $E[\mu_0(W) \mid S = 1] - E[\mu_0(W) \mid S = 0]$, and this book's has $\mu_1$ in both places. Either
# depends on the twins only through their distribution. A *plug-in* estimate inherits the bias of the
# fitted $\mu$. A *doubly robust* one corrects it with weighted residuals, at a cost in variance.
# ```
#
# ## Conclusions
#
# - Given the right graph, our twins are closer to the truth than the published methods' in every cell
#   of one benchmark, and in most models of another. A flow follows two steep curves better.
# - The published indirect effect on COMPAS seems too small. The cause is its forest, not its transport.
# - Where groups hardly overlap, our default split of a gap is noisier than a forest's. Where the group
#   has no effect, our twins still change a little.
# - The simulations are small and smooth, and all keep people's ranks. They say nothing of whether a
#   real graph is right.
#
# ## Exercises
#
# **Exercise 1.** Tell the method what the experimenters knew: the name affects only the call. How many
# résumés change now?

# %% tags=["solution", "hide-cell"]
arrows = [("ethnicity", entry) for entry in entries]
known = design | {"graph": design["graph"].edit(remove=arrows)}
twins = SequentialTransport(**known).fit_transform(resumes)
print((twins[entries] != resumes[entries]).any(axis=1).sum())

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# None. Only descendants of the sensitive attribute move, and no entry is one.
# ```
#
# **Exercise 2.** In design I of the trial, does the wrong order of the outcomes hurt? Predict, then
# look it up.

# %% tags=["solution", "hide-cell"]
print(ours.loc["I", [OURS, "wrong_order"]].round(2))

# %% tags=["remove-input"]
claim(
    (ours["wrong_order"] < best)["I"].all(),
    "the order does not matter in design I",
)

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# No. An arm only shifts both outcomes, and a shift keeps every conditional rank in either order.
# ```
#
# ## Further reading
#
# {footcite:t}`dance2025` show that optimal transport between three groups depends on the route taken.
# {footcite:t}`javaloy2023` say when a flow identifies a structural model.
#
# ```{footbibliography}
# ```
