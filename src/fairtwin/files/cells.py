"""Parse cells of text: labels in several spellings, and numbers as people write them."""

import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairtwin._core.checks import listing
from fairtwin._core.spelling import STRING, fold

#: Cells that stand for a missing value, once folded. "None" is often a real answer, so it is not.
MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null"})

#: Spaces and apostrophes, which may also separate thousands.
_SPACERS = " '\N{RIGHT SINGLE QUOTATION MARK}"
_OTHER = {".": ",", ",": "."}


def _pattern(decimal: str) -> str:
    """Return the regular expression for a number with this decimal mark."""
    mark = f"[{_OTHER[decimal]}{_SPACERS}]"
    whole = rf"(?:[1-9]\d{{0,2}}(?:{mark}\d{{2,3}})*{mark}\d{{3}}|\d+)"
    return rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?"


_NUMBER = {decimal: _pattern(decimal) for decimal in _OTHER}
# Such as 1.234, which is about one in some countries and over a thousand in others.
_EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_CURRENCY = r"(?:[a-z]{0,2}[$£¥₠-₿]|usd|eur|gbp|chf|aud|cad|jpy|inr|dkk|nok|sek|pln|zł|kr\.?)"
_DIGITS = rf"\d[\d.,{_SPACERS}]*"
_MONEY = rf"[-(]?(?:{_CURRENCY} *(?:[-(]?\.?{_DIGITS}|-)|{_DIGITS}{_CURRENCY})\)?|\({_DIGITS}\)"
_GRADE = r"[a-z]{1,3}-?\d{1,3}[a-z]?|\d{1,3}[a-f]"  # Such as F3, GS-12 and 8a.


def read_labels(text: pd.Series) -> tuple[pd.Series, list[str]]:
    """Give each label its commonest spelling, with a note if some had several.

    A column of only "true" and "false" becomes boolean.
    """
    codes, spellings = text.array.factorize()
    counts = np.bincount(codes, minlength=len(spellings))
    typed = [unicodedata.normalize("NFC", each.replace("\0", "").strip()) for each in spellings]
    keys = [fold(each) for each in typed]
    variants: dict[str, dict[str, None]] = {}
    for position in np.argsort(-counts, kind="stable"):
        if keys[position] not in MISSING:
            variants.setdefault(keys[position], {})[typed[position]] = None
    chosen: dict[str, Any] = {key: next(iter(found)) for key, found in variants.items()}
    dtype = STRING
    if chosen and chosen.keys() <= {"true", "false"}:
        chosen, dtype = {"true": True, "false": False}, "boolean"
    labels = pd.array([chosen.get(key) for key in keys], dtype=dtype).take(codes)
    merged = sum(len(found) > 1 for found in variants.values())
    note = f"In {text.name!r}, {merged:,} label(s) had several spellings, which were read as one."
    return pd.Series(labels, index=text.index, name=text.name), [note] if merged else []


def read_numbers(
    text: pd.Series, decimal: str | None, infer: Callable[[str], str | None]
) -> pd.Series | None:
    """Read a column of text as numbers, or return ``None`` if it holds labels.

    Parameters
    ----------
    text : Series
        The cells, indexed by the row numbers that an error should give.
    decimal : {".", ",", None}
        The decimal mark, if the user named it.
    infer : callable
        Takes the mark in an ambiguous column, such as 1.234, and returns the decimal mark if known.
    """
    if decimal != "," and (numbers := _read_plain(text)) is not None:
        return numbers
    # Each distinct cell is read once, and keeps the first row in which it stands.
    codes, _ = text.array.factorize()
    cells, currencies = _tidy(text.iloc[np.unique(codes, return_index=True)[1]])
    counts, known = np.bincount(codes), ~cells.isin(MISSING).to_numpy()
    if not known.any():
        return pd.Series(np.nan, index=text.index, name=text.name)
    fits = {mark: matches(cells, _NUMBER[mark]) for mark in ([decimal] if decimal else _OTHER)}
    if counts[np.any(list(fits.values()), axis=0)].sum() <= counts[known].sum() / 2:
        _refuse_units(cells[known], text)
        return None
    mark = max(fits, key=lambda each: counts[fits[each]].sum())
    if (stray := known & ~fits[mark]).any():
        _refuse_stray_words(text, stray[codes], known[codes])
        return None
    if len(named := sorted(currencies - {""})) > 1:
        raise ValueError(f"Column {text.name!r} mixes {listing(named)}. Use one currency.")
    unsure = cells[matches(cells, _EITHER_WAY)]
    if len(unsure) and not decimal and (fits["."] == fits[","]).all():
        mark = "." if "." in unsure.iloc[0] else ","
        # Money seldom has three decimals, but dollars and pounds seldom have points for thousands.
        if mark == "." and currencies - {"$", "£", ""}:
            mark = ","
        else:
            mark = infer(mark) or ("." if currencies and mark == "," else "")
        if not mark:
            raise ValueError(
                f"Column {text.name!r} has {unsure.iloc[0]!r} in row {unsure.index[0]}, which may "
                "mark thousands or decimals. Set `decimal` to '.' or ',' to say which."
            )
    digits = pc.replace_substring_regex(pa.array(cells.array), f"[{_OTHER[mark]}{_SPACERS}+]", "")
    digits = pd.Series(pc.replace_substring(digits, mark, "."), dtype=STRING)
    return pd.Series(_cast(digits.where(known))[codes], index=text.index, name=text.name)


def read_amounts(values: pd.Series) -> pd.Series:
    """Read a frame's column of money, written as text, as floats. Labels are returned as they are.

    A few words among numbers are an error, as they are in a file.

    Examples
    --------
    >>> import pandas as pd
    >>> read_amounts(pd.Series(["$67,349", "($5)"])).tolist()
    [67349.0, -5.0]
    """
    if (money := read_money(values.astype(STRING).fillna(""))) is not None:
        return money.astype(float)
    codes, distinct = values.array.factorize()
    words = pd.isna(pd.to_numeric(np.asarray(distinct, dtype=object), errors="coerce"))
    stray = np.append(words, False)[codes]
    if 0 < stray.sum() < (codes >= 0).sum() / 2:
        _refuse_stray_words(values, stray, codes >= 0)
    return values


def read_money(text: pd.Series, decimal: str | None = None) -> pd.Series | None:
    """Read text such as "$67,349" as numbers. Without a currency sign, return ``None``."""
    if not _tidy(text.drop_duplicates())[1]:
        return None
    numbers = read_numbers(text, decimal, lambda mark: "." if mark == "." else None)
    return None if numbers is None else whole_if_possible(numbers)


def _refuse_stray_words(values: pd.Series, stray: np.ndarray, known: np.ndarray) -> None:
    """Raise for words among numbers, unless all are short codes, as pay grades are."""
    cells = values.astype(STRING).str.strip().str.lower()
    if matches(cells, _GRADE).any() and matches(cells[known & ~stray], r"\d{1,4}").all():
        return
    first, others = stray.argmax(), stray.sum() - 1
    raise ValueError(
        f"Column {values.name!r} holds numbers, but row {values.index[first]} has "
        f"{values.iloc[first]!r}"
        + (f", and {others:,} more row(s) are not numbers either" if others else "")
        + ". Correct it, name it in `missing`, or set `kinds` to call the column nominal."
    )


def matches(text: pd.Series, pattern: str) -> np.ndarray:
    """Mark the cells that match in full. pandas would leave such patterns to Python, row by row."""
    found = pc.match_substring_regex(pa.array(text.array), f"^(?:{pattern})$")
    return np.asarray(found.fill_null(False))


def decimal_marks(columns: Iterable[pd.Series]) -> set[str]:
    """List the decimal marks that any of these columns of text uses unambiguously."""
    marks = set()
    for column in columns:
        cells = _tidy(column)[0]
        cells = cells[~cells.isin(MISSING)]
        fitting = [mark for mark in _OTHER if matches(cells, _NUMBER[mark]).all()]
        if len(fitting) == 1:
            marks.add(fitting[0])
    return marks


def whole_if_possible(numbers: pd.Series) -> pd.Series:
    """Turn floats that are all whole into integers: a file does not tell 12.0 from 12."""
    if numbers.dtype.kind != "f":
        return numbers
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    known = values[~np.isnan(values)]
    if (known != np.round(known)).any() or (np.abs(known) > 2**53).any():
        return numbers
    return numbers.astype("int64" if len(known) == len(values) else "Int64")


def _read_plain(text: pd.Series) -> pd.Series | None:
    """Read numbers as programs write them, which is many times faster than the general way."""
    first = text.iloc[:1000]
    sure = first.str.contains(".", regex=False) & ~matches(first, _EITHER_WAY)
    if not sure.any() and text.str.contains(".", regex=False).any():
        return None
    try:
        return pd.Series(_cast(text), index=text.index, name=text.name)
    except pa.ArrowInvalid:
        return None


def _cast(text: pd.Series) -> np.ndarray:
    return np.asarray(pc.cast(pa.array(text.array), pa.float64()))


def _tidy(text: pd.Series) -> tuple[pd.Series, set[str]]:
    """Strip the currency signs, and return them too. Brackets mean a negative amount."""
    if not pc.all(pc.string_is_ascii(pa.array(text.array))).as_py():
        text = text.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
    cells = text.str.strip(' \t\r\n"').str.lower().replace(".", "")
    if not (money := matches(cells, _MONEY)).any():
        return cells, set()
    currencies = set(cells[money].str.extract(f"({_CURRENCY})")[0].fillna(""))
    bare = cells.str.replace(rf" *{_CURRENCY} *", "", regex=True).replace("-", "0")
    return cells.mask(money, bare.str.replace(r"^\((.*)\)$", r"-\1", regex=True)), currencies


def _refuse_units(cells: pd.Series, text: pd.Series) -> None:
    """Raise for amounts such as "12%" or "5 kg", which would otherwise be read as categories."""
    number = f"(?:{_NUMBER['.']}|{_NUMBER[',']})"
    amount = rf"{number} ?[^\d\s+.,-][^\d\s]{{0,7}}"
    units = cells[matches(cells, amount)].str.replace(r"[\d\s+.,-]", "", regex=True)
    if len(units) > max(2, len(cells) / 2) and units.nunique() == 1:
        row = units.index[0]
        raise ValueError(
            f"Column {text.name!r} has a unit beside its numbers, such as "
            f"{text.loc[[row]].iloc[0]!r} in row {row}. Remove the unit, or set `kinds` to call "
            "the column nominal."
        )
