# %% [markdown]
# (ch-known_truth)=
# # When the truth is known: a benchmark of twins
#
# An auditor tells a woman that her twin would have been given the loan. How far off might that twin
# be? Only a simulation can say: keep a person's noise $U$, change her group, and run the world
# again.
#
# ```{admonition} Objectives
# :class: tip
# - Measure how far our methods and their strongest rivals are from the true twins.
# - See where our default loses, and why some error remains even with endless data.
# - Check that twins pass for real members of the reference group, on real tables.
#
# Read {ref}`ch-metrics` first, or at least {ref}`ch-transport_primer`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_large = 10000

# %% tags=["hide-input"]

import matplotlib.pyplot as plt
import pandas as pd
from scipy import stats

from fairtwin import FairAdapt, Naive, OptimalTransport, SequentialTransport
from fairtwin.analysis import diagnose
from fairtwin.chapter import claim, record, show_figure, show_table
from fairtwin.datasets import load_measured, make_population
from fairtwin.plots import METHOD_NAMES, PALETTE

groups = {"sensitive": "s", "reference": 1}
CONTESTANTS = {
    "naive": "Naive",
    "optimal_transport": METHOD_NAMES["optimal_transport"],
    "least_squares": "Least squares",
    "dowhy": "DoWhy",
    "fairadapt": "Forests",
    "flow": "Flow",
    "linear": "Linear",
    "additive": "Additive",
    "sequential_transport": "Default",
}
colours = dict.fromkeys(CONTESTANTS, PALETTE["ink"]) | PALETTE

# %% [markdown]
# ## A world with known twins
#
# `make_population` draws each person's noise once, and runs the equations for both groups. A method
# sees only the table of real people and, if it uses one, the true graph.


# %%
def all_twins(people):
    causal = {"graph": people.graph, **groups}
    methods = {
        "naive": Naive(**groups),
        "optimal_transport": OptimalTransport(**groups),
        "fairadapt": FairAdapt(**causal),
        "sequential_transport": SequentialTransport(**causal),
    }
    return {k: m.fit_transform(people.frame) for k, m in methods.items()}


people = make_population("curved", 2000, random_state=seed)
twins = all_twins(people)

# %% [markdown]
# {numref}`fig-truth-scatter` sets each method's twins against the true ones. The recipe behind the
# sequential transport tables of {footcite:t}`fernandesmachado2024` estimates the same map in another
# way, and {numref}`tab-replication-truth` gives its error in this world.

# %% tags=["hide-input"]
truth = people.twins["output"]
fig, panels = plt.subplots(
    2, 2, sharex=True, sharey=True, figsize=(6.8, 4.7)
)
for ax, (method, estimate) in zip(panels.flat, twins.items(), strict=True):
    guess = estimate.loc[truth.index, "output"]
    ax.axline((1, 1), slope=1, color=PALETTE["ink"], lw=0.7)
    ax.scatter(truth, guess, s=4, c=colours[method], alpha=0.5, lw=0)
    ax.set_title(METHOD_NAMES[method])
fig.supxlabel("True twin's output", fontsize="medium")
fig.supylabel("Estimated twin's output", fontsize="medium")
show_figure(
    fig,
    "fig-truth-scatter",
    "Each method's estimated twins against the true ones, in a simulated world with curved "
    "relations. A dot is one person's value of the last variable, output. A perfect method would "
    "put everyone on the diagonal.",
    alt="Four scatter plots of estimated against true twins. Sequential transport lies closest to the diagonal. The naive twins lie below it.",
)

# %% [markdown]
# The **error** turns {numref}`fig-truth-scatter` into one number. It is the mean distance between
# estimated and true twins in standard deviations, or for a label the share that is wrong, averaged
# over the variables that truly move.
#
# ## The contest
#
# One world proves little, so we try twelve ({numref}`tab-truth-worlds`). The last four are *hard*:
# they cannot be described by a mean and a spread that change smoothly with the parents. Each method
# is fitted on a sample, and then moves people **whom it has not seen**. We repeat this on ten
# random samples of each world, none of which was used to tune a method.

# %% tags=["hide-input"]
worlds = {
    "linear": ("Linear", "Normal noise and straight lines"),
    "curved": ("Curved", "Curves, a threshold and interactions"),
    "bounded": ("Bounded", "Shares, and marks capped at 100"),
    "heavy_tailed": ("Heavy tails", "Pareto and Student noise"),
    "shifting_shape": ("Shifting shape", "Skew that varies"),
    "zero_inflated": ("Point masses", "Zero gains, and a heap at 40 hours"),
    "counts": ("Counts", "Overdispersed and zero-inflated counts"),
    "categories": ("Categories", "Five trades with no order"),
    "multimodal": ("Humps", "Separate humps, whose weights vary"),
    "regimes": ("Regimes", "Switches, and three-way interactions"),
    "fortunes": ("Fortunes", "Humps within long tails"),
    "debts": ("Debts", "Round sums, caps, and bills paid in full"),
}
titles = {world: title for world, (title, _) in worlds.items()}
show_table(
    pd.DataFrame(
        worlds.values(), columns=["World", "What makes it awkward"]
    ).set_index("World"),
    "tab-truth-worlds",
    "The simulated worlds. Their equations are in `fairtwin.datasets.POPULATIONS`.",
)

# %% [markdown]
# There are nine contestants.
#
# | Name | What it is | How it is tuned |
# |:--|:--|:--|
# | Naive; optimal transport | As in {ref}`ch-naive` and {ref}`ch-optimal_transport` | Nothing to tune |
# | Least squares | A linear regression of each variable on its parents and the group. The twin keeps the person's residual | Nothing to tune |
# | DoWhy | A regression of each variable on its parents, which may be curved. The twin keeps the residual {footcite:p}`blobaum2024` | It picks each model by cross-validation |
# | Forests | Our `FairAdapt` | Each forest picks its leaf size by out-of-bag validation |
# | Flow | A causal normalizing flow {footcite:p}`javaloy2023`, from its authors' library: a neural network that turns the variables into independent noise, and back | The best of six settings. Training stops when the fit to held-out rows stops improving |
# | Linear; additive | Sequential transport with a simpler model of each variable: straight lines, or a sum of smooth curves | By the evidence |
# | Default | Sequential transport with {ref}`our estimator <estimator>` | By the evidence, and on held-out rows |
#
# The *evidence*, or marginal likelihood, is a Bayesian measure of fit that penalises needless
# flexibility.
#
# Least squares, DoWhy and the flow take only numbers. They get labels as codes, and their answers
# are rounded to observed values. We read these long runs from `make bench ONLY=accuracy`.

# %%
runs = load_measured("populations")
by_size = runs.groupby(["population", "rows", "method"])["error"]
means = by_size.mean().unstack()[list(CONTESTANTS)].loc[list(worlds)]


# %% tags=["hide-input"]
def draw_errors(runs, titles):
    fig, panels = plt.subplots(
        4, 3, sharex=True, sharey=True, figsize=(6.8, 7.8)
    )
    ticks, rows = [0.01, 0.03, 0.1, 0.3, 1], range(len(CONTESTANTS))
    for ax, (world, title) in zip(panels.flat, titles.items(), strict=True):
        errors = runs[runs["population"] == world].groupby("method")[
            "error"
        ]
        for row, method in zip(rows, CONTESTANTS, strict=True):
            own = errors.get_group(method)
            ax.hlines(
                row, own.min(), own.max(), color=colours[method], lw=1.2
            )
            ax.plot(own.mean(), row, "o", color=colours[method], ms=4)
        ax.set(title=title, xscale="log", ylim=(len(rows) - 0.4, -0.6))
        ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks], size="small")
        ax.set_yticks(rows, CONTESTANTS.values(), size="small")
        ax.minorticks_off()
        ax.grid(axis="x")
    fig.supxlabel("Error", fontsize="medium")
    return fig


# %% tags=["hide-input"]
show_figure(
    draw_errors(runs.query("rows == 10_000"), titles),
    "fig-truth-errors",
    "How far each method's twins are from the true ones, in twelve simulated worlds; further left "
    "is better. Methods are fitted on 10,000 rows and judged on new people. *Default* is our "
    "sequential transport. A dot is the mean of ten samples, and a line their range. The scale is "
    "logarithmic.",
    alt="Twelve panels with a row for each method. In the easy worlds the additive and the default "
    "estimator are furthest left. In the hard ones the default is, mostly with the flow close by.",
)

# %% tags=["hide-input"]
shown = [
    "least_squares",
    "dowhy",
    "fairadapt",
    "flow",
    "sequential_transport",
]
spread = by_size.std().unstack()[shown].max(axis=1)
cells = means[shown].assign(**{"Largest SD": spread})
for size, name in [(10_000, "errors"), (1000, "small")]:
    show_table(
        cells.xs(size, level="rows")
        .loc[list(worlds)]
        .rename(index=titles, columns=CONTESTANTS)
        .rename_axis(index="World", columns=None),
        f"tab-truth-{name}",
        f"The error of each method's twins after fitting on {size:,} rows, averaged over ten samples. "
        "The error is the mean distance from the true twin in standard deviations, or for a label the "
        "share that is wrong. *Default* is our sequential transport. The last column is the largest "
        "standard deviation of any of these methods' errors over the samples.",
    )

# %% tags=["remove-input"]
OURS, easy, hard = (
    "sequential_transport",
    list(worlds)[:5],
    list(worlds)[8:],
)
large, small = (means.xs(size, level="rows") for size in (10_000, 1000))
rivals = list(CONTESTANTS)[:6]
advantage = large[rivals].min(axis=1) / large[OURS]
record("least_advantage", advantage[easy].min())
record("most_advantage", advantage[easy].max())
record("worlds_won", (advantage > 1.05).sum())
record("small_won", (small[rivals].min(axis=1) > 1.05 * small[OURS]).sum())
for world in ("multimodal", "fortunes"):
    record(f"{world}_ours", large.loc[world, OURS])
    record(f"{world}_flow", large.loc[world, "flow"])
claim(
    advantage[advantage <= 1.05].index.tolist() == ["counts", "fortunes"]
    and advantage.min() > 0.95,
    "the flow ties on Counts and Fortunes",
)

# %% [markdown]
# With 10,000 rows, the default's error is at least 5% below that of every other method in
# {glue:text}`worlds_won:.0f` of the twelve worlds, leaving its own simpler forms aside
# ({numref}`fig-truth-errors` and {numref}`tab-truth-errors`). With 1,000 rows that holds in
# {glue:text}`small_won:.0f` ({numref}`tab-truth-small`). In the first five worlds, which are
# smooth, the best of the others has {glue:text}`least_advantage:.1f` to
# {glue:text}`most_advantage:.1f` times its error.
#
# **Where we do not win.** With 10,000 rows, the flow is within 5% of us in two worlds. One is Counts,
# where ties cause most of every method's error. The other is Fortunes, where it has
# {glue:text}`fortunes_flow:.3f` against our {glue:text}`fortunes_ours:.3f`. In Humps we lead only
# narrowly: the flow has {glue:text}`multimodal_flow:.3f` against our
# {glue:text}`multimodal_ours:.3f`. And where lines are the truth, the linear model does about as
# well as the default.
#
# ## As rows grow
#
# More rows reduce a method's sampling error. But if its model cannot describe the true
# distribution, some error remains however many rows it gets ({numref}`fig-truth-growth`).


# %% tags=["hide-input"]
def draw_growth(means, titles):
    fig, panels = plt.subplots(
        2, 2, sharex=True, sharey=True, figsize=(6.8, 5)
    )
    styles = dict(zip(means, ["D-", "P-", "x:", "+--", "o-"], strict=True))
    for ax, (world, title) in zip(panels.flat, titles.items(), strict=True):
        for method, line in means.loc[world].items():
            ax.loglog(
                line,
                styles[method],
                color=colours[method],
                lw=2.2 if method == OURS else 1,
                ms=5,
                label=CONTESTANTS[method],
            )
        ax.set_xticks(line.index, [f"{size:,}" for size in line.index])
        ax.set_yticks([0.03, 0.1, 0.3], ["0.03", "0.1", "0.3"])
        ax.set(title=title, xlim=(line.index[0] / 1.6, line.index[-1] * 2))
        ax.minorticks_off()
        ax.grid(axis="y")
    fig.legend(
        *ax.get_legend_handles_labels(), loc="outside upper center", ncols=5
    )
    fig.supxlabel("Rows", fontsize="medium")
    fig.supylabel("Error", fontsize="medium")
    return fig


# %% tags=["hide-input"]
growing = means.loc[hard, ["fairadapt", "flow", "linear", "additive", OURS]]
show_figure(
    draw_growth(growing, {world: titles[world] for world in hard}),
    "fig-truth-growth",
    "In the four hard worlds, more rows keep reducing the error of the flexible methods, while the "
    "linear and additive models mostly level off. *Default* is our sequential transport. Both "
    "scales are logarithmic. Each point is a mean of ten samples, or of three at the largest size.",
    alt="Four panels of error against rows. The lines of the default, the flow and the forests keep "
    "falling. Those of the linear and additive models level off, and in Fortunes the linear one rises.",
)

# %% tags=["remove-input"]
kept = (growing.xs(100_000, level="rows") / large.loc[hard]).mean()
for method in (OURS, "flow", "additive"):
    record(f"fall_{method}", 1 - kept[method])
claim(
    kept[OURS] < kept["additive"] - 0.1,
    "the default gains more from rows than the additive model",
)
claim(
    large.loc["linear", "linear"] < 1.05 * large.loc["linear", OURS],
    "the linear model does as well in the linear world",
)

# %% [markdown]
# From 10,000 rows to 100,000, the additive model's error falls by {glue:text}`fall_additive:.0%` on
# average, the flow's by {glue:text}`fall_flow:.0%`, and the default's by
# {glue:text}`fall_sequential_transport:.0%`. The default can turn to neural networks and boosted
# trees where the additive model misfits.
#
# ## Never much worse than a plain regression
#
# A method can be tuned, even unwittingly, to twelve fixed worlds. So we also draw the equations
# themselves at random, from eight *families*. Each world has three causes and four variables that
# move, and each seed gives a new one.
#
# The rivals here are what a student would try first: predict each variable from its parents and
# the group, and give the twin the person's own residual. We predict with least squares, with small
# neural networks and with boosted trees, all from scikit-learn. The networks' penalty and the trees'
# depth were tuned on other seeds. Each rival suits some families, but a user does not know which
# family her table is from. So {numref}`tab-truth-families` sets the default against whichever rival
# is *best* in each.

# %% tags=["hide-input"]
families = {
    "lines": "Lines",
    "ties": "Rounded lines",
    "labels": "Lines by label",
    "skewed": "Skewed noise",
    "amounts": "Amounts",
    "waves": "Waves",
    "networks": "Networks",
    "trees": "Decision trees",
}
plain = {
    "least_squares": "Least squares",
    "networks": "Networks",
    "boosting": "Trees",
}

# %% tags=["hide-input"]
drawn = load_measured("families").pivot_table(
    "error", ["rows", "family"], "method"
)
drawn = drawn.reindex(list(families), level="family")
drawn["ratio"] = drawn[OURS] / drawn[list(plain)].min(axis=1)
columns = plain | {OURS: "Default", "ratio": "Default ÷ best"}
show_table(
    drawn[list(columns)]
    .rename(index=families | {500: "500", 3000: "3,000"}, columns=columns)
    .rename_axis(index=["Rows", "Family"], columns=None),
    "tab-truth-families",
    "The error of twins from three plain regressions and from our sequential transport (*Default*), "
    "on new people. Each row is the mean over ten randomly drawn worlds of one family. The last "
    "column divides the default's error by the least of the other three, so below 1 the default "
    "wins.",
)

# %% tags=["remove-input"]
ratios = drawn["ratio"]
to_flow = (drawn[OURS] / drawn["flow"]).loc[3000]
record("worst_ratio", ratios.max())
record("cells_won", (ratios < 1).sum())
record("least_squares_worst", (drawn["least_squares"] / drawn[OURS]).max())
record("flow_least", to_flow.min())
record("flow_most", to_flow.max())
claim(ratios.max() < 1.2, "the default is never much worse")

# %% [markdown]
# The default has the least error in {glue:text}`cells_won:.0f` of the sixteen rows. In the others,
# a plain rival that suits the family beats it. At worst its error is {glue:text}`worst_ratio:.2f`
# times the best rival's, whereas that of least squares is up to
# {glue:text}`least_squares_worst:.1f` times ours. The default stays close by design: a linear
# regression is among its candidate models, and it prefers another only if that predicts held-out
# people better. With 3,000 rows we also ran the flow, and the default has from
# {glue:text}`flow_least:.2f` to {glue:text}`flow_most:.2f` times its error.
#
# ```{admonition} Home advantage
# :class: warning
# We wrote these worlds and families, and developed our estimator on them and their like, with other
# seeds. We spent far longer on it than on the rivals' settings. Every world obeys the assumptions
# of the causal methods, except that unordered labels need not change as seldom as possible. The R
# packages fairadapt and seqtransfairness are not run.
# ```
#
# ## The error that remains
#
# With point masses, counts and categories, ties keep every method's error high. Someone with a gain
# of zero might have been just short of a gain or nowhere near one, and her record does not say
# which. A twin can only draw her rank.
#
# Take a variable that is 1 for 30% of one group and 70% of the other. If ranks are kept, four in
# seven of those with a 0 truly change to a 1, but the data do not say which four. The method
# changes four in seven at random. It is wrong when it changes someone who would stay, or leaves
# someone who would change. That happens to $2 \times \frac47 \times \frac37$ of the people with a
# 0, whatever the sample size.

# %%
coin = {"x": lambda u, s: (u > 0.7 - 0.4 * s).astype(int)}
people = make_population(coin, n_large, random_state=seed)
method = SequentialTransport(graph=people.graph, **groups)
drawn = method.fit_transform(people.frame).loc[people.twins.index, "x"]

wrong = (drawn != people.twins["x"]).mean()
expected = 0.7 * 2 * (4 / 7) * (3 / 7)

# %% tags=["remove-input"]
record("wrong", wrong)
record("drawn_error", expected)
record("unavoidable", 0.7 * 3 / 7)
record("drawn_share", drawn.mean())
claim(abs(wrong - expected) < 0.03, "the error is that of a draw")

# %% [markdown]
# The twins are wrong for {glue:text}`wrong:.0%` of the group, where the calculation above predicts
# {glue:text}`drawn_error:.0%`. Giving everyone their most likely value would be wrong for
# {glue:text}`unavoidable:.0%`, the least possible, but then every twin would have a 1. With draws
# {glue:text}`drawn_share:.0%` do, as they should. So ask for a probability, and not for one twin.
#
# ## Do twins pass for real people?
#
# One test needs no truth, and so works on real data. Draw an arrow from the group to every column,
# and from every column to every later one, so that all of them move. The twins of unseen people
# must then be distributed like unseen members of the reference group. A boosted classifier tries to
# tell them apart. Its AUC is 0.5 if it can only guess.
#
# We take ten public tables of wages, loans, budgets and births, which the
# {ref}`datasheet <datasheet>` lists. None took any part in developing the estimator. Each is cut in
# half five times, to at most 5,000 rows a side. Here optimal transport draws one real person for
# each twin.

# %% tags=["hide-input"]
halvings = load_measured("tables")
aucs = halvings.pivot_table("auc", "table", "method", sort=False)
aucs = aucs[
    [name for name in CONTESTANTS if name not in ("linear", "additive")]
]
show_table(
    pd.concat([aucs.rename(str.capitalize), aucs.mean().to_frame("Mean").T])
    .rename(columns=CONTESTANTS | {"optimal_transport": "Transport"})
    .rename_axis(index="Table", columns=None),
    "tab-truth-auc",
    "How well a classifier tells twins from real members of the reference group, on ten real "
    "tables. An AUC of 0.5 means that it cannot, so lower is better. Each figure is the mean over "
    "five random splits of a table. Naive twins keep their own values, and *Default* is our "
    "sequential transport.",
    "{:.2f}",
)

# %% tags=["remove-input"]
for method, auc in aucs.mean().items():
    record(f"auc_{method}", auc)
record("auc_worst", aucs[OURS].max())
record(
    "auc_sd",
    halvings.groupby(["method", "table"])["auc"].std()[OURS].mean(),
)
lost = aucs[aucs[rivals].min(axis=1) < aucs[OURS] - 0.01][rivals]
claim((aucs[OURS] - aucs.min(axis=1)).max() < 0.02, "we never lose by 0.02")
claim(aucs[OURS].idxmax() == "loans", "loans are the worst table")
claim(
    lost.idxmin(axis=1).to_dict()
    == {
        "births": "least_squares",
        "earnings": "flow",
        "mortgages": "naive",
        "mothers": "fairadapt",
    }
    and aucs.at["births", "naive"] < aucs.at["births", OURS],
    "we lose on births, earnings, mortgages and mothers",
)
claim(
    aucs[rivals].mean().min() > aucs[OURS].mean(),
    "the default has the lowest mean AUC of the rival methods",
)

# %% [markdown]
# The default's mean AUC is {glue:text}`auc_sequential_transport:.2f`, against
# {glue:text}`auc_flow:.2f` for the flow, {glue:text}`auc_fairadapt:.2f` for the forests and
# {glue:text}`auc_naive:.2f` for people who were not moved ({numref}`tab-truth-auc`). One halving's
# AUC varies by about {glue:text}`auc_sd:.2f`, so the flow is level with us. DoWhy's
# {glue:text}`auc_dowhy:.2f`, and the {glue:text}`auc_least_squares:.2f` of least squares, are high
# because these methods add a residual to a prediction. That turns exact zeros and round sums into
# odd amounts, which the classifier spots.
#
# On four tables another method beats the default by more than 0.01, and never by more than 0.02. On
# Earnings it is the flow, and on Mothers the forests. On Births and Mortgages the groups
# are nearly alike, and twins are easier to spot than the people were before they moved.
#
# No method reaches 0.5. Real columns have fine detail, such as amounts that are round for some
# kinds of people only. Our worst table is Loans, at {glue:text}`auc_worst:.2f`. And twins can pass
# this test and still be wrong ({ref}`ch-wrong_graph`).
#
# ## Do the intervals keep their promise?
#
# A 95% confidence interval should hold the true value in 95% of samples. Ours do so in at least
# {glue:text}`least_coverage:.0%` ({numref}`tab-truth-coverage`). The bootstrap does not cover the
# bias of a model that fits badly.

# %% tags=["hide-input"]
coverage = load_measured("coverage").groupby("method").mean()
coverage = coverage.drop(columns="seed").T.set_axis(
    [
        "A group's mean change",
        "A group's share of flips",
        "One person's mean twin score",
        "One person's flip probability",
    ]
)
record("least_coverage", coverage.min(axis=None))
show_table(
    coverage.rename(columns=str.title).rename_axis(
        index="Interval for", columns=None
    ),
    "tab-truth-coverage",
    "How often a 95% confidence interval holds the true value, in 200 samples of 2,000 rows from "
    "each of three simulated worlds.",
    "{:.0%}",
)

# %% [markdown]
# ```{admonition} In formal terms
# :class: note
# Every world is a structural causal model with independent noise and, for numbers, increasing
# equations. So its counterfactuals are identified, except for ties and labels ({ref}`causal-model`).
# In a world that has neither, what we measure is the error of estimation alone.
# ```
#
# ## Conclusions
#
# - Given the graph, the estimator is what matters. Ours is never much worse than a plain regression
#   in these worlds, and often far better. In some hard ones a normalizing flow is as good.
# - On real tables its twins are hard to tell from real people, though not impossible.
# - Ties and labels leave an error for each person that no method removes.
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
    print(f"{METHOD_NAMES[name]:21} {people.error(estimate):.2f}")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# The true twin of $x$ is $2x$, so the naive one misses by $E|x|/2$ standard deviations, which is
# about 0.4.
# ```
#
# **Exercise 2.** Break the assumption that ranks are kept: let the noise raise the variable in one
# group and lower it in the other. Does the classifier notice?

# %% tags=["solution", "hide-cell"]
flipped = {"x": lambda u, s: (1 - 2 * s) * stats.norm.ppf(u)}
people = make_population(flipped, 4000, random_state=seed)
method = SequentialTransport(graph=people.graph, **groups).fit(people.frame)
print(f"Error: {people.error(method.transform(people.frame)):.2f}")
print(f"AUC:   {diagnose(method, people.frame).auc:.2f}")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# No. The groups look identical, so nobody moves, every twin is wrong, and no test can object.
# ```
#
# ## Further reading
#
# {footcite:t}`javaloy2023` and {footcite:t}`blobaum2024` describe the flow and DoWhy.
#
# ```{footbibliography}
# ```
