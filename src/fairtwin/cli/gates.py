"""The figures on which ``--fail-above`` and ``--fail-below`` let a pipeline fail."""

import math
from typing import NamedTuple

import pandas as pd

from fairtwin._core.checks import require_choice
from fairtwin.auditing import Audit

#: The measures, among an audit's comparisons, that each gap is the largest of.
GAPS = Audit.GAPS | {
    "twin_score": ["direct_score", "twin_score"],
    "flipped": ["direct_flips", "net_flips"],
    "mean_gap": ["mean_outcome"],
    "median_gap": ["median"],
}
RATIOS = ("impact_ratio", "ratio_to_highest", "ratio_to_reference")


class Gate(NamedTuple):
    """A figure, and the limit that it may not pass."""

    figure: str
    limit: float


def read_gates(above: list[str], below: list[str], *, has_twins: bool) -> list[Gate]:
    """Read ``0.1`` or ``figure=0.1``.

    Examples
    --------
    >>> read_gates(["0.1"], ["0.8"], has_twins=True)
    [Gate(figure='demographic_parity', limit=0.1), Gate(figure='impact_ratio', limit=0.8)]
    """
    gates = []
    for option, values, figures, example in [
        ("--fail-above", above, [*GAPS], "0.1, for 10 points"),
        ("--fail-below", below, [*RATIOS], "0.8, for four fifths"),
    ]:
        for value in values:
            figure, _, text = value.rpartition("=")
            figure = figure.strip().replace("-", "_") or figures[0]
            require_choice(f"The gap in {option}", figure, figures)
            if figure in ("twin_score", "flipped") and not has_twins:
                raise ValueError(f"{option} {figure} needs twins, and so --model.")
            try:
                limit = float(text)
            except ValueError:
                limit = math.nan
            # No share exceeds 1, so a limit such as 10, meant as percent, would never fail.
            most = math.inf if figure in ("twin_score", "mean_score", "mean_error") else 1
            if not (0 < limit <= 1 if figure in RATIOS else 0 <= limit < most):
                raise ValueError(f"{option} takes a share such as {example}, not {text!r}.")
            gates.append(Gate(figure, limit))
    return gates


def broken_gates(result: Audit, gates: list[Gate]) -> list[str]:
    """Describe each figure that is past its limit, or that could not be measured."""
    table, welcome = result.comparisons.reset_index(), result.settings["welcome"]
    table["to_reference"] = table["other"] == result.settings["reference_group"]
    broken = []
    for gate in gates:
        if gate.figure in GAPS:
            broken.append(_failure(table, gate, GAPS[gate.figure]))
            continue
        wanted, feared = (
            _failure(table, gate, [f"{way}_rate"]) for way in ("selection", "rejection")
        )
        if welcome is None and bool(wanted) != bool(feared):
            raise ValueError(
                f"Do people want a positive decision? {gate.figure} passes its limit only if they "
                f"do{' not' * bool(wanted)}. Set --welcome or --unwelcome."
            )
        broken.append(feared if welcome is False else wanted)
    return list(filter(None, broken))


def _failure(table: pd.DataFrame, gate: Gate, measures: list[str]) -> str:
    """Say how the comparisons of some measures fail a gate, if they do."""
    figure, limit = gate
    pairs, side = table[table["measure"].isin(measures)], "below" if figure in RATIOS else "above"
    if figure in ("ratio_to_reference", "mean_gap", "median_gap"):
        pairs = pairs[pairs["to_reference"]]
    if figure in RATIOS:
        values = pairs["ratio"]
    elif figure in ("mean_gap", "median_gap"):
        values = (pairs["ratio"] - 1).abs()
    else:
        values = pairs["difference"].abs()
    excess = ((limit - values) if figure in RATIOS else (values - limit)).round(12)
    if (excess > 0).any():
        worst = pairs.loc[at := excess.idxmax()]
        return (
            f"{figure} is {values[at]:.4g} for {worst['group']!r} against {worst['other']!r}, "
            f"{side} the limit of {limit:g}."
        )
    reasons = list(pairs["reason"][pairs["verdict"] == "caution"])
    # A ratio that divides by zero is covered by its inverse.
    lacking = values.isna().all() if figure in RATIOS else values.hasnans
    if lacking or not set(measures) <= set(pairs["measure"]):
        reasons.append("this audit has no such figure")
    if reasons:
        return f"{figure} cannot be measured, and may be {side} {limit:g}: {reasons[0]}."
    return ""
