"""Prepare parents for a model: impute them, clip outliers, and encode long lists of labels."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from fairtwin._core.association import correlation_ratio
from fairtwin._core.imputation import Imputer
from fairtwin._core.outliers import bounds
from fairtwin._core.rounding import on_grid
from fairtwin.conditionals.base import NOBODY, Distribution, Fitted, Learn, Persons, Sample
from fairtwin.conditionals.basis import Basis, Term
from fairtwin.conditionals.smoother import Prior, Smoother

#: Missingness has an effect of its own if this many rows lack the parent, and if this share of its
#: variance lies within the groups.
_FEWEST_ROWS, _WITHIN = 3, 0.2
#: A parent with more labels than this is encoded.
MOST_LABELS = 30
#: Training rows are encoded by cross-fitting, with this many folds.
_FOLDS = 10
#: A nominal child is described by this many contrasts, which add this many rows to each label.
_MOST_CONTRASTS, _ADDED_ROWS = 4, 5
#: A label has slopes of its own for at most this many parents, and each needs this evidence.
_MOST_SLOPES, _SLOPES = 8, Prior(lines=0.0, own_lines=2.0, others=0.0, most_own=Term.LINE)
#: A label's mean of a regressor is a parent if their correlation ratio lies between these.
_CONFOUNDED = 0.3, 0.95
#: Parents may pass the values seen by this share of their range. Beyond that they are clipped.
_MARGIN = 0.25
#: The contrasts come from this many steps of the power method.
_POWER_STEPS = 10
#: The rows are a panel if this share of the people stay in one group. Its design effect is capped.
_IN_ONE_GROUP, _LARGEST_DESIGN_EFFECT = 0.9, 20
_TINY = 1e-9


class Prepared(Fitted):
    """A model that is fitted to, and evaluated at, prepared parents.

    Missing parents are imputed, and numeric ones clipped. A parent with many labels is replaced by
    a few numbers: the label's effects on some features of the child, shrunk as far as the label is
    rare (target encoding). With ``cross_fit``, no training row's encoding uses its own person.
    A panel's weights are divided by its design effect.
    """

    def __init__(self, sample: Sample, learn: Learn, cross_fit: bool) -> None:
        self._imputation, self._cross_fit = _Imputation(sample), cross_fit
        sample = self._imputation.training(sample)
        limits = [
            (0, count) if count else bounds(values)
            for values, count in zip(sample.parents.T, sample.parent_labels, strict=True)
        ]
        low, high = np.reshape(limits, (-1, 2)).T
        self._limits = low - _MARGIN * (high - low), high + _MARGIN * (high - low)
        self._long = [at for at, count in enumerate(sample.parent_labels) if count > MOST_LABELS]
        sample = replace(sample, parents=sample.parents.clip(*self._limits))
        self._encodings = [_Encoding(sample, at) for at in self._long]
        self._label_means = [_LabelMeans(sample, at) for at in self._long]
        self._design_effect = _design_effect(sample := self._encoded_sample(sample))
        self.model = learn(self._discounted(sample))

    def law(self, parents: np.ndarray, group: int, people: Persons = NOBODY) -> Distribution:
        """Return the distribution in ``group`` for each row of ``parents``."""
        groups, fixed = np.full(len(parents), group), list(people.fixed)
        incomplete, parents = np.isnan(parents[:, fixed]).any(), self._imputation(parents, groups)
        if incomplete:  # Imputing it from the twin's group and parents would make it move.
            own = self._imputation(people.parents, np.full(len(parents), people.group))
            parents[:, fixed] = own[:, fixed]
        parents = parents.clip(*self._limits)
        return self.model.law(self._encoded(parents, groups, self._encodings), group, people)

    def _update(self, sample: Sample) -> None:
        sample = self._imputation.training(sample)
        sample = replace(sample, parents=sample.parents.clip(*self._limits))
        self.model = self.model.refit(self._discounted(self._encoded_sample(sample)))

    def _discounted(self, sample: Sample) -> Sample:
        if self._design_effect == 1:
            return sample
        return replace(sample, weights=sample.counts / self._design_effect)

    def _encoded_sample(self, sample: Sample) -> Sample:
        parents = self._encoded(sample.parents, sample.groups, self._encodings)
        folds = sample.people() % _FOLDS
        for fold in np.unique(folds) if self._cross_fit and self._long else ():
            rows = folds == fold
            others = [_Encoding(sample, at, ~rows) for at in self._long]
            parents[rows] = self._encoded(sample.parents[rows], sample.groups[rows], others)
        kept = [count for count in self._imputation.labels if count <= MOST_LABELS]
        encoded = [0] * (parents.shape[1] - len(kept) - sample.n_flags)
        labels = (*kept, *encoded, *[2] * sample.n_flags)
        return replace(sample, parents=parents, parent_labels=labels)

    def _encoded(self, parents: np.ndarray, groups: np.ndarray, encodings: list) -> np.ndarray:
        """Replace the parents with many labels by their encodings, which go before the flags."""
        if not encodings:
            return parents
        others, flags = np.split(parents, [len(self._imputation.labels)], axis=1)
        encoded = [each(parents, groups) for each in (*encodings, *self._label_means)]
        return np.hstack([np.delete(others, self._long, axis=1), *encoded, flags])


class _Imputation:
    """Impute missing parents, and tell the model which they were.

    A missing number is predicted from the other parents, which keeps their own effects as they are
    in complete rows. It also sets an indicator, the *flag*, as an extra parent. A missing label
    is one more label. Both need a group with rows that have the parent and rows that lack it, or
    they would absorb the group's effect. Otherwise there is no flag, and the mode is imputed.

    A label such as "none" may mark a whole group in the same way. If a group shares no label with
    the reference group, the commonest labels of the two count as one.
    """

    def __init__(self, sample: Sample) -> None:
        labels, missing = np.array(sample.parent_labels, dtype=int), np.isnan(sample.parents)
        within = sum(_sum_of_squares(missing[rows]) for _, rows in sample.by_group())
        comparable = within > _WITHIN * _sum_of_squares(missing)
        flagged = comparable & (missing.sum(axis=0) >= _FEWEST_ROWS)
        # A parent that every row lacks is imputed as a constant.
        absent = missing.all(axis=0)
        known = np.where(absent, 0, sample.parents) if absent.any() else sample.parents
        self._imputer = Imputer(known, sample.parent_labels, sample.groups)
        self._flagged = np.flatnonzero(flagged & (labels == 0))
        self._stand_ins = np.array(labels, dtype=float)
        for at in np.flatnonzero(~flagged & (labels > 0)):
            codes = sample.parents[~missing[:, at], at].astype(int)
            self._stand_ins[at] = np.bincount(codes, minlength=1).argmax()
        self._aliases = [(at, *pair) for at in sample.nominal for pair in _unshared(sample, at)]
        self.labels = (labels + (flagged & (labels > 0))).tolist()

    def __call__(self, parents: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return complete parents for any rows, followed by the flags."""
        missing = np.isnan(parents)
        if missing.any():
            filled = self._imputer.expected(parents, groups)
            parents = np.where(np.isnan(filled), self._stand_ins, filled)
        for at, label, alias in self._aliases:
            parents = parents.copy()
            parents[parents[:, at] == label, at] = alias
        return np.hstack([parents, missing[:, self._flagged]]) if len(self._flagged) else parents

    def training(self, sample: Sample) -> Sample:
        """Impute the training rows, and describe their new parents."""
        parents, n_flags = self(sample.parents, sample.groups), len(self._flagged)
        labels = (*self.labels, *[2] * n_flags)
        return replace(sample, parents=parents, parent_labels=labels, n_flags=n_flags)


def _unshared(sample: Sample, parent: int) -> list[tuple[int, int]]:
    """Pair the commonest labels of the reference group and of each group that shares none."""
    known, n_labels = sample.take(sample.parents[:, parent] >= 0), sample.parent_labels[parent]
    codes = known.parents[:, parent].astype(int)
    counts = [np.bincount(codes[rows], minlength=n_labels) for _, rows in known.by_group()]
    return [
        (int(own.argmax()), int(counts[0].argmax()))
        for own in counts[1:]
        if own.any() and counts[0].any() and not own @ counts[0]
    ]


def _sum_of_squares(flags: np.ndarray) -> np.ndarray:
    """Sum each column's squared deviations from its mean."""
    return len(flags) * flags.var(axis=0) if len(flags) else np.zeros(flags.shape[1])


class _Encoding:
    """The effects of one parent's labels, learnt from some ``rows``.

    For a numeric child, each label has its own intercept, shifts for the groups and slopes in a
    regression of normal scores, and its mean absolute score. A nominal child has mean contrasts.
    """

    def __init__(self, sample: Sample, parent: int, rows: np.ndarray | slice = slice(None)) -> None:
        self._parent, self._slopes = parent, None
        codes, count = sample.parents[rows, parent].astype(int), sample.parent_labels[parent]
        if sample.n_labels:
            self._means = _shrunk_means(codes, _contrasts(sample, parent)[rows], count)
            return
        scores = ndtri(rankdata(sample.values) / (len(sample.values) + 1))[rows]
        self._means = _shrunk_means(codes, np.abs(scores)[:, None], count)
        self._others = [at for at, n in enumerate(sample.parent_labels) if n <= MOST_LABELS]
        labels = (sample.n_groups, *(sample.parent_labels[at] for at in self._others))
        inputs = np.c_[sample.groups, sample.parents[:, self._others]]
        self._basis = Basis(replace(sample, parents=inputs, parent_labels=labels), budget=0)
        order = np.argsort(codes, kind="stable")
        by_label = Sample(scores[order], inputs[rows][order], codes[order], count, 0, labels)
        # The group comes first. Other nominal parents, and numbers beyond a few, have common lines.
        sizes = np.bincount(self._basis.blocks)
        blocks = np.arange(len(sizes))
        common = ((blocks > _MOST_SLOPES) | (sizes > 1)) & (blocks > (sample.n_groups > 1))
        self._basis.kinds[common] = Term.TRANSFORMED
        smoother, fitted = Smoother(self._basis, by_label), np.zeros(len(scores))
        for _ in range(2):  # The penalties need the variance of the noise, which needs a fit.
            variance = np.mean((by_label.values - fitted) ** 2) + _TINY
            slopes = smoother.fit(_SLOPES, by_label.values, 1 / variance)[0]
            fitted = smoother.predict(slopes)
        self._slopes = on_grid(slopes - slopes.mean(axis=0))

    def __call__(self, parents: np.ndarray, groups: np.ndarray) -> np.ndarray:
        codes = parents[:, self._parent].astype(int)
        if self._slopes is None:
            return self._means[codes]
        design = np.ascontiguousarray(self._basis(np.c_[groups, parents[:, self._others]]).T)
        return np.c_[on_grid(np.vecdot(design, self._slopes[codes])), self._means[codes]]


class _LabelMeans:
    """Each label's means of the numeric parents and the groups' indicators (Mundlak, 1978).

    A shrunken encoding leaves part of a label's effect, which any regressor that differs between
    the labels would pick up. With its mean in the model, its slope is the one within labels.
    """

    def __init__(self, sample: Sample, parent: int) -> None:
        codes, count = sample.parents[:, parent].astype(int), sample.parent_labels[parent]
        indicators = np.eye(sample.n_groups)[sample.groups, 1:]
        sizes, means = np.bincount(codes, sample.counts, count), []
        for values in (*indicators.T, *sample.parents.T[sample.numeric]):
            if _CONFOUNDED[0] < correlation_ratio(values, codes, sample.counts) < _CONFOUNDED[1]:
                sums = np.bincount(codes, sample.counts * values, count)
                overall = np.full(count, sums.sum() / sizes.sum())
                means.append(np.divide(sums, sizes, out=overall, where=sizes > 0))
        self._parent, self._means = parent, np.reshape(means, (len(means), count)).T

    def __call__(self, parents: np.ndarray, groups: np.ndarray) -> np.ndarray:
        return self._means[parents[:, self._parent].astype(int)]


def _contrasts(sample: Sample, parent: int) -> np.ndarray:
    """Score each row's label on the first axes of a correspondence analysis with the parent."""
    labels = sample.values.astype(int)
    table = np.zeros((sample.parent_labels[parent], sample.n_labels))
    np.add.at(table, (sample.parents[:, parent].astype(int), labels), 1)
    rows, columns = table.sum(axis=1, keepdims=True), table.sum(axis=0)
    scale = np.sqrt(columns + _ADDED_ROWS)
    residuals = (table - rows * columns / len(labels)) / (np.sqrt(rows + 1) * scale)
    # Nested labels give tied eigenvalues. A fixed start picks the same axes on any processor.
    axes = np.random.default_rng(0).normal(size=(sample.n_labels, _MOST_CONTRASTS))
    axes = axes[:, : sample.n_labels - 1]
    for _ in range(_POWER_STEPS):
        axes = np.linalg.qr(residuals.T @ (residuals @ axes) + _TINY**0.5 * axes)[0]
    return (axes / scale[:, None])[labels] * np.sqrt(len(labels))


def _shrunk_means(codes: np.ndarray, targets: np.ndarray, n_labels: int) -> np.ndarray:
    """Return each label's mean targets, shrunk as a one-way random-effects model would."""
    centred = targets - targets.mean(axis=0)
    counts = np.bincount(codes, minlength=n_labels)[:, None]
    sums = np.column_stack([np.bincount(codes, each, n_labels) for each in centred.T])
    seen, explained = np.count_nonzero(counts), (sums**2 / np.maximum(counts, 1)).sum(axis=0)
    within = ((centred**2).sum(axis=0) - explained).clip(0) / max(len(codes) - seen, 1) + _TINY
    between = np.maximum((explained - (seen - 1) * within) / len(codes), within / len(codes))
    return on_grid(sums / (counts + within / between))


def _design_effect(sample: Sample) -> float:
    """Estimate how much the clusters inflate a variance, in a regression of the ranks."""
    people = sample.people()
    if people.max() + 1 == len(people):
        return 1.0
    groups = np.bincount(people, sample.groups) / np.bincount(people)
    if np.mean(np.bincount(people, sample.groups != groups[people]) == 0) < _IN_ONE_GROUP:
        return 1.0
    lines = Basis(sample, budget=0)(sample.parents)
    design = np.c_[lines.T, np.eye(sample.n_groups)[sample.groups]]
    ranks = rankdata(sample.values)
    residuals = ranks - design @ np.linalg.lstsq(design, ranks)[0]
    ratio = np.sum(np.bincount(people, residuals) ** 2) / (residuals @ residuals + 1)
    return round(float(np.clip(ratio, 1, _LARGEST_DESIGN_EFFECT)), 1)
