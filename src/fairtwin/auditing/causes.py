"""Where the gap between two groups comes from."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fairtwin._core.association import as_bins, correlation_ratio
from fairtwin._core.models import with_permuted
from fairtwin.analysis import GapDecomposition, decompose_gap
from fairtwin.auditing.adapter import BATCH, ModelError
from fairtwin.auditing.comparisons import SAME_DECISION, Comparison, Verdict, share_differs
from fairtwin.auditing.description import MIN_SHOWN, Description
from fairtwin.auditing.scoring import Scoring
from fairtwin.graph import CausalGraph

_AUDITED, _PREDICTED = "figure under audit", "outcome under audit"


@dataclass(frozen=True, eq=False)
class Split:
    """The parts of one pair's gap, signed so that the gap is positive.

    Attributes
    ----------
    parts : pandas.DataFrame
        The ``estimate``, ``low``, ``high``, ``share`` and ``robustness_value`` of those among the
        direct, indirect and spurious parts that the graph allows. Where there is an outcome, its
        own part is ``outcome``, and ``added`` is the rest, with ``added_low`` and ``added_high``.
        The first row is the ``total``. Without a graph, "indirect" is what the features explain.
    paths : pandas.DataFrame
        The parts of the indirect one.
    notes : list of str
        Why there are no parts, or what weakens them.
    """

    pair: Comparison
    parts: pd.DataFrame = field(default_factory=pd.DataFrame)
    paths: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: list[str] = field(default_factory=list)


class Causes:
    """Mediation analyses of the figures under audit.

    Attributes
    ----------
    graph : CausalGraph
        The user's graph up to the outcome or, without one, all the features as one tier.
    confounders : list
        Its variables that the group cannot affect.
    omitted : list
        The columns that the model reads, and the user's graph lacks.
    """

    def __init__(self, study: Description, scoring: Scoring, random_state: int) -> None:
        self._study, self._scoring, self._seed = study, scoring, random_state
        self.graph = _graph_before_outcome(study)
        affected = [*self.graph.descendants(*study.sensitive), *study.mirrors]
        self.confounders = [n for n in study.described if n in self.graph and n not in affected]
        self.omitted = _omitted_columns(study, scoring)

    def split(self, pair: Comparison, confidence: float) -> Split:
        """Split the gap in decisions, or else in amounts, of the two groups of ``pair``."""
        study, scoring, model = self._study, self._scoring, self._scoring.model
        predicted = scoring.outcome if scoring.threshold is None else scoring.truth
        frame = scoring.frame.drop(columns=[study.outcome, study.scores], errors="ignore")
        frame = frame.assign(**{_AUDITED: scoring.audited(), _PREDICTED: predicted})
        frame, graph, blanks = frame[study.groups.isin([pair.group, pair.other])], self.graph, []
        for name in study.described if model else ():
            if name in graph and share_differs(frame[name].isna(), study.groups[frame.index]):
                frame, graph = _with_missing_indicator(frame, graph, name)
                blanks.append(name)

        def figure(people: pd.DataFrame) -> pd.Series:
            if model is None:
                return people[_AUDITED]
            as_given = people.copy(deep=False)
            as_given[blanks] = scoring.frame.loc[people.index, blanks]
            return scoring.audited(model(as_given))

        # The parts depend on the baseline group, so that must not depend on who is worse off.
        baseline, moved = sorted([pair.group, pair.other], key=study.group_names.index)
        target: dict[str, Any] = {"outcome": _AUDITED}
        if model or predicted is not None:
            target = {"outcome": _PREDICTED, "model": figure}
        try:
            gap = self._decompose(frame, graph, baseline, confidence=confidence, **target)
        except ModelError:
            raise
        except ValueError as error:
            return Split(pair, notes=[str(error)])
        parts, paths = _signed_parts(gap)
        absent = ["indirect"] * paths.empty + ["spurious"] * (not self.confounders)
        notes = list(gap.notes)
        if gap.overlap["poor"].item():
            notes.append(
                f"{gap.overlap['unmatched'].item():.0%} of “{moved}” have next to no counterpart "
                f"in “{baseline}”, so the split of the gap is partly an extrapolation."
            )
        return Split(pair, parts.drop(absent), paths, notes)

    def total_effect(self, group: str) -> pd.Series | None:
        """Estimate without twins what they estimate: how a group would fare as the reference."""
        study, names = self._study, [*self.confounders, *self._study.sensitive]
        frame = study.frame[names].assign(**{_AUDITED: self._scoring.audited()})
        frame = frame[study.groups.isin([group, study.reference_group])]
        with suppress(ValueError):  # The two groups cannot be compared.
            gap = self._decompose(
                frame, CausalGraph([], names), study.reference_group, outcome=_AUDITED
            )
            return gap.effects.loc["direct"]  # With no mediators, that is the whole effect.
        return None

    def _decompose(
        self, frame: pd.DataFrame, graph: CausalGraph, baseline: str, **settings: Any
    ) -> GapDecomposition:
        """Call :func:`decompose_gap`, with the audit's groups, kinds and sampling design."""
        study = self._study
        categories: dict = {study.by: "nominal"} if study.by in graph.nodes else {}
        return decompose_gap(
            frame,
            graph=graph,
            sensitive=study.sensitive,
            reference=study.labels_of(baseline),
            kinds=categories | study.kinds,
            random_state=self._seed,
            **study.design(frame.index),
            **settings,
        )


def _signed_parts(gap: GapDecomposition) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Tabulate the effects and the paths with their shares, turned so that the gap is positive."""
    parts, paths = gap.effects[["estimate", "low", "high"]], gap.paths[["estimate", "low", "high"]]
    with suppress(ValueError):  # There is no outcome, or some of it is missing.
        added = gap.added_by_model
        parts = parts.assign(outcome=added["outcome"], added=added["estimate"])
        parts = parts.assign(added_low=added["low"], added_high=added["high"])
    if parts.at["total", "estimate"] < 0:
        ends = {"low": "high", "high": "low", "added_low": "added_high", "added_high": "added_low"}
        parts, paths = ((0 - each).rename(columns=ends)[each.columns] for each in (parts, paths))
    total = parts.at["total", "estimate"] or np.nan
    parts, paths = (each.assign(share=each["estimate"] / total) for each in (parts, paths))
    return parts.assign(robustness_value=gap.sensitivity["robustness_value"]), paths


def _graph_before_outcome(study: Description) -> CausalGraph:
    """Cut the outcome and what follows it from the graph. With none, the features are a tier."""
    if (graph := study.graph) is None:
        tiers = [study.sensitive, study.features]
        return CausalGraph.from_tiers(tiers) if study.features else CausalGraph([], study.sensitive)
    results = [name for name in (study.outcome, study.scores) if name in graph]
    graph = graph.around(results)
    later = {*results, *graph.descendants(*results)} - {*study.sensitive, *study.inputs}
    edges = [edge for edge in graph.edges if not later & set(edge)]
    tiers = [[name for name in tier if name not in later] for tier in graph.tiers]
    return CausalGraph(edges, [name for name in graph.nodes if name not in later], tiers)


def _with_missing_indicator(
    frame: pd.DataFrame, graph: CausalGraph, name: Hashable
) -> tuple[pd.DataFrame, CausalGraph]:
    """Fill a column's blanks, and flag them: to a model they are values like any other."""
    flag, frame = f"whether {name} is missing", frame.copy(deep=False)
    frame[flag], frame[name] = frame[name].isna(), frame[name].fillna(frame[name].mode()[0])
    edges = [tuple(flag if end == name else end for end in edge) for edge in graph.edges]
    tiers = [[*tier, flag] if name in tier else tier for tier in graph.tiers]
    return frame, CausalGraph([*graph.edges, *edges], [*graph.nodes, flag], tiers)


def direct_use(study: Description, scoring: Scoring) -> list[Comparison]:
    """Change only the group, into the reference group and out of it, and score people again.

    That leaves nothing to chance, so any change of anyone's score is a "difference".
    """
    reference, sizes, found = study.reference_group, study.count_people(), []
    for group in study.group_names[1:]:
        for own, other in [(group, reference), (reference, group)]:
            score, flips = (Comparison(f"direct_{name}", own, other) for name in ("score", "flips"))
            if sizes.get(group, 0) < MIN_SHOWN:
                score, flips = score.too_small(group), flips.too_small(group)
            else:
                after = _scores_in(study, scoring, own, other)
                before, weights = scoring.scores[after.index], study.weights_of(after.index)
                change = np.average(before - after, weights=weights)
                flipped = scoring.audited(before) != scoring.audited(after)
                share = np.average(flipped, weights=weights)
                verdict: Verdict = "measured" if after.equals(before) else "difference"
                score = score._replace(difference=change, verdict=verdict)
                flips = flips._replace(difference=share, verdict=verdict if share else "measured")
            if scoring.decides_alike:
                flips = flips._replace(verdict="caution", reason=SAME_DECISION)
            found += [score] if scoring.threshold is None else [score, flips]
    return found


def _scores_in(study: Description, scoring: Scoring, own: str, other: str) -> pd.Series:
    """Score one group with the labels of another's members, in every column that holds them."""
    assert scoring.model is not None
    people = scoring.frame[study.groups == own].copy(deep=False)
    donors = np.resize(np.flatnonzero(study.groups == other), len(people))
    for name in [*study.sensitive, *study.mirrors]:
        people[name] = scoring.frame[name].array.take(donors)
    scores = scoring.model(people)
    return scores.where(scoring.changed(scores), scoring.scores[people.index])


def _omitted_columns(study: Description, scoring: Scoring) -> list[Hashable]:
    """List the columns outside the graph to which the model reacts, by shuffling them."""
    model, frame = scoring.model, scoring.frame
    if model is None or study.graph is None:
        return []
    held = [*study.graph.nodes, *study.mirrors]
    outside = [name for name in study.inputs if name not in held]

    def reacts(names: list[Hashable], rows: pd.Index) -> np.ndarray:
        return scoring.changed(model(with_permuted(frame, names).loc[rows]))

    if not outside or not len(rows := frame.index[reacts(outside, frame.index)][:BATCH]):
        return []
    return [name for name in outside if reacts([name], rows).any()] or outside


def rank_proxies(study: Description) -> pd.Series:
    """Measure from 0 to 1 how well each feature alone tells some group from the rest."""
    codes = study.groups.cat.codes.to_numpy()
    weights = (
        np.ones(len(codes)) if study.weights is None else study.frame[study.weights].to_numpy(float)
    )
    flags = [1.0 * (codes == code) for code in np.flatnonzero(np.bincount(codes) >= MIN_SHOWN)]
    strengths = {}
    for name in study.features:
        bins = as_bins(study.frame[name], study.kinds.get(name) == "nominal")
        strengths[name] = max(correlation_ratio(flag, bins, weights) for flag in flags)
    found = pd.Series(strengths, name="association", dtype=float).rename_axis("column")
    return found.sort_values(ascending=False, kind="stable")
