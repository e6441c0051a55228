"""Detect compositional data, such as shares of 100, so that no twin's parts exceed the total."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np

#: The most rows from which a sum is estimated, and the fewest that are held out to confirm it.
_SEARCH_ROWS, _FEWEST_CONFIRMING = 200, 6
#: Rounded parts may miss their total by this share of the last part's range.
_ROUNDING = 0.05


@dataclass(frozen=True)
class Remainder:
    """What the earlier parts leave of a total: a constant, plus or minus some columns."""

    constant: float
    signs: dict[Hashable, int]

    def __call__(self, values: Mapping[Hashable, np.ndarray], rows: np.ndarray) -> np.ndarray:
        """Compute the remainder in some rows."""
        terms = (sign * values[name][rows] for name, sign in self.signs.items())
        return sum(terms, np.full(len(rows), self.constant)).clip(0)


def find_remainders(
    parents: Mapping[Hashable, list[Hashable]],
    amounts: Mapping[Hashable, np.ndarray],
    rows: np.ndarray,
) -> dict[Hashable, Remainder]:
    """Return the remainder that caps each part of a total, apart from the first and the last.

    ``parents`` maps the variables that move, in causal order, to their parents. ``amounts`` holds
    the numeric columns, of which only those that are never negative can be parts.
    """
    amounts = {name: values[rows] for name, values in amounts.items() if not (values < 0).any()}
    remainders = {}
    for last in (name for name in parents if name in amounts):
        names = [name for name in parents[last] if name in amounts]
        if len(names) < 2 or (total := _signed_sum(amounts, last, names)) is None:
            continue
        signs = dict(total.signs)
        for part in (name for name in reversed(list(parents)) if signs.get(name) == -1):
            del signs[part]
            if -1 in signs.values() and set(signs) <= set(parents[part]):
                remainders[part] = Remainder(total.constant, dict(signs))
    return remainders


def _signed_sum(
    amounts: Mapping[Hashable, np.ndarray], last: Hashable, names: list[Hashable]
) -> Remainder | None:
    """Write ``last`` as a constant plus or minus some of ``names``, if that holds in every row."""
    table = np.column_stack([amounts[name] for name in [*names, last]])
    table = table[~np.isnan(table).any(axis=1)]
    search = table[: min(_SEARCH_ROWS, len(table) - _FEWEST_CONFIRMING)]
    if len(table) < len(names) + 2 * _FEWEST_CONFIRMING:
        return None
    search = search - search.mean(axis=0)
    signs = np.rint(np.linalg.lstsq(search[:, :-1], search[:, -1])[0]).clip(-1, 1)
    constants = table[:, -1] - np.vecdot(table[:, :-1], signs)
    if not np.ptp(constants) < _ROUNDING * np.ptp(table[:, -1]):
        return None
    used = {name: int(sign) for name, sign in zip(names, signs, strict=True) if sign}
    return Remainder(float(f"{np.median(constants):.12g}"), used)
