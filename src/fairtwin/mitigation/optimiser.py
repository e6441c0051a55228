"""The optimiser of the interventions that have a model of their own."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from fairtwin._core.threads import one_thread


def minimise(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    max_iter: int,
    **options: float,
) -> OptimizeResult:
    """Run L-BFGS on a function that returns its value and gradient. It converges or raises."""
    options = {"maxiter": max_iter, "maxfun": 5 * max_iter, "maxcor": 20, **options}
    with one_thread():
        result = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    if not result.success:
        raise RuntimeError(
            f"The fit had not converged after {result.nit:,} steps ({result.message}). "
            "Raise max_iter, or lower the strength."
        )
    return result
