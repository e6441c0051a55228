"""Read from a graph which columns are confounders, and which are mediators in what order."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import networkx as nx
import pandas as pd

from fairtwin._core.checks import as_list, listing, require_columns, suggest
from fairtwin._core.dummies import find_dummies
from fairtwin.analysis.blocks import as_blocks
from fairtwin.counterfactuals import Naive
from fairtwin.graph import CausalGraph

Blocks = Mapping[Hashable, Sequence[Hashable]]
#: Where a path may stand in its tier, under the name of its column in the table of paths.
PLACES = ("estimate", "if_first", "if_last")


@dataclass(frozen=True)
class Roles:
    """The columns of a mediation analysis.

    Attributes
    ----------
    confounders : list
        The variables that are not descendants of the group.
    tiers : list of dict
        The mediators from first to last. Each tier maps its paths' names to their columns.
    dummies : list of list
        The sets of dummy columns that together encode one nominal variable.
    """

    confounders: list[Hashable]
    tiers: list[dict[Hashable, list[Hashable]]]
    dummies: list[list[Hashable]]

    @cached_property
    def columns(self) -> list[Hashable]:
        """The confounders, and then the mediators."""
        blocks = (block for tier in self.tiers for block in tier.values())
        return [*self.confounders, *(name for block in blocks for name in block)]

    def steps(self, place: str = "estimate") -> dict[Hashable, tuple[list, list]]:
        """Give the columns that are adjusted for before and after each path is added.

        ``place`` puts the path where it is listed in its tier, or ``"if_first"``, or ``"if_last"``.
        """
        steps, listed = {}, list(self.confounders)
        for tier in self.tiers:
            earlier, mediators = listed, [name for members in tier.values() for name in members]
            for block, members in tier.items():
                others = [*earlier, *(name for name in mediators if name not in members)]
                before = {"estimate": listed, "if_first": earlier, "if_last": others}[place]
                steps[block], listed = (before, [*before, *members]), [*listed, *members]
        return steps

    @classmethod
    def read(
        cls, frame: pd.DataFrame, graph: CausalGraph, naive: Naive, blocks: Blocks, split: bool
    ) -> Self:
        """Assign the roles. Unless ``split``, a tier's mediators outside ``blocks`` are joined."""
        for name in naive.groups_.columns:
            if name not in graph:
                hint = suggest(name, graph.nodes)
                raise ValueError(f"The sensitive column {name!r} is not in the graph. {hint}")
        sensitive = [name for name in [*naive.groups_.columns, *naive.mirrors_] if name in graph]
        outcome = [name for name in as_list(naive.outcome) if name in graph]
        graph = graph.around(sensitive).around(outcome)
        ignored = {*sensitive, *outcome, *graph.descendants(*outcome)}
        affected = graph.descendants(*sensitive)
        mediators = [name for name in affected if name not in ignored]
        confounders = [name for name in graph.nodes if name not in {*ignored, *mediators}]
        require_columns(frame, [*confounders, *mediators])
        named = {name for members in blocks.values() for name in as_list(members)}
        dummies = find_dummies(frame, [name for name in mediators if name not in named])
        gathered = as_blocks(mediators, {**{_title(each): each for each in dummies}, **blocks})
        tiers = _in_tiers(gathered, graph)
        if not split:
            tiers = [_joined(tier, blocks) for tier in tiers]
        for names in [confounders, *(gathered.get(block, []) for block in blocks)]:
            dummies += find_dummies(frame, names)
        return cls(confounders, tiers, dummies)


def _in_tiers(blocks: dict[Hashable, list[Hashable]], graph: CausalGraph) -> list[dict]:
    """Sort the blocks topologically. Arrows within one of the graph's tiers imply no order."""
    block_of = {name: block for block, members in blocks.items() for name in members}
    peers = {(a, b) for tier in graph.tiers for a in tier for b in tier}
    order = nx.empty_graph(blocks, nx.DiGraph)
    order.add_edges_from(
        (block_of[a], block_of[b])
        for a, b in graph.edges
        if a in block_of and b in block_of and block_of[a] != block_of[b] and (a, b) not in peers
    )
    if not nx.is_directed_acyclic_graph(order):
        raise ValueError(
            f"The blocks {listing(edge[0] for edge in nx.find_cycle(order))} each cause the next, "
            "so they have no order. Put the mediators that lie between into one block."
        )
    return [
        {block: members for block, members in blocks.items() if block in generation}
        for generation in nx.topological_generations(order)
    ]


def _joined(tier: dict[Hashable, list[Hashable]], named: Blocks) -> dict[Hashable, list[Hashable]]:
    """Make one path of a tier's mediators that are in no ``named`` block."""
    rest = [name for block, members in tier.items() if block not in named for name in members]
    kept = {block: members for block, members in tier.items() if block in named}
    return {**kept, _title(rest): rest} if rest else kept


def _title(names: Sequence[Hashable]) -> Hashable:
    return names[0] if len(names) == 1 else ", ".join(map(str, names))
