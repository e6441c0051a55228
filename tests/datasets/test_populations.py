from inspect import signature

import numpy as np
import pytest
from scipy import stats

from fairtwin.datasets import POPULATIONS, make_population


@pytest.mark.parametrize("name", POPULATIONS)
def test_true_twins_follow_the_reference_groups_law(name):
    people = make_population(name, 6000)
    reference = people.frame[people.frame["s"] == 1]
    for column in people.twins.select_dtypes("number"):
        assert stats.ks_2samp(people.twins[column], reference[column]).statistic < 0.06
    assert people.error(people.twins) == 0
    assert people.error(people.frame) > 0.1


@pytest.mark.parametrize("name", POPULATIONS)
def test_every_number_rises_with_its_noise_so_that_ranks_identify_the_twin(name):
    frame = make_population(name, 500).frame
    for column in frame.select_dtypes("number").columns.drop("s"):
        equation = POPULATIONS[name][column]
        parents = [frame[parent].to_numpy() for parent in list(signature(equation).parameters)[1:]]
        values = [equation(np.full(500, u), *parents) for u in np.linspace(0.001, 0.999, 60)]
        assert (np.diff(values, axis=0) >= 0).all()


def test_the_linear_population_has_its_closed_form():
    people = make_population("linear", 100)
    own = people.frame.loc[people.twins.index]
    expected = 0.5 + 0.8 * (own["grade"] + 1) + 0.7 * (own["test"] - 0.8 * own["grade"])
    np.testing.assert_allclose(people.twins["test"], expected)
