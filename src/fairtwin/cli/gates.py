"""The gaps on which ``--fail-above`` lets a pipeline fail."""

import math

from fairtwin._core.checks import require_choice
from fairtwin.auditing import Audit

GROUP_GAPS = ("demographic_parity", "equal_opportunity", "false_positive_rate", "equalized_odds")
TWIN_GAPS = ("twin_score", "flipped")


def read_limits(values: list[str] | None, *, has_twins: bool) -> list[tuple[str, float]]:
    """Read ``0.1`` or ``gap=0.1``.

    Examples
    --------
    >>> read_limits(["0.1", "flipped=0.05"], has_twins=True)
    [('demographic_parity', 0.1), ('flipped', 0.05)]
    """
    limits = []
    for value in values or []:
        gap, _, text = value.rpartition("=")
        gap = gap.strip().replace("-", "_") or GROUP_GAPS[0]
        require_choice("The gap in --fail-above", gap, [*GROUP_GAPS, *TWIN_GAPS])
        if gap in TWIN_GAPS and not has_twins:
            raise ValueError(
                f"--fail-above {gap} needs twins, and so --model in place of --scores."
            )
        try:
            limit = float(text)
        except ValueError:
            limit = math.nan
        # No share exceeds 1, so a limit such as 10, meant as percent, would never fail.
        if not 0 <= limit < (math.inf if gap == "twin_score" else 1):
            raise ValueError(
                f"--fail-above takes a share such as 0.1, for 10 points, not {text!r}."
            )
        limits.append((gap, limit))
    return limits


def broken_limits(result: Audit, limits: list[tuple[str, float]]) -> list[str]:
    """Describe each gap that is above its limit, or that could not be measured."""
    broken = []
    for model in result.gaps.index.unique("model"):
        gaps = result.gaps.xs(model)["estimate"].to_dict()
        if result.method:
            groups = result.counterfactual_by_group.xs(model).xs(result.method)
            gaps["twin_score"] = groups["demographic_parity"].abs().max()
            gaps["flipped"] = (groups["flipped_to_positive"] + groups["flipped_to_negative"]).max()
        for gap, limit in limits:
            value = gaps.get(gap, math.nan)
            if math.isnan(value):
                broken.append(
                    f"{gap} cannot be measured for {model!r}, so it may exceed {limit:g}."
                )
            elif round(value, 12) > limit:
                broken.append(f"{gap} is {value:.4f} for {model!r}, above the limit of {limit:g}.")
    return broken
