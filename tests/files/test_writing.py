import datetime as dt

import pandas as pd
import pytest
from openpyxl import load_workbook

from fairtwin.files import atomic_write, read_table, write_table

TEXT = "id,=name,pay,version,long\n007,=1+1,10.5,1.10,12345678901234567\n010,#N/A,-3,1.2,1\n"


@pytest.mark.parametrize("text", [TEXT, "\ufeffid;pay\n007;1,50\n010;\n"])
def test_a_text_file_is_copied_byte_for_byte(saved, tmp_path, text):
    write_table(read_table(saved(text)), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == text.encode()


def test_cells_that_need_quotes_survive(saved, tmp_path):
    table = read_table(saved('a,"b, c"\n1,"x, ""y""\nz"\n02,\n'))
    write_table(table, tmp_path / "out.csv")
    again = read_table(tmp_path / "out.csv")
    assert again.header == ["a", "b, c"]
    assert again.cells.to_numpy().tolist() == [["1", 'x, "y"\nz'], ["02", ""]]


def test_a_workbook_holds_text_as_text_and_numbers_as_numbers(saved, tmp_path):
    write_table(read_table(saved(TEXT)), tmp_path / "out.xlsx")
    rows = list(load_workbook(tmp_path / "out.xlsx").active)
    assert [cell.value for cell in rows[1]] == ["007", "=1+1", 10.5, 1.1, "12345678901234567"]
    assert {row[1].data_type for row in rows} == {"s"}


def test_text_from_a_typed_file_does_not_become_a_formula_in_csv(tmp_path):
    frame = pd.DataFrame({"=a": ["=1+1", "@x", "-5", "ok"], "b": [-1, 2, 3, 4]})
    frame.to_parquet(tmp_path / "a.parquet")
    write_table(read_table(tmp_path / "a.parquet"), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "'=a,b\n'=1+1,-1\n'@x,2\n-5,3\nok,4\n"


@pytest.mark.parametrize("suffix", [".xlsx", ".csv", ".tsv", ".parquet"])
def test_a_workbook_of_mixed_cells_goes_to_every_format(saved, tmp_path, suffix):
    rows = [
        ["id", "day", "mixed", "n"],
        ["007", dt.date(2024, 1, 31), 1, -2.5],
        ["8", None, "x", 3],
    ]
    write_table(read_table(saved({"Data": rows}, "a.xlsx")), tmp_path / f"out{suffix}")
    cells = read_table(tmp_path / f"out{suffix}").cells
    assert [str(cell) for cell in cells.iloc[0]] == ["007", "2024-01-31", "1", "-2.5"]


def test_parquet_comes_back_with_its_types_and_index(tmp_path):
    columns = {
        "big": pd.array([2**62, None], dtype="Int64"),
        "when": pd.to_datetime(["2024-01-01", None], utc=True),
        "kind": pd.Categorical(["a", "b"]),
        "list": [[1], [2, 3]],
    }
    pd.DataFrame(columns, index=["p", "q"]).to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    write_table(table, tmp_path / "b.parquet")
    pd.testing.assert_frame_equal(*(pd.read_parquet(tmp_path / f"{n}.parquet") for n in "ab"))
    for suffix in ("csv", "xlsx"):
        write_table(table, tmp_path / f"b.{suffix}")
        assert read_table(tmp_path / f"b.{suffix}").cells.iloc[0, 0] == str(2**62)


def test_the_input_is_never_overwritten_even_through_a_link(saved, tmp_path):
    path = saved(TEXT)
    (tmp_path / "link.csv").symlink_to(path)
    for target in (path, tmp_path / "link.csv"):
        with pytest.raises(ValueError, match="never overwritten"):
            write_table(read_table(path), target)


def test_a_failed_write_leaves_the_old_file_and_no_draft(saved, tmp_path):
    old = saved("old", "out.xlsx")
    with pytest.raises(ValueError, match="control character"):
        write_table(read_table(saved("a,b\n1,x\x1b\n")), old)
    assert old.read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"out.xlsx", "people.csv"}


def test_a_private_file_stays_private(saved):
    path = saved("old")
    path.chmod(0o600)
    with atomic_write(path) as draft:
        draft.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
