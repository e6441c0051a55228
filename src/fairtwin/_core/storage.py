"""Let fitted objects be saved by skops, which knows numpy's types and not those of pandas."""

from typing import Any

import pandas as pd

_TAG = "pandas object"


class Storable:
    """Store each attribute that is an index, a series or a frame as plain lists and arrays."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: _pack(value) for name, value in vars(self).items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: _unpack(value) for name, value in state.items()})


def _pack(value: object) -> object:
    if isinstance(value, pd.Index):
        return [_TAG, "index", value.tolist(), list(value.names)]
    if isinstance(value, pd.Series):
        return [_TAG, "series", value.to_numpy(), _pack(value.index), value.name]
    if isinstance(value, pd.DataFrame):
        return [_TAG, "frame", value.to_numpy(), _pack(value.index), _pack(value.columns)]
    return value


def _unpack(value: object) -> object:
    if not (isinstance(value, list) and value and isinstance(value[0], str) and value[0] == _TAG):
        return value
    _, kind, values, *labels = value
    if kind == "index":
        return pd.Index(values).set_names(labels[0])
    if kind == "series":
        return pd.Series(values, _unpack(labels[0]), name=labels[1])
    return pd.DataFrame(values, *map(_unpack, labels))
