# %% [markdown]
# (ch-replication)=
# # Replication of the published tables
#
# Would a Non-White defendant have been given a lower risk score, had they been White? For the
# COMPAS data, the table of {footcite:t}`fernandesmachado2024` that inspired this book says
# *slightly higher*, by sequential transport. Our {ref}`ch-compas` chapter says *slightly lower*, by
# the method of the same name.
#
# To find out why, we obtain the published numbers ourselves, which is called *computational
# reproduction*, and then change their recipe, one rule at a time, until it gives our answer. Both
# are possible only because the authors published their code.
#
# ```{admonition} Objectives
# :class: tip
# - Recompute every cell of three published tables, and say which ones agree.
# - Tell a real difference from rounding and from the luck of a random draw.
# - See what each rule of the published sequential recipe does to the answer.
#
# This chapter builds on {ref}`ch-sequential_transport` and {ref}`ch-metrics`.
# ```
#
# ```{admonition} The version examined
# :class: note
# The figures are those of Tables 12.1, 13.1 and 14.1 in the December 2024 edition of the online
# companion to {footcite:t}`fernandesmachado2025`. The recipe is the function `seq_trans` of its R
# package seqtransfairness 0.1.0, as it stood at commit `3a84578` of the repository
# `fer-agathe/sequential_transport`. We rewrote it in Python, as `published_sequential_transport`.
# It is in this chapter's folded cells, with the source's classifiers and optimal transport. Nothing
# here bears on later versions, or on the mathematics of the paper, on which our own method rests.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_runs = 10
n_slow_runs = 5
n_simulated = 2000
adult_rows = ""

# %% tags=["hide-input"]
import warnings
from collections import namedtuple
from functools import cache, partial

import matplotlib.pyplot as plt
import numpy as np
import ot
import pandas as pd
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.patches import Patch
from scipy import stats
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from fairtwin import CausalGraph, FairAdapt, Naive, SequentialTransport
from fairtwin.chapter import claim, record, show_figure, show_table, titled
from fairtwin.datasets import (
    load_adult,
    load_compas,
    load_law,
    make_population,
)
from fairtwin.metrics import counterfactual_table
from fairtwin.plots import GROUP_COLOURS, PALETTE
from fairtwin.replication import published_table

# %% tags=["hide-input"]
# One ratio, which the source does not print, divides by zero on Law.
warnings.filterwarnings("ignore", "'class_balance_fpr' cannot be")
DATA_NAMES = {"law": "Law", "adult": "Adult", "compas": "COMPAS"}
law, compas = load_law(), load_compas()
pink = PALETTE["sequential_transport"]


def roles(data):
    names = ["graph", "sensitive", "reference", "outcome"]
    return {name: getattr(data, name, None) for name in names}


def moved(data):
    return data.frame[data.sensitive] != data.reference


def table_of(data, model, twins):
    scores = {key: model(each[moved(data)]) for key, each in twins.items()}
    return counterfactual_table(data.y, model(data.X), scores)


# %% [markdown]
# ## The same rows, the same models
#
# The published classifiers are logistic regressions without a penalty, trained on rows that R drew
# from a fixed seed. `published_rows` imitates R's generator, and so draws the very same rows.


# %% tags=["hide-input", "definitions"]
def published_rows(n_rows, seed=2025):
    """Draw the published training rows: 70% of ``n_rows``, with replacement.

    These are the positions, less one, that R 3.6 or later gives for ``set.seed(seed)`` and
    ``sample(n_rows, floor(0.7 * n_rows), replace = TRUE)``.
    """
    if not 2 <= n_rows < 2**31:
        raise ValueError(
            f"n_rows must be at least 2 and below 2**31, not {n_rows!r}."
        )
    # R fills its Mersenne Twister from a linear congruential sequence, less the first 51 values.
    sequence = [seed]
    for _ in range(51 + 624):
        sequence.append((69069 * sequence[-1] + 1) % 2**32)
    twister = np.random.MT19937()
    twister.state = {
        "bit_generator": "MT19937",
        "state": {
            "key": np.array(sequence[-624:], dtype=np.uint32),
            "pos": 624,
        },
    }
    # A draw joins the top halves of successive words, and is rejected if it is too large.
    bits, wanted = (int(n_rows) - 1).bit_length(), int(0.7 * n_rows)
    places = 2 ** (16 * np.arange(bits // 16, -1, -1))
    rows = np.empty(0, dtype=np.int64)
    while len(rows) < wanted:
        halves = (
            twister.random_raw((wanted, len(places))).astype(np.int64) >> 16
        )
        draws = (halves @ places) % 2**bits
        rows = np.concatenate([rows, draws[draws < n_rows]])
    return rows[:wanted]


def model_matrix(frame, population):
    """Code the population's columns as R does: numbers, and a dummy for each label but the first."""
    terms = {"intercept": 1.0}
    for name, values in population.items():
        if pd.api.types.is_numeric_dtype(values):
            terms[name] = frame[name]
        else:
            for label in sorted(values.unique())[1:]:
                terms[f"{name}={label}"] = frame[name] == label
    return pd.DataFrame(terms, index=frame.index, dtype=float)


def independent_terms(terms):
    """Leave out each term that earlier ones determine, as R does."""
    gram, kept = terms.T.to_numpy() @ terms.to_numpy(), []
    for at, size in enumerate(gram.diagonal().copy()):
        if gram[at, at] > 1e-10 * size:
            kept.append(at)
            gram -= np.outer(gram[at], gram[at]) / gram[at, at]
    return terms.iloc[:, kept]


class Regression:
    """A fitted logistic regression. Call it on a frame for the scores."""

    def __init__(self, coefficients, population):
        self.coefficients, self.population = coefficients, population

    def __call__(self, frame):
        terms = model_matrix(frame, self.population)
        return expit(terms[self.coefficients.index] @ self.coefficients)


def published_models(data, rows=None):
    """Fit the published logistic regressions: unpenalised, unscaled, main effects only.

    ``rows`` are the positions of the training rows, by default the published ones. The models
    are returned under "aware" and "unaware".
    """
    rows = published_rows(len(data.frame)) if rows is None else rows
    train, models = data.frame.take(rows), {}
    for name, inputs in {
        "aware": data.X.columns,
        "unaware": data.features,
    }.items():
        population = data.frame[inputs]
        terms = independent_terms(model_matrix(train, population))
        # A label with one outcome has no finite coefficient; a finer tolerance would chase it.
        fit = LogisticRegression(
            C=np.inf,
            fit_intercept=False,
            solver="newton-cholesky",
            tol=1e-8,
        )
        fit.fit(terms.to_numpy(), train[data.outcome])
        models[name] = Regression(
            pd.Series(fit.coef_[0], terms.columns), population
        )
    return models


# %%
training = published_rows(len(law.frame))
law_models = published_models(law, training)

# %% tags=["hide-input"]
show_table(
    pd.DataFrame({k: m.coefficients for k, m in law_models.items()})
    .loc[law_models["aware"].coefficients.index]
    .rename_axis("Term"),
    "tab-replication-coefficients",
    "The coefficients of the two logistic regressions for Law, fitted on the published training "
    "rows.",
    "{:.4f}",
)

# %% tags=["remove-input"]
record("rep_draws", len(training))
record("rep_distinct", len(set(training)))
record("rep_distinct_share", len(set(training)) / len(law.frame))

# %% [markdown]
# The rows are drawn *with replacement*: the {glue:text}`rep_draws:,.0f` draws hold
# {glue:text}`rep_distinct:,.0f` different students, or {glue:text}`rep_distinct_share:.0%` of all.
# The published metrics then cover every student, whether trained on or not. In this chapter we do
# the same.
#
# ## What counts as agreement
#
# Some recipes draw at random, and optimal transport must choose among plans of equal cost. So we
# run each recipe several times, and give each printed cell one of three verdicts.
#
# - **Reproduced**: every run rounds to the printed figure.
# - **Within noise**: the printed figure could be one more run. It lies in the 95% *prediction
#   interval* of our runs, the range in which one more run would be expected to fall, widened to
#   allow for rounding.
# - **Different**: the printed figure lies outside that interval. By chance alone, up to one in
#   twenty of the cells that vary between runs will get this verdict.
#
# The naive, optimal transport and sequential columns follow the published recipes. The fairadapt
# column was printed by the R package of {footcite:t}`plecko2020`, and we set our own `FairAdapt`
# beside it.

# %% tags=["hide-input", "definitions"]
MAX_PAIRS, MAX_PIVOTS = 30_000_000, 2_000_000_000


class Side:
    """One group in random order, with equal rows next to each other, merged into points."""

    def __init__(self, people, rows, generator):
        rows = generator.permutation(rows)
        equal = people.take(rows).groupby(list(people), sort=False)
        point = equal.ngroup().to_numpy()
        self.rows = rows[np.argsort(point, kind="stable")]
        self.counts = np.bincount(point)
        self.first = self.counts.cumsum() - self.counts

    def points(self, values):
        return values.to_numpy(dtype=float)[self.rows[self.first]]

    def standardised(self, dummies):
        return scale(dummies.to_numpy(dtype=float)[self.rows])[self.first]


def whole_flows(supply, demand, costs):
    """Return the mass that the cheapest plan sends between each pair, in whole units."""
    shares = supply / supply.sum(), demand / demand.sum()
    plan, log = ot.emd(*shares, costs, MAX_PIVOTS, log=True)
    if log["warning"]:
        raise RuntimeError(log["warning"])
    return csr_array(np.rint(plan * supply.sum() * demand.sum()))


def published_optimal_transport(data, recipe, random_state=0):
    """Build twins as in the OT column of the published tables.

    Numbers stay in their own units and go to their plan-weighted mean. Each label is one-hot
    encoded and standardised within each group apart, and goes to the level with the largest
    plan-weighted standardised dummy, which favours rare levels.

    Parameters
    ----------
    data : Dataset
        The people, in two groups.
    recipe : {"law", "adult", "compas"}
        For ``"law"`` the cost is the squared distance between numbers. For the others it is the
        plain distance, plus one distance for each label. ``"compas"`` counts the outcome among
        the numbers.
    random_state : int, default 0
        Tied rows leave many plans with the same least cost. This seed picks one.

    Returns
    -------
    pandas.DataFrame
        ``data.X`` with each person outside the reference group replaced by their twin.
    """
    naive = Naive(sensitive=data.sensitive, reference=data.reference).fit(
        data.X
    )
    twins, moves = naive.transform(data.X), naive.moves(data.X).to_numpy()
    people = data.frame[
        [*data.features, data.outcome]
        if recipe == "compas"
        else data.features
    ]
    numbers = people.select_dtypes("number")
    dummies = {
        name: pd.get_dummies(people[name])
        for name in people
        if name not in numbers
    }

    generator = np.random.default_rng(random_state)
    source, target = (
        Side(people, np.flatnonzero(side), generator)
        for side in (moves, ~moves)
    )
    if len(source.counts) * len(target.counts) > MAX_PAIRS:
        raise ValueError(
            f"The published recipe needs a cost for each of {len(source.counts):,} by "
            f"{len(target.counts):,} distinct rows. Pass a sample, or use OptimalTransport."
        )
    metric = "sqeuclidean" if recipe == "law" else "euclidean"
    costs = cdist(source.points(numbers), target.points(numbers), metric)
    for block in dummies.values():
        costs += cdist(
            source.standardised(block), target.standardised(block)
        )
    flows = whole_flows(source.counts, target.counts, costs)

    def average(values):
        """Hand each person in turn an equal stretch of the flows, and average over it."""
        mass = np.concatenate([[0], flows.data.cumsum()])
        total = np.concatenate(
            [[0], (flows.data * values[flows.indices]).cumsum()]
        )
        ends = np.linspace(0, mass[-1], len(source.rows) + 1)
        return np.diff(np.interp(ends, mass, total)) / ends[1]

    for name in data.features:
        if name in dummies:
            means = [
                average(level)
                for level in target.standardised(dummies[name]).T
            ]
            new = dummies[name].columns[np.argmax(means, axis=0)]
        else:
            new = average(target.points(numbers[name]))
            twins[name] = twins[name].astype(float)
        twins.loc[twins.index[source.rows], name] = new
    return twins


# %% tags=["hide-input", "definitions"]
# The most pairs of rows whose distances are held at once.
BLOCK = 2**20


def holds_labels(values):
    return values.dtype.kind not in "iuf"


def gower_distance(these, those, is_label):
    """Average over columns the difference of scaled numbers, or whether labels differ."""
    total = cdist(these[:, ~is_label], those[:, ~is_label], "cityblock")
    for at in np.flatnonzero(is_label):
        total += these[:, [at]] != those[:, at]
    return total / len(is_label)


def by_distance(distances, counts):
    # The offset gives equal weights where everyone has the same parents.
    return (distances + 1e-100) * counts


def by_inverse_square(distances, counts):
    return counts / (distances + 1e-8) ** 2


def by_nearness(distances, counts, neighbours):
    """Give equal weights to the nearest people, and to any tied with the last of them."""
    last = min(neighbours, counts.sum()) - 1
    everyone = distances.repeat(counts.clip(max=neighbours), axis=1)
    furthest = np.partition(everyone, last, axis=1)[:, [last]]
    return (distances <= furthest + 1e-12) * counts


def cumulative_weights(people, pool, values, weigh):
    """Yield blocks of ``people``, with the weight of ``pool`` up to each of its distinct values.

    Both frames hold the parents. ``weigh`` turns Gower distances into weights.
    """
    both = pd.concat([people, pool])
    is_label = np.array([holds_labels(both[name]) for name in both])
    for name in both.columns[is_label]:
        both[name] = pd.factorize(both[name], sort=True)[0]
    both = both.to_numpy(dtype=float)
    span = np.ptp(both, axis=0)
    both = (both - both.min(axis=0)) / np.where(span > 0, span, 1)
    ours, pooled = (
        both[: len(people)],
        np.column_stack([values, both[len(people) :]]),
    )
    pooled, counts = np.unique(pooled, axis=0, return_counts=True)
    last_of_value = np.flatnonzero(np.diff(pooled[:, 0], append=np.inf))
    n_blocks = min(len(ours), 1 + len(ours) * len(pooled) // BLOCK)
    for rows in np.array_split(np.lexsort(ours.T), n_blocks):
        distinct, which = np.unique(ours[rows], axis=0, return_inverse=True)
        weights = weigh(
            gower_distance(distinct, pooled[:, 1:], is_label), counts
        )
        yield rows, weights.cumsum(axis=1)[:, last_of_value][which]


def weighted_quantile(levels, totals, ranks):
    """Read weights as numbers of copies and interpolate between copies, as R's Hmisc does."""
    copies = totals[:, -1]
    fraction, below = np.modf(1 + (copies - 1) * ranks)
    low, high = (
        levels[(totals < np.minimum(copy, copies)[:, None]).sum(axis=1)]
        for copy in (below, below + 1)
    )
    return low + fraction * (high - low)


# %% tags=["hide-input", "definitions"]
RULES = ("rank_weights", "quantile_weights", "ties", "roots", "labels")
# One variable's parents: in the group that moves, in its twins, and in the reference group.
Parents = namedtuple("Parents", ["source", "moved", "target"])


def move_number(own, theirs, parents, draws, change, neighbours):
    """Rank each of the values ``own``, and read off the same quantile of ``theirs``."""
    _, at = np.unique(own, return_inverse=True)
    within = draws[0] if "ties" in change else np.ones(len(own))
    if parents.source.columns.empty:
        counts = np.bincount(at)
        return np.quantile(
            theirs,
            (counts.cumsum()[at] - (1 - within) * counts[at]) / len(own),
        )

    nearest = partial(by_nearness, neighbours=neighbours)
    ranks, new = np.empty(len(own)), np.empty(len(own))
    weigh = nearest if "rank_weights" in change else by_distance
    for rows, totals in cumulative_weights(
        parents.source, parents.source, own, weigh
    ):
        each = np.arange(len(rows))
        top = totals[each, at[rows]]
        bottom = np.where(at[rows] > 0, totals[each, at[rows] - 1], 0)
        ranks[rows] = (top - (1 - within[rows]) * (top - bottom)) / totals[
            :, -1
        ]
    ranks[ranks >= 1] = 1 - 1e-8

    levels = np.unique(theirs)
    weigh = nearest if "quantile_weights" in change else by_inverse_square
    for rows, totals in cumulative_weights(
        parents.moved, parents.target, theirs, weigh
    ):
        new[rows] = weighted_quantile(levels, totals, ranks[rows])
    return new


def move_label(own, theirs, parents, draws, change):
    """Draw a label for each twin. ``own`` and ``theirs`` are the two groups' codes."""
    size = max(own.max(), theirs.max()) + 1
    population = pd.concat([parents.source, parents.target])

    def probabilities(pool, codes, people):
        """Give each label's probability for ``people``, by a multinomial logit on ``pool``."""
        found = np.tile(
            np.bincount(codes, minlength=size) / len(codes),
            (len(people), 1),
        )
        if len(pool.columns) and np.ptp(codes):
            # The faint ridge keeps the fit finite where a parent separates a label.
            logit = LogisticRegression(
                C=1e4, solver="newton-cholesky", tol=1e-7
            )
            model = make_pipeline(StandardScaler(), logit)
            model.fit(model_matrix(pool, population), codes)
            found[:, model.classes_] = model.predict_proba(
                model_matrix(people, population)
            )
        return found

    def pick(weights):
        totals = weights.cumsum(axis=1)
        return (totals < draws[0, :, None] * totals[:, -1:]).sum(axis=1)

    wanted = probabilities(parents.target, theirs, parents.moved)
    if "labels" not in change:
        return pick(wanted)
    given = probabilities(parents.source, own, parents.source)
    held = np.arange(len(own)), own
    keeps = draws[1] * given[held] <= wanted[held]
    return np.where(keeps, own, pick(np.maximum(wanted - given, 0)))


def published_sequential_transport(
    X,
    *,
    graph,
    sensitive,
    reference,
    outcome=None,
    change=(),
    neighbours=50,
    random_state=0,
):
    """Build twins as in the Seq column of the published tables.

    This serves to reproduce those tables; for an analysis use ``SequentialTransport``. Time grows
    with the square of the rows, memory only with the rows. Draws come from numpy, so they match
    R's in distribution and not one by one.

    Parameters
    ----------
    X : DataFrame
        People in two groups. A column holds numbers, or labels with no order.
    graph : CausalGraph or list of (parent, child)
        The assumed causes.
    sensitive, reference, outcome
        As for the other methods.
    change : collection of str, default ()
        The published rules to replace, from ``RULES``. Below, ``d`` is the Gower distance between
        two people's parents.

        - ``"rank_weights"``: a person is ranked in their own group with weights ``d``, so the
          least similar count most. Changed: equal weights on the nearest ``neighbours``.
        - ``"quantile_weights"``: the reference group is weighted by ``1 / (d + 1e-8)**2``, so the
          closest one or two can outweigh the rest. Changed: the nearest ``neighbours`` again.
        - ``"ties"``: tied people all take the highest rank of their tie. Changed: a uniform draw
          within it.
        - ``"roots"``: variables that the sensitive one cannot reach move too. Changed: they stay.
        - ``"labels"``: a label is drawn afresh from a multinomial logit fitted on the reference
          group. Changed: as many people keep theirs as that distribution allows.
    neighbours : int, default 50
        How many people the changed weights use, along with any tied with the last.
    random_state : int, default 0
        The seed of the draws.

    Returns
    -------
    pandas.DataFrame
        ``X`` with each person outside the reference group replaced by their twin.
    """
    graph = CausalGraph(graph)
    names = [
        name for name in graph.nodes if name not in (sensitive, outcome)
    ]
    if isinstance(change, str) or set(change) - set(RULES):
        raise ValueError(
            f"change must be a list of rules from {RULES}, not {change!r}."
        )
    if neighbours < 1:
        raise ValueError(
            f"neighbours must be at least 1, not {neighbours!r}."
        )
    if (n_groups := X[sensitive].nunique()) > 2:
        raise ValueError(
            f"The published recipe takes two groups, but {sensitive!r} has "
            f"{n_groups}. Keep two, or use SequentialTransport."
        )
    for name in names:
        if X[name].hasnans or X[name].isin([-np.inf, np.inf]).any():
            raise ValueError(
                f"Column {name!r} has infinite or missing values. Drop those rows."
            )
    naive = Naive(
        sensitive=sensitive, reference=reference, outcome=outcome
    ).fit(X)
    twins, moves = naive.transform(X), naive.moves(X).to_numpy()
    reached = graph.descendants(sensitive)

    for position, name in enumerate(names):
        if "roots" in change and name not in reached:
            continue
        causes = [each for each in graph.parents(name) if each in names]
        parents = Parents(
            X.loc[moves, causes],
            twins.loc[moves, causes],
            X.loc[~moves, causes],
        )
        # A stream for each variable, so that changing a rule leaves the other draws as they were.
        draws = np.random.default_rng([random_state, position]).random(
            (2, moves.sum())
        )
        if holds_labels(X[name]):
            codes, labels = pd.factorize(X[name], sort=True)
            new = labels[
                move_label(
                    codes[moves], codes[~moves], parents, draws, change
                )
            ]
        else:
            values = X[name].to_numpy(dtype=float)
            new = move_number(
                values[moves],
                values[~moves],
                parents,
                draws,
                change,
                neighbours,
            )
            twins[name] = twins[name].astype(float)
        twins.loc[moves, name] = new
    return twins


# %% tags=["hide-input", "definitions"]
# Half a unit of the last printed digit, and a little more: 0.625 was printed as 0.62.
ROUNDING = 0.0051


def compare_cells(printed, runs):
    """Judge figures printed to two decimals against repeated runs of their recipe.

    A cell is *reproduced* if every run rounds to it, *within noise* if it lies in the 95%
    prediction interval for one more run, widened for rounding, and otherwise *different*.

    Parameters
    ----------
    printed : Series
        The figures.
    runs : DataFrame
        The same cells, with a column for each run. NaN marks a run that did not compute a cell.

    Returns
    -------
    pandas.DataFrame
        Columns ``printed``, ``ours`` (the mean), ``low``, ``high``, ``runs`` and ``verdict``.
    """
    count, mean = runs.count(axis=1), runs.mean(axis=1)
    if (lacking := (count < 2) | printed.isna()).any():
        raise ValueError(
            f"The cell {lacking.idxmax()!r} needs a printed figure and two runs."
        )
    margin = (
        stats.t.ppf(0.975, count - 1)
        * runs.std(axis=1)
        * np.sqrt(1 + 1 / count)
        + ROUNDING
    )
    exact = runs.sub(printed, axis=0).abs().max(axis=1) <= ROUNDING
    near = (mean - printed).abs() <= margin
    return pd.DataFrame(
        {
            "printed": printed,
            "ours": mean,
            "low": mean - margin,
            "high": mean + margin,
            "runs": count,
            "verdict": np.select(
                [exact, near], ["reproduced", "within noise"], "different"
            ),
        }
    )


# %% tags=["hide-input"]
everyone = load_adult().frame.groupby(["sex", "income"]).indices
published_counts = [608, 54, 938, 400]


def adult_sample(run):
    if adult_rows:
        return load_adult(rows=np.loadtxt(adult_rows, dtype=int))
    rng = np.random.default_rng(run)
    parts = [
        rng.choice(everyone[cell], count, replace=False)
        for cell, count in zip(
            sorted(everyone), published_counts, strict=True
        )
    ]
    return load_adult(rows=rng.permutation(np.concatenate(parts)))


seeds = range(seed * n_runs, (seed + 1) * n_runs)
samples = {
    "law": dict.fromkeys(seeds, law),
    "adult": {run: adult_sample(run) for run in seeds},
    "compas": dict.fromkeys(seeds, compas),
}


# %%
@cache
def forest(name, run):
    data = samples[name][run]
    return FairAdapt(**roles(data), random_state=run).fit(data.X)


def recompute(name, data, run):
    given = roles(data) | {"random_state": run}
    naive = Naive(sensitive=data.sensitive, reference=data.reference)
    twins = {
        "naive": naive.fit_transform(data.X),
        "optimal_transport": published_optimal_transport(data, name, run),
        "sequential_transport": published_sequential_transport(
            data.X, **given
        ),
    }
    if run in seeds[:n_slow_runs]:
        twins["fairadapt"] = forest(name, run).transform(data.X)
    models = published_models(data)
    return {kind: table_of(data, models[kind], twins) for kind in models}


# %% tags=["hide-input"]
def as_cells(tables):
    return pd.concat(tables).stack().dropna()


judged = {}
for name, each in samples.items():
    printed = as_cells(
        {kind: published_table(name, kind) for kind in law_models}
    )
    runs = {
        run: as_cells(recompute(name, data, run)).reindex(printed.index)
        for run, data in each.items()
    }
    judged[name] = compare_cells(printed, pd.DataFrame(runs))
cells = pd.concat(judged, names=["Data", "Model", "Metric", "Column"])

# %% tags=["hide-input"]
# Each verdict's sign, fill and ink.
verdict_styles = {
    "reproduced": ("=", to_rgba(PALETTE["naive"], 0.12), PALETTE["ink"]),
    "within noise": ("≈", to_rgba(GROUP_COLOURS[3], 0.55), PALETTE["ink"]),
    "different": ("≠", GROUP_COLOURS[2], "white"),
}


summary = pd.crosstab(
    cells.index.get_level_values("Column"), cells["verdict"]
).reindex(
    index=published_table("law", "aware").columns,
    columns=list(verdict_styles),
    fill_value=0,
)
show_table(
    titled(summary).rename(columns=str.capitalize).rename_axis("Column"),
    "tab-replication-verdicts",
    "How many of the published figures we match, in each column of the source's tables. A figure is "
    "*reproduced* if every run of ours rounds to it, *within noise* if it could be one more of our "
    "runs, and otherwise *different*.",
)

# %% tags=["remove-input"]
record("rep_cells", len(cells))
record("rep_runs", n_runs)
record("rep_slow_runs", n_slow_runs)
recipes = summary.loc[["optimal_transport", "sequential_transport"]].sum()
for verdict, count in recipes.items():
    record(f"rep_recipe_{verdict.split()[-1]}", count)
record("rep_recipe_cells", recipes.sum())
record("rep_fairadapt_cells", summary.loc["fairadapt"].sum())
record("rep_fairadapt_different", summary.at["fairadapt", "different"])
gaps = (cells["ours"] - cells["printed"]).abs()
fixed = ["factual", "naive", "reference"]
by_column = cells["verdict"].unstack("Column")
claim(
    by_column.loc[["law", "compas"], fixed]
    .stack()
    .dropna()
    .eq("reproduced")
    .all(),
    "On Law and COMPAS every cell that involves no transport is reproduced.",
)

# %% [markdown]
# Many of the {glue:text}`rep_cells:.0f` cells are group sizes or need no transport, and so test
# only the rows and the models ({numref}`tab-replication-verdicts`). Of the
# {glue:text}`rep_recipe_cells:.0f` cells of the two transport recipes,
# {glue:text}`rep_recipe_reproduced:.0f` are reproduced, {glue:text}`rep_recipe_noise:.0f` are
# within noise and {glue:text}`rep_recipe_different:.0f` are different. Our own `FairAdapt` differs
# from the R package in {glue:text}`rep_fairadapt_different:.0f` of its
# {glue:text}`rep_fairadapt_cells:.0f`. That is from {glue:text}`rep_runs:.0f` runs, or
# {glue:text}`rep_slow_runs:.0f` for the slower fairadapt. The cells of one column are computed from
# one another, so they tend to stand or fall together.
#
# ## The tables, cell by cell
#
# ### Law


# %% tags=["hide-input"]
def show_cells(name, cells, caption):
    """Show one data set's printed figures beside ours, as ``compare_cells`` judged them."""
    figure, panels = plt.subplots(2, figsize=(6.8, 5.6), sharex=True)
    colours = ListedColormap(
        [fill for _, fill, _ in verdict_styles.values()]
    )
    for ax, kind in zip(panels, ["aware", "unaware"], strict=True):
        layout = published_table(name, kind)
        grid = np.full(layout.shape, np.nan)
        for (metric, column), cell in cells.loc[kind].iterrows():
            y, x = (
                layout.index.get_loc(metric),
                layout.columns.get_loc(column),
            )
            grid[y, x] = list(verdict_styles).index(cell["verdict"])
            sign, _, ink = verdict_styles[cell["verdict"]]
            spec = "z.0f" if metric == "n" else "z.2f"
            text = f"{cell['printed']:{spec}} {sign} {cell['ours']:{spec}}"
            place = {"ha": "center", "va": "center", "size": 7.5}
            ax.text(x + 0.5, y + 0.5, text, color=ink, **place)
        ax.pcolormesh(grid, cmap=colours, vmin=0, vmax=2, ec="white")
        rows, heads = titled(layout).axes
        heads = heads.str.replace(" ", "\n")
        ax.set_xticks(np.arange(len(heads)) + 0.5, heads, size=9)
        ax.set_yticks(np.arange(len(rows)) + 0.5, rows, size=9)
        ax.tick_params(length=0)
        ax.set(title=f"{DATA_NAMES[name]}, {kind} model", frame_on=False)
        ax.invert_yaxis()
    keys = [
        Patch(color=fill, label=f"printed {sign} ours: {verdict}")
        for verdict, (sign, fill, _) in verdict_styles.items()
    ]
    figure.legend(
        handles=keys, loc="outside lower center", ncols=3, fontsize=8.5
    )
    counts = cells["verdict"].value_counts()
    tally = ", ".join(f"{n} {verdict}" for verdict, n in counts.items())
    alt = f"Two grids of printed figures beside ours. Cells: {tally}."
    show_figure(figure, f"fig-replication-{name}", caption, alt)


show_cells(
    "law",
    judged["law"],
    "The published results for Law (Table 12.1 of the source) beside ours. In each cell the printed "
    "figure is on the left, and the mean of our runs on the right.",
)

# %% tags=["remove-input"]
law_twins = published_sequential_transport(law.X, **roles(law))
unaware = law_models["unaware"](law_twins[moved(law)])
close = unaware.between(0.499, 0.5)
nudged = counterfactual_table(
    law.y, law_models["unaware"](law.X), {"nudged": unaware + close * 0.001}
)["nudged"]
printed = published_table("law", "unaware")["sequential_transport"]
sequential = by_column.loc["law", "sequential_transport"]
record("rep_law_sequential", sequential.eq("reproduced").sum())
record("rep_law_column", len(sequential))
record("rep_law_close", close.sum())
claim(
    (nudged[printed.index] - printed).abs().max() <= ROUNDING,
    "Accepting the twins within 0.001 of the threshold gives the printed column.",
)
claim(
    published_table("law", "aware").loc["demographic_parity", "fairadapt"]
    > law_models["aware"](law.X).groupby(moved(law)).mean() @ [1, -1]
    + 0.005,
    "The printed fairadapt twins score higher than the White students.",
)

# %% [markdown]
# Law has no labels to draw, so its sequential column is the sharpest test of our rewriting, and
# {glue:text}`rep_law_sequential:.0f` of its {glue:text}`rep_law_column:.0f` cells are reproduced
# ({numref}`fig-replication-law`). The others differ because of a few borderline decisions. Under
# the unaware model, {glue:text}`rep_law_close:.0f` twins fall short of the threshold by less than
# 0.001; accept them, and those cells round to the printed figures too. We have not found what
# tipped them over.
#
# ### COMPAS

# %% tags=["hide-input"]
show_cells(
    "compas",
    judged["compas"],
    "The published results for COMPAS (Table 14.1 of the source) beside ours. In each cell the "
    "printed figure is on the left, and the mean of our runs on the right. The printed column for "
    "sequential transport is within the spread of our runs.",
)

# %% tags=["remove-input"]
record(
    "rep_compas_transport",
    gaps.loc["compas", :, :, "optimal_transport"].max(),
)
claim(
    by_column.loc["compas", "sequential_transport"].ne("different").all(),
    "The printed sequential column for COMPAS is within the spread over seeds.",
)

# %% [markdown]
# Here the sequential recipe draws a sex and a charge degree for each twin, and the printed column
# looks like one more draw ({numref}`fig-replication-compas`). The optimal transport column is never
# further from ours than {glue:text}`rep_compas_transport:.2f`, yet some of its cells count as
# different, because our runs agree so closely with each other. Many plans are equally cheap, and
# our runs may not explore them all.
#
# ### Adult
#
# The source uses a sample of 2,000 people that was drawn without a seed, and this book does not
# carry the list. By default, then, *each run draws a sample of its own*, with the published number
# of women and men in each income class, and refits the models.

# %% tags=["hide-input"]
show_cells(
    "adult",
    judged["adult"],
    "The published results for Adult (Table 13.1 of the source) beside ours. In each cell the "
    "printed figure is on the left, and on the right the mean of our runs on "
    + ("the published sample." if adult_rows else "samples of our own."),
)

# %% tags=["remove-input"]
rate = judged["adult"].loc[("aware", "tpr", "factual")]
record("rep_adult_low", rate["low"])
record("rep_adult_high", rate["high"])
record("rep_adult_positives", published_counts[1])
recipes = by_column.loc["adult"].drop(columns="fairadapt")
claim(
    recipes.eq("different").sum(axis=None) <= 4,
    "Outside the fairadapt column, hardly an Adult cell is different.",
)

# %% [markdown]
# {numref}`fig-replication-adult` can show only that nearly all the printed figures are ordinary for
# such a sample. Most of the exceptions are fairadapt's. The few cells that are reproduced exactly are
# the same in any sample: the sizes of the groups, and the naive twin's lack of effect on the unaware
# model. And *within noise* is a weak verdict here. Only {glue:text}`rep_adult_positives:.0f`
# women in a sample have a high income, so the interval for their true positive rate runs from
# {glue:text}`rep_adult_low:.2f` to {glue:text}`rep_adult_high:.2f`.
#
# ```{admonition} Using the published sample
# :class: dropdown
# The sample is the file `uci_adult.rds` in the R package fairadapt. Its row labels, less one, are
# positions in `load_adult()`. Write them to a text file, one on each line and in the same order,
# and run `make chapter NAME=replication PARAMS="adult_rows=/full/path/rows.txt"`. Every run then
# uses that sample. With the same path in `FAIRTWIN_ADULT_ROWS`, `make test` also checks Table 13.1.
# ```
#
# All the cells, with their intervals, are in the folded table below.

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
listed = titled(cells).rename(index=DATA_NAMES, columns=str.capitalize)
show_table(
    listed.drop(columns="Runs"),
    "tab-replication-cells",
    "Every published figure beside the mean of our runs. A printed figure between Low and High "
    "could be one more of our runs, and so counts as within noise.",
    {"Printed": "{:.2f}"},
    data=listed,
)

# %% [markdown]
# ## Five rules
#
# Why is the published sequential column not ours? Both aim at the map {eq}`eq-sequential-map`, and
# differ in how they estimate $F_0$ and $Q_1$. To estimate a distribution among people like a given
# person, the published recipe gives everyone a weight that depends on their distance $d$ from her.
# This is the *Gower distance*: scale each parent variable from 0 to 1, and average the differences.
#
# The recipe follows five rules. Our rewriting has a switch for each, which replaces it by the rule
# that is marked "Changed" below.
#
# - **Rank weights.** A person is ranked in their own group with weights $d$, so the *least* similar
#   people count most. Changed: equal weights on the 50 nearest.
# - **Quantile weights.** The reference group is weighted by $1/(d + 10^{-8})^2$. The closest person
#   can outweigh all the others, and then supplies the twin's value whatever the rank. (The setting
#   for the number of neighbours has no effect.) Changed: the 50 nearest again.
# - **Ties.** People with the same value fill a range of ranks, and the recipe gives them all the
#   highest rank in that range. Changed: their ranks are spread evenly over the range.
# - **Roots.** Variables that the group cannot affect, such as age, move as well. Changed: they
#   stay.
# - **Labels.** A label, such as an occupation, is drawn afresh without regard to the person's own.
#   Changed: as many people as possible keep theirs.
#
# Watch the rule for ties alone. On all of Adult, move women's weekly hours, with sex as the only
# parent. The twins should then work the same hours as the men.

# %%
adult = load_adult()
alone = roles(adult) | {"graph": [("sex", "hours_per_week")]}
top = published_sequential_transport(adult.X, **alone)
spread = published_sequential_transport(
    adult.X, change=["ties"], random_state=seed, **alone
)

# %% tags=["hide-input"]
women, hours = moved(adult), adult.X["hours_per_week"]
forty = women & (hours == 40)
low, high = (hours[women] < 40).mean(), (hours[women] <= 40).mean()
landing = top["hours_per_week"][forty].iloc[0]

figure, ax = plt.subplots()
ax.axhspan(low, high, color=PALETTE["moved"], alpha=0.1, lw=0)
ax.ecdf(hours[women], color=PALETTE["moved"], label="Women")
ax.ecdf(hours[~women], color=PALETTE["reference"], ls="--", label="Men")
arrow = {"arrowstyle": "-|>", "color": PALETTE["ink"], "lw": 1.5}
ax.annotate("", (landing, high), (40, high), arrowprops=arrow)
ax.text(39, high + 0.02, "all take the top rank", ha="right", size=9.5)
ax.text(
    21, (low + high) / 2, "ranks of the women\nwho work 40 hours", size=9.5
)
ax.set(xlim=(20, 65), xlabel="Hours per week", ylabel="Rank in own group")
ax.legend(loc="lower right")
show_figure(
    figure,
    "fig-replication-ties",
    "The women who work exactly 40 hours fill a wide band of ranks. The published rule gives them "
    "all the top rank of that band. So all their twins work the hours of a man at that rank, which "
    "are well above 40.",
    "The distribution functions of hours for women and men, each with a "
    "tall step at 40. An arrow runs from the top of the women's step to "
    f"the men's curve at {landing:.0f} hours.",
)

# %% tags=["remove-input"]
means = [each["hours_per_week"][women].mean() for each in (top, spread)]
record("rep_forty_share", high - low)
record("rep_forty_landing", landing)
record("rep_hours_men", hours[~women].mean())
record("rep_hours_top", means[0])
record("rep_hours_spread", means[1])
claim(
    abs(means[1] - hours[~women].mean()) < 0.2 and means[0] > means[1] + 2,
    "Spread ties give twins the men's mean hours, and top ranks overshoot.",
)

# %% [markdown]
# Of the women, {glue:text}`rep_forty_share:.0%` work exactly 40 hours, and the published rule gives
# every one of them a twin who works {glue:text}`rep_forty_landing:.0f`
# ({numref}`fig-replication-ties`). The twins average {glue:text}`rep_hours_top:.1f` hours, against
# the men's {glue:text}`rep_hours_men:.1f`. With the ranks spread out, they average
# {glue:text}`rep_hours_spread:.1f`. On a continuous variable the rule would be harmless. On a
# variable with ties, it can only make the twins' values too high.
#
# The same rule may explain the printed fairadapt column. We walk down each graph with our forests,
# and give every tied number its top rank.


# %% tags=["hide-input"]
def by_ties(name, run):
    data, method = samples[name][run], forest(name, run)
    own = data.X[moved(data)]
    twins = method.transform(own)
    topmost = twins.copy()
    for column in method.ranks(own):
        rank = method.law(column, own).cdf(own[column].to_numpy(float))
        topmost[column] = method.law(column, topmost).quantile(rank)
    model = published_models(data)["aware"]
    return {
        label: (model(each) - model(own)).mean()
        for label, each in [("Spread", twins), ("Top rank", topmost)]
    }


# %% tags=["hide-input"]
forests = {}
for name in samples:
    runs = [by_ties(name, run) for run in seeds[:n_slow_runs]]
    printed = published_table(name, "aware")["fairadapt"]
    forests[DATA_NAMES[name]] = {
        **pd.DataFrame(runs).mean(),
        "Printed": printed["demographic_parity"],
    }
forests = pd.DataFrame(forests).T.rename_axis("Data")
show_table(
    forests,
    "tab-replication-forests",
    "The mean change in the aware model's score from person to twin, by our `FairAdapt`. Tied "
    "people are either spread over the ranks that they share, or all given the top one. The last "
    "column is the published figure for fairadapt.",
)

# %% tags=["remove-input"]
off = forests.sub(forests["Printed"], axis=0).abs()
record("rep_forests_top", forests.at["Adult", "Top rank"], 0.005)
claim(
    off.at["Adult", "Top rank"] < off.at["Adult", "Spread"] / 2
    and off.at["COMPAS", "Top rank"] > 2 * off.at["COMPAS", "Spread"]
    and forests.loc["Law"].idxmax() == "Top rank"
    and forests.loc["Law"].idxmin() == "Spread",
    "Top ranks account for fairadapt on Adult, overshoot on Law, and fail on COMPAS.",
)

# %% [markdown]
# That accounts for the difference on Adult, and more than all of it on Law
# ({numref}`tab-replication-forests`). On COMPAS the spread ranks are nearer. We did not run the R
# package, so this is a likely cause and no more.
#
# ## One rule at a time
#
# Now return to the full graphs. We change each rule alone, then all five, and follow one number:
# the aware model's counterfactual demographic parity, the mean change in score.

# %%
changes = {"As published": []}
changes |= {rule.replace("_", " ").capitalize(): [rule] for rule in RULES}
changes |= {"All five": RULES}


def variants(frame, **given):
    for label, rules in changes.items():
        twins = published_sequential_transport(frame, change=rules, **given)
        yield label, twins
    yield "Our method", SequentialTransport(**given).fit_transform(frame)


# %% tags=["hide-input"]
def parities(data, run):
    model, rows = published_models(data)["aware"], moved(data)
    found = {
        label: (model(twins) - model(data.X))[rows].mean()
        for label, twins in variants(
            data.X, **roles(data), random_state=run
        )
    }
    gap = model(data.X)[~rows].mean() - model(data.X)[rows].mean()
    return pd.Series(found | {"gap": gap})


parity = {
    name: pd.DataFrame(
        [parities(each[run], run) for run in seeds[:n_slow_runs]]
    )
    for name, each in samples.items()
}
labels = [*changes, "Our method"]


# %% tags=["hide-input"]
def draw_rules(parity, cells, labels):
    """Draw the mean change in score under each change of rule, beside the printed figure."""
    figure, panels = plt.subplots(1, 3, figsize=(6.8, 3.8), sharey=True)
    for ax, (name, runs) in zip(panels, parity.items(), strict=True):
        figure_printed = cells["printed"][
            name, "aware", "demographic_parity", "sequential_transport"
        ]
        ax.axvspan(
            figure_printed - 0.005,
            figure_printed + 0.005,
            color=PALETTE["naive"],
            alpha=0.3,
            lw=0,
            label="Printed, with its rounding",
        )
        ax.axvline(
            runs["gap"].mean(),
            color=PALETTE["reference"],
            ls="--",
            label="Gap between the real groups",
        )
        ax.hlines(
            labels,
            runs[labels].min(),
            runs[labels].max(),
            color=PALETTE["sequential_transport"],
        )
        ax.plot(
            runs[labels].mean(),
            labels,
            "o",
            color=PALETTE["sequential_transport"],
        )
        ax.set_title(DATA_NAMES[name])
        ax.grid(axis="y")
    panels[0].invert_yaxis()
    panels[1].set_xlabel("Mean change in score")
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=2
    )
    return figure


figure = draw_rules(parity, cells, labels)
show_figure(
    figure,
    "fig-replication-rules",
    "Of the published recipe's five rules, those for ties and for roots matter most to the mean "
    "change in score. Each row replaces the rule that it names. Dots are means over runs and bars "
    "are their range, which on Adult includes any change of sample. The panels have different "
    "scales.",
    "Three panels of dots. In each, changing the rule for ties lowers "
    "the published recipe's figure, and changing all five rules brings "
    "it close to our method's.",
)

# %% tags=["remove-input"]
mean = pd.DataFrame({name: runs.mean() for name, runs in parity.items()})
for name in ("law", "compas"):
    for key, label in {
        "published": "As published",
        "ties": "Ties",
        "five": "All five",
        "ours": "Our method",
    }.items():
        record(f"rep_{name}_{key}", mean.loc[label, name])
record("rep_law_gap", mean.loc["gap", "law"])
record("rep_compas_roots", mean.loc["Roots", "compas"])

# %% tags=["remove-input"]
claim(
    abs(mean.loc["Ties", "law"] - mean.loc["gap", "law"]) < 0.003,
    "On Law, changing the rule for ties alone removes the overshoot.",
)
claim(
    mean.loc["As published", "compas"]
    > 0
    > mean.loc[["Ties", "Our method"], "compas"].max(),
    "On COMPAS, changing the rule for ties alone reverses the sign.",
)
claim(
    mean.loc["Roots", "compas"] > mean.loc["As published", "compas"],
    "On COMPAS, leaving the roots alone raises the change in score.",
)

# %% tags=["remove-input"]
claim(
    (mean.loc["All five"] - mean.loc["Our method"]).abs().max() < 0.02,
    "With all five rules changed, the recipe is close to our method.",
)
claim(
    (
        mean["adult"][["Ties", "Roots"]] < mean.loc["As published", "adult"]
    ).all(),
    "On Adult, the rules for ties and for roots both raise the figure.",
)
claim(
    all(
        mean[name][labels].min()
        > cells["ours"][name, "aware", "demographic_parity", "naive"] + 0.1
        for name in ("law", "adult")
    ),
    "On Law and Adult every variant gives far more than the naive twin.",
)

# %% [markdown]
# Read {numref}`fig-replication-rules` from the top. On **Law** every feature moves, so the twins
# should score as the White students do, and the mean change should equal the gap between the
# groups, {glue:text}`rep_law_gap:.3f`. The published recipe gives
# {glue:text}`rep_law_published:.3f`. Grades are rounded, and so tied; changing that one rule gives
# {glue:text}`rep_law_ties:.3f`.
#
# On **Adult** and **COMPAS** the groups also differ in roots such as age, which a twin should keep.
# So the mean change need not equal the gap between the groups. On Adult, ties and roots both push
# the published figure up. On COMPAS they pull against each other. Top ranks give the twins more
# offences, which raises their risk, while moving age makes them older, which lowers it. Change only
# the roots and the figure climbs from {glue:text}`rep_compas_published:.3f` to
# {glue:text}`rep_compas_roots:.3f`. Change only the ties and it falls to
# {glue:text}`rep_compas_ties:.3f`. That is the reversal with which we began.
#
# With all five changed, the recipe gives {glue:text}`rep_compas_five:.3f` on COMPAS, and our
# `SequentialTransport`, which estimates in quite another way, gives
# {glue:text}`rep_compas_ours:.3f`.
#
# ## Against the truth
#
# A mean can be right while each twin is wrong. So we make the same changes on simulated people,
# whose true twins are known.

# %%
errors = {}
for name in ["linear", "curved", "counts", "categories"]:
    people = make_population(name, n_simulated, random_state=seed)
    tried = variants(people.frame, **roles(people), random_state=seed)
    errors[name] = {label: people.error(twins) for label, twins in tried}

# %% tags=["hide-input"]
errors = pd.DataFrame(errors)
show_table(
    errors.rename(columns=str.capitalize).rename_axis("Rule changed"),
    "tab-replication-truth",
    "How far the published recipe's twins are from the true ones in four simulated worlds, as each "
    "rule is replaced. The error is the mean distance in standard deviations, or for a label the "
    "share that is wrong. Lower is better.",
    "{:.2f}",
)

# %% tags=["remove-input"]
claim(
    (errors.loc["All five"] <= errors.loc[list(changes)].min()).all(),
    "Changing all five rules beats changing any one, on every population.",
)
claim(
    (errors.loc["Our method"] < errors.loc["All five"]).all(),
    "Our method has the least error on every population.",
)

# %% [markdown]
# The two rules for weights barely moved the mean on Law, but they matter for individuals
# ({numref}`tab-replication-truth`). Correcting the rank weights alone helps little, because under
# the published quantile weights the twin takes the nearest person's value, whatever the rank. Our
# method has the least error, though we wrote these populations ourselves and developed it on them.
#
# ```{admonition} In formal terms
# :class: note
# With $k$ runs of mean $\bar x$ and standard deviation $s$, a cell is within noise if the printed
# figure lies in $\bar x \pm t_{k-1}\, s \sqrt{1 + 1/k}$, widened for rounding. That assumes normal
# runs.
# ```
#
# ## Conclusions
#
# - On Law and COMPAS, the published transport cells are reproduced, within noise or very close.
# - Our sequential results differ from the printed ones because of five rules of estimation. For the
#   mean change in score, ties and roots matter most. On COMPAS, the rule for ties decides the sign.
# - On Law and Adult, what the printed tables show stands under every variant: twins score far
#   higher than the naive method suggests.
# - We did not rewrite the R package fairadapt, and without the published sample we can only say
#   that the Adult table is typical. Nor does agreement make any twin true.
#
# ## Exercises
#
# **Exercise 1.** The published metrics include the rows that the models were trained on. Predict
# whether leaving those out changes the Law result much. Then check.

# %% tags=["solution", "hide-cell"]
aware = law_models["aware"]
change = (aware(law_twins) - aware(law.X))[moved(law)]
trained_on = change.index.isin(training)
change.groupby(np.where(trained_on, "Trained on", "Held out")).agg(
    ["size", "mean", "sem"]
).round(3)

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# It hardly does. A model with four coefficients cannot memorise thousands of students, and the mean
# change in score does not use their outcomes. With a flexible model, the true and false positive
# rates on training rows would be flattering.
# ```
#
# **Exercise 2.** Let both groups be exact copies of the Non-White defendants, so that nobody should
# move. What mean number of prior offences does the published recipe give the twins? And with all
# five rules changed?

# %% tags=["solution", "hide-cell"]
group = compas.X[moved(compas)]
copies = pd.concat([group, group.assign(race="White")], ignore_index=True)
priors = {"The people themselves": group["priors_count"].mean()}
for label in ["As published", "All five"]:
    twins = published_sequential_transport(
        copies, change=changes[label], random_state=seed, **roles(compas)
    )
    priors[label] = twins["priors_count"][: len(group)].mean()
pd.Series(priors).round(2).to_frame("Mean prior offences")

# %% tags=["remove-input"]
own, as_published, all_five = priors.values()
claim(
    as_published > own + 1 and abs(all_five - own) < 0.3,
    "Between identical groups, only the published rules add offences.",
)

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# The published rules add offences although the groups are identical; the changed ones stay close.
# ```
#
# **Exercise 3.** A colleague runs the Adult recipe once, finds a true positive rate 0.1 away from
# the printed one, and declares the replication a failure. What do you ask for?
#
# ```{admonition} Solution
# :class: dropdown
# More runs. Each twin's labels are random, and the rate is a share of so few women that a handful
# of them moves it by 0.1. The printed figure deserves an interval too.
# ```
#
# ## Further reading
#
# The companion book of {footcite:t}`fernandesmachado2024` has the original code beside its results.
# {footcite:t}`plecko2024b` describe the R package fairadapt.
#
# ```{footbibliography}
# ```
