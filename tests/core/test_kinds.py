import numpy as np
import pandas as pd
import pytest

from fairtwin._core.kinds import Column, infer_kind, replace_rows
from fairtwin._core.outcomes import is_amount


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([0.5, 1.5], "continuous"),
        (pd.array([1, 2], dtype="Int64"), "ordinal"),
        ([True, False], "ordinal"),
        (pd.Categorical(["low", "high"], ordered=True), "ordinal"),
        (pd.Categorical([1, 2]), "nominal"),
        (["a", "b"], "nominal"),
    ],
)
def test_kinds_follow_the_dtype(values, kind):
    assert infer_kind(pd.Series(values)) == kind


def test_ordered_labels_keep_their_order_and_round_trip():
    values = pd.Series(pd.Categorical(["top", "low"], ["low", "mid", "top"], ordered=True))
    column = Column.learn(values)
    assert column.encode(values).tolist() == [1, 0]
    assert list(column.decode(column.encode(values))) == ["top", "low"]


@pytest.mark.parametrize(
    ("values", "kind", "message"),
    [
        (["a", "b"], "ordinal", "no order"),
        ([1, 2], "nominl", "Did you mean 'nominal'"),
        ([f"id{i}" for i in range(500)], None, "identifier"),
        (pd.date_range("2020", periods=2), None, "number"),
        ([1.0, np.inf], None, "infinite"),
    ],
)
def test_unusable_columns_name_the_cause(values, kind, message):
    with pytest.raises(ValueError, match=message):
        Column.learn(pd.Series(values, name="x"), kind)


def test_a_dtype_widens_rather_than_lose_a_value():
    small = pd.Series([1, 2], dtype="int8")
    assert replace_rows(small, np.array([0]), np.array([5.0])).dtype == "int8"
    assert replace_rows(small, np.array([0]), np.array([300.0])).tolist() == [300, 2]
    assert replace_rows(small, np.array([0]), np.array([1.5])).tolist() == [1.5, 2]
    labels = pd.Series(["a", "a"], dtype="category")
    assert replace_rows(labels, np.array([1]), np.array(["b"], dtype=object)).tolist() == ["a", "b"]


def test_categories_of_floats_are_amounts_unless_they_are_a_few_codes():
    salaries = pd.Series(np.arange(100) * 500.0, name="pay")
    assert infer_kind(salaries.astype("category")) == "continuous"
    assert infer_kind(pd.Series([1, 2, np.nan], dtype="category")) == "nominal"
    assert infer_kind(salaries.astype(int).astype("category")) == "nominal"
    with pytest.raises(ValueError, match="'pay' holds numbers, and also 'refused'"):
        infer_kind(salaries.astype(object).replace(0, "refused").astype("category"))


@pytest.mark.parametrize(
    ("values", "amount"),
    [
        ([0, 1, 2, 3], True),
        ([0.0, 1.0, 2.0], True),
        ([1, 2, 3, 4, 5], True),
        ([0, 500, 1000], True),
        (pd.Categorical([0.5, 1.5, 2.5]), True),
        ([0, 1], False),
        ([0, 1, 9, -1], False),
        ([1, 2, 9], False),
        (pd.Categorical([0, 1, 2]), False),
    ],
)
def test_counts_are_amounts_but_labels_with_stray_codes_are_not(values, amount):
    assert is_amount(pd.Series(values)) == amount


def test_a_categorical_of_floats_that_is_declared_ordinal_keeps_to_its_categories():
    values = pd.Series(pd.Categorical([0.5, 1.25, 4.0] * 3, ordered=True), name="years")
    assert Column.learn(values, "ordinal").levels.tolist() == [0.5, 1.25, 4.0]
    assert Column.learn(values).levels is None
