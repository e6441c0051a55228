"""Match names and labels, ignoring case, spaces, quotes and a final full stop."""

import unicodedata
from collections.abc import Container, Iterable

import numpy as np
import pandas as pd

from fairtwin._core.types import Label

#: pandas 3's type for text, which earlier versions have under another name.
STRING = (
    pd.StringDtype("pyarrow_numpy")
    if pd.__version__.startswith("2.2")
    else pd.StringDtype("pyarrow", na_value=np.nan)
)


def is_text(values: pd.Series) -> bool:
    """Tell whether a column holds text, as any version of pandas stores it."""
    return values.dtype != "category" and pd.api.types.infer_dtype(values) == "string"


def fold(text: object) -> str:
    """Normalise a name, so that its different spellings compare equal.

    Examples
    --------
    >>> fold("  Part  Time.") == fold("part time")
    True
    """
    plain = unicodedata.normalize("NFKC", str(text)).replace("\0", "").casefold()
    return " ".join(plain.split()).strip("'\"").rstrip(".")


def split_names(text: str, whole: Container[str] = ()) -> list[str]:
    """Split text at its commas, unless it is itself one of the names in ``whole``."""
    return [part.strip() for part in ([text] if text in whole else text.split(",")) if part.strip()]


def nearest_spelling(value: Label, choices: Iterable[Label]) -> Label:
    """Return the choice that is another spelling of ``value``, or else ``value`` itself.

    Examples
    --------
    >>> nearest_spelling("male", ["Female", "Male"]), nearest_spelling("01", [0, 1])
    ('Male', 1)
    """
    choices = list(choices)
    if value in choices:
        return value
    folded, number = fold(value), _number(value)
    same = (each for each in choices if fold(each) == folded or _number(each) == number)
    return next(same, value)


def _number(value: Label) -> float:
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return float("nan")
