"""Names and labels as people type them: case, spaces, quotes and a final stop mean nothing."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fairtwin._core.checks import listing

#: Cells that stand for a missing value, once folded. "None" is often a real answer, so it is not.
MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null"})


def fold(text: Any) -> str:
    """Reduce a name to what two spellings of it share.

    Examples
    --------
    >>> fold("  Part  Time.") == fold("part time")
    True
    """
    plain = unicodedata.normalize("NFKC", str(text)).replace("\0", "").casefold()
    return " ".join(plain.split()).strip("'\"").rstrip(".")


def nearest_spelling(value: Any, choices: Iterable[Any]) -> Any:
    """Return the choice that ``value`` spells, or else ``value`` itself."""
    choices = list(choices)
    if value in choices:
        return value
    for choice in choices:
        if fold(choice) == fold(value) or _same_number(choice, value):
            return choice
    return value


def _same_number(one: Any, other: Any) -> bool:
    try:
        return float(one) == float(other)
    except (TypeError, ValueError):
        return False


def read_labels(text: pd.Series) -> tuple[pd.Series, list[str]]:
    """Give each label its commonest spelling, and say which spellings were merged.

    A column of only "true" and "false" becomes boolean.
    """
    codes, spellings = pd.factorize(text.array)
    counts = np.bincount(codes, minlength=len(spellings))
    typed = [unicodedata.normalize("NFC", each.replace("\0", "").strip()) for each in spellings]
    keys = [fold(each) for each in typed]
    variants: dict[str, dict[str, None]] = {}
    for position in np.argsort(-counts, kind="stable"):
        if keys[position] not in MISSING:
            variants.setdefault(keys[position], {})[typed[position]] = None
    chosen: dict[str, Any] = {key: next(iter(found)) for key, found in variants.items()}
    dtype = "str"
    if chosen and chosen.keys() <= {"true", "false"}:
        chosen, dtype = {"true": True, "false": False}, "boolean"
    labels = pd.array([chosen.get(key) for key in keys], dtype=dtype).take(codes)
    merged = [listing(found) for found in variants.values() if len(found) > 1]
    return pd.Series(labels, index=text.index, name=text.name), merged
