"""The result of an audit: its tables, and the ways to show and save it."""

import html
import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairtwin.analysis import Diagnostics
from fairtwin.auditing.findings import MODEL_NAMES, Finding, find
from fairtwin.auditing.groups import GroupResults
from fairtwin.auditing.scoring import Scoring
from fairtwin.auditing.study import Study
from fairtwin.auditing.twins import TwinResults
from fairtwin.files.output import atomic_write, require_writable

_TABLES = ["groups", "gaps", "means", "calibration", "counterfactual", "counterfactual_by_group"]


class Parts(NamedTuple):
    """The stages of an audit, from which its tables and figures are drawn."""

    study: Study
    scoring: Scoring
    groups: dict[str, GroupResults]
    twins: TwinResults | None


class Audit:
    """What :func:`fairtwin.audit` found.

    Tables are indexed first by model: ``"model"``, ``"scores"``, or the baselines ``"aware"`` and
    ``"unaware"``. Those about twins are empty if there are none. Intervals are at 95%.

    Attributes
    ----------
    title : str
        The report's heading.
    settings : dict
        What was asked, of which data.
    notes : list of str
        What was left out, tidied or approximated.
    parts : Parts
        The intermediate results, which hold individual rows.
    """

    def __init__(self, title: str, settings: dict[str, Any], parts: Parts) -> None:
        self.title, self.settings, self.parts = title, settings, parts
        self.notes = parts.study.notes
        self._study, self._scoring, self._groups, self._twins = parts

    @cached_property
    def findings(self) -> list[Finding]:
        """The results in plain words."""
        return find(*self.parts)

    @property
    def groups(self) -> pd.DataFrame:
        """Each rate in each group: ``estimate``, ``low``, ``high``, ``n`` and ``too_small``."""
        return _by_model({name: each.rates for name, each in self._groups.items()})

    @property
    def gaps(self) -> pd.DataFrame:
        """The widest difference between two groups in each rate, with its interval."""
        return _by_model({name: each.gaps for name, each in self._groups.items()})

    @property
    def means(self) -> pd.DataFrame:
        """Each group's mean ``score``, and its ``outcome_rate`` with an interval."""
        return _by_model({name: each.means for name, each in self._groups.items()})

    @property
    def calibration(self) -> pd.DataFrame:
        """The same by band of scores. It is empty unless the scores are probabilities."""
        return _by_model({name: each.calibration for name, each in self._groups.items()})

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
        return _by_model({name: each.terms.groupby(groups).mean() for name, each in steps.items()})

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
        return _by_model(tables)

    def to_dict(self, *, include_rows: bool = False) -> dict[str, Any]:
        """Gather the results as plain values, with each table as a list of records.

        An undefined number is ``None``. ``flips`` is there only with ``include_rows``.
        """
        tables = {name: getattr(self, name) for name in _TABLES}
        terms = self.decomposition.rename_axis(columns="term")
        tables["decomposition"] = terms.stack().to_frame("mean") if len(terms) else terms
        tables["diagnostics"] = self.diagnostics.table if self.diagnostics else pd.DataFrame()
        if include_rows:
            tables["flips"] = self.flips
        records = {name: table.reset_index().to_dict("records") for name, table in tables.items()}
        findings = [finding._asdict() for finding in self.findings]
        words = {"title": self.title, "findings": findings, "notes": self.notes}
        return _plain(words | {"method": self.method} | records | {"settings": self.settings})

    def to_json(
        self, path: str | PathLike[str] | None = None, *, include_rows: bool = False
    ) -> str:
        """Return :meth:`to_dict` as JSON, and write it to ``path`` if that is given."""
        text = json.dumps(self.to_dict(include_rows=include_rows), indent=1, ensure_ascii=False)
        return _save(text + "\n", path, [".json"])

    def to_html(
        self, path: str | PathLike[str] | None = None, *, include_rows: bool = False
    ) -> str:
        """Return the report as one self-contained page, and write it to ``path`` if that is given.

        It holds nobody's own row, unless ``include_rows`` asks for those whose decision flips.
        """
        from fairtwin.auditing.report import render

        return _save(render(self, include_rows), path, [".html", ".htm"])

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="{html.escape(self.title)}" srcdoc="{html.escape(self.to_html())}" '
            'style="width: 100%; height: 42rem; border: 1px solid #ccc"></iframe>'
        )

    def __repr__(self) -> str:
        lines, model = [self.title], None
        for finding in self.findings:
            if finding.model != model and (model is None or model in MODEL_NAMES):
                model = finding.model
                lines += ["", MODEL_NAMES[model]] if model in MODEL_NAMES else [""]
            aside = " (Within chance.)" if finding.status == "unclear" else ""
            lines.append(f"- {finding.headline}{aside}")
        if self.notes:
            lines += ["", "Notes", *(f"- {note}" for note in self.notes)]
        return "\n".join(lines)


def _by_model(tables: Mapping[str, pd.DataFrame | None]) -> pd.DataFrame:
    given = {name: table for name, table in tables.items() if table is not None}
    return pd.concat(given, names=["model"]) if given else pd.DataFrame()


def _plain(value: Any) -> Any:
    """Reduce a value to what JSON can hold."""
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def _save(text: str, path: str | PathLike[str] | None, suffixes: list[str]) -> str:
    if path is not None:
        with atomic_write(require_writable(path, suffixes)) as draft:
            draft.write_text(text, encoding="utf-8")
    return text
