"""Keep a processor's rounding errors out of a long computation."""

import numpy as np


def on_grid(numbers: np.ndarray, grid: float = 2.0**20) -> np.ndarray:
    """Round to multiples of ``1 / grid``.

    Processors differ in the last bits of a sum, and training magnifies that at every step. Weights
    that are rounded after each step stay the same on all of them.
    """
    return np.rint(numbers * grid) / grid
