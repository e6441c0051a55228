"""Names and labels as people type them: case, spaces, quotes and a final stop mean nothing."""

import unicodedata
from collections.abc import Iterable

from fairtwin._core.types import Label


def fold(text: object) -> str:
    """Reduce a name to what two spellings of it share.

    Examples
    --------
    >>> fold("  Part  Time.") == fold("part time")
    True
    """
    plain = unicodedata.normalize("NFKC", str(text)).replace("\0", "").casefold()
    return " ".join(plain.split()).strip("'\"").rstrip(".")


def nearest_spelling(value: Label, choices: Iterable[Label]) -> Label:
    """Return the choice that ``value`` spells, or else ``value`` itself.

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
