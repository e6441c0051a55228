"""Simulated populations in which everyone's true twin is known.

Each variable is a function of its parents, the group ``s`` and a uniform noise ``u`` of its own.
Running the same noise through the equations with ``s = 1`` gives the exact counterfactual.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats
from scipy.special import expit, ndtri

from fairtwin._core.checks import require_choice
from fairtwin.graph import CausalGraph


def _label(u: np.ndarray, **log_odds: Any) -> np.ndarray:
    """Pick one of the keywords for each row, with probabilities given by their log odds."""
    probabilities = special.softmax(
        np.column_stack(np.broadcast_arrays(*log_odds.values(), u)[:-1]), 1
    )
    return np.array(list(log_odds))[(probabilities.cumsum(axis=1)[:, :-1] < u[:, None]).sum(axis=1)]


def _or_zero(u: np.ndarray, zero: Any, quantile: Callable[[np.ndarray], Any]) -> np.ndarray:
    """Give the quantiles of a mixture: 0 with probability ``zero``, and otherwise ``quantile``."""
    return np.where(u < zero, 0, quantile(((u - zero) / (1 - zero)).clip(1e-12)))


def _heaped(u: np.ndarray, heap: float, share: Any, mean: Any, sd: float) -> np.ndarray:
    """Give the quantiles of a normal distribution mixed with a point mass ``share`` at ``heap``."""
    below = (1 - share) * special.ndtr((heap - mean) / sd)
    rank = (np.where(u < below, u, u - share) / (1 - share)).clip(1e-12, 1 - 1e-12)
    return np.where((u >= below) & (u < below + share), heap, mean + sd * ndtri(rank))


def _humps(u: np.ndarray, *steps: tuple[Any, Any]) -> np.ndarray:
    """Make a normal variable multimodal, by opening an interval of low density at each step.

    A step is the log odds of lying below that interval, and the interval's width.
    """
    z = ndtri(u)
    return z + sum(width * expit(12 * (z - ndtri(expit(odds)))) for odds, width in steps)


def _repaid(u: np.ndarray, bill: np.ndarray, nothing: Any, in_full: Any) -> np.ndarray:
    """Pay nothing, a part of the bill, or exactly the bill, with the given probabilities."""
    part = ((u - nothing) / (1 - nothing - in_full)).clip(0, 1)
    return (bill * part**3).round()


#: Each population's equations, in causal order. An equation's arguments name its parents.
POPULATIONS: dict[str, dict[str, Callable[..., Any]]] = {
    "linear": {
        "grade": lambda u, s: s + ndtri(u),
        "test": lambda u, s, grade: 0.5 * s + 0.8 * grade + (1 - 0.3 * s) * ndtri(u),
    },
    "curved": {
        "age": lambda u: 20 + 45 * u,
        "skill": lambda u, s, age: 0.6 * s + np.sqrt(age - 19) / 2 + 0.8 * ndtri(u),
        "effort": lambda u, s, age, skill: (
            np.cos(age / 7) * (1 + 0.4 * skill) + 0.7 * s * (age > 45) + 0.7 * ndtri(u)
        ),
        "output": lambda u, s, age, skill, effort: (
            3 * expit(skill + effort - 3 + 0.5 * s)
            + 0.15 * skill * effort
            + np.exp(-1.4 + age / 70) * ndtri(u)
        ),
    },
    "bounded": {
        "support": lambda u: special.betaincinv(2, 3, u),
        "attendance": lambda u, s, support: special.betaincinv(1 + 4 * support + 1.5 * s, 1.3, u),
        "mark": lambda u, s, attendance, support: (
            45 + 8 * s + 45 * attendance + 10 * support + 16 * ndtri(u)
        ).clip(0, 100),
        "share": lambda u, s, mark: expit((mark - 80) / 15 - 0.5 * s + 1.2 * ndtri(u)),
    },
    "heavy_tailed": {
        "size": lambda u: np.exp(ndtri(u)),
        "margin": lambda u, s, size: s + np.log(size) + (1 + 0.3 * s) * special.stdtrit(3, u),
        "revenue": lambda u, s, size, margin: (
            size**0.7 * np.exp(0.4 * s + 0.5 * np.tanh(margin / 3)) * (1 - u) ** -0.35
        ),
        "profit": lambda u, s, revenue, margin: (
            0.5 * revenue + 0.3 * margin + 0.5 * s + special.stdtrit(2.5 + 3 * s, u)
        ),
    },
    "zero_inflated": {
        "age": lambda u: np.floor(20 + 45 * u).astype(int),
        "hours": lambda u, s, age: _heaped(
            u, 40, expit(0.3 * s - ((age - 40) / 20) ** 2), 33 + 7 * s + age / 10, 8
        ).round(),
        "gain": lambda u, s, age, hours: _or_zero(
            u,
            expit(3.5 - 0.6 * s - age / 20 - hours / 60),
            lambda v: np.exp(6 + 0.4 * s + hours / 30 + 0.7 * ndtri(v)),
        ),
        "spending": lambda u, s, gain, hours: (
            hours / 10 + 0.3 * s + np.log1p(gain) / 5 + special.gammaincinv(3, u)
        ),
    },
    "counts": {
        "need": lambda u: ndtri(u),
        "visits": lambda u, s, need: stats.nbinom.ppf(
            u, 3, 3 / (3 + np.exp(1 + 0.5 * s + 0.6 * need))
        ).astype(int),
        "claims": lambda u, s, visits, need: _or_zero(
            u,
            expit(-0.5 * s - need),
            lambda v: stats.poisson.ppf(v, 1 + 0.3 * s + np.sqrt(visits)),
        ).astype(int),
        "rating": lambda u, s, claims: stats.binom.ppf(
            u, 5, expit(1 + 0.6 * s - claims / 3)
        ).astype(int),
    },
    "categories": {
        "town": lambda u: _label(u, city=0.5, coast=0.0, hills=-0.4, plain=0.1),
        "years": lambda u, s, town: 11 + s + 1.5 * (town == "city") + 2 * ndtri(u),
        "trade": lambda u, s, town, years: _label(
            u,
            build=1.2 * s - 0.2 * (years - 12),
            care=1.0 - 1.2 * s,
            farm=-1.0 + 2.0 * (town == "plain"),
            law=-1.0 + 0.5 * (years - 12),
            shop=0.5,
        ),
        "pay": lambda u, s, trade, years: np.exp(
            0.1 * s
            + years * np.where(trade == "law", 0.09, 0.05)
            - 0.2 * (trade == "care")
            + np.where(trade == "farm", 0.45, 0.2) * ndtri(u)
        ),
    },
    "shifting_shape": {
        "exposure": lambda u: 4 * u - 2,
        "wait": lambda u, s, exposure: special.gammaincinv(np.exp(1 + 0.6 * exposure + 0.5 * s), u),
        "score": lambda u, s, exposure, wait: (
            0.5 * s + np.sqrt(wait) + np.sinh(np.arcsinh(ndtri(u)) + 0.5 * np.tanh(exposure + s))
        ),
        "verdict": lambda u, s, score: (
            0.4 * score + 0.6 * ndtri(u) + (1 - s) * np.tanh(3 * ndtri(u)) + s
        ),
    },
    "multimodal": {
        "density": lambda u: 4 * u - 2,
        "distance": lambda u, s, density: _humps(u, (1.2 * density - 0.9 * s, 4 + s)),
        "departure": lambda u, s, density, distance: (
            0.3 * density
            + _humps(u, (0.5 * distance - 2.5 + 0.7 * s, 3), (1.2 + density * (1 - 2 * s), 4))
        ),
        "fare": lambda u, s, distance, departure: (
            0.4 * distance + _humps(u, (2 * np.cos(departure / 1.5) - s, 2 + expit(distance)))
        ),
    },
    "regimes": {
        "demand": lambda u, s: 0.6 * s + ndtri(u),
        "stock": lambda u, s, demand: 0.5 * s - 0.4 * demand + ndtri(u),
        "price": lambda u, s, demand, stock: (
            np.where(demand > stock, 1 + 0.5 * s + demand - stock, 0.5 * stock - 1)
            + np.where(demand > stock, 0.7, 0.3) * ndtri(u)
        ),
        "orders": lambda u, s, demand, stock, price: (
            2 * np.sin(demand * stock + 0.5 * s) * np.tanh(price) + 0.4 * s + 0.5 * ndtri(u)
        ),
        "bonus": lambda u, s, stock, price, orders: (
            np.where((orders > 0) == (stock > 0), np.minimum(price, 2), -0.5 * orders)
            + 0.5 * s
            + 0.6 * ndtri(u)
        ),
    },
    "fortunes": {
        "age": lambda u: 22 + 50 * u,
        "income": lambda u, s, age: np.exp(
            10
            + 0.3 * s
            - ((age - 50) / 30) ** 2
            + 0.3 * _humps(u, (1 + age / 25 - s, -np.log1p(-u)))
        ),
        "wealth": lambda u, s, age, income: (
            income * np.exp(0.3 * _humps(u, (3 - age / 20 - income / 4e4 - 0.5 * s, 2 + age / 12)))
        ),
        "gifts": lambda u, s, income, wealth: (
            np.minimum(0.05 * income, 0.01 * wealth)
            * special.gammaincinv(1 + 0.7 * s + 4 * expit(wealth / income - 5), u)
        ),
    },
    "debts": {
        "income": lambda u, s: np.exp(10.3 + 0.25 * s + 0.45 * special.stdtrit(8, u)).round(-2),
        "limit": lambda u, s, income: (
            1000 * np.ceil(income**0.9 / 2500 * np.exp(0.15 * s + 0.5 * ndtri(u)))
        ),
        "bill": lambda u, s, income, limit: np.minimum(
            limit, np.sqrt(income * limit) / 5 * np.exp(0.3 * s + ndtri(u))
        ).round(),
        "payment": lambda u, s, income, limit, bill: _repaid(
            u, bill, 0.05 + 0.2 * bill / limit, 0.6 * expit(0.8 * s + 0.5 - 8 * bill / income)
        ),
    },
}


@dataclass(frozen=True, eq=False, repr=False)
class Population:
    """Simulated people, with the true twins of those outside the reference group.

    Attributes
    ----------
    frame : pandas.DataFrame
        Everyone. The column ``s`` is the group, and 1 is the reference.
    twins : pandas.DataFrame
        The true twins of the rows with ``s == 0``.
    graph : CausalGraph
        The true graph.
    """

    frame: pd.DataFrame
    twins: pd.DataFrame
    graph: CausalGraph
    sensitive: str = "s"
    reference: int = 1

    def error(self, estimate: pd.DataFrame) -> float:
        """Average the error of ``estimate`` over the variables that the group truly affects.

        For a number this is the mean absolute error in standard deviations of the true twins, and
        for a label the share that is wrong. ``estimate`` may hold the reference rows too.
        """
        estimate, errors = estimate.loc[self.twins.index], []
        for name in self.graph.descendants(self.sensitive):
            guess, truth = estimate[name], self.twins[name]
            numeric = pd.api.types.is_numeric_dtype(truth)
            errors.append(
                ((guess - truth).abs() / truth.std() if numeric else guess != truth).mean()
            )
        return float(np.mean(errors))


def make_population(
    name: str | Mapping[str, Callable[..., Any]], n_rows: int = 2000, random_state: int = 0
) -> Population:
    """Simulate people, about half in each group, together with their true twins.

    Parameters
    ----------
    name : str or dict
        ``"linear"``, ``"curved"``, ``"bounded"``, ``"heavy_tailed"``, ``"zero_inflated"``,
        ``"counts"``, ``"categories"``, ``"shifting_shape"``, or one that no additive model of
        location and scale fits: ``"multimodal"``, ``"regimes"``, ``"fortunes"`` or ``"debts"``.
        Or equations of your own, in causal order: each takes the noise ``u`` and then its parents
        by name, with ``s`` for the group. An equation for ``s`` itself, giving 0 or 1, lets the
        group have parents.
    n_rows : int
        The number of people.
    random_state : int
        Seeds the noise.

    Examples
    --------
    >>> people = make_population({"pay": lambda u, s: u + 2 * s}, n_rows=100)
    >>> (people.twins["pay"] - people.frame["pay"]).dropna().round(9).unique()
    array([2.])
    """
    if isinstance(name, str):
        require_choice("name", name, POPULATIONS)
    equations = dict(POPULATIONS[name] if isinstance(name, str) else name)
    if "s" not in equations:
        equations = {"s": lambda u: (u < 0.5).astype(int), **equations}
    rng = np.random.default_rng(random_state)
    factual: dict[str, np.ndarray] = {}
    twins: dict[str, np.ndarray] = {}
    edges = []
    for variable, equation in equations.items():
        noise = rng.uniform(1e-12, 1 - 1e-12, n_rows)
        parents = list(signature(equation).parameters)[1:]
        edges += [(parent, variable) for parent in parents]
        for world in (factual, twins):
            world[variable] = equation(noise, *(world[parent] for parent in parents))
        if variable == "s":
            twins["s"] = np.ones(n_rows, dtype=int)
    graph = CausalGraph(edges, nodes=equations)
    return Population(pd.DataFrame(factual), pd.DataFrame(twins)[factual["s"] == 0], graph)
