"""How many decisions flip between groups that differ by chance alone."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone

from fairtwin._core.models import Scorer
from fairtwin._core.outcomes import require_threshold
from fairtwin._core.types import Frame, Label, Model, Vector
from fairtwin.analysis.flips import with_copies
from fairtwin.analysis.refits import by_name
from fairtwin.analysis.resampling import Cohort, as_samples, reach, training_members
from fairtwin.counterfactuals import TwinMethod

_SCORED_ROWS = 5000
_FALSE_ALARMS = 0.025


def placebo_flips(
    method: TwinMethod,
    model: Model | Mapping[Any, Model],
    X: Frame,
    *,
    fit_on: Frame | None = None,
    sample_weight: Vector | None = None,
    fit_weight: Vector | None = None,
    fit_model: Callable[[pd.DataFrame], Model | Mapping[Any, Model]] | None = None,
    threshold: float | None = None,
    pos_label: Label = None,
    n_placebos: int = 8,
    n_jobs: int | None = None,
    random_state: int = 0,
) -> pd.DataFrame:
    """Deal people into groups of the same sizes at random, and count the flips between those.

    No fit is exact, so some decisions flip even where the groups are alike. A real share of flips
    says something only as far as it exceeds this one. The model scores everyone as a member of the
    reference group, so that what it makes of the group itself is not taken for chance.

    Parameters
    ----------
    method : fitted twin method
        It is fitted afresh for each placebo.
    fit_model : function, optional
        Trains ``model`` on the rows of ``fit_on``, if it is yours to train. It is then trained for
        each placebo too, and sees the groups as they were dealt.
    n_placebos : int
        How many times to deal: 2 or more.
    model, X, fit_on, sample_weight, fit_weight, threshold, pos_label, n_jobs, random_state
        As in :func:`counterfactual_intervals`.

    Returns
    -------
    pandas.DataFrame
        For each moved group, or each model and group: the mean share of flips, ``placebo``, and
        the share that chance seldom exceeds, ``placebo_high``.
    """
    if not isinstance(n_placebos, Integral) or n_placebos < 2:
        raise ValueError(f"n_placebos must be a whole number of 2 or more, not {n_placebos!r}.")
    people, training = as_samples(X, sample_weight, fit_on, fit_weight)
    members, others = training_members(method, training), people.members(method)
    groups = [group for group, rows in enumerate(others) if group and len(rows)]
    scorers = {name: Scorer(each, pos_label) for name, each in by_name(model).items()}
    if threshold is None:
        threshold = require_threshold(None, next(iter(scorers.values()))(people.frame))

    def shares(seed: np.random.SeedSequence) -> list[list[float]]:
        rng, models = np.random.default_rng(seed), scorers
        dealt = _dealt(method, training, members, rng)
        placebo = clone(method).fit(dealt.frame, sample_weight=dealt.weights)
        if fit_model:
            models = {n: Scorer(m, pos_label) for n, m in by_name(fit_model(dealt.frame)).items()}
        scored = dealt if people is training else _dealt(method, people, others, rng)
        codes, found = method.groups_.encode(scored.frame), []
        for group in groups:
            rows = np.flatnonzero(codes == group)[:_SCORED_ROWS]
            own = with_copies(scored.frame.take(rows), _SCORED_ROWS // len(groups))[0]
            twins, own = placebo.transform(own), own if fit_model else method.relabel(own)
            flips = [(m(own) > threshold) != (m(twins) > threshold) for m in models.values()]
            each = np.reshape(flips, (len(models), len(rows), -1)).mean(axis=2)
            found.append(np.average(each, 1, scored.counts[rows]).tolist())
        return found

    seeds = np.random.SeedSequence([random_state, 1]).spawn(n_placebos)
    draws = np.array(Parallel(n_jobs)(map(delayed(shares), seeds)))
    # With very few placebos the prediction limit would be uselessly far out.
    high = reach(draws, _FALSE_ALARMS)[1] if n_placebos >= 5 else draws.max(axis=0)
    index, mean = method.groups_.index[groups], draws.mean(axis=0)
    tables = {
        name: pd.DataFrame({"placebo": mean[:, at], "placebo_high": high[:, at].clip(0, 1)}, index)
        for at, name in enumerate(scorers)
    }
    return pd.concat(tables, names=["model"]) if isinstance(model, Mapping) else tables[""]


def _dealt(
    method: TwinMethod, rows: Cohort, members: list[np.ndarray], rng: np.random.Generator
) -> Cohort:
    """Shuffle the people under the columns that hold the group."""
    order = np.concatenate(members)
    shuffled = rng.permutation(order)
    frame = rows.frame.take(shuffled)
    for name in [*method.groups_.columns, *method.mirrors_]:
        if name in frame:
            frame = frame.copy(deep=False)
            frame[name] = rows.frame[name].array.take(order)
    return Cohort(frame, None if rows.weights is None else rows.weights[shuffled])
