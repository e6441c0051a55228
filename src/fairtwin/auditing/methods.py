"""The four ways of building twins, by name, set up for a study."""

from collections.abc import Iterable
from typing import Any

from fairtwin import counterfactuals
from fairtwin._core.checks import as_list, require_choice
from fairtwin.auditing.description import Description
from fairtwin.counterfactuals import TwinMethod

#: From the method that assumes least to the one that the book trusts most.
METHODS = ("naive", "optimal_transport", "fairadapt", "sequential_transport")
CAUSAL = METHODS[2:]

#: The most rows of each group on which a method is fitted, where its cost grows too fast for all.
FIT_ROWS = {"optimal_transport": 4_000, "fairadapt": 50_000}
#: The same for the refits behind an interval, and for the placebos.
REFIT_ROWS = dict(zip(METHODS, [5_000, 1_000, 1_000, 5_000], strict=True))
PLACEBO_ROWS = dict(zip(METHODS, [5_000, 2_000, 2_000, 5_000], strict=True))
#: The fewest people from whom a group's distribution can be learnt at all.
MIN_GROUP = 10

NO_GRAPH = (
    "No causal graph was given, so twins come from methods that need none. Optimal transport lets "
    "every feature move, even one such as age that the group cannot cause."
)


def choose_methods(names: Iterable[str] | None, has_graph: bool) -> list[str]:
    """Check the names, or pick the defaults. The most trusted method comes last.

    Examples
    --------
    >>> choose_methods(None, has_graph=False)
    ['naive', 'optimal_transport']
    """
    if names is None:
        return ["naive", "sequential_transport" if has_graph else "optimal_transport"]
    names = [str(name).strip().lower().replace("-", "_") for name in as_list(names)]
    for name in names:
        require_choice("The method", name, METHODS)
        if name in CAUSAL and not has_graph:
            raise ValueError(
                f"{name} needs a causal graph. Set `graph`, or use optimal_transport, which "
                "needs none."
            )
    return [name for name in METHODS if name in names]


def build_method(name: str, study: Description, random_state: int) -> TwinMethod:
    """Set up the method called ``name``, unfitted."""
    question: dict[str, Any] = {"sensitive": study.sensitive, "reference": study.reference}
    if name == "naive":
        return counterfactuals.Naive(**question)
    kinds = {name: kind for name, kind in study.kinds.items() if name in study.described}
    question |= {"kinds": kinds, "random_state": random_state}
    if name == "optimal_transport":
        # A matched real person is one that the user's model is sure to accept.
        moving = [name for name in study.features if name not in study.resolving]
        return counterfactuals.OptimalTransport(**question, columns=moving, twin="match")
    method = (
        counterfactuals.FairAdapt if name == "fairadapt" else counterfactuals.SequentialTransport
    )
    outcome = study.outcome if study.graph and study.outcome in study.graph else None
    return method(**question, graph=study.graph, outcome=outcome, resolving=study.resolving)
