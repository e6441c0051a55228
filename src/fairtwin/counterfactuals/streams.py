"""The random numbers behind a twin, which break ties in ranks and choose new labels."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairtwin._core.draws import row_keys, stratified, uniform


@dataclass(eq=False)
class RandomStreams:
    """Uniform random numbers for one twin of each person, or for a sample of their twins.

    Attributes
    ----------
    random_state : int
        The seed.
    n_draws : int
        The size of each person's sample. With 0 there is one twin, whose draws also depend on the
        index label, so that equal rows can get different twins.
    correlations : ndarray or None
        Each twin's rank correlation with its person, or ``None`` if all ranks are preserved.
    """

    random_state: int
    n_draws: int = 0
    correlations: np.ndarray | None = None

    def repeat(self, values: np.ndarray) -> np.ndarray:
        """Repeat each person's entry once for each of their twins."""
        return values.repeat(self.n_draws, axis=0) if self.n_draws else values

    def keys(self, frame: pd.DataFrame, columns: list[np.ndarray]) -> np.ndarray:
        """Hash each person's values into the key that determines their draws."""
        return row_keys(columns if self.n_draws else [frame.index, *columns])

    def draw(self, keys: np.ndarray, stream: Hashable) -> np.ndarray:
        """Draw a number in (0, 1) for each twin. Streams with different names are independent."""
        if self.n_draws:
            return stratified(keys, self.n_draws, self.random_state, stream)
        return uniform(keys, self.random_state, stream)
