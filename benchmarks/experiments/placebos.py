"""How often an audit raises an alarm about groups that were dealt at random."""

import warnings
from functools import partial

import numpy as np

from benchmarks.case import Experiment
from fairtwin import CausalGraph, audit, datasets

AUDITS, ROWS, RESAMPLES = 100, 2000, 40


def alarms(name, with_graph, bench):
    """Yield, for each audit and model, which kinds of finding were called beyond chance."""
    data = getattr(datasets, f"load_{name}")()
    for seed in range(1001, 1001 + AUDITS):
        rows = data.frame.sample(ROWS, random_state=seed)
        rows[data.sensitive] = np.random.default_rng(seed).permutation(rows[data.sensitive])
        with warnings.catch_warnings(action="ignore"):
            found = audit(
                rows,
                sensitive=data.sensitive,
                reference=data.reference,
                outcome=data.outcome,
                features=data.features,
                graph=joined(data) if with_graph else None,
                n_resamples=RESAMPLES,
                random_state=seed,
            )
        failed = not found.diagnostics.table["passed"].all()
        for model in found.summary:
            tested = [each for each in found.findings if each.model == model]
            tested = {
                f.topic: int(f.status == "difference") for f in tested if f.topic != "sources"
            }
            flips = found.flip_shares.xs(model).iloc[0][["flipped", "placebo"]].to_dict()
            yield {"seed": seed, "model": model, **tested, "checks": int(failed), **flips}


def joined(data):
    """Join the columns that the book's graph leaves unordered.

    The checks rightly find those arrows missing, whatever the groups, and that is no false alarm.
    """
    roots = [name for name in data.graph.nodes if not data.graph.parents(name)]
    later = [name for name in data.graph.nodes if name not in [*roots, data.outcome]]
    return CausalGraph.from_tiers([roots, later])


EXPERIMENTS = [
    Experiment("placebos", f"{name}-{graph}", partial(alarms, name, graph == "graph"))
    for name in ("law", "compas", "adult")
    for graph in ("graph", "none")
]
