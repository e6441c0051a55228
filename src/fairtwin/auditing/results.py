"""An audit's results: as sentences and tables, as JSON, as a page and as text."""

import html
import json
from collections.abc import Hashable
from copy import copy
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from fairtwin._core.checks import plain
from fairtwin.analysis import Diagnostics, Explanation
from fairtwin.auditing.causes import rank_proxies
from fairtwin.auditing.comparisons import MIN_BAND, Comparison, quarters, widest
from fairtwin.auditing.evidence import Evidence
from fairtwin.auditing.findings import Finding, Summary, find, summarise
from fairtwin.auditing.twins import EVERYONE
from fairtwin.files import atomic_write, require_writable
from fairtwin.metrics import calibration_curves

_TABLES = ["comparisons", "gaps", "calibration", "split", "quarters", "by"]
_TABLES += ["counterfactual", "counterfactual_by_group", "flip_shares"]


class Audit:
    """What :func:`fairtwin.audit` found.

    Most tables are indexed first by what was audited: ``"model"``, ``"scores"`` or ``"outcome"``.
    A table that does not apply is empty. Intervals are at 95%, and those of pairs of groups hold
    for all pairs at once.

    Attributes
    ----------
    title : str
        The report's heading.
    settings : dict
        What was asked, of which data.
    notes : list of str
        What was left out, tidied or approximated.
    GAPS : dict
        For each row of :attr:`gaps`, the measures in :attr:`comparisons` that it is the widest of.
    """

    GAPS: ClassVar = {
        "demographic_parity": ["selection_rate"],
        "equal_opportunity": ["true_positive_rate"],
        "false_positive_rate": ["false_positive_rate"],
        "mean_score": ["mean_score"],
        "mean_error": ["mean_error"],
        "equalized_odds": ["true_positive_rate", "false_positive_rate"],
    }

    def __init__(
        self, title: str, settings: dict[str, Any], notes: list[str], evidence: Evidence
    ) -> None:
        self.title, self.settings, self.notes, self._found = title, settings, notes, evidence
        self._study, self._scoring, self._twins = evidence.study, evidence.scoring, evidence.twins
        self._include_rows = True

    @cached_property
    def summary(self) -> dict[str, Summary]:
        """``who`` is worse off, ``how_much``, ``how_sure`` that is, and ``through`` what."""
        return {self._scoring.source: summarise(self._found)}

    @cached_property
    def findings(self) -> list[Finding]:
        """Each result in plain words."""
        return find(self._found)

    @property
    def comparisons(self) -> pd.DataFrame:
        """The records behind every sentence and gate, by ``measure``, ``group`` and ``other``.

        ``difference`` is the group's ``value`` less ``other_value``, with ``low`` and ``high``, and
        ``ratio`` their quotient. The ``verdict`` is a finding's status, and ``reason`` says why
        there is no interval, or no figure to trust.
        """
        pairs = [pair for each in self._found.measures.values() for pair in each.pairs.values()]
        return pd.DataFrame([*pairs, *self._found.changes]).set_index(["measure", "group", "other"])

    @property
    def by(self) -> pd.DataFrame:
        """The main comparisons again, within each ``category`` of the column ``by``."""
        rows = [
            (category, *pair)
            for category, measures in self._found.by.items()
            for each in measures.values()
            for pair in each.known
        ]
        table = pd.DataFrame(rows, columns=["category", *Comparison._fields])
        return table.set_index(["category", "measure", "group", "other"])

    @property
    def split(self) -> pd.DataFrame:
        """The parts of the gap of the summary's pair, by :func:`~fairtwin.analysis.decompose_gap`.

        The ``total`` is the mean of the group named in ``higher`` less that of the one in
        ``lower``. Each part has a ``share`` of it, and may have a ``robustness_value``, the
        ``outcome``'s own part, and what the predictions ``added``.
        """
        if (split := self._found.split) is None:
            return pd.DataFrame()
        paths = split.paths.rename(lambda name: f"through {name}")
        table, pair = pd.concat([split.parts, paths]).rename_axis("part"), split.pair
        if len(table):
            names = [pair.group, pair.other]
            table[["higher", "lower"]] = names if pair.difference > 0 else names[::-1]
        return table

    @property
    def quarters(self) -> pd.DataFrame:
        """For recorded amounts, each group's share of the people in each quarter of them."""
        is_payroll = "median" in self._found.measures
        return quarters(self._study, self._scoring.scores) if is_payroll else pd.DataFrame()

    @property
    def groups(self) -> pd.DataFrame:
        """Each measure's ``estimate``, ``low``, ``high``, ``n`` and ``too_small``, by group."""
        return self._of_source(pd.concat(self._by_group(), names=["metric"]))

    @property
    def means(self) -> pd.DataFrame:
        """Each group's mean ``score``, and its mean outcome, ``outcome_rate``, with limits."""
        shown = self._by_group()
        scores = shown.get("mean_score", shown[self._found.subject])
        table = shown.get("mean_outcome", scores.assign(estimate=np.nan, low=np.nan, high=np.nan))
        table = table.rename(columns={"estimate": "outcome_rate"})
        table.insert(0, "score", scores["estimate"])
        table = table.assign(people=self._study.groups.value_counts(), score_error=0.0)
        return self._of_source(table)

    @property
    def impact(self) -> pd.DataFrame:
        """Each group's ``rate`` of welcome decisions, and its ratios to other groups' rates.

        ``to_highest`` is the impact ratio, as the four-fifths rule takes it. ``estimate`` is the
        ratio to the reference group's rate. Each has its limits.
        """
        if (rates := self._found.measures.get(self._found.welcomed)) is None:
            return pd.DataFrame()
        shown = self._by_group()[self._found.welcomed]
        table = shown[["estimate"]].rename(columns={"estimate": "rate"})
        for other, columns in [
            (self._study.reference_group, ["estimate", "low", "high"]),
            (rates.highest, ["to_highest", "to_highest_low", "to_highest_high"]),
        ]:
            pairs = [rates.pairs.get((group, other)) for group in table.index]
            table[columns[0]] = table["rate"] / (table.at[other, "rate"] or np.nan)
            table[columns[1:]] = [p.ratio_limits if p else (np.nan,) * 2 for p in pairs]
        return self._of_source(table.assign(too_small=shown["too_small"]))

    @property
    def gaps(self) -> pd.DataFrame:
        """The widest difference between two groups in each measure, with its interval."""
        measures = self._found.measures
        found = {
            gap: widest(measures[name] for name in names)
            for gap, names in self.GAPS.items()
            if names[0] in measures
        }
        return self._of_source(pd.DataFrame.from_dict(found, orient="index").rename_axis("gap"))

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """The rate of outcomes by group and band of scores, if the scores are probabilities."""
        study, scoring, outcome = self._study, self._scoring, self._scoring.outcome
        if outcome is None or scoring.positive is None or "calibration" not in self._found.measures:
            return pd.DataFrame()
        in_large_group = study.groups.map(study.count_people()).astype(int) >= MIN_BAND
        if (rows := outcome[in_large_group].dropna().index).empty:
            return pd.DataFrame()
        bands = calibration_curves(
            outcome[rows],
            scoring.scores[rows],
            sensitive_features=study.groups[rows],
            sample_weight=study.weights_of(rows),
        )
        return self._of_source(bands[bands["n"] >= MIN_BAND])

    @cached_property
    def proxies(self) -> pd.Series:
        """How well each feature alone tells the groups apart, from 0 to 1, strongest first."""
        return rank_proxies(self._study)

    @property
    def method(self) -> str | None:
        """The method behind the twins' findings, decomposition, flips and diagnostics."""
        return self._twins.name if self._twins else None

    @cached_property
    def twins(self) -> dict[str, pd.DataFrame]:
        """For each method, one twin of each person outside the reference group."""
        return {name: self._twins.of(name) for name in self._twins.methods} if self._twins else {}

    @property
    def counterfactual(self) -> pd.DataFrame:
        """:func:`~fairtwin.metrics.counterfactual_metrics` by method, with the groups pooled."""
        return self._of_source(self._twins and self._twins.metrics.xs(EVERYONE, level="group"))

    @property
    def counterfactual_by_group(self) -> pd.DataFrame:
        """The same for each moved group, beside its size and mean scores."""
        if self._twins is None:
            return pd.DataFrame()
        table = self._twins.metrics["estimate"].drop(EVERYONE, level="group").unstack(sort=False)
        own = self._found.measures["mean_score"].table.loc[table.index.get_level_values("group")]
        table.insert(0, "twin_score", own["estimate"].to_numpy() + table["demographic_parity"])
        table.insert(0, "score", own["estimate"].to_numpy())
        table.insert(0, "n", own["rows"].to_numpy(dtype=int))
        return self._of_source(table.rename_axis(columns=None))

    @property
    def decomposition(self) -> pd.DataFrame:
        """Each moved group's mean change of score, by the input of the model that carries it.

        The terms are Shapley values, so they do not depend on the order of the variables.
        """
        return self._of_source(self._twins and self._twins.decomposition)

    @property
    def diagnostics(self) -> Diagnostics | None:
        """The checks of :func:`~fairtwin.analysis.diagnose`. Naive twins have none."""
        if self._twins is None or (found := self._twins.diagnostics) is None:
            return None
        outside, ranks = map(self._study.as_in_table, (found.outside_support, found.ranks))
        return replace(found, outside_support=outside, ranks=ranks)

    @property
    def flip_shares(self) -> pd.DataFrame:
        """Each moved group's share of flips, as :func:`~fairtwin.analysis.flip_bounds` gives it.

        With refits, the columns of :func:`~fairtwin.analysis.placebo_flips` are filled in too.
        """
        twins = None if self._scoring.threshold is None else self._twins
        return self._of_source(twins and twins.flip_shares)

    @cached_property
    def flips(self) -> pd.DataFrame:
        """The people whose ``flip_probability`` is at least 0.05, the likeliest first.

        Each ``row`` is a label in a frame, or a number in a file. ``twin_score`` is the mean over
        their twins. Each column that can move stands beside its value for a twin who gets the
        other decision.
        """
        twins = None if self._scoring.threshold is None else self._twins
        return self._of_source(twins and twins.list_flips())

    def explain(self, row: Hashable, *, n_resamples: int = 50) -> Explanation:
        """Do as :func:`~fairtwin.analysis.explain` for one row."""
        if self._twins is None:
            raise ValueError("This audit has no twins, so there is nobody to explain.")
        if self._scoring.threshold is None:
            raise ValueError(
                "There is no decision to explain. Set `threshold` to the score that decides."
            )
        return self._twins.explain(row, n_resamples)

    def to_dict(self, *, include_rows: bool = False) -> dict[str, Any]:
        """Gather the results as plain values, with each table as a list of records.

        An undefined number is ``None``. ``flips``, and figures for under five people, are there
        only with ``include_rows``.
        """
        tables = {name: getattr(self, name) for name in _TABLES}
        shared = copy(self)
        shared._include_rows = include_rows
        tables |= {"groups": shared.groups, "means": shared.means, "impact": shared.impact}
        tables["proxies"] = self.proxies.to_frame()
        terms = self.decomposition.rename_axis(columns="term")
        tables["decomposition"] = terms.stack().to_frame("mean") if len(terms) else terms
        tables["diagnostics"] = self.diagnostics.table if self.diagnostics else pd.DataFrame()
        if include_rows:
            tables["flips"] = self.flips
        records = {name: table.reset_index().to_dict("records") for name, table in tables.items()}
        findings = [finding._asdict() for finding in self.findings]
        summary = [{"model": name} | each._asdict() for name, each in self.summary.items()]
        words = {"title": self.title, "summary": summary, "findings": findings, "notes": self.notes}
        return _for_json(words | {"method": self.method} | records | {"settings": self.settings})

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

        It holds no cell of the table but the names of groups and categories, unless
        ``include_rows`` asks for the people whose decision may flip.
        """
        from fairtwin.auditing.report import render  # Loads matplotlib.

        return _save(render(self, self._found, include_rows), path, [".html", ".htm"])

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="{html.escape(self.title)}" srcdoc="{html.escape(self.to_html())}" '
            'style="width: 100%; height: 42rem; border: 1px solid #ccc"></iframe>'
        )

    def __repr__(self) -> str:
        (summary,) = self.summary.values()
        lines, findings = [self.title, "", *summary], []
        for finding in self.findings[1:]:
            aside = {"unclear": " (Within chance.)", "caution": f" {finding.detail}"}
            if finding.headline not in " ".join(summary):
                findings.append(finding.headline + aside.get(finding.status, ""))
        for heading, items in [("Further findings", findings), ("Notes", self.notes)]:
            lines += ["", heading, *(f"- {item}" for item in items)] if items else []
        return "\n".join(lines)

    def _by_group(self) -> dict[str, pd.DataFrame]:
        """Give each measure's table. Where there are decisions, groups are sorted by name."""
        tables = {name: m.shown(self._include_rows) for name, m in self._found.measures.items()}
        if not self._include_rows:
            tables.pop("median", None)  # It is one person's own value, and so are its limits.
        if self._scoring.threshold is None:
            return tables
        return {name: table.sort_index() for name, table in tables.items()}

    def _of_source(self, table: pd.DataFrame | None) -> pd.DataFrame:
        if table is None or not len(table.columns):
            return pd.DataFrame()
        return pd.concat({self._scoring.source: table}, names=["model"])


def _for_json(value: Any) -> Any:
    """Reduce a value to what JSON can hold."""
    if isinstance(value, dict):
        return {str(key): _for_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(each) for each in value]
    value = plain(value)
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def _save(text: str, path: str | PathLike[str] | None, suffixes: list[str]) -> str:
    if path is not None:
        with atomic_write(require_writable(path, suffixes)) as draft:
            draft.write_text(text, encoding="utf-8")
    return text
