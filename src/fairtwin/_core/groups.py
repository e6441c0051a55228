"""Number the groups that one or more sensitive columns define.

Groups are sorted by value, except that an ordered categorical keeps its order and that a reference
group comes first.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, Self

import numpy as np
import pandas as pd

from fairtwin._core.checks import as_list, listing, plain, require_columns, suggest
from fairtwin._core.storage import Storable
from fairtwin._core.types import Features, Label, Names, Reference
from fairtwin._core.vectors import as_columns, factorize

#: The most groups for which anything is fitted. Counting takes any number.
MAX_GROUPS = 200

_MOST_CELLS = 10_000_000
_BANDS = "cut numbers into bands with pandas.cut"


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

    def require_groups(self, sizes: np.ndarray) -> None:
        """Raise if a feature describes individuals, given the number of rows in each cell.

        A gap between individuals is 0 or 1 whatever the model does. There are three signs of a
        measurement or an identifier, and two suffice: over 20 values, fewer than three rows for
        each, and fractions. Up to five values always pass.
        """
        n_rows = int(sizes.sum())
        for level in getattr(self.index, "levels", [self.index]):
            fractions = level.dtype.kind == "f" and bool((level.to_numpy(float) % 1).any())
            if len(level) > 5 and (len(level) > 20) + (n_rows < 3 * len(level)) + fractions > 1:
                raise ValueError(
                    f"Column {level.name!r} has {len(level):,} different values in {n_rows:,} "
                    f"rows, so it describes people and not groups. Merge rare labels, or {_BANDS}."
                )


def as_cells(sensitive_features: Features, control_features: Features | None = None) -> Cells:
    """Sort rows into cells. Each argument is a column, a table or a dictionary of columns.

    Examples
    --------
    >>> cells = as_cells({"sex": ["m", "f", "m"]})
    >>> cells.codes, cells.index.tolist()
    (array([1, 0, 1]), ['f', 'm'])
    """
    controls = [] if control_features is None else as_columns(control_features, "control_feature")
    columns = [*controls, *as_columns(sensitive_features, "sensitive_feature")]
    names = [column.name for column in columns]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"More than one feature is called {name!r}. Drop or rename one.")
    positions, levels = map(list, zip(*map(_levels, columns), strict=True))
    if prod(map(len, levels)) > _MOST_CELLS:
        raise ValueError(
            f"The features {listing(names)} make {prod(map(len, levels)):,} cells. "
            f"Use fewer features, or {_BANDS}."
        )
    codes = positions[0]
    for position, level in zip(positions[1:], levels[1:], strict=True):
        codes = codes * len(level) + position
    return Cells(codes, _product(levels), _product(levels[: len(controls)]) if controls else None)


@dataclass(frozen=True, eq=False)
class Groups(Storable):
    """The groups that occur in some rows, numbered from 0.

    Attributes
    ----------
    index : Index or MultiIndex
        The groups in the order of their numbers, under the names of the sensitive columns.
    """

    index: pd.Index

    @classmethod
    def learn(cls, sensitive_features: Features) -> tuple[Self, np.ndarray]:
        """Return the groups, of which there must be at least two, and each row's number."""
        cells = as_cells(sensitive_features)
        sizes = np.bincount(cells.codes, minlength=len(cells.index))
        cells.require_groups(sizes)
        index, names = cells.index[sizes > 0], listing(cells.index.names)
        if len(index) == 1:
            raise ValueError(
                f"Every row is in the group {plain(index[0])!r} of {names}. "
                "Use rows from at least two groups."
            )
        if len(index) > MAX_GROUPS:
            raise ValueError(
                f"There are {len(index):,} groups in {names}; the limit is {MAX_GROUPS}. "
                f"Merge rare groups, or {_BANDS}."
            )
        return cls(index), cells.codes if sizes.all() else ((sizes > 0).cumsum() - 1)[cells.codes]

    @classmethod
    def with_reference(
        cls, frame: pd.DataFrame, sensitive: Names, reference: Reference
    ) -> tuple[Self, np.ndarray]:
        """Learn the groups in the columns ``sensitive``, giving ``reference`` the number 0.

        Examples
        --------
        >>> groups, numbers = Groups.with_reference(pd.DataFrame({"s": list("abc")}), "s", "b")
        >>> groups.labels, numbers
        (['b', 'a', 'c'], array([1, 0, 2]))
        """
        names = as_list(sensitive)
        require_columns(frame, names)
        if isinstance(reference, Mapping):
            reference = [reference[name] for name in names if name in reference]
        values = as_list(reference)
        if not names or len(values) != len(names):
            raise ValueError(
                f"reference needs one value for each sensitive column ({listing(names)}), "
                f"but is {reference!r}."
            )
        if frame.empty:
            raise ValueError("The table has no rows to fit on.")
        groups, numbers = cls.learn({name: frame[name] for name in names})
        for position, (name, value) in enumerate(zip(names, values, strict=True)):
            if value not in (level := groups.index.unique(position).tolist()):
                raise ValueError(
                    f"The reference group {value!r} is not in column {name!r}. "
                    f"{suggest(value, level)}"
                )
        if tuple(values) not in groups._keys():
            raise ValueError(f"No row is in the reference group {reference!r}. Choose another.")
        others = np.arange(len(groups)) != groups._keys().index(tuple(values))
        order = np.argsort(others, kind="stable")
        return cls(groups.index[order]), np.argsort(order)[numbers]

    @property
    def columns(self) -> list[Hashable]:
        """The sensitive columns."""
        return list(self.index.names)

    @property
    def labels(self) -> list[Label]:
        """Each group's value, or its tuple of values where there are several columns."""
        return self.index.tolist()

    @property
    def reference(self) -> dict[Hashable, Label]:
        """The value of group 0 in each sensitive column."""
        return dict(zip(self.columns, self._keys()[0], strict=True))

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the number of each row of a table that holds the sensitive columns."""
        require_columns(frame, self.columns)
        return self.find({name: frame[name] for name in self.columns})

    def find(self, sensitive_features: Features) -> np.ndarray:
        """Return each row's number. Features are matched by name, or failing that by position."""
        columns = as_columns(sensitive_features, "sensitive_feature")
        if len(columns) != len(self.columns):
            raise ValueError(
                f"There are {len(columns)} sensitive feature(s), but fit had "
                f"{listing(self.columns)}. Pass the same ones."
            )
        if {column.name for column in columns} == set(self.columns):
            columns.sort(key=lambda column: self.columns.index(column.name))
        codes, found = factorize(columns[0])
        keys: list[Any] = [(value,) for value in found.tolist()]
        for column in columns[1:]:
            positions, found = factorize(column)
            codes, pairs = pd.factorize(codes * len(found) + positions)
            values = found.tolist()
            keys = [(*keys[pair // len(values)], values[pair % len(values)]) for pair in pairs]
        numbers = {key: number for number, key in enumerate(self._keys())}
        for key in keys:
            if key not in numbers:
                label = key if len(key) > 1 else key[0]
                raise ValueError(
                    f"The group {label!r} of {listing(column.name for column in columns)} was not "
                    f"seen in fit. {suggest(label, self.labels)} Otherwise fit on rows that "
                    "include it."
                )
        return np.array([numbers[key] for key in keys], dtype=np.intp)[codes]

    def __len__(self) -> int:
        return len(self.index)

    def _keys(self) -> list[Any]:
        """List the groups as tuples, even where there is one sensitive column."""
        return self.labels if self.index.nlevels > 1 else [(label,) for label in self.labels]


def _levels(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Code a feature's values in sorted order, and return the codes and the values."""
    codes, found = factorize(column)
    if isinstance(found, pd.CategoricalIndex) and not found.ordered:
        found = found.astype(found.categories.dtype)
    ranks, level = found.infer_objects().factorize(sort=True)
    return ranks.take(codes), level.set_names([column.name])


def _product(levels: list[pd.Index]) -> pd.Index:
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_product(levels)
