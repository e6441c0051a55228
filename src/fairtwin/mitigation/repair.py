"""Make features, or scores, follow one distribution in every group (Feldman et al., 2015)."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.utils.validation import check_is_fitted

from fairtwin._core.checks import as_list, require_choice
from fairtwin._core.draws import uniform
from fairtwin._core.kinds import learn_columns, replace_rows
from fairtwin._core.outcomes import is_amount
from fairtwin._core.types import Estimator, Vector
from fairtwin.mitigation.alignment import LabelAlignment, QuantileAlignment
from fairtwin.mitigation.base import Preprocessor, require_between
from fairtwin.mitigation.people import People
from fairtwin.mitigation.postprocessor import PostProcessor

_TARGETS = ("median", "barycenter")
#: A model's last digits vary with the batch, and must not decide whether two scores tie.
_DIGITS = 11


@dataclass(eq=False, repr=False)
class FeatureRepair(Preprocessor):
    """Give each feature the same distribution in every group (Feldman et al., 2015).

    A number moves to the median, across groups, of the quantile that it holds in its own group,
    and becomes a float. The order within a group is kept. The columns that hold the group are
    left out. Each feature is repaired alone, so combinations of them may still reveal the group.

    The paper neither breaks ties nor changes categories, so discrete features stay unequal. Here
    ties are broken, and over-represented categories reassigned, by a random draw for each person.
    The maps are learnt in ``fit``; a value beyond its group's range takes the extreme rank.

    Parameters
    ----------
    estimator : classifier, optional
        The model to train on the repaired features. Without one, this is only a transformer.
    strength : float
        How far to move, from 0 (not at all) to 1.
    columns : list, optional
        The features to repair. By default, all.
    target : {"median", "barycenter"}
        The shared quantiles: the groups' median, or their mean weighted by size.
    sensitive, pos_label : optional
        See :class:`Intervention`.
    random_state : int
        With a person's index label and values, this seeds their random draws.

    Attributes
    ----------
    dropped_ : list
        The columns left out.
    estimator_ : classifier
        The fitted model, if there is one.

    Examples
    --------
    >>> import pandas as pd
    >>> people = pd.DataFrame({"group": list("aabb"), "hours": [30, 40, 40, 60]})
    >>> FeatureRepair(sensitive="group").fit_transform(people)["hours"].tolist()
    [35.0, 50.0, 35.0, 50.0]
    """

    estimator: Estimator = None
    _: KW_ONLY
    strength: float = 1.0
    columns: Any = None
    target: str = "median"
    random_state: int = 0

    def _read_outcome(self, people: People, y: Vector) -> None:
        if self.estimator is not None:
            super()._read_outcome(people, y)

    def _fit(self, people: People) -> None:
        require_between("strength", self.strength, 0, 1)
        require_choice("target", self.target, _TARGETS)
        frame, self.dropped_ = people.frame, people.group_columns()
        names = frame.columns if self.columns is None else as_list(self.columns)
        names = [name for name in names if name not in self.dropped_]
        self._repairs = []
        for name, column in learn_columns(frame, names).items():
            kind = QuantileAlignment if column.levels is None else LabelAlignment
            self._repairs.append((column, kind(column.encode(frame[name]), people, self.target)))
        if self.estimator is not None:
            self._train(self._transform(people), people.y, people.weights)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns that ``transform`` returns."""
        check_is_fitted(self)
        keys = getattr(self, "feature_names_in_", range(self.n_features_in_))
        if input_features is None:
            input_features = getattr(self, "feature_names_in_", [f"x{key}" for key in keys])
        return np.asarray(input_features, dtype=object)[[key not in self.dropped_ for key in keys]]

    def _transform(self, people: People) -> Any:
        frame, keys = people.frame, people.keys()
        columns = dict(frame.items())
        for column, alignment in self._repairs:
            old = frame[column.name]
            draws = uniform(keys, self.random_state, f"repair/{column.name}")
            new = alignment.move(column.encode(old), people.members, draws, self.strength)
            if column.levels is not None:
                new = replace_rows(old, np.arange(len(old)), column.decode(new))
            columns[column.name] = new
        return people.without(self.dropped_, pd.DataFrame(columns, index=frame.index))

    def _scores(self, people: People) -> np.ndarray:
        if self.estimator is None:
            raise ValueError("FeatureRepair has no estimator to predict with. Give it one.")
        return self._model.scorer()(self._transform(people))


@dataclass(eq=False, repr=False)
class ScoreRepair(PostProcessor):
    """Give a model's scores the same distribution in every group.

    This is the repair of Feldman et al. (2015) applied to the score, and it gives demographic
    parity at every threshold at once. The default target minimises the mean squared change (Chzhen
    et al., 2020). It serves amounts too: with a regressor, or with precomputed scores of an outcome
    that is an amount, ``predict`` gives the repaired amount. For a classifier, it cuts the repaired
    score where the classifier's own ``predict`` does.

    Parameters
    ----------
    estimator : estimator, FrozenEstimator or "precomputed"
        The source of the probabilities or amounts, as for :class:`GroupThresholds`.
    strength : float
        How far to move, from 0 (not at all) to 1.
    target : {"barycenter", "median"}
        The shared quantiles: the groups' mean weighted by size, or their median.
    sensitive, pos_label : optional
        See :class:`Intervention`.
    random_state : int
        With a person's index label and values, this seeds the draw that breaks ties.

    Examples
    --------
    >>> scores, y, groups = [0.1, 0.5, 0.3, 0.9], [0, 1, 0, 1], list("aabb")
    >>> repair = ScoreRepair("precomputed").fit(scores, y, sensitive_features=groups)
    >>> repair.predict_proba(scores, sensitive_features=groups)[:, 1]
    array([0.2, 0.7, 0.2, 0.7])
    """

    estimator: Estimator
    _: KW_ONLY
    strength: float = 1.0
    target: str = "barycenter"
    random_state: int = 0

    def _read_outcome(self, people: People, y: Vector) -> None:
        self._amount_given = self.estimator == "precomputed" and is_amount(y, self.pos_label)
        super()._read_outcome(people, y)

    def _predicts_amounts(self) -> bool:
        if not hasattr(self.estimator, "__sklearn_tags__"):
            return getattr(self, "_amount_given", False)
        return is_regressor(self.estimator)

    def _fit(self, people: People) -> None:
        require_between("strength", self.strength, 0, 1)
        require_choice("target", self.target, _TARGETS)
        scores = self._training_scores(people)
        self._unit = 10.0 ** np.ceil(np.log10(max(np.abs(scores).max(), 1)))
        self._alignment = QuantileAlignment(self._rounded(scores), people, self.target)
        scorer = self._base_scorer()
        in_sample = self._base_scores(people) if self.cross_fitted_ else scores
        self._cutoff = scorer.own_threshold(people.X, in_sample) if scorer else 0.5

    def _scores(self, people: People) -> np.ndarray:
        scores = self._rounded(self._base_scores(people))
        draws = uniform(people.keys(), self.random_state, "repair")
        return self._alignment.move(scores, people.members, draws, self.strength)

    def _rounded(self, scores: np.ndarray) -> np.ndarray:
        scores = scores if self._predicts_amounts() else self._require_probabilities(scores)
        return (scores / self._unit).round(_DIGITS) * self._unit
