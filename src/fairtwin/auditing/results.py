"""The tables and findings of an audit."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from fairtwin.analysis import Diagnostics, Explanation
from fairtwin.auditing.description import Description
from fairtwin.auditing.findings import Finding, find
from fairtwin.auditing.group_stage import GroupResults, rank_proxies
from fairtwin.auditing.individuals import explain_row, list_flips
from fairtwin.auditing.scoring import Scoring
from fairtwin.auditing.summary import Summary, summarise
from fairtwin.auditing.twin_stage import EVERYONE, TwinResults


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
        return find(*self.parts, tested=self.settings["n_resamples"] > 0)

    @cached_property
    def summary(self) -> dict[str, Summary]:
        """For each model: ``who`` is worse off, ``how_much``, ``how_sure`` and ``through`` what."""
        return {
            model: summarise(*self.parts, model, self.settings["welcome"], self.proxies)
            for model in self._groups
        }

    @property
    def impact(self) -> pd.DataFrame:
        """Each group's ``rate`` of welcome decisions, and its ratio to the reference group's.

        ``to_highest`` is its ratio to the highest rate, as the four-fifths rule takes it.
        """
        return by_model({name: each.shown(True).impact for name, each in self._groups.items()})

    @cached_property
    def proxies(self) -> pd.Series:
        """How well each feature alone tells the groups apart, from 0 to 1, strongest first."""
        return rank_proxies(self._study)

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
        """Each group's mean ``score``, and its mean outcome, ``outcome_rate``, with limits."""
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
        """For each method, one twin of each judged person outside the reference group."""
        twins = self._twins.twins if self._twins else {}
        return {
            name: self._study.restored(each).set_axis(self._study.rows(each.index))
            for name, each in twins.items()
        }

    @property
    def counterfactual(self) -> pd.DataFrame:
        """:func:`~fairtwin.metrics.counterfactual_metrics` by model and method, groups pooled."""
        return self._twins.metrics.xs(EVERYONE, level="group") if self._twins else pd.DataFrame()

    @property
    def counterfactual_by_group(self) -> pd.DataFrame:
        """The same for each moved group, beside its size and mean scores."""
        return self._twins.by_group if self._twins else pd.DataFrame()

    @property
    def decomposition(self) -> pd.DataFrame:
        """Each moved group's mean change of score, as a direct effect and a term per variable.

        The terms are Shapley values, so they do not depend on the order of the variables.
        """
        steps = self._twins.decompositions if self._twins else {}
        groups = self._study.groups.to_frame()
        return by_model(
            {
                name: replace(each, groups=groups.loc[each.terms.index]).by_group()
                for name, each in steps.items()
            }
        )

    @property
    def diagnostics(self) -> Diagnostics | None:
        """The checks of :func:`~fairtwin.analysis.diagnose`. Naive twins have none."""
        found = self._twins.diagnostics if self._twins else None
        if found is None:
            return None
        labels = self._study.labels[self._study.labels.isin(found.ranks.index)]
        outside, ranks = (
            each.loc[labels].set_axis(labels.index) for each in (found.outside_support, found.ranks)
        )
        return replace(found, outside_support=outside, ranks=ranks)

    @property
    def flip_shares(self) -> pd.DataFrame:
        """Each moved group's share of flips, beside its bounds and the share in a placebo.

        The columns are those of :func:`~fairtwin.analysis.flip_bounds` and
        :func:`~fairtwin.analysis.placebo_flips`.
        """
        found = self._twins.flips if self._twins else None
        return pd.DataFrame() if found is None else found

    @cached_property
    def flips(self) -> pd.DataFrame:
        """The people whose ``flip_probability`` is at least 0.05, the likeliest first.

        They are indexed by model and by row: its label in a frame, or its number in a file.
        ``twin_score`` is the mean over their twins. Each column that can move stands beside its
        value for a typical twin who gets the other decision.
        """
        if self._twins is None or self._scoring.threshold is None:
            return pd.DataFrame()
        return by_model(list_flips(self._study, self._scoring, self._twins))

    def explain(
        self, row: Hashable, model: str | None = None, *, n_resamples: int = 50
    ) -> Explanation:
        """Do as :func:`~fairtwin.analysis.explain` for one row. The first model is the default."""
        if self._twins is None:
            raise ValueError("This audit has no twins, so there is nobody to explain.")
        settings = {"n_resamples": n_resamples, "random_state": self.settings["random_state"]}
        return explain_row(self._study, self._scoring, self._twins, row, model, **settings)


def by_model(tables: Mapping[str, pd.DataFrame | None]) -> pd.DataFrame:
    """Stack each model's table, if it has one."""
    given = {name: table for name, table in tables.items() if table is not None}
    return pd.concat(given, names=["model"]) if given else pd.DataFrame()
