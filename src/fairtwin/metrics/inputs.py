"""Read labels, decisions, scores, weights and groups from lists, numpy, pandas or polars.

Call :func:`check_rows` on the inputs as they were given, then convert each of them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from fairtwin._core.checks import as_frame, listing, plain, require_aligned, require_known, suggest

_MOST_CELLS = 10_000_000


def check_rows(**inputs: Any) -> None:
    """Raise unless the inputs describe the same rows, and at least one. ``None`` is skipped."""
    columns: dict[str, Any] = {}
    for name, values in inputs.items():
        if isinstance(values, Mapping):
            columns |= {f"{name}[{key!r}]": column for key, column in values.items()}
        elif values is not None:
            columns[name] = values
    for name, values in columns.items():
        _require_sequence(values, name)
    require_aligned(**columns)
    for name, values in columns.items():
        if len(values) == 0:
            raise ValueError(f"{name} is empty. A metric needs at least one row.")


def as_column(values: Any, name: str) -> pd.Series:
    """Read one value for each row. The result keeps its own name, or else is called ``name``."""
    _require_sequence(values, name)
    if nw.dependencies.is_into_dataframe(values) or getattr(values, "ndim", 1) > 1:
        columns = _columns(values, name)
        if len(columns) != 1:
            raise ValueError(f"{name} must be one column, but it has {len(columns)}. Choose one.")
        column = columns[0]
    elif isinstance(values, pd.Series):
        column = values
    elif nw.dependencies.is_into_series(values):
        column = nw.from_native(values, series_only=True).to_pandas()
    elif isinstance(values, np.ndarray) and values.dtype.kind == "U":
        column = _from_fixed_width(values)
    elif isinstance(values, np.ndarray | list) and isinstance(next(iter(values), None), str):
        # Strings are hashed as they are: converting them to pandas' text would double the cost.
        column = pd.Series(values, dtype=object, copy=False)
    else:
        column = pd.Series(values, copy=False)
    return column.rename(name) if column.name is None or column.name == "" else column


def as_array(values: Any, name: str) -> np.ndarray:
    """Read any input of a metric as an array with no missing value. It may have several columns."""
    if isinstance(values, list | tuple) and isinstance(values[0], list | tuple | np.ndarray):
        values = np.asarray(values)
    if getattr(values, "shape", ())[1:] not in ((), (1,)):
        table = np.asarray(values)
        for part in table.reshape(len(table), -1).T:
            require_known(pd.Series(part, name=name))
        return table
    column = as_column(values, name)
    require_known(column)
    return np.asarray(column.infer_objects() if column.dtype == object else column)


def as_scores(values: Any, name: str = "y_score") -> np.ndarray:
    """Read finite numbers as floats."""
    column = as_column(values, name).infer_objects()
    require_known(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(column.cat.categories.dtype)
    if column.dtype.kind not in "biuf":
        raise ValueError(
            f"Column {column.name!r} must hold numbers, but it has type {column.dtype} and starts "
            f"with {plain(column.iloc[0])!r}. Convert it, for example with pandas.to_numeric."
        )
    return column.to_numpy(dtype=float)


def as_weights(values: Any) -> np.ndarray | None:
    """Read sample weights, which may be ``None``."""
    if values is None:
        return None
    weights = as_scores(values, "sample_weight")
    if weights.min() < 0:
        raise ValueError(f"sample_weight holds {weights.min():g}. Weights cannot be negative.")
    return weights


def as_binary(values: Any, name: str, pos_label: Any = None) -> np.ndarray:
    """Read outcomes or decisions as booleans that are true for ``pos_label``.

    Without ``pos_label`` the values must be booleans, 0 and 1, or -1 and 1.

    Examples
    --------
    >>> as_binary(["yes", "no"], "y_pred", pos_label="yes")
    array([ True, False])
    """
    return as_binaries({name: values}, pos_label)[0]


def as_binaries(
    inputs: Mapping[str, Any], pos_label: Any = None, *, one_against_rest: bool = False
) -> list[np.ndarray]:
    """Read several inputs, such as outcomes and decisions, that must share their two labels.

    With ``one_against_rest`` and a ``pos_label``, any number of other labels count as negative.
    """
    columns = [as_column(values, name) for name, values in inputs.items()]
    if (pos_label is None or pos_label == 1) and all(map(_is_zero_one, columns)):
        return [column.to_numpy() == 1 for column in columns]
    coded = [label_codes(column) for column in columns]
    labels = list(dict.fromkeys(label for _, found in coded for label in found))
    subject = " and ".join(dict.fromkeys(repr(column.name) for column in columns))
    if len(labels) > 2 and (pos_label is None or not one_against_rest):
        raise ValueError(
            f"Found {len(labels):,} labels in {subject}: {listing(labels)}. This metric needs two, "
            "coded alike in outcomes and decisions. Recode them, or apply a threshold to scores."
        )
    if pos_label is None:
        if not (set(labels) <= {0, 1} or set(labels) <= {-1, 1}):
            raise ValueError(
                f"Found the labels {listing(labels)} in {subject}. Say which is the positive one, "
                f"for example with pos_label={labels[0]!r}."
            )
        pos_label = 1
    elif pos_label not in labels and not _could_be_negative(labels, pos_label):
        raise ValueError(
            f"pos_label={pos_label!r} does not occur in {subject}. {suggest(pos_label, labels)}"
        )
    return [np.array([label == pos_label for label in found])[codes] for codes, found in coded]


def label_codes(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Number the labels in a column of outcomes or decisions, and refuse scores."""
    require_known(column)
    codes, found = _factorize(column)
    labels = found.tolist()
    for label in labels:
        if isinstance(label, Real) and label % 1:
            raise ValueError(
                f"Column {column.name!r} holds {label:g}, which is a score and not a label. "
                "Apply a threshold first, for example score > 0.5."
            )
    return codes, labels


@dataclass(frozen=True, eq=False)
class Cells:
    """Rows sorted into every combination of the control and sensitive features' values.

    Attributes
    ----------
    codes : ndarray
        Each row's position in ``index``.
    index : Index or MultiIndex
        All combinations, even those with no row. Control features come first.
    strata : Index, MultiIndex or None
        The combinations of the control features alone.
    """

    codes: np.ndarray
    index: pd.Index
    strata: pd.Index | None

    @property
    def shape(self) -> tuple[int, int]:
        """The number of strata, and the number of groups in each."""
        n_strata = 1 if self.strata is None else len(self.strata)
        return n_strata, len(self.index) // n_strata

    def members(self) -> list[np.ndarray]:
        """List the positions of each cell's rows, in their original order."""
        # numpy sorts integers of up to 16 bits in linear time.
        order = np.argsort(self.codes.astype(np.min_scalar_type(len(self.index))), kind="stable")
        return np.split(order, np.bincount(self.codes, minlength=len(self.index)).cumsum()[:-1])


def as_cells(sensitive_features: Any, control_features: Any = None) -> Cells:
    """Sort rows into cells. Each argument is a column, a table or a dictionary of columns.

    Values are sorted, except that an ordered categorical keeps its order.

    Examples
    --------
    >>> cells = as_cells({"sex": ["m", "f", "m"]})
    >>> cells.codes, cells.index.tolist()
    (array([1, 0, 1]), ['f', 'm'])
    """
    controls = [] if control_features is None else _features(control_features, "control_feature")
    columns = [*controls, *_features(sensitive_features, "sensitive_feature")]
    names = [column.name for column in columns]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"More than one feature is called {name!r}. Drop or rename one.")
    codes, levels = np.zeros(len(columns[0]), dtype=np.intp), []
    for column in columns:
        positions, level = _levels(column)
        levels.append(level)
        codes *= len(level)
        codes += positions
    if prod(map(len, levels)) > _MOST_CELLS:
        raise ValueError(
            f"The features {listing(names)} make {prod(map(len, levels)):,} cells. "
            "Use fewer features, or cut numbers into bands with pandas.cut."
        )
    return Cells(codes, _product(levels), _product(levels[: len(controls)]) if controls else None)


def _require_sequence(values: Any, name: str) -> None:
    if isinstance(values, str | bytes | set | Mapping) or not hasattr(values, "__len__"):
        raise TypeError(
            f"{name} must hold one value for each row, not be a {type(values).__name__}. "
            "Pass the column itself, as a list, an array or a Series."
        )


def _from_fixed_width(text: np.ndarray) -> pd.Series:
    """Number numpy's strings by their bytes, without making a Python string for each row."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(text).view(np.uint8))]
    coded = pa.Array.from_buffers(pa.binary(text.itemsize), len(text), buffers).dictionary_encode()
    labels = np.frombuffer(b"".join(coded.dictionary.to_pylist()), dtype=text.dtype)
    return pd.Series(pd.Categorical.from_codes(coded.indices.to_numpy(), pd.Index(labels)))


def _is_zero_one(column: pd.Series) -> bool:
    if not isinstance(column.dtype, np.dtype) or column.dtype.kind not in "biuf":
        return False
    values = column.to_numpy()
    return values.dtype.kind == "b" or bool(((values == 0) | (values == 1)).all())


def _could_be_negative(labels: list[Any], pos_label: Any) -> bool:
    """Tell a batch with no positive row from a ``pos_label`` of the wrong type or spelling."""
    return (
        len(labels) == 1
        and isinstance(labels[0], str) == isinstance(pos_label, str)
        and str(labels[0]).strip().casefold() != str(pos_label).strip().casefold()
    )


def _features(features: Any, stem: str) -> list[pd.Series]:
    if isinstance(features, Mapping):
        columns = [as_column(values, stem).rename(key) for key, values in features.items()]
    else:
        _require_sequence(features, f"{stem}s")
        if isinstance(features, list | tuple) and isinstance(features[0], list | tuple):
            features = np.array(features, dtype=object)
        if nw.dependencies.is_into_dataframe(features) or getattr(features, "ndim", 1) > 1:
            columns = _columns(features, f"{stem}s")
        else:
            columns = [as_column(features, f"{stem}_0")]
    if not columns:
        raise ValueError(f"{stem}s has no columns. Pass at least one.")
    return [
        column.rename(f"{stem}_{position}") if column.name == f"{stem}s" else column
        for position, column in enumerate(columns)
    ]


def _columns(table: Any, name: str) -> list[pd.Series]:
    if nw.dependencies.is_into_dataframe(table):
        return [column for _, column in as_frame(table).items()]
    if table.ndim != 2:
        raise ValueError(f"{name} has {table.ndim} dimensions. Pass rows and columns only.")
    return [as_column(column, name) for column in np.asarray(table).T]


def _factorize(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    try:
        return column.factorize()
    except TypeError as error:
        raise TypeError(
            f"Column {column.name!r} must hold one plain value for each row, such as a number or "
            f"a string ({error})."
        ) from None


def _levels(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Number a feature's values in their natural order."""
    codes, found = _factorize(column)
    if codes.min() < 0 or column.dtype.kind == "f":
        require_known(column)
    if isinstance(found, pd.CategoricalIndex) and not found.ordered:
        found = found.astype(found.categories.dtype)
    ranks, level = found.infer_objects().factorize(sort=True)
    return ranks[codes], level.set_names([column.name])


def _product(levels: list[pd.Index]) -> pd.Index:
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_product(levels)
