"""The analysis of twins. No peer offers it, so each function runs beside other work of ours."""

from functools import partial

import numpy as np
from scipy.special import expit

from benchmarks import awkward as tables
from benchmarks import double_ml
from benchmarks.case import Case, Target, Verdict, ours
from benchmarks.cases.twins import twins
from benchmarks.checks import growth, same_numbers
from benchmarks.inputs import build, real, world
from fairtwin import CausalGraph, SequentialTransport, analysis
from fairtwin.classifiers import fit_baselines


def _model(rows):
    return expit(0.5 * rows["s"] + rows["skill"] + rows["output"] - 5)


def _outcome(data):
    return data.frame["effort"] > 0


def decompose(data):
    """Split the change in score, with a fitted method."""
    method = build(SequentialTransport, data).fit(data.frame)
    return lambda: analysis.decompose(method, _model, data.frame).mean().sum()


def diagnose(data):
    """Check the twins of a fitted method."""
    method = build(SequentialTransport, data).fit(data.frame)
    return lambda: analysis.diagnose(method, data.frame).auc


def intervals(data):
    """Refit ten times."""
    inputs = build(SequentialTransport, data), _model, data.frame, _outcome(data)
    run = partial(analysis.counterfactual_intervals, *inputs, n_resamples=10)
    return lambda: run().loc["demographic_parity", "estimate"]


def graphs(data):
    """Compare the true graph with one that lacks an arrow."""
    candidates = {"true": data.edges, "fewer": data.edges[:-1]}
    inputs = build(SequentialTransport, data), candidates, _model, data.frame, _outcome(data)
    return lambda: analysis.compare_graphs(*inputs).loc["demographic_parity", "true"]


def probabilities(data):
    """Fit, and give every moved person's flip probability from 100 draws."""
    model = fit_baselines(data.frame, data.y, sensitive=data.sensitive)["unaware"]
    method = build(SequentialTransport, data)
    return lambda: (analysis.flip_probabilities(method.fit(data.frame), model, data.frame), model)


def gap(data):
    """Split the gap in scores, with intervals, and add the two causal parts."""
    question = {"graph": data.edges, "sensitive": "s", "reference": 1, "model": _model}
    run = partial(analysis.decompose_gap, data.frame, **question)
    return lambda: run().effects.loc[["direct", "indirect"], "estimate"].sum()


def bootstrap(data):
    """Refit the twins 100 times."""
    inputs = build(SequentialTransport, data), _model, data.frame
    run = partial(analysis.counterfactual_intervals, *inputs, n_resamples=100)
    return lambda: run().loc["demographic_parity"]


def direct(data):
    """Split the gap in the last column, with its paths and robustness values."""
    question = {"graph": data.edges, "sensitive": "s", "reference": 1, "outcome": data.moving[-1]}
    return lambda: analysis.decompose_gap(data.frame, **question).effects.loc["direct"]


def doubleml(data):
    """Estimate the direct effect alone. The learners are tuned before the clock starts."""
    learners = double_ml.tuned(data.frame, data.moving[-1])
    return lambda: double_ml.direct_effect(data.frame, data.moving[-1], learners)


def columns(table, chain):
    """Split a gap among many mediators, which are one tier or else a tier each."""
    mediators = list(table.frame.filter(like="w"))
    graph = CausalGraph.from_tiers(["s", *(mediators if chain else [mediators]), "y"])
    question = {"graph": graph, "sensitive": "s", "reference": 1, "outcome": "y"}
    return lambda: analysis.decompose_gap(table.frame, **question).effects.loc["direct"]


def questions(data, count):
    """Fit, and ask for the metrics, the steps and the bounds on flips, each with 100 refits."""

    def run():
        inputs = build(SequentialTransport, data).fit(data.frame), _model, data.frame
        asked = [analysis.counterfactual_intervals, analysis.decompose, analysis.flip_bounds]
        answers = [ask(*inputs, n_resamples=100) for ask in asked[:count]]
        return answers[0]

    return run


def _wide(width):
    return tables.wide(np.random.default_rng(0), width=width)


def _same_effect(data, mine, theirs):
    evidence = f"Direct effect {mine.estimate:.3f}; DoubleML {theirs.low:.3f} to {theirs.high:.3f}."
    return Verdict(theirs.low <= mine.estimate <= theirs.high, evidence)


def _holds_direct(table, mine, _):
    evidence = f"Direct effect {mine.low:.2f} to {mine.high:.2f}; the truth is {table.direct}."
    return Verdict(mine.low <= table.direct <= mine.high, evidence)


def awkward(data, missing=0.0, weighted=False):
    """Fit and move, with a share of the values missing at random, or with random weights."""
    rng, frame = np.random.default_rng(0), data.frame
    gaps = (rng.random(frame.shape) < missing) & (frame.columns != "s")
    frame, weights = frame.mask(gaps), rng.uniform(0.5, 1.5, len(frame)) if weighted else None
    method = build(SequentialTransport, data)
    return lambda: method.fit(frame, sample_weight=weights).transform(frame)


def _like_one_draw(data, mine, drawn):
    found, model = mine
    ours, theirs = found["twin_score"].mean(), model.predict_proba(drawn.loc[found.index])[:, 1]
    evidence = f"Mean twin score {ours:.3f}; from one draw {theirs.mean():.3f}."
    return Verdict(abs(ours - theirs.mean()) < 0.01, evidence)


def _within_interval(data, mine, theirs):
    evidence = f"Direct and indirect {mine:.3f}; the twins {theirs.low:.3f} to {theirs.high:.3f}."
    return Verdict(theirs.low <= mine <= theirs.high, evidence)


def _nearly_as_true(data, mine, plain):
    rows = data.truth.twins.index.intersection(mine.dropna().index)
    ours, theirs = (
        ((each.loc[rows] - data.truth.twins.loc[rows]).abs() / data.frame.std())[data.moving]
        for each in (mine, plain)
    )
    ours, theirs = ours.mean(axis=None), theirs.mean(axis=None)
    evidence = f"Error on the complete rows {ours:.3f}; from the plain table {theirs:.3f}."
    # One sample's ratio is noisy: over 36 it ran from 0.4 to 1.7, with a mean of 1.2.
    return Verdict(ours < 2 * theirs, evidence)


def _true_change(data, mine):
    true = (_model(data.truth.twins) - _model(data.frame)).mean()
    evidence = f"Mean change in score {mine:.3f}; with the true twins {true:.3f}."
    return Verdict(abs(mine - true) < 0.01, evidence)


def _indistinguishable(data, auc):
    return Verdict(abs(auc - 0.5) < 0.05, f"AUC of twins against the reference group {auc:.3f}.")


_curved = partial(world, "curved")

CASES = [
    growth("analysis-decompose", "`decompose`", _curved, 100_000, decompose, _true_change),
    growth("analysis-diagnose", "`diagnose`", _curved, 100_000, diagnose, _indistinguishable),
    growth(
        "analysis-intervals",
        "`counterfactual_intervals`, 10 refits",
        _curved,
        20_000,
        intervals,
        _true_change,
    ),
    growth("analysis-graphs", "`compare_graphs`, 2 graphs", _curved, 100_000, graphs, _true_change),
    growth("analysis-gap", "`decompose_gap`", _curved, 100_000, gap, _true_change),
    Case(
        "analysis-gap",
        "`decompose_gap` with intervals, 4,000 rows",
        partial(_curved, 4_000),
        ours(gap),
        [ours(bootstrap, "100 refits of the twins")],
        _within_interval,
        Target(faster=10),
    ),
    Case(
        "analysis-doubleml",
        "`decompose_gap`, 10,000 rows",
        partial(_curved, 10_000),
        ours(direct),
        [ours(doubleml, "DoubleML, tuned")],
        _same_effect,
        Target(faster=2),
    ),
    *(
        Case(
            f"analysis-columns-{name}",
            f"`decompose_gap`, 1,000 rows, 100 mediators in {title}",
            partial(_wide, 100),
            ours(columns, chain=name == "chain"),
            [ours(columns, "itself with 10", partial(_wide, 10), chain=name == "chain")],
            _holds_direct,
            Target(slower=15),
        )
        for name, title in {"tier": "one tier", "chain": "a tier each"}.items()
    ),
    Case(
        "analysis-questions",
        "Three questions with intervals, 4,000 rows",
        partial(_curved, 4_000),
        ours(questions, count=3),
        [ours(questions, "the first alone", count=1)],
        lambda data, mine, alone: same_numbers(data, mine.to_numpy(), alone.to_numpy()),
        Target(slower=1.3),
    ),
    Case(
        "analysis-probabilities",
        "Fit, and `flip_probabilities` for all of Adult's women",
        partial(real, "load_adult"),
        ours(probabilities),
        [ours(twins, "one fit and transform")],
        _like_one_draw,
        Target(slower=15),
    ),
    *(
        Case(
            f"analysis-{name}",
            f"`SequentialTransport` with {title}, 10,000 rows",
            partial(_curved, 10_000),
            ours(awkward, **options),
            [ours(awkward, "the plain table")],
            _nearly_as_true,
            Target(slower=2),
        )
        for name, title, options in [
            ("missing", "a fifth of the values missing", {"missing": 0.2}),
            ("weights", "weights", {"weighted": True}),
        ]
    ),
]
