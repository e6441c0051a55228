"""What a fitted model remembers of its training table: the columns, and their labels.

LightGBM, XGBoost and CatBoost are no dependencies, so their models are known by their module.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from fairtwin._core.checks import as_list, listing, plain
from fairtwin._core.types import Label, Model

_BOOSTING = ("lightgbm", "xgboost", "catboost")


def library(model: object) -> str | None:
    """Name the boosting library that a model comes from, if any."""
    modules = {each.__module__.partition(".")[0] for each in type(model).__mro__}
    return next((name for name in _BOOSTING if name in modules), None)


def input_names(model: Any) -> list[str] | None:
    """List the columns that a model was fitted on, in order, if it knows their names."""
    match library(model):
        case "lightgbm":
            names, unnamed = _booster(model).feature_name(), "Column_{}"
        case "xgboost":
            names, unnamed = _booster(model).feature_names, "f{}"
        case "catboost":
            names, unnamed = model.feature_names_, "{}"
        case _:
            if isinstance(model, Pipeline | FrozenEstimator) or hasattr(model, "best_estimator_"):
                return input_names(_parts(model)[0])
            names = getattr(model, "feature_names_in_", None)
            return None if names is None else [plain(name) for name in names]
    made_up = not names or names == [unnamed.format(at) for at in range(len(names))]
    return None if made_up else names


def input_width(model: Any) -> int | None:
    """Count the columns that a model was fitted on, if it knows."""
    match library(model):
        case "lightgbm":
            return _booster(model).num_feature()
        case "xgboost":
            return _booster(model).num_features()
        case "catboost":
            return len(model.feature_names_)
    return getattr(model, "n_features_in_", None)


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


def known_labels(model: Model, rows: pd.DataFrame) -> dict[Hashable, list[Label]]:
    """List the labels that a model knows, for each column of ``rows`` of which it keeps a list."""
    labels: dict[Hashable, list[Label]] = {}
    for reader, columns in _readers(model, list(rows.columns)):
        if library(reader) in ("lightgbm", "xgboost"):
            found = _categories(reader, rows[columns])
        else:
            lists = [each.tolist() for each in getattr(reader, "categories_", [])]
            found = dict(zip(columns, lists, strict=True)) if len(lists) == len(columns) else {}
        for name, each in found.items():
            labels[name] = list(dict.fromkeys([*labels.get(name, []), *each]))
    return {name: [one for one in each if pd.notna(one)] for name, each in labels.items()}


def with_training_dtypes(model: Model, rows: pd.DataFrame) -> pd.DataFrame:
    """Give a boosted model categories where it had them in training, and nowhere else."""
    for reader, columns in _readers(model, list(rows.columns)):
        if not library(reader):
            continue
        rows, categories = rows.copy(deep=False), _categories(reader, rows[columns])
        for name in columns:
            values = rows[name]
            if name in categories:
                unseen = pd.Index(values.dropna().unique().tolist()).difference(categories[name])
                rows[name] = pd.Categorical(values.astype(object), [*categories[name], *unseen])
            elif values.dtype == "category" and not _needs_codes(reader, columns.index(name)):
                rows[name] = values.to_numpy()
    return rows


def _booster(model: Any) -> Any:
    """Take the booster out of LightGBM's or XGBoost's scikit-learn estimator."""
    if not hasattr(model, "fit"):
        return model
    return model.booster_ if library(model) == "lightgbm" else model.get_booster()


def _parts(model: Any) -> list[Any]:
    """List the estimators to which a wrapper hands its table."""
    if isinstance(model, Pipeline):
        return [step for _, step in model.steps if step not in (None, "passthrough")][:1]
    if isinstance(model, FrozenEstimator):
        return [model.estimator]
    if isinstance(model, FeatureUnion):
        return [part for _, part in model.transformer_list]
    if hasattr(model, "calibrated_classifiers_"):
        return [each.estimator for each in model.calibrated_classifiers_]
    if hasattr(model, "named_estimators_"):
        return list(model.named_estimators_.values())
    # The last is where scikit-learn's histogram boosting keeps its encoder.
    held = (
        getattr(model, name, None) for name in ("best_estimator_", "estimator_", "_preprocessor")
    )
    return [part for part in held if hasattr(part, "n_features_in_") and not library(model)]


def _readers(model: Any, columns: list[Hashable]) -> Iterator[tuple[Any, list[Hashable]]]:
    """Yield each part of a model that meets columns with their labels intact, and those columns."""
    if isinstance(model, ColumnTransformer):
        named = pd.Series(columns, index=input_names(model), dtype=object)
        for _, part, chosen in model.transformers_:
            keys = chosen if isinstance(chosen, slice) else as_list(chosen)
            ends = [keys.start, keys.stop] if isinstance(keys, slice) else keys
            taken = (
                named.loc[keys] if any(isinstance(end, str) for end in ends) else named.iloc[keys]
            )
            yield from _readers(part, taken.tolist()) if len(taken) else ()
    elif isinstance(model, Pipeline) and isinstance(model[0], SimpleImputer) and len(model) > 1:
        # An imputer keeps its columns' labels and order, but not their dtypes.
        later = _readers(model[1:], columns)
        yield from ((part, names) for part, names in later if not library(part))
    elif parts := _parts(model):
        for part in parts:
            names = input_names(part)
            found = columns if names is None else find_columns(names, columns)
            if set(found) <= set(columns) and input_width(part) in (None, len(found)):
                yield from _readers(part, found)
    else:
        yield model, columns


def _categories(model: Any, rows: pd.DataFrame) -> dict[Hashable, list[Label]]:
    """List the categories of each column that a boosted model had as a pandas category."""
    match library(model):
        case "lightgbm":
            return _lightgbm_categories(_booster(model), rows)
        case "xgboost" if "c" in (_booster(model).feature_types or ()):
            if hasattr(_booster(model), "get_categories"):  # From XGBoost 3.1.
                stored = _booster(model).get_categories(export_to_arrow=True).to_arrow() or []
                pairs = zip(rows.columns, stored, strict=False)
                return {name: each.to_pylist() for name, (_, each) in pairs if each is not None}
    return {}


def _needs_codes(model: Any, position: int) -> bool:
    """Tell whether XGBoost reads a column by its category codes, having kept no labels for it."""
    types = _booster(model).feature_types if library(model) == "xgboost" else None
    return bool(types) and types[position] == "c"  # type: ignore[index]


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
    """Give each list in turn to the next column that holds text, or none but its labels."""
    found: dict[Hashable, list[Label]] = {}
    for values in columns:
        labels = lists[len(found)] if len(found) < len(lists) else None
        if labels and (_holds_objects(values) or values.dropna().isin(labels).all()):
            found[values.name] = labels
    return found
