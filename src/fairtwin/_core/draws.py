"""Random numbers computed from a hash of each row, and so the same in any batch or order."""

from collections.abc import Hashable, Iterable
from hashlib import blake2b
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

#: The odd constant by which SplitMix64 advances: 2**64 over the golden ratio.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def row_keys(columns: Iterable[Any]) -> np.ndarray:
    """Hash each row of some equally long columns into 64 bits.

    Pass the index as one of the columns to tell equal rows apart. Equal numbers hash alike in
    any numeric dtype, and equal labels alike as text or as categories. Only the first seven digits
    of a fraction count, because the last ones differ between processors and file formats.
    """
    keys = np.zeros(1, dtype=np.uint64)
    for column in columns:
        keys = _scramble(_bits(column) + keys * _GOLDEN)
    return keys


def make_unique(keys: np.ndarray) -> np.ndarray:
    """Give each repeat of a key a new one, by its order of occurrence. The first keeps its own."""
    if len(pd.unique(keys)) == len(keys):
        return keys
    earlier = pd.Series(keys).groupby(keys).cumcount().to_numpy(dtype=np.uint64)
    return keys + earlier * _GOLDEN


def distinct_rows(columns: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the first position of each distinct row of numbers, and each row's code among them."""
    keys = np.zeros(1, dtype=np.uint64)
    for column in columns:
        keys = _scramble((column + 0.0).view(np.uint64) + keys * _GOLDEN)
    codes = pd.factorize(keys)[0]
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1)), codes


def uniform(keys: np.ndarray, random_state: int, stream: Hashable) -> np.ndarray:
    """Draw one number in (0, 1) for each key. Different ``stream`` names are independent.

    Examples
    --------
    >>> keys = row_keys([np.arange(5)])
    >>> bool(uniform(keys, 0, "age")[3] == uniform(keys[3:4], 0, "age")[0])
    True
    """
    if not isinstance(random_state, Integral):
        raise ValueError(
            f"random_state must be an integer, not {random_state!r}, so that a person's result "
            "is the same on every call."
        )
    digest = blake2b(f"{int(random_state)}/{stream}".encode(), digest_size=8).digest()
    bits = _scramble(keys ^ np.uint64(int.from_bytes(digest, "little")))
    return ((bits >> np.uint64(12)) + 0.5) / 2.0**52


def stratified(keys: np.ndarray, n_draws: int, random_state: int, stream: Hashable) -> np.ndarray:
    """Draw a stratified sample for each key: one number from each of ``n_draws`` bins of (0, 1).

    Their order is random, so several streams make a Latin hypercube. Its means vary less than
    those of independent draws.

    Examples
    --------
    >>> np.sort(4 * stratified(row_keys([["Ann"]]), 4, 0, "age")).astype(int)
    array([0, 1, 2, 3])
    """
    cells = _scramble(keys[:, None] + np.arange(n_draws, dtype=np.uint64) * _GOLDEN)
    order = uniform(cells, random_state, f"{stream}/order").argsort(axis=1)
    return ((order + uniform(cells, random_state, stream)) / n_draws).ravel()


def _bits(column: Any) -> np.ndarray:
    """Turn each value into a 64-bit word. Fractions are first rounded to single precision."""
    if isinstance(column, pd.MultiIndex):
        return row_keys(column.get_level_values(level) for level in range(column.nlevels))
    values = np.asarray(column)
    if values.dtype.kind in "biuf":
        numbers = values.astype(float) + 0.0  # Adding zero turns -0.0 into 0.0.
        bits, dropped = numbers.view(np.uint64), np.uint64(29)
        rounded = (bits + np.uint64(1 << 28)) >> dropped << dropped
        bits = np.where(numbers == np.rint(numbers), bits, rounded)
        return np.where(np.isnan(numbers), _GOLDEN, bits)  # NaN has many patterns of bits.
    positions, labels = pd.factorize(values, use_na_sentinel=False)
    return pd.util.hash_array(np.array([str(label) for label in labels], dtype=object))[positions]


def _scramble(bits: np.ndarray) -> np.ndarray:
    """Mix 64-bit words with the finaliser of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
