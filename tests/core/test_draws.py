import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fairtwin._core.draws import row_keys, uniform


def test_draws_are_uniform_and_streams_independent():
    keys = row_keys([pd.RangeIndex(50_000), np.zeros(50_000)])
    draws = [uniform(keys, 0, "a"), uniform(keys, 0, "b"), uniform(keys, 1, "a")]
    assert all(stats.kstest(each, "uniform").statistic < 0.01 for each in draws)
    correlations = np.corrcoef([*draws, np.roll(draws[0], 1)])
    assert np.abs(correlations - np.eye(4)).max() < 0.02


def test_keys_ignore_the_dtype_but_not_the_order_of_columns():
    assert (
        row_keys([[0, 1], ["x", "y"]]) == row_keys([[-0.0, 1.0], pd.Categorical(["x", "y"])])
    ).all()
    assert row_keys([[1], [2]]) != row_keys([[2], [1]])
    assert len(set(row_keys([pd.MultiIndex.from_product([["a", "b"], [1, 2]])]))) == 4


def test_a_seed_that_would_change_between_calls_is_refused():
    with pytest.raises(ValueError, match="integer"):
        uniform(row_keys([[1]]), None, "a")


def test_a_floats_last_bits_do_not_change_its_draw():
    values = np.random.default_rng(0).lognormal(0, 3, 10_000)
    assert (row_keys([values]) == row_keys([np.nextafter(values, 0)])).all()
    assert len(set(row_keys([10**12 + np.arange(100)]))) == 100
