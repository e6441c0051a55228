import pandas as pd

from fairtwin.chapter import beside_published, beside_twins
from fairtwin.replication import published_table


def test_each_twin_follows_its_person_whatever_their_order():
    people = pd.DataFrame({"x": [1, 2]}, index=[9, 4])
    twins = pd.DataFrame({"x": [30, 20, 10]}, index=[5, 4, 9])
    table = beside_twins(people, twins, {"double": lambda rows: 2 * rows["x"]})
    assert table.index.tolist() == [(9, "own"), (9, "twin"), (4, "own"), (4, "twin")]
    assert table["double"].tolist() == [2, 20, 4, 40]


def test_each_published_cell_is_below_ours():
    ours = (published_table("adult", "aware") + 1).iloc[::-1, ::-1]
    table = beside_published(ours, "adult", "aware")
    assert table.index[:3].tolist() == [
        ("People", "here"),
        ("People", "printed"),
        ("TPR", "here"),
    ]
    assert table.loc["TPR", "Naive"].tolist() == [1.44, 0.44]
    assert [repr(count) for count in table.loc["People", "Factual"]] == ["663", "662"]
