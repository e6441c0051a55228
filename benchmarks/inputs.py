"""Inputs that several areas share. They hold plain pandas and numpy, which the peers can read."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd

from fairtwin import datasets


def _people(frame, source, **extra):
    return SimpleNamespace(
        frame=frame,
        edges=list(source.graph.edges),
        moving=source.graph.descendants(source.sensitive),
        sensitive=source.sensitive,
        reference=source.reference,
        **extra,
    )


def world(name, n_rows, seed=1, n_unseen=0):
    """Simulate a population, and perhaps further people to move. The sides get no true twins."""
    people = datasets.make_population(name, n_rows, seed)
    if not n_unseen:
        return _people(people.frame, people, outcome=None, truth=people)
    others = datasets.make_population(name, n_unseen, seed + 1000)
    return _people(people.frame, people, outcome=None, truth=others, unseen=others.frame)


def many_columns(n_rows, n_columns, n_groups):
    """Simulate amounts, counts, labels and flags under a complete graph, and an outcome."""
    rng = np.random.default_rng(1)
    group, latent = rng.integers(n_groups, size=n_rows), []
    shapes = [
        lambda z: z,
        lambda z: np.exp(z).round(2),
        lambda z: rng.poisson(np.exp(z / 2)),
        lambda z: np.array(list("abcd"))[np.digitize(z, [-1, 0, 1])],
        lambda z: 1 * (z > 0),
        lambda z: np.where(z > 0, np.exp(z).round(1), 0),
    ]
    for at in range(n_columns):
        latent.append(rng.normal(0.15 * np.cos(at) * group + 0.3 * sum(latent[-3:])))
    columns = {f"x{at}": shapes[at % len(shapes)](z) for at, z in enumerate(latent)}
    frame = pd.DataFrame({"s": group, **columns})
    y = pd.Series(1 * (rng.logistic(latent[-1]) > 0))
    edges = [*combinations(frame, 2), (f"x{n_columns - 1}", "y")]
    return SimpleNamespace(frame=frame, edges=edges, sensitive="s", reference=0, outcome="y", y=y)


def real(name, *options):
    """Load a data set, or simulate the applicants, with the outcome apart in ``y``."""
    data = getattr(datasets, name)(*options)
    return _people(data.X, data, outcome=data.outcome, y=data.y, truth=data)


def scored(n_rows):
    """Simulate a calibrated score, the outcomes, two groups and 36 cells."""
    rng = np.random.default_rng(1)
    group = (rng.random(n_rows) < 0.65).astype(int)
    score = pd.Series(1 / (1 + np.exp(2 - 1.2 * group - 1.8 * rng.normal(size=n_rows))))
    features = {
        "sex": np.array(["female", "male"])[group],
        "age": rng.choice(["young", "middle", "old"], n_rows),
        "region": rng.choice(["north", "south", "east", "west", "centre", "islands"], n_rows),
    }
    return SimpleNamespace(
        score=score,
        twin_score=np.sqrt(score),
        decision=(score > 0.5).astype(int),
        y=(rng.random(n_rows) < score).astype(int),
        group=pd.Series(features["sex"]),
        features=pd.DataFrame(features),
    )


def build(kind, data, **settings):
    """Set up a twin method of the class ``kind`` for an input."""
    if "graph" in kind.__init__.__code__.co_varnames:
        settings |= {"graph": data.edges, "outcome": data.outcome}
    return kind(sensitive=data.sensitive, reference=data.reference, **settings)
