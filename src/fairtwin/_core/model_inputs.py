"""What a fitted model remembers of its training table: the columns, and their labels.

LightGBM, XGBoost and CatBoost are no dependencies, so their models are known by their module.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import FeatureUnion, Pipeline

from fairtwin._core.checks import as_list, listing, plain
from fairtwin._core.types import Label, Model

#: The boosting libraries, and what each calls a column that has no name.
_UNNAMED: dict[Any, str] = {"lightgbm": "Column_{}", "xgboost": "f{}", "catboost": "{}"}
_PRIVATE_USE = 0xF0000  # Unicode gives no meaning to the characters from here on.
_WRAPPERS = (Pipeline, FrozenEstimator, FixedThresholdClassifier)


def library(model: object) -> str | None:
    """Name the boosting library that a model comes from, if any."""
    modules = {each.__module__.partition(".")[0] for each in type(model).__mro__}
    return next((name for name in _UNNAMED if name in modules), None)


def inputs_of(model: Any) -> tuple[list[str] | None, int | None]:
    """Return the names of the columns that a model was fitted on, and their number, if it knows."""
    names = getattr(model, "feature_names_in_", [n for n in exog_names(model) if n != "const"])
    width = getattr(model, "n_features_in_", None)
    if library(model) == "lightgbm":
        names, width = _booster(model).feature_name(), _booster(model).num_feature()
    elif library(model) == "xgboost":
        names, width = _booster(model).feature_names, _booster(model).num_features()
    elif library(model) == "catboost":
        names, width = model.feature_names_, len(model.feature_names_)
    elif isinstance(model, _WRAPPERS) or hasattr(model, "best_estimator_"):
        names = inputs_of(_parts(model)[0])[0]
    made_up = _UNNAMED.get(library(model), "")
    if names is None or list(names) == [made_up.format(at) for at in range(len(names))]:
        return None, width
    return [plain(name) for name in names], len(names)


def exog_names(model: Any) -> list[str]:
    """List the columns of a statsmodels result that was fitted on a frame, without a formula."""
    inner: Any = getattr(model, "model", None)
    named = hasattr(inner, "exog") and not hasattr(inner, "formula")
    return list(getattr(inner.data.orig_exog, "columns", [])) if named else []


def find_columns(names: Sequence[Hashable], columns: Sequence[Hashable]) -> list[Hashable]:
    """Find a model's ``names`` among a table's ``columns``. Those not found stay as they are.

    The boosting libraries keep names as text, and LightGBM writes a space as an underscore.

    Examples
    --------
    >>> find_columns(["loan_size", "7", "age"], [7, "loan size"])
    ['loan size', 7, 'age']
    """
    stored: dict[Hashable, Hashable] = {str(each).replace(" ", "_"): each for each in columns}
    stored |= {each: each for each in columns}
    return [stored.get(name, stored.get(str(name).strip("_"), name)) for name in names]


def prepare(model: Model, rows: pd.DataFrame) -> tuple[pd.DataFrame, dict[Hashable, list[Label]]]:
    """Give a boosted model categories where it had them in training, and nowhere else.

    Also list the labels that any model knows, for each column of which it keeps a list.
    """
    rows, labels = rows.copy(deep=False), dict[Hashable, list[Label]]()
    for step, columns in _first_steps(model, list(rows.columns)):
        for name, known in (found := _categories(step, rows[columns])).items():
            labels[name] = list(dict.fromkeys(filter(pd.notna, [*labels.get(name, []), *known])))
        for at, name in enumerate(columns if library(step) else ()):
            values = rows[name]
            if name in found:
                unseen = pd.Index(values.dropna().unique().tolist()).difference(found[name])
                rows[name] = pd.Categorical(values.astype(object), [*found[name], *unseen])
            elif values.dtype == "category" and _xgboost_types(step)[at : at + 1] != ["c"]:
                rows[name] = values.to_numpy()
    return rows, labels


def _booster(model: Any) -> Any:
    """Take the booster out of LightGBM's or XGBoost's scikit-learn estimator."""
    if not hasattr(model, "fit"):
        return model
    return model.booster_ if library(model) == "lightgbm" else model.get_booster()


def _parts(model: Any) -> list[Any]:
    """List the estimators to which a wrapper hands its table."""
    if isinstance(model, Pipeline):
        return [step for _, step in model.steps if step not in (None, "passthrough")][:1]
    if isinstance(model, _WRAPPERS):
        return [vars(model).get("estimator_", model.estimator)]
    if isinstance(model, FeatureUnion):
        return [part for _, part in model.transformer_list]
    if hasattr(model, "calibrated_classifiers_"):
        return [each.estimator for each in model.calibrated_classifiers_]
    if hasattr(model, "named_estimators_"):
        return list(model.named_estimators_.values())
    # The last is where scikit-learn's histogram boosting keeps its encoder.
    names = ("best_estimator_", "estimator_", "_preprocessor")
    held = (getattr(model, name, None) for name in names)
    return [part for part in held if hasattr(part, "n_features_in_") and not library(model)]


def _first_steps(model: Any, columns: list[Hashable]) -> Iterator[tuple[Any, list[Hashable]]]:
    """Yield each step of a model that receives raw columns of the table, and those columns."""
    if isinstance(model, ColumnTransformer):
        named = pd.Series(columns, index=inputs_of(model)[0], dtype=object)
        for _, part, chosen in model.transformers_:
            keys = chosen if isinstance(chosen, slice) else as_list(chosen)
            ends = [keys.start, keys.stop] if isinstance(keys, slice) else keys
            taken = (named.loc if any(isinstance(end, str) for end in ends) else named.iloc)[keys]
            yield from _first_steps(part, taken.tolist()) if len(taken) else ()
    elif isinstance(model, Pipeline) and isinstance(model[0], SimpleImputer) and len(model) > 1:
        # An imputer keeps its columns' labels and order, but not their dtypes.
        later = _first_steps(model[1:], columns)
        yield from ((part, names) for part, names in later if not library(part))
    elif parts := _parts(model):
        for part in parts:
            names, width = inputs_of(part)
            found = columns if names is None else find_columns(names, columns)
            if set(found) <= set(columns) and width in (None, len(found)):
                yield from _first_steps(part, found)
    else:
        yield model, columns


def _categories(model: Any, rows: pd.DataFrame) -> dict[Hashable, list[Label]]:
    """List the categories that an encoder or a boosted model keeps for each column."""
    if library(model) == "lightgbm":
        return _lightgbm_categories(_booster(model), rows)
    if "c" in _xgboost_types(model) and hasattr(_booster(model), "get_categories"):  # From 3.1.
        stored = _booster(model).get_categories(export_to_arrow=True).to_arrow() or []
        pairs = zip(rows.columns, stored, strict=False)
        return {name: _xgboost_labels(each, rows[name]) for name, (_, each) in pairs if each}
    lists = [each.tolist() for each in getattr(model, "categories_", [])]
    return dict(zip(rows.columns, lists, strict=True)) if len(lists) == rows.shape[1] else {}


def _xgboost_labels(stored: Any, values: pd.Series) -> list[Label]:
    """Recover XGBoost's labels of a column, completing them from the column's own if need be.

    XGBoost measures labels in characters but stores that many bytes, so it loses the end of any
    list that goes beyond ASCII. A small probe tells whether the installed version does so.
    """
    from xgboost import DMatrix

    probe: Any = DMatrix(pd.DataFrame({"x": pd.Categorical(["é"])}), enable_categorical=True)
    kept = probe.get_categories(export_to_arrow=True).to_arrow()[0][1]
    if stored.type != kept.type or kept.buffers()[2].to_pybytes() == "é".encode():
        return stored.to_pylist()
    ends, text = np.frombuffer(stored.buffers()[1], np.int32), stored.buffers()[2].to_pybytes()
    whole = len(text.decode(errors="ignore"))
    # Complete a character that was cut in two, and put placeholders for those that were lost.
    padded = (text + b"\xa0" * 3).decode(errors="ignore")
    padded += "".join(chr(_PRIVATE_USE + at) for at in range(ends[-1] - whole))
    labels = [padded[start:end] for start, end in pairwise(ends)]
    lost = [at for at in range(len(labels)) if ends[at + 1] > whole]
    own = values.astype("category").cat.categories.drop(labels, errors="ignore")
    for position, label in enumerate(own.astype(str)):
        places = [lost[position]] if len(own) == len(lost) else lost
        places = [at for at in places if len(label) == len(labels[at])]
        places = [at for at in places if label.startswith(padded[ends[at] : whole])]
        if len(places) > 1:
            raise ValueError(
                f"XGBoost has lost its label for {label!r} in column {values.name!r}. Give the "
                "column the dtype 'category', with the categories that it had in training."
            )
        for at in places:
            labels[at] = label
    return labels


def _xgboost_types(model: Any) -> list[str]:
    """List the type of each of XGBoost's columns, which is "c" for a category."""
    return (_booster(model).feature_types or []) if library(model) == "xgboost" else []


def _lightgbm_categories(booster: Any, rows: pd.DataFrame) -> dict[Hashable, list[Label]]:
    """Pair LightGBM's lists of categories with columns: it keeps their order, but no names."""
    lists = booster.pandas_categorical or []
    flagged = booster.params.get("categorical_column", booster.params.get("categorical_feature"))
    flagged = {at for at in flagged or [] if isinstance(at, int)}
    columns = [values for _, values in rows.items()]
    text = {at for at, values in enumerate(columns) if _holds_objects(values)}
    if len(flagged | text) == len(lists):
        return dict(zip(rows.columns[sorted(flagged | text)], lists, strict=True))
    # An ordered category of numbers is not flagged, so only its values or its dtype give it away.
    for candidates in (columns, [values for values in columns if values.dtype == "category"]):
        found = _first_fit(candidates, lists)
        if len(found) == len(lists) and found == _first_fit(candidates[::-1], lists[::-1]):
            return found
    raise ValueError(
        f"LightGBM was fitted on {len(lists)} category column(s), and does not say which. "
        f"Give them the dtype 'category'. Their labels are {listing(lists, 4)}."
    )


def _holds_objects(values: pd.Series) -> bool:
    return (values.cat.categories if values.dtype == "category" else values).dtype.kind == "O"


def _first_fit(columns: list[pd.Series], lists: list[list[Label]]) -> dict[Hashable, list[Label]]:
    """Match each list, in order, to the next column that holds text or only that list's labels."""
    found: dict[Hashable, list[Label]] = {}
    for values in columns:
        labels = lists[len(found)] if len(found) < len(lists) else None
        if labels and (_holds_objects(values) or values.dropna().isin(labels).all()):
            found[values.name] = labels
    return found
