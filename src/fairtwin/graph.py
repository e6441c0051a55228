"""A causal graph over the columns of a table."""

from collections.abc import Container, Hashable, Iterable
from itertools import combinations
from typing import Any, TypeAlias

import networkx as nx
import pandas as pd

from fairtwin._core.checks import as_list, listing, suggest
from fairtwin._core.spelling import split_names

#: Anything that describes a graph: see :class:`CausalGraph`.
GraphLike: TypeAlias = (
    "CausalGraph | Iterable[tuple[Hashable, Hashable]] | pd.DataFrame | nx.DiGraph"
)

#: Tiers join every pair of their columns, so that the work grows with the square of their number.
MAX_TIERED = 500


class CausalGraph:
    """A directed acyclic graph (DAG), in which an arrow runs from a cause to its effect.

    Parameters
    ----------
    edges : iterable of (parent, child), DataFrame, networkx.DiGraph or CausalGraph
        The arrows. A DataFrame is either a list with the columns ``parent`` and ``child``, or a
        square adjacency table in which a 1 in row *a* and column *b* means *a* -> *b*.
    nodes : iterable, optional
        Further variables, which may have no arrow.
    tiers : list of list, optional
        Sets of variables whose causal order is left unspecified. :meth:`from_tiers` sets it.

    Examples
    --------
    >>> graph = CausalGraph([("race", "UGPA"), ("race", "LSAT"), ("UGPA", "LSAT")])
    >>> graph.descendants("race")
    ['UGPA', 'LSAT']
    >>> graph.parents("LSAT")
    ['race', 'UGPA']
    """

    def __init__(
        self, edges: GraphLike, nodes: Iterable[Hashable] = (), tiers: Iterable[Any] = ()
    ) -> None:
        graph = _read(edges)
        graph.add_nodes_from(nodes)
        if not nx.is_directed_acyclic_graph(graph):
            loop = [parent for parent, _ in nx.find_cycle(graph)]
            path = " -> ".join(str(node) for node in [*loop, loop[0]])
            raise ValueError(f"The graph has a cycle: {path}. Remove or reverse one of its arrows.")
        self._graph = graph
        self.tiers: list[list[Hashable]] = [*map(list, tiers or getattr(edges, "tiers", ()))]
        # Ties go by name, so that no result depends on the order in which arrows were listed.
        self._order = list(nx.lexicographical_topological_sort(graph, key=str))

    def __reduce__(self) -> tuple:
        return type(self), (self.edges, self.nodes, self.tiers)

    @classmethod
    def from_tiers(cls, tiers: Iterable[Any], names: Container[str] = ()) -> "CausalGraph":
        """Build the complete graph that assumes only a causal order of tiers of variables.

        Each variable gets an arrow to every variable of a later tier. Those of one tier are joined
        in the order listed, only so that twins keep their dependence. A twin method changes nothing
        else in the sensitive column's tier, or in an earlier one.

        Parameters
        ----------
        tiers : list of list, or str
            The variables, from the earliest tier to the latest. A name alone is a tier of one.
            In text, ``<`` divides the tiers and commas their variables.
        names : list of str, optional
            Names that hold a comma, and may stand alone in a tier of that text.

        Examples
        --------
        >>> graph = CausalGraph.from_tiers([["sex", "age"], "education", ["job", "hours"]])
        >>> graph.around("sex").descendants("sex")
        ['education', 'job', 'hours']
        >>> CausalGraph.from_tiers("sex, age < pay, net", names=["pay, net"]).parents("pay, net")
        ['sex', 'age']
        """
        if isinstance(tiers, str):
            listed = [split_names(tier.strip(), names) for tier in tiers.split("<")]
        else:
            listed = [as_list(tier) for tier in as_list(tiers)]
        nodes = [name for tier in listed for name in tier]
        if len(listed) < 2 or not all(listed):
            raise ValueError(f"Tiers are two or more lists of columns, none empty, not {tiers!r}.")
        if len(nodes) > MAX_TIERED:
            raise ValueError(
                f"The tiers list {len(nodes):,} columns; the limit is {MAX_TIERED}. List only "
                "those that matter, or give the arrows themselves."
            )
        if repeated := {name: None for name in nodes if nodes.count(name) > 1}:
            raise ValueError(
                f"The tiers list {listing(repeated)} twice. Give each column one tier."
            )
        return cls(combinations(nodes, 2), tiers=listed)

    def around(self, sensitive: Any) -> "CausalGraph":
        """Return the graph with each ``sensitive`` variable last in its tier, if it has one."""
        names = as_list(sensitive)
        turned = [
            (parent, child)
            for tier in self.tiers
            for parent in tier
            for child in tier
            if parent in names and child not in names and self._graph.has_edge(parent, child)
        ]
        return self.edit(add=[edge[::-1] for edge in turned], remove=turned) if turned else self

    @property
    def nodes(self) -> list[Hashable]:
        """The variables, each after all of its parents."""
        return list(self._order)

    @property
    def edges(self) -> list[tuple[Hashable, Hashable]]:
        """The arrows, as (parent, child) pairs."""
        return [(parent, child) for child in self._order for parent in self.parents(child)]

    def parents(self, node: Hashable) -> list[Hashable]:
        """List the direct causes of ``node``, in causal order."""
        return self._in_order(set(self._graph.predecessors(self._known(node))))

    def descendants(self, *nodes: Hashable) -> list[Hashable]:
        """List the variables that any of ``nodes`` can reach, in causal order."""
        reached = (nx.descendants(self._graph, self._known(node)) for node in nodes)
        return self._in_order(set().union(*reached))

    def edit(self, *, add: Iterable[tuple] = (), remove: Iterable[tuple] = ()) -> "CausalGraph":
        """Return a copy with the arrows in ``remove`` taken out and those in ``add`` put in."""
        remove = dict.fromkeys(map(tuple, remove))
        for edge in remove:
            if edge not in self._graph.edges:
                raise ValueError(f"The graph has no arrow {edge[0]!r} -> {edge[1]!r} to remove.")
        kept = [edge for edge in self.edges if edge not in remove]
        return CausalGraph([*kept, *add], self._order, self.tiers)

    def to_networkx(self) -> nx.DiGraph:
        """Return a copy as a networkx graph."""
        return self._graph.copy()

    def _known(self, node: Hashable) -> Hashable:
        if node not in self._graph:
            raise ValueError(f"The graph has no variable {node!r}. {suggest(node, self._order)}")
        return node

    def _in_order(self, nodes: set[Hashable]) -> list[Hashable]:
        return [node for node in self._order if node in nodes]

    def __contains__(self, node: Hashable) -> bool:
        return node in self._graph

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, CausalGraph):
            return False
        return (self.nodes, self.edges, self.tiers) == (other.nodes, other.edges, other.tiers)

    def __hash__(self) -> int:
        return hash(tuple(self.edges))

    def __repr__(self) -> str:
        if self.tiers and self == CausalGraph.from_tiers(self.tiers):
            return f"CausalGraph.from_tiers({self.tiers!r})"
        return f"CausalGraph({self.edges!r})"


def _read(edges: Any) -> nx.DiGraph:
    if isinstance(edges, CausalGraph):
        return edges.to_networkx()
    if isinstance(edges, nx.Graph):
        if not edges.is_directed():
            raise ValueError("The graph's edges have no direction. Pass a networkx.DiGraph.")
        return nx.DiGraph(edges)
    if isinstance(edges, pd.DataFrame):
        if not {"parent", "child"} <= set(edges.columns):
            return _read_adjacency(edges)
        edges = edges[["parent", "child"]].itertuples(index=False, name=None)
    if not pd.api.types.is_list_like(edges):
        raise TypeError(f"A graph is a list of (parent, child) pairs, not {edges!r}.")
    graph = nx.DiGraph()
    for edge in edges:
        if not pd.api.types.is_list_like(edge) or len(edge) != 2 or any(map(pd.isna, edge)):
            raise ValueError(f"An arrow is a (parent, child) pair, but one is {edge!r}.")
        graph.add_edge(*edge)
    return graph


def _read_adjacency(table: pd.DataFrame) -> nx.DiGraph:
    if set(table.index) != set(table.columns):
        raise ValueError(
            "A graph table needs the columns 'parent' and 'child', or the same names on its rows "
            f"and columns. This one has the columns {listing(table.columns)}."
        )
    if not table.isin([0, 1]).all(axis=None):
        raise ValueError("An adjacency table may hold only 0 and 1.")
    return nx.from_pandas_adjacency(table.astype(int), create_using=nx.DiGraph)
