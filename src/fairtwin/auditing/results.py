"""The tables and findings of an audit."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from fairtwin.analysis import Diagnostics
from fairtwin.auditing.description import Description
from fairtwin.auditing.findings import Finding, find
from fairtwin.auditing.group_stage import GroupResults
from fairtwin.auditing.scoring import Scoring
from fairtwin.auditing.twin_stage import TwinResults


class Parts(NamedTuple):
    """The stages of an audit, from which its tables and figures are drawn."""

    study: Description
    scoring: Scoring
    groups: dict[str, GroupResults]
    twins: TwinResults | None


class Results:
    """The tables and findings that the stages give. :class:`Audit` adds the ways to show them."""

    def __init__(
        self, title: str, settings: dict[str, Any], notes: list[str], parts: Parts
    ) -> None:
        self.title, self.settings, self.notes, self.parts = title, settings, notes, parts
        self._study, self._scoring, self._groups, self._twins = parts

    @cached_property
    def findings(self) -> list[Finding]:
        """The results in plain words."""
        return find(*self.parts)

    @property
    def groups(self) -> pd.DataFrame:
        """Each rate in each group: ``estimate``, ``low``, ``high``, ``n`` and ``too_small``."""
        return by_model({name: each.shown(True).rates for name, each in self._groups.items()})

    @property
    def gaps(self) -> pd.DataFrame:
        """The widest difference between two groups in each rate, with its interval."""
        return by_model({name: each.gaps for name, each in self._groups.items()})

    @property
    def means(self) -> pd.DataFrame:
        """Each group's mean ``score``, and its ``outcome_rate`` with an interval."""
        return by_model({name: each.shown(True).means for name, each in self._groups.items()})

    @property
    def calibration(self) -> pd.DataFrame:
        """The same by band of scores. It is empty unless the scores are probabilities."""
        return by_model({name: each.calibration for name, each in self._groups.items()})

    @property
    def method(self) -> str | None:
        """The method behind the findings, intervals, decomposition, flips and diagnostics."""
        return self._twins.method if self._twins else None

    @property
    def twins(self) -> dict[str, pd.DataFrame]:
        """For each method, the twins of the judged people outside the reference group."""
        twins = self._twins.twins if self._twins else {}
        return {name: each.set_axis(self._study.rows(each.index)) for name, each in twins.items()}

    @property
    def counterfactual(self) -> pd.DataFrame:
        """:func:`~fairtwin.metrics.counterfactual_metrics` by model and method, groups pooled."""
        return self._twins.metrics if self._twins else pd.DataFrame()

    @property
    def counterfactual_by_group(self) -> pd.DataFrame:
        """The same for each moved group, beside its size and mean scores."""
        return self._twins.by_group if self._twins else pd.DataFrame()

    @property
    def decomposition(self) -> pd.DataFrame:
        """Each moved group's mean change of score, as a direct effect and a term per variable."""
        steps = self._twins.decompositions if self._twins else {}
        groups = self._study.groups
        return by_model(
            {name: each.terms.groupby(groups, observed=True).mean() for name, each in steps.items()}
        )

    @property
    def diagnostics(self) -> Diagnostics | None:
        """The checks of :func:`~fairtwin.analysis.diagnose`. Naive twins have none."""
        found = self._twins.diagnostics if self._twins else None
        if found is None:
            return None
        rows = self._study.rows(found.ranks.index)
        outside, ranks = found.outside_support.set_axis(rows), found.ranks.set_axis(rows)
        return replace(found, outside_support=outside, ranks=ranks)

    @cached_property
    def flips(self) -> pd.DataFrame:
        """The people whose twin gets another decision, with the largest change first.

        They are indexed by model and by row: its label in a frame, or its number in a file. Each
        column that can move stands beside the twin's value.
        """
        if self._twins is None:
            return pd.DataFrame()
        study, threshold, tables = self._study, self._scoring.threshold, {}
        people, twins = self._twins.people, self._twins.twins[self._twins.method]
        for model, steps in self._twins.decompositions.items():
            flipped = (steps.score > threshold) != (steps.twin_score > threshold)
            rows = (
                (steps.twin_score - steps.score)[flipped].abs().sort_values(ascending=False).index
            )
            parts = [study.groups, steps.score, steps.twin_score]
            for name in steps.terms.columns[1:]:
                parts += [people[name].rename(f"own {name}"), twins[name].rename(f"twin's {name}")]
            table = pd.concat([part.loc[rows] for part in parts], axis=1)
            tables[model] = table.set_axis(study.rows(rows).to_flat_index().rename("row"))
        return by_model(tables)


def by_model(tables: Mapping[str, pd.DataFrame | None]) -> pd.DataFrame:
    """Stack each model's table, if it has one."""
    given = {name: table for name, table in tables.items() if table is not None}
    return pd.concat(given, names=["model"]) if given else pd.DataFrame()
