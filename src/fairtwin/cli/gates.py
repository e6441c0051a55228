"""The figures on which ``--fail-above`` and ``--fail-below`` let a pipeline fail."""

import math
from typing import NamedTuple

from fairtwin._core.checks import require_choice
from fairtwin.auditing import Audit, beyond_placebo

GROUP_GAPS = ("demographic_parity", "equal_opportunity", "false_positive_rate", "equalized_odds")
TWIN_GAPS = ("twin_score", "flipped")
AMOUNT_GAPS = ("mean_score", "mean_error")
RATIOS = ("impact_ratio", "ratio_to_highest")


class Gate(NamedTuple):
    """A figure, and the limit that it may not pass."""

    figure: str
    limit: float


def read_gates(above: list[str] | None, below: list[str] | None, *, has_twins: bool) -> list[Gate]:
    """Read ``0.1`` or ``figure=0.1``.

    Examples
    --------
    >>> read_gates(["0.1"], ["0.8"], has_twins=True)
    [Gate(figure='demographic_parity', limit=0.1), Gate(figure='impact_ratio', limit=0.8)]
    """
    gates = []
    for option, values, figures, example in [
        ("--fail-above", above, [*GROUP_GAPS, *TWIN_GAPS, *AMOUNT_GAPS], "0.1, for 10 points"),
        ("--fail-below", below, [*RATIOS], "0.8, for four fifths"),
    ]:
        for value in values or []:
            figure, _, text = value.rpartition("=")
            figure = figure.strip().replace("-", "_") or figures[0]
            require_choice(f"The gap in {option}", figure, figures)
            if figure in TWIN_GAPS and not has_twins:
                raise ValueError(
                    f"{option} {figure} needs twins, and so --model in place of --scores."
                )
            try:
                limit = float(text)
            except ValueError:
                limit = math.nan
            # No share exceeds 1, so a limit such as 10, meant as percent, would never fail.
            most = math.inf if figure in ("twin_score", *AMOUNT_GAPS) else 1
            if not (0 < limit <= 1 if figure in RATIOS else 0 <= limit < most):
                raise ValueError(f"{option} takes a share such as {example}, not {text!r}.")
            gates.append(Gate(figure, limit))
    return gates


def broken_gates(result: Audit, gates: list[Gate]) -> list[str]:
    """Describe each figure that is past its limit, or that could not be measured."""
    broken = []
    for model in result.gaps.index.unique("model"):
        figures = _figures(result, model)
        for figure, limit in gates:
            value, side = figures.get(figure, math.nan), "below" if figure in RATIOS else "above"
            net = " beyond the placebo's share" * (figure == "flipped")
            if math.isnan(value):
                broken.append(
                    f"{figure} cannot be measured for {model!r}, so it may be {side} {limit:g}."
                )
            elif round(value - limit, 12) * (-1 if figure in RATIOS else 1) > 0:
                broken.append(
                    f"{figure} is {value:.4f}{net} for {model!r}, {side} the limit of {limit:g}."
                )
    return broken


def _figures(result: Audit, model: str) -> dict[str, float]:
    figures = result.gaps.xs(model)["estimate"].to_dict()
    if (impact := result.parts.groups[model].impact) is not None:
        impact = impact.dropna(subset="rate")
        others = impact.drop(index=result.parts.study.groups.cat.categories[0], errors="ignore")
        figures["impact_ratio"] = others["estimate"].min(skipna=False)
        figures["ratio_to_highest"] = impact["to_highest"].min(skipna=False)
    if result.method:
        groups = result.counterfactual_by_group.xs(model).xs(result.method)
        figures["twin_score"] = groups["demographic_parity"].abs().max()
    if len(result.flip_shares):
        flips = result.flip_shares.xs(model)
        figures["flipped"] = ((flips["flipped"] - flips["placebo"]) * beyond_placebo(flips)).max()
    return figures
