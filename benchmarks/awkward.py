"""Tables on which intervals tend to fail, each with its true direct and indirect effects.

The group ``s`` is 1 for the reference. Unless a table says otherwise, ``z`` is a confounder, ``w``
a mediator and ``y`` the outcome.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from fairtwin import CausalGraph


@dataclass
class Table:
    """A sample, the true effects, and the further arguments that it needs."""

    frame: pd.DataFrame
    direct: float
    indirect: float
    options: dict = field(default_factory=dict)

    @property
    def graph(self):
        """Confounders and the group, then the mediators, then the outcome."""
        confounders, mediators = (self.frame.filter(regex=f"^{x}").columns for x in "zw")
        return CausalGraph.from_tiers(filter(len, [[*confounders, "s"], list(mediators), "y"]))

    @property
    def question(self):
        """The arguments of ``decompose_gap``."""
        asked = {"graph": self.graph, "sensitive": "s", "reference": 1, "outcome": "y"}
        return asked | self.options


def plain(rng, n=3000, odds=0.0, curved=False):
    """A mediator carries the whole effect. ``odds`` are the log odds of the reference group."""
    z = rng.normal(size=n)
    s = 1 * (rng.random(n) < expit(odds + 0.5 * z))
    w = 0.7 * s + rng.normal(size=n)
    y = (w**2 if curved else w) + z + 0.5 * rng.normal(size=n)
    return Table(pd.DataFrame({"s": s, "z": z, "w": w, "y": y}), 0, 0.49 if curved else 0.7)


def missing(rng, columns, share, curved=False, by=None):
    """Blank some columns, at random or with log odds that follow ``by``."""
    table = plain(rng, curved=curved)
    frame = table.frame
    odds = np.log(share / (1 - share)) + (frame.eval(by) if by else 0)
    for name in columns:
        frame[name] = frame[name].mask(rng.random(len(frame)) < expit(odds))
    return table


def jobs(rng, n=2000, n_jobs=200, lean=1.7, blank=0.0):
    """Pay is set by the job alone, and well-paid jobs lean to the reference group."""
    level = np.random.default_rng(0).normal(size=n_jobs)
    shares = np.array([expit(-lean * level), expit(lean * level)])
    shares *= np.random.default_rng(1).gamma(2, size=n_jobs)
    shares /= shares.sum(axis=1, keepdims=True)
    s = 1 * (rng.random(n) < 0.5)
    job = np.where(s, *(rng.choice(n_jobs, n, p=shares[group]) for group in (1, 0)))
    names = pd.Series(job).map("job {}".format).mask(rng.random(n) < blank)
    frame = pd.DataFrame({"s": s, "w": names, "y": level[job] + 0.5 * rng.normal(size=n)})
    return Table(frame, 0, (shares[1] - shares[0]) @ level)


def clustered(rng, n_clusters, size, mixed=False):
    """People seen for several years or, if ``mixed``, firms whose gaps differ about a mean of 0."""
    cluster = np.arange(n_clusters).repeat(size)
    shared = rng.normal(size=(3, n_clusters))[:, cluster]
    s = 1 * (rng.random(len(cluster)) < 0.5) if mixed else cluster % 2
    w = 0.5 * s + shared[0] + 0.5 * rng.normal(size=len(s))
    y = w + shared[1] + mixed * 0.5 * s * shared[2] + 0.5 * rng.normal(size=len(s))
    frame = pd.DataFrame({"s": s, "w": w, "y": y, "id": cluster})
    return Table(frame, 0, 0.5, {"clusters": "id"})


def weighted(rng):
    """A survey that takes people with a high outcome more often, and weights them down."""
    table = plain(rng, 9000)
    chance = 0.05 + 0.6 * expit(table.frame["y"] - 0.5)
    frame = table.frame.assign(count=1 / chance)[rng.random(len(chance)) < chance]
    return Table(frame, table.direct, table.indirect, {"sample_weight": "count"})


def amounts(rng, moved, share=1.0, n=2000):
    """A ``share`` of people have a log-normal amount, which is the same in both groups."""
    s, w = 1 * (np.arange(n) >= moved), rng.normal(size=n)
    y = (rng.random(n) < share) * np.exp(0.3 * w + rng.normal(size=n))
    return Table(pd.DataFrame({"s": s, "w": w, "y": y}), 0, 0)


def wide(rng, n=1000, width=30):
    """Many mediators with a common cause, each of which carries a little."""
    s = 1 * (rng.random(n) < 0.5)
    w = 0.2 * s[:, None] + 0.5 * rng.normal(size=(n, 1)) + rng.normal(size=(n, width))
    frame = pd.DataFrame(w).add_prefix("w")
    return Table(frame.assign(s=s, y=0.3 * s + 3 * w.mean(axis=1) + rng.normal(size=n)), 0.3, 0.6)


def tangled(rng, shape, n=4000):
    """Six confounders act on the group and the outcome through a function that is not additive."""
    z = rng.normal(size=(n, 6))
    a, b, c, d, e, _ = z.T
    fixed = np.random.default_rng(5)
    layer = np.tanh(0.7 * z @ fixed.normal(size=(6, 8)) + fixed.normal(size=8))
    level = {
        "rules": 2 * ((a > 0.3) & (b < 0)) + 1.5 * ((c > 0.5) & (d > -0.2) & (a < 1)) - (e > 1),
        "network": layer @ fixed.normal(size=8),
        "products": a * b * c + np.abs(d),
    }[shape]
    s = 1 * (rng.random(n) < expit(1.5 * np.tanh((level - 0.5) / 2)))
    frame = pd.DataFrame(z).add_prefix("z")
    return Table(frame.assign(s=s, y=0.3 * s + level + rng.normal(size=n)), 0.3, 0)


TABLES = {
    "mediator_10_missing": partial(missing, columns="w", share=0.1),
    "mediator_30_missing": partial(missing, columns="w", share=0.3),
    "confounder_30_missing": partial(missing, columns="z", share=0.3),
    "both_missing_curved": partial(missing, columns="zw", share=0.2, curved=True),
    "missing_by_outcome": partial(missing, columns="w", share=0.3, by="0.5 * y - s"),
    "labels_200": jobs,
    "labels_200_missing": partial(jobs, blank=0.2),
    "panel_100_by_8": partial(clustered, n_clusters=100, size=8),
    "firms_12": partial(clustered, n_clusters=12, size=100, mixed=True),
    "survey_weights": weighted,
    "skewed_200_of_2000": partial(amounts, moved=200),
    "rare_600_of_2000": partial(amounts, moved=600, share=0.03),
    "rare_80_of_2000": partial(amounts, moved=80, share=0.03),
    "small_group": partial(plain, n=1000, odds=3.6),
    "small_reference": partial(plain, n=1000, odds=-3.0),
    "wide_30": wide,
}
