"""What kind of variable a column is, and its translation to and from numbers."""

import re
import warnings
from collections.abc import Container, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd

from fairtwin._core.checks import listing, require_choice, require_columns, require_known, suggest
from fairtwin._core.storage import Storable

Kind = Literal["continuous", "ordinal", "nominal"]
KINDS = get_args(Kind)

#: The most labels that a column may have. More suggests an identifier or free text.
MAX_LEVELS = 2000
_DIGIT = re.compile(r"\d")
_MOST_CODES = 30  # More whole floats than this in a categorical are amounts.


def label_limit(rows: int) -> int:
    """Return the most labels for a column of ``rows`` values: half as many, within bounds."""
    return min(max(rows // 2, MAX_LEVELS // 10), MAX_LEVELS)


def holds_amounts(values: pd.Series) -> bool:
    """Tell whether a categorical holds amounts, not codes, as salaries from ``read_spss`` do."""
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return False
    labels = values.dtype.categories
    if labels.dtype.kind == "f":
        coded = values.attrs.get("variable_value_labels", {}).get(values.name, labels)
        return len(labels) > _MOST_CODES or not (labels.isin(coded) & (labels % 1 == 0)).all()
    words = [label for label in labels if isinstance(label, str)] if labels.dtype == object else []
    if words and len(labels) - len(words) > _MOST_CODES:
        raise ValueError(
            f"Column {values.name!r} holds numbers, and also {listing(words)}. Replace each "
            "with a number or a missing value, for example with pandas.to_numeric."
        )
    return False


def infer_kind(values: pd.Series) -> Kind:
    """Tell a column's kind from its dtype.

    Floats are continuous, even as categories. Integers, booleans and ordered categoricals are
    ordinal. Text and unordered categoricals are nominal.

    Examples
    --------
    >>> infer_kind(pd.Series([1, 2])), infer_kind(pd.Series(["a", "b"]))
    ('ordinal', 'nominal')
    """
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return "continuous" if holds_amounts(values) else "ordinal" if dtype.ordered else "nominal"
    if dtype.kind in "mMc":
        raise ValueError(
            f"Column {values.name!r} has the type {dtype}. Turn it into a number, such as days."
        )
    if dtype.kind == "O":
        dtype = values.infer_objects().dtype
    return "continuous" if dtype.kind == "f" else "ordinal" if dtype.kind in "iub" else "nominal"


@dataclass(frozen=True)
class Column(Storable):
    """A column as it was seen in fitting.

    Attributes
    ----------
    name : hashable
        The column's name.
    kind : {"continuous", "ordinal", "nominal"}
        Its kind.
    levels : pandas.Index or None
        Its labels in order, which are coded 0, 1, ...; ``None`` for a column of numbers.
    allow_missing : bool
        Whether a missing value is coded as NaN. Otherwise it is an error.
    """

    name: Hashable
    kind: Kind
    levels: pd.Index | None
    allow_missing: bool = False

    @classmethod
    def learn(
        cls, values: pd.Series, kind: Kind | None = None, allow_missing: bool = False
    ) -> Self:
        """Describe ``values``, inferring the kind unless it is given."""
        if allow_missing and values.hasnans:
            values = values.dropna()
            if values.empty:
                raise ValueError(f"Column {values.name!r} has no values. Leave it out.")
        require_known(values)
        inferred = infer_kind(values)
        kind = kind or inferred
        require_choice(f"The kind of {values.name!r}", kind, KINDS)
        categorical = values.dtype == "category" and (inferred != "continuous" or kind == "ordinal")
        if kind != "nominal" and inferred != "nominal" and not categorical:
            return cls(values.name, kind, None, allow_missing)
        if kind != "nominal" and not categorical:
            raise ValueError(
                f"Column {values.name!r} holds text, which has no order, so it cannot be {kind}. "
                "Make it numeric or an ordered pandas Categorical."
            )
        seen = values.unique()
        if len(seen) > (limit := label_limit(len(values))):
            raise ValueError(
                f"Column {values.name!r} has {len(seen):,} different labels; the limit for "
                f"{len(values):,} rows is {limit:,}. Leave it out if it is an identifier, or merge "
                "its rare labels."
            )
        levels = sorted(seen, key=str) if kind == "nominal" else list(seen.sort_values())
        kind = "nominal" if kind == "nominal" else "ordinal"
        return cls(values.name, kind, pd.Index(levels), allow_missing)

    @property
    def n_labels(self) -> int:
        """The number of labels of a nominal column, and 0 for any other."""
        return len(self.levels) if self.levels is not None and self.kind == "nominal" else 0

    def encode(self, values: pd.Series) -> np.ndarray:
        """Return the values, or their labels' codes, as floats."""
        if self.allow_missing and values.hasnans:
            known, numbers = values.notna().to_numpy(), np.full(len(values), np.nan)
            numbers[known] = self.encode(values[known])
            return numbers
        require_known(values)
        if self.levels is None:
            try:
                return values.to_numpy(dtype=float)
            except (TypeError, ValueError) as error:
                raise ValueError(
                    f"Column {self.name!r} held numbers in fit, but not now: {error}."
                ) from None
        positions, distinct = values.array.factorize()
        seen = distinct.tolist()
        code_of = {label: code for code, label in enumerate(self.levels.tolist())}
        for label in seen:
            if label not in code_of:
                raise ValueError(
                    f"Column {self.name!r} has the value {label!r}, which fit did not see. "
                    f"{suggest(label, self.levels)} Otherwise fit on rows that include it."
                )
        return np.array([code_of[label] for label in seen], dtype=float)[positions]

    def decode(self, numbers: np.ndarray) -> Any:
        """Undo :meth:`encode`, for values that are known."""
        if self.levels is None:
            return numbers
        return self.levels.array.take(numbers.astype(np.intp))


def learn_columns(
    frame: pd.DataFrame,
    names: Iterable[Hashable],
    kinds: Mapping[Hashable, Kind] | None = None,
    allow_missing: bool = False,
) -> dict[Hashable, Column]:
    """Describe the columns ``names`` of ``frame``, with ``kinds`` overriding what dtypes say."""
    names, kinds = list(names), dict(kinds or {})
    require_columns(frame, [*names, *kinds])
    if unordered := [name for name in _ordered_by_reader(frame.dtypes, kinds) if name in names]:
        warnings.warn(
            f"Every categorical is ordered, as by pandas.read_stata, so {listing(unordered)} "
            "count as nominal. Call those that do have an order 'ordinal' in `kinds`.",
            stacklevel=1,
        )
    kinds |= dict.fromkeys(unordered, "nominal")
    return {name: Column.learn(frame[name], kinds.get(name), allow_missing) for name in names}


def _ordered_by_reader(dtypes: pd.Series, declared: Container[Hashable]) -> list[Hashable]:
    """List the categoricals of text whose order seems to come from the file's reader.

    The sign is that all are ordered, even a binary one, which nobody would order by hand.
    """
    words = {
        name: each
        for name, each in dtypes.items()
        if each == "category" and name not in declared and each.categories.inferred_type == "string"
    }
    pairs = ["".join(each.categories) for each in words.values() if len(each.categories) == 2]
    # Two labels with digits are more likely the bands of a number.
    if all(each.ordered for each in words.values()) and not all(map(_DIGIT.search, pairs)):
        return [name for name, each in words.items() if len(each.categories) > 2]
    return []


def replace_rows(values: pd.Series, rows: np.ndarray, new: Any) -> pd.Series:
    """Copy a column with ``new`` at the positions ``rows``, in its own dtype where that fits."""
    array = values.array.copy()
    if isinstance(values.dtype, pd.CategoricalDtype):
        absent = [label for label in pd.Series(new).unique() if label not in values.cat.categories]
        array = array.add_categories(absent) if absent else array
    elif values.dtype.kind in "iubf":
        with np.errstate(invalid="ignore"):
            cast = np.asarray(new).astype(getattr(values.dtype, "numpy_dtype", values.dtype))
        if values.dtype.kind == "f" or (cast == new).all():
            new = cast
        else:
            array = values.to_numpy(dtype=float, na_value=np.nan)
    array[rows] = new
    return pd.Series(array, index=values.index, name=values.name, dtype=array.dtype, copy=False)
