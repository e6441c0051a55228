import numpy as np
import pandas as pd
import pytest

from fairtwin._core.dummies import find_dummies


def coded(size=500, **options):
    rng = np.random.default_rng(0)
    labels = {"job": rng.choice(list("abcd"), size), "town": rng.choice(list("xyz"), size)}
    return pd.get_dummies(pd.DataFrame(labels), **options).assign(
        paid=rng.integers(0, 2, size), age=rng.integers(0, 9, size)
    )


@pytest.mark.parametrize("dtype", [bool, int, float, "Int8"])
@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("prefix", [None, ""])
def test_each_label_is_found_whatever_the_names_and_order(dtype, drop_first, prefix):
    frame = coded(dtype=dtype, drop_first=drop_first, prefix=prefix, prefix_sep="_" * (not prefix))
    expected = [list("abcd"[drop_first:]), list("xyz"[drop_first:])]
    for names in (frame.columns, frame.columns[::-1]):
        assert (
            sorted([name[-1] for name in each] for each in find_dummies(frame, names)) == expected
        )


def test_rare_flags_that_happen_not_to_meet_stay_apart():
    frame = pd.DataFrame({"fraud": np.arange(500) < 9, "veteran": np.arange(500) > 480})
    assert find_dummies(frame, frame.columns) == []
