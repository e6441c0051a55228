"""Find the thresholds at which a variable steps up or down, which smooth curves would miss."""

import numpy as np

from fairtwin.conditionals.base import Sample

_JUMP_Z = 5.0
_MOST_JUMPS = 3


def find_jumps(sample: Sample, residuals: np.ndarray) -> list[tuple[int, float]]:
    """List the (parent, value) points at which standardised residuals step up or down.

    A smooth curve fitted across a threshold, such as a pension age, leaves residuals of one sign
    just before it and of the other just after. Neighbouring windows of rows reveal that.
    """
    rows = sample.unflagged()
    sample, residuals = sample.take(rows), residuals[rows]
    stride = 1 + len(residuals) // 50_000
    residuals = residuals[::stride] / (residuals.std() + 1e-300)
    window = max(15, len(residuals) // 60)
    jumps: list[tuple[int, float]] = []
    for at, labels in enumerate(sample.parent_labels):
        if labels or len(residuals) < 10 * window:
            continue
        order = np.argsort(values := sample.parents[::stride, at], kind="stable")
        values, sums = values[order], np.r_[0, residuals[order].cumsum()]
        contrast = sums[2 * window :] - 2 * sums[window:-window] + sums[: -2 * window]
        below, above = values[window - 1 : -window], values[window : len(values) - window + 1]
        evidence = np.abs(contrast) / np.sqrt(2 * window) * (above > below)
        for _ in range(_MOST_JUMPS):
            if evidence[best := evidence.argmax()] < _JUMP_Z:
                break
            jumps.append((at, (below[best] + above[best]) / 2))
            evidence[max(0, best - 5 * window) : best + 5 * window] = 0
    return jumps
