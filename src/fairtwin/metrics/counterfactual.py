"""Compare people's scores with their twins' scores."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fairtwin._core.outcomes import as_binary, as_scores, as_truth, as_weights, settle_threshold
from fairtwin._core.twin_metrics import compare_scores, error_rates, warn_if_undefined
from fairtwin._core.types import Label, Vector
from fairtwin._core.vectors import check_rows


def counterfactual_metrics(
    y_true: Vector | None,
    score: Vector,
    twin_score: Vector,
    threshold: float | None = None,
    *,
    pos_label: Label = None,
    sample_weight: Vector | None = None,
) -> pd.Series:
    """Measure how a model's treatment of the moved group changes when they become their twins.

    A decision is positive when the score exceeds ``threshold``. A star marks a rate of the twins'
    decisions, judged against the people's own outcomes.

    ========================  =======================================  =========
    Entry                     Definition                               No change
    ========================  =======================================  =========
    ``demographic_parity``    mean of twin's score less own score      0
    ``equal_opportunity``     TPR* - TPR                               0
    ``class_balance_fpr``     FPR* / FPR                               1
    ``class_balance_fnr``     FNR* / FNR                               1
    ``equal_treatment``       FPR* / FNR* - FPR / FNR                  0
    ``mean_absolute_change``  mean size of the change in score         0
    ``flipped_to_positive``   share refused whose twin is accepted     0
    ``flipped_to_negative``   share accepted whose twin is refused     0
    ========================  =======================================  =========

    The last three reveal changes of both signs that cancel in the mean; both shares are of the
    whole moved group. An entry that divides by zero is NaN, with one warning.

    Parameters
    ----------
    y_true, score, twin_score : array-like
        The outcome, the score and the twin's score of each person in the moved group. The outcome
        may be an amount, which counts as positive above ``threshold``. It may be ``None``, which
        leaves out the four entries that need it.
    threshold : float, optional
        The score above which a decision is positive. It is 0.5 for probabilities. Other scores
        have no default: they give only the two means, or beside a binary outcome an error.
    pos_label : optional
        The positive outcome, where outcomes are not 0 and 1.
    sample_weight : array-like, optional
        How many people each row stands for.

    Examples
    --------
    >>> metrics = counterfactual_metrics([1, 1, 0, 0], [0.6, 0.4, 0.6, 0.2], [0.7, 0.5, 0.9, 0.7])
    >>> metrics[["demographic_parity", "class_balance_fpr"]].round(2).tolist()
    [0.25, 2.0]
    """
    check_rows(y_true=y_true, score=score, twin_score=twin_score, sample_weight=sample_weight)
    own, twin = as_scores(score, "score"), as_scores(twin_score, "twin_score")
    threshold = settle_threshold(threshold, own, y_true, pos_label)
    truth = as_truth(y_true, "y_true", pos_label, threshold)
    metrics = pd.Series(compare_scores(truth, own, twin, threshold, as_weights(sample_weight)))
    warn_if_undefined(metrics)
    return metrics


def counterfactual_table(
    y_true: pd.Series,
    score: pd.Series,
    twin_scores: Mapping[str, pd.Series],
    threshold: float | None = None,
    *,
    pos_label: Label = None,
) -> pd.DataFrame:
    """Tabulate several twin methods' metrics, beside the rates of the two observed groups.

    Parameters
    ----------
    y_true, score : Series
        Everyone's outcome and score, on an index without repeats.
    twin_scores : dict of Series
        For each method, the twins' scores, indexed by the moved rows. All other rows are taken to
        be the reference group.
    threshold : float, optional
        The score above which a decision is positive: 0.5, if scores lie between 0 and 1.
    pos_label : optional
        The positive outcome, where outcomes are not 0 and 1.

    Returns
    -------
    pandas.DataFrame
        Rows ``n``, ``tpr``, ``fpr`` and those of :func:`counterfactual_metrics`. Columns
        ``factual``, one for each method, and ``reference``.
    """
    check_rows(y_true=y_true, score=score)
    check_rows(**twin_scores)
    rows = next(iter(twin_scores.values())).index
    distinct = score.index.is_unique and rows.is_unique
    if not distinct or ((moved := score.index.get_indexer(rows)) < 0).any():
        raise ValueError("twin_scores must be indexed by distinct labels of the index of score.")
    others = np.delete(np.arange(len(score)), moved)
    if not len(others):
        raise ValueError("twin_scores covers every row. Leave out the reference group's rows.")
    truth, own = as_binary(y_true, "y_true", pos_label), as_scores(score, "score")
    threshold = settle_threshold(threshold, own, truth)

    def rates(rows: np.ndarray, scores: np.ndarray) -> dict[str, float]:
        tpr, fpr, _ = error_rates(scores > threshold, truth[rows])
        return {"n": len(rows), "tpr": tpr, "fpr": fpr}

    columns = {"factual": rates(moved, own[moved])}
    for name, scores in twin_scores.items():
        twin = as_scores(scores, name)
        changes = compare_scores(truth[moved], own[moved], twin, threshold)
        columns[name] = rates(moved, twin) | changes
    columns["reference"] = rates(others, own[others])
    warn_if_undefined(pd.concat(map(pd.Series, columns.values())))
    return pd.DataFrame(columns)
