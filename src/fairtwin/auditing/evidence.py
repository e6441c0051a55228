"""All that an audit measured, with its notes and its settings."""

import hashlib
from collections.abc import Iterator
from math import isnan
from typing import Any

import pandas as pd

from fairtwin._core.checks import listing
from fairtwin._core.outcomes import effective_size
from fairtwin._core.outliers import describe_outliers
from fairtwin._core.progress import step
from fairtwin.auditing.causes import Causes, Split, direct_use
from fairtwin.auditing.comparisons import Comparison, by_category, further_measures, main_measures
from fairtwin.auditing.description import MIN_SHOWN, Description
from fairtwin.auditing.scoring import Scoring
from fairtwin.auditing.twins import MIN_GROUP, Twins, usable_rows
from fairtwin.auditing.words import Words


class Evidence:
    """Every measurement of one audit, which is made when this is.

    Attributes
    ----------
    measures : dict
        Each measure by name.
    subject : str
        The name of the main one.
    welcomed : str
        The name of the rate of the decisions that people want.
    by : dict
        The main measures again, within each category.
    split : Split or None
        The parts of the main gap.
    direct : list of Comparison
        What changing only the group does to the model's scores.
    """

    def __init__(
        self,
        study: Description,
        scoring: Scoring,
        methods: list[str],
        welcome: bool | None,
        refits: dict[str, Any],
        progress: bool,
    ) -> None:
        sizes = study.count_people()
        if sizes.iloc[0] < MIN_SHOWN or sizes.iloc[1:].max() < MIN_SHOWN:
            raise ValueError(
                f"An audit needs {MIN_SHOWN} or more people, or clusters, in the reference group "
                f"and in another, but the sizes are {sizes.to_dict()}. Add rows, or merge groups."
            )
        self.study, self.scoring, self.welcome = study, scoring, welcome
        self.words = Words(study, scoring)
        self.measures = main_measures(study, scoring, study.frame.index)
        self.measures |= further_measures(study, scoring)
        self.subject = next(iter(self.measures))
        self.welcomed = "rejection_rate" if welcome is False else "selection_rate"
        self.by = {} if study.by is None else by_category(study, scoring)
        self.causes = Causes(study, scoring, refits["random_state"])
        self.split: Split | None = None
        pair, can_split = self.lead(self.subject), study.graph or not scoring.model
        if pair and pair.verdict != "caution" and study.described and can_split:
            if study.graph is None:
                study.columns.require_no_missing_codes(study.frame[study.features])
            with step("Splitting the gap", progress):
                self.split = self.causes.split(pair, self.measures[self.subject].level)
        self.direct = direct_use(study, scoring) if scoring.model else []
        self.twins: Twins | None = None
        if scoring.model and len(usable_rows(study)):
            with step("Building twins", progress):
                self.twins = Twins(study, scoring, self.causes, methods, refits)

    @property
    def knows_direct_part(self) -> bool:
        """Whether the direct part is read off a model that reads only the graph's columns."""
        return self.scoring.model is not None and not self.causes.omitted

    @property
    def reads_group(self) -> bool:
        """Whether changing only the group changes anyone's score."""
        return any(each.verdict == "difference" for each in self.direct)

    @property
    def changes(self) -> list[Comparison]:
        """The comparisons of people with themselves in another group."""
        return [*self.direct, *(self.twins.comparisons if self.twins else [])]

    def lead(self, measure: str) -> Comparison | None:
        """Pick the pair to speak of in one measure."""
        return self.measures[measure].lead(self.study.reference_group, self.welcome is not False)

    def lead_twins(self, measure: str) -> Comparison:
        """Pick a group to set beside its twins: one of a clear gap, or else the most changed."""
        lead, reference = self.lead(self.subject), self.study.reference_group
        named = {lead.group, lead.other} if lead and lead.verdict == "difference" else set()

        def rank(pair: Comparison) -> tuple:
            changes = pair.difference != 0 or pair.verdict == "difference"
            return changes, pair.other == reference, pair.group in named, abs(pair.difference)

        pairs = (each for each in self.changes if each.measure == measure)
        return max((each for each in pairs if not isnan(each.difference)), key=rank)

    def within_categories(self) -> list[Comparison]:
        """List each category's comparisons with the reference group."""
        pairs = (pair for measures in self.by.values() for pair in measures[self.subject].known)
        return [pair for pair in pairs if pair.other == self.study.reference_group]

    def notes(self) -> Iterator[str]:
        """Note what was left out, and what a user may have got wrong."""
        study, scoring = self.study, self.scoring
        sizes, outcome = study.count_people(), scoring.outcome
        yield from [*study.notes, *scoring.notes]
        if len(small := sizes.index[sizes < MIN_SHOWN]):
            yield (
                f"There are fewer than {MIN_SHOWN} people in {listing(small)}. Figures would say "
                "too much about them, so they are in no comparison."
            )
        if scoring.model and len(small := sizes.index[sizes < MIN_GROUP]):
            yield f"Twins need {MIN_GROUP} people in each group, which {listing(small)} lacks."
        if (
            weights := study.weights_of(study.frame.index)
        ) is not None and not scoring.per_exposure:
            yield (
                f"Rows are weighted by {study.weights!r}. They are as precise as "
                f"{effective_size(weights):,.0f} equal rows would be."
            )
        if outcome is not None and outcome.hasnans:
            yield (
                f"{outcome.isna().sum():,} of {len(outcome):,} people have no {study.outcome!r}. "
                "They count in the decisions and scores, but not where those are set against the "
                "outcome."
            )
        if scoring.positive is not None and scoring.scores.corr(outcome) < 0:
            yield (
                f"People whose outcome is {scoring.positive!r} score lower on average than the "
                "rest. Check that this is the outcome that a high score predicts."
            )
        if (
            study.by is not None
            and (rest := ~study.frame[study.by].astype(str).isin(self.by)).any()
        ):
            yield (
                f"The comparisons within {study.by!r} leave out {rest.sum():,} of the rows, whose "
                f"category is unknown or does not have {MIN_SHOWN} people in each of two groups."
            )
        for name in [study.outcome, study.scores, *(study.described if self.split else [])]:
            is_number = name is not None and study.frame[name].dtype.kind in "iuf"
            if is_number and name not in study.columns.kinds:
                note = describe_outliers(name, study.frame[name].dropna().to_numpy(float))
                yield from [note] if note else []
        yield from self.split.notes if self.split else []
        yield from self.twins.notes if self.twins else []

    def settings(self) -> dict[str, Any]:
        """Record the data, and the part that each column played."""
        study, scoring, table = self.study, self.scoring, self.study.columns.table
        if table:
            with table.path.open("rb") as file:
                checksum = hashlib.file_digest(file, "sha256")
        else:
            checksum = hashlib.sha256(repr(list(study.frame.columns)).encode())
            checksum.update(pd.util.hash_pandas_object(study.frame, index=False).to_numpy().data)
        return {
            "file": table.path.name if table else None,
            "sha256": checksum.hexdigest(),
            "rows_read": len(study.columns.rows),
            "rows_left_out": study.left_out,
            "rows_used": len(study.frame),
            "rows_judged": len(study.frame),
            "sensitive": study.sensitive,
            "reference": study.reference,
            "reference_group": study.reference_group,
            "outcome": study.outcome,
            "positive": scoring.recorded if scoring.positive is None else scoring.positive,
            "scores": study.scores,
            "threshold": scoring.threshold,
            "features": study.features,
            "graph": study.graph.edges if study.graph else None,
            "tiers": study.graph.tiers if study.graph else [],
            "bands": {str(each.name): each.edges.tolist() for each in study.bands},
            "weights": None if scoring.per_exposure else study.weights,
            "exposure": study.weights if scoring.per_exposure else None,
            "clusters": study.clusters,
            "by": study.by,
            "resolving": study.resolving,
            "kinds": {str(name): kind for name, kind in study.columns.kinds.items()},
            "methods": list(self.twins.methods) if self.twins else [],
            "welcome": self.welcome,
            "drop_missing": study.question.drop_missing,
        }
