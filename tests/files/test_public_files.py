"""The habits of well-known public files, and copies that must not change."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fairtwin.files import read_table, write_table


def table(tmp_path, text, **options):
    (tmp_path / "people.csv").write_text(text)
    return read_table(tmp_path / "people.csv", expect=["sex"], **options)


def test_equal_copies_of_a_column_are_one_and_different_ones_go_by_pandas_names(tmp_path):
    found = table(tmp_path, "sex,score,score,age,age\nF,1,1,20,21\nM,2,2,30,31\n")
    assert found.read("score")[0].tolist() == [1, 2]
    assert found.read("age.1")[0].tolist() == [21, 31]
    with pytest.raises(ValueError, match="2 columns called 'age'"):
        found.read("age")


def test_users_can_name_what_means_missing(tmp_path):
    text = "sex,rate,job,age\nF,3.5, ?,-999\nM,Exempt,law,30\nM,4.25,law,40\nF,1.5,law,5\n"
    with pytest.raises(ValueError, match=r"'Exempt'.*`missing`"):
        table(tmp_path, text).read("rate")
    found = table(tmp_path, text, missing=["?", "exempt", -999])
    gaps = [np.flatnonzero(found.read(name)[0].isna()).tolist() for name in ("rate", "job", "age")]
    assert gaps == [[1], [0], [0]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("39, Male, 40\n50, Female, 13\n", "no header"), ("sex age\nF 30\nM 40\n", "Only spaces")],
)
def test_a_missing_header_or_separator_is_named(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        table(tmp_path, text).read("sex")


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_a_copy_loses_no_digit(tmp_path, suffix):
    found = table(tmp_path, f"sex,long,third\nF,12345678901234.123456,{0.1 + 0.2!r}\nM,1.5,1.5\n")
    write_table(found, path := tmp_path / f"copy.{suffix}")
    copy = pd.read_excel(path, dtype=object) if suffix == "xlsx" else pd.read_parquet(path)
    assert copy.iloc[0].tolist() == ["F", "12345678901234.123456", 0.1 + 0.2]


def test_a_formula_without_its_value_is_an_error(tmp_path):
    book = openpyxl.Workbook()
    for row in [["sex", "pay", "double"], ["F", 1, "=B2*2"], ["M", 2, 4]]:
        book.active.append(row)
    book.save(tmp_path / "people.xlsx")
    with pytest.raises(ValueError, match=r"Cell C2 .* formula without its value"):
        read_table(tmp_path / "people.xlsx")
