import numpy as np
import pandas as pd
import pytest

from fairtwin.auditing.columns import why_no_feature

ROWS = np.arange(1000)


@pytest.mark.parametrize(
    ("values", "name", "reason"),
    [
        (ROWS + 5000, "n", "identifier"),
        (ROWS // 2 * 97, "customer_id", "identifier"),
        (ROWS // 2 * 97, "paid", None),
        (ROWS // 2 * 97, "CustomerID", "identifier"),
        (ROWS // 2 * 97, "__index_level_0__", "identifier"),
        (ROWS % 30 + 15, "body mass index", None),
        (ROWS * 97, "salary", None),
        (ROWS / 7, "id", None),
        ([f"n{row}" for row in ROWS], "name", "identifier"),
        ([f"z{row % 200}" for row in ROWS], "country", None),
        (["31/01/2024", "1/2/2024"], "joined", "dates"),
        (pd.to_datetime(["2024-01-31"]), "joined", "dates"),
        ([np.nan], "empty", "no values"),
    ],
)
def test_what_cannot_be_a_feature(values, name, reason):
    found = why_no_feature(pd.Series(values, name=name), chosen=False)
    assert found is None if reason is None else reason in found


def test_numbers_that_the_user_chose_are_believed():
    assert why_no_feature(pd.Series(ROWS, name="id"), chosen=True) is None
