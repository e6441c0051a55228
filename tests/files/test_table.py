from decimal import Decimal

import pandas as pd
import pytest

from fairtwin.files import read_table


@pytest.fixture
def column(saved):
    def read(cells, separator=";", beside="a", decimal=None, **options):
        lines = [f'"{cell}"{separator}"{beside}"' for cell in cells]
        path = saved("\n".join([f"x{separator}other", *lines]))
        return read_table(path, expect=["x"], decimal=decimal).read("x", **options)[0]

    return read


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.234", "2.500"], {"separator": ","}, [1.234, 2.5]),
        (["1.234", "0.500"], {}, [1.234, 0.5]),
        (["1.234", "980"], {"beside": "2,5"}, [1234, 980]),
        (["1.234", "980"], {"beside": "2.5"}, [1.234, 980]),
        (["1,234", "980"], {"beside": "2.5", "separator": ","}, [1234, 980]),
        (["1,234", "980"], {"decimal": ","}, [1.234, 980]),
        (["1.234", "980"], {"decimal": ","}, [1234, 980]),
        (["1.234", "1.234.567"], {}, [1234, 1234567]),
        (["12,34,567.5", "1'200"], {}, [1234567.5, 1200]),
        (["\N{MINUS SIGN}3", "+4", "\N{FULLWIDTH DIGIT FIVE}"], {}, [-3, 4, 5]),
        (["TRUE", "false"], {}, [True, False]),
        (["Band 1", "Band 2", "Band 3"], {}, ["Band 1", "Band 2", "Band 3"]),
        (["1st", "2nd", "3rd", "4th"], {}, ["1st", "2nd", "3rd", "4th"]),
        (["None", "Some"], {}, ["None", "Some"]),
        (["01", "001"], {}, ["01", "001"]),
        (["1", "2", "3+"], {"as_labels": True}, ["1", "2", "3+"]),
        (["Caf\xe9", "Cafe\u0301"], {}, ["Caf\xe9"] * 2),
        (["male", "Male", "Male"], {}, ["Male"] * 3),
    ],
)
def test_cells_are_read_as_meant(column, cells, options, expected):
    assert column(cells, **options).tolist() == expected


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["980", "1.234"], {}, "'1.234' in row 3.*Set `decimal`"),
        (["980"] * 1200 + ["45.000"], {}, "'45.000' in row 1202.*Set `decimal`"),
        (["1,234", "980"], {"separator": ","}, "Set `decimal`"),
        (["1", "2", "2", "about 3"], {}, "row 5 has 'about 3'"),
        (["1.5", "2.5", "3,5"], {}, "row 4 has '3,5'"),
        (["$1", "$2.50", "$1,300"], {}, r"unit .*'\$1' in row 2"),
        (["5%", "7%", "9%"], {}, "unit"),
    ],
)
def test_doubtful_numbers_are_refused_with_their_row(column, cells, options, message):
    with pytest.raises(ValueError, match=message):
        column(cells, **options)


@pytest.mark.parametrize("known", ["2", "2.5", "yes", "true"])
def test_the_usual_marks_of_a_missing_value(column, known):
    found = column([known, "", " ", "NA", "n/a", "NaN", "NULL", "#N/A"])
    assert found.isna().tolist() == [False] + [True] * 7


def test_codes_with_leading_zeros_have_no_order(column):
    assert column(["01", "12"]).dtype == "category"


def test_a_number_in_a_workbook_is_never_mistaken_for_thousands(saved):
    path = saved({"Data": [["x", "other"], [1.234, "2,5"], ["n/a", "3,5"]]}, "a.xlsx")
    assert read_table(path).read("x")[0].iloc[0] == 1.234


def test_parquet_keeps_its_types(tmp_path):
    frame = pd.DataFrame(
        {
            "code": ["1", "2"],
            "size": pd.Categorical(["S", "L"], ["S", "L"], ordered=True),
            "whole": [1.0, 2.0],
            "money": [Decimal("1.50"), Decimal("2.25")],
        }
    )
    frame.to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    found = pd.DataFrame({name: table.read(name)[0] for name in frame}).reset_index(drop=True)
    pd.testing.assert_frame_equal(
        found, frame.astype({"money": float, "code": found["code"].dtype})
    )
    assert found["code"].tolist() == ["1", "2"]
