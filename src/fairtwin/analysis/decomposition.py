"""Split the change from a person's score to their twin's into one term for each variable."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairtwin._core.checks import as_frame, require_aligned
from fairtwin._core.models import Scorer
from fairtwin._core.types import Frame, Label, Model
from fairtwin.classifiers import predict_scores
from fairtwin.counterfactuals import TwinMethod


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition:
    """Where the change in each moved person's score comes from.

    Attributes
    ----------
    terms : pandas.DataFrame
        One row for each person. The columns, ``direct`` and then the variables in the order in
        which they change, sum to ``twin_score - score``.
    score, twin_score : pandas.Series
        The person's score, and their twin's.
    groups : pandas.DataFrame
        The person's own values of the sensitive columns.
    """

    terms: pd.DataFrame
    score: pd.Series
    twin_score: pd.Series
    groups: pd.DataFrame

    def mean(self) -> pd.Series:
        """Average each term over all the moved people."""
        return self.terms.mean()

    def by_group(self) -> pd.DataFrame:
        """Average each term within each moved group."""
        return self.terms.groupby(
            [values for _, values in self.groups.items()], observed=True
        ).mean()

    def __repr__(self) -> str:
        return (
            f"Decomposition of {len(self.terms):,} people. Mean terms:\n{self.mean().to_string()}"
        )


def decompose(
    method: TwinMethod,
    model: Model,
    X: Frame,
    *,
    twins: pd.DataFrame | None = None,
    pos_label: Label = None,
) -> Decomposition:
    """Change the group, then each variable in turn, and note each step in the score.

    The first step is the direct effect: what the model makes of the group itself. The steps sum
    exactly to the whole change. Where the model has interactions, the share of each variable
    depends on the order. That is the causal order for the causal methods, with ties broken by name,
    and merely the order of the columns for optimal transport.

    Parameters
    ----------
    method : fitted twin method
        Any of the four.
    model : fitted estimator, pipeline or function
        Scores a frame, as in :func:`fairtwin.classifiers.predict_scores`.
    X : DataFrame
        People. Those in the reference group are left out of the result.
    twins : DataFrame, optional
        The twins of the moved rows, if they have been computed already.
    pos_label : label, optional
        The class that a classifier scores: by default, its second.

    Examples
    --------
    >>> from fairtwin import SequentialTransport
    >>> from fairtwin.datasets import make_population
    >>> people = make_population("linear", 20_000)
    >>> method = SequentialTransport(graph=people.graph, sensitive="s", reference=1)
    >>> model = lambda rows: 3 * rows["s"] + 2 * rows["grade"]
    >>> decompose(method.fit(people.frame), model, people.frame).mean().round().to_dict()
    {'direct': 3.0, 'grade': 2.0, 'test': 0.0}
    """
    people = moved_rows(method, X)
    require_aligned(moved_rows=people, twins=twins)
    twins, sensitive = method.transform(people) if twins is None else twins, method.groups_.columns
    if "direct" in method.variables_:
        raise ValueError("A column called 'direct' would hide the direct effect. Rename it.")
    model, mirrors = Scorer(model, pos_label), [name for name in method.mirrors_ if name in people]
    halfway, scores = people.copy(deep=False), [predict_scores(model, people)]
    moving = [name for name in method.variables_ if name in people]
    for columns in [sensitive + mirrors, *([name] for name in moving)]:
        for name in columns:
            halfway[name] = twins[name]
        scores.append(predict_scores(model, halfway))
    terms = pd.DataFrame(np.diff(scores, axis=0).T, index=people.index, columns=["direct", *moving])
    return Decomposition(terms, scores[0], scores[-1].rename("twin_score"), people[sensitive])


def moved_rows(method: TwinMethod, X: Frame) -> pd.DataFrame:
    """Keep the people outside the reference group, of whom there must be some."""
    frame = as_frame(X)
    people = frame[method.moves(frame).to_numpy()]
    if people.empty:
        raise ValueError(
            f"Every row is in the reference group {method.reference!r}, so nobody has a twin."
        )
    return people
