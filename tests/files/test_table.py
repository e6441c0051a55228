from decimal import Decimal

import pandas as pd
import pytest

from fairtwin.files import read_amounts, read_table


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
        (["$67,349", "$980", "0"], {"separator": ","}, [67349, 980, 0]),
        (
            ["67.349 €", "980\N{NO-BREAK SPACE}€", "-1.200 €"],
            {"beside": "2.5"},
            [67349, 980, -1200],
        ),
        (["1,799 €", "1,829 €"], {"beside": "2,5"}, [1.799, 1.829]),
        (["1.200,50 €", "€ 3,5"], {}, [1200.5, 3.5]),
        (["£1,200.50", "-£3", "£-4"], {}, [1200.5, -3, -4]),
        (["(1,200)", "3,400"], {}, [-1200, 3400]),
        ([" $ (1,200.00)", "($5.00)", " $ -   "], {}, [-1200, -5, 0]),
        (["$3.459", "$3.199"], {"separator": ","}, [3.459, 3.199]),
        (["CHF 1'200.50", "7 CHF"], {}, [1200.5, 7]),
        (["1 200 kr.", "45 kr."], {}, [1200, 45]),
        (["$", "$$", "$"], {}, ["$", "$$", "$"]),
        (["USD", "EUR"], {}, ["USD", "EUR"]),
        (["$0-$10", "$10-$20"], {}, ["$0-$10", "$10-$20"]),
        (["18", "19", "18", "F3"], {}, ["18", "19", "18", "F3"]),
        (["5", "6", "7", "8a", "VSM"], {}, ["5", "6", "7", "8a", "VSM"]),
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
        (["$1", "€2.50", "$1,300"], {}, r"mixes '\$', '€'"),
        (["US$5", "C$7"], {}, "one currency"),
        (["$5", "$7", "ask"], {}, "row 4 has 'ask'"),
        (["35", "40", "4O"], {}, "row 4 has '4O'"),
        (["35", "40", "38h"], {}, "row 4 has '38h'"),
        (["35.5", "40", "F3"], {}, "row 4 has 'F3'"),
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


def test_a_frames_text_is_read_as_a_files_is():
    assert read_amounts(pd.Series(["$67,349", "($5)", None])).equals(pd.Series([67349, -5, None]))
    for grades in (["12", "F3"], ["18", "19", "F3"]):
        assert read_amounts(pd.Series(grades)).tolist() == grades
    with pytest.raises(ValueError, match="row 2 has 'ask'"):
        read_amounts(pd.Series(["18", "19", "ask"]))


def test_a_column_of_money_that_moves_is_written_as_numbers(saved):
    table = read_table(saved("pay;sex\n1.200,50 €;F\n900 €;M\n"))
    before = table.read("pay")[0].to_frame().reset_index(drop=True)
    twins = table.with_values(before.replace(900, 1000.25), before)
    assert twins.cells[0].tolist() == ["1200,5", "1000,25"]


def test_a_note_on_spellings_quotes_no_cell(saved):
    notes = read_table(saved("name,n\nAnn Lee,1\nANN LEE,2\nBo,3\n")).read("name")[1]
    assert notes == ["In 'name', 1 label(s) had several spellings, which were read as one."]
