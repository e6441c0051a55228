import numpy as np
import pandas as pd
import pytest

from fairtwin._core.groups import MAX_GROUPS, Groups

PEOPLE = pd.DataFrame({"sex": list("MFMFF"), "band": [10, 9, 9, 9, 2]})


def test_groups_are_sorted_by_value_after_the_reference():
    groups, numbers = Groups.with_reference(PEOPLE, ["sex", "band"], {"band": 9, "sex": "M"})
    assert groups.labels == [("M", 9), ("F", 2), ("F", 9), ("M", 10)]
    assert groups.reference == {"sex": "M", "band": 9}
    assert numbers.tolist() == groups.encode(PEOPLE).tolist() == [3, 2, 0, 2, 1]


def test_new_rows_are_matched_by_name_or_else_by_position():
    groups, numbers = Groups.learn(PEOPLE)
    for features in (PEOPLE.iloc[:, ::-1], PEOPLE.to_numpy(), PEOPLE.astype("category")):
        np.testing.assert_array_equal(groups.find(features), numbers)
    with pytest.raises(ValueError, match=r"group \('M', 2\) of 'sex', 'band' was not seen"):
        groups.find(PEOPLE.assign(sex="M"))
    with pytest.raises(ValueError, match=r"1 sensitive feature.*'sex', 'band'"):
        groups.find(PEOPLE["sex"])


def test_a_reference_must_occur():
    with pytest.raises(ValueError, match=r"No row is in the reference group \('M', 2\)"):
        Groups.with_reference(PEOPLE, ["sex", "band"], ("M", 2))


def test_the_limit():
    assert len(Groups.learn(np.arange(5000) % MAX_GROUPS)[0]) == MAX_GROUPS
    with pytest.raises(ValueError, match=f"the limit is {MAX_GROUPS}"):
        Groups.learn(np.arange(5000) % (MAX_GROUPS + 1))
