import numpy as np
import pandas as pd
import pyreadstat
import pytest

from fairtwin._core.kinds import infer_kind, learn_columns
from fairtwin.files import read_table, reading, write_table

CODED = pd.DataFrame(
    {
        "sex": [1, 2, 2, 1],
        "job": [3, 1, 2, 4],
        "years": [12.0, 16.0, 0.0, 9.0],
        "pay": [1200.5, 980.25, np.nan, 2000.0],
        "town": ["Zürich", "Bern", "Bern", "Lyon"],
    }
)
LABELS = {
    "sex": {1: "Male", 2: "Female"},
    "job": {1: "smith", 2: "clerk", 3: "nurse"},
    "years": {0: "none"},
}
WRITERS = {
    "a.dta": pyreadstat.write_dta,
    "a.sav": pyreadstat.write_sav,
    "a.sas7bdat": pyreadstat.write_sas7bdat,
    "a.xpt": pyreadstat.write_xport,
    "a [1].feather": pd.DataFrame.to_feather,
    "a [1].parquet": pd.DataFrame.to_parquet,
}


def read(path):
    table = read_table(path)
    return pd.DataFrame({name: table.read(name)[0] for name in table.names}).reset_index(drop=True)


@pytest.mark.parametrize("name", WRITERS)
def test_a_typed_file_is_read_and_copied(tmp_path, monkeypatch, name):
    WRITERS[name](CODED, path := tmp_path / name)
    write_table(read_table(path), tmp_path / "copy.csv")
    for found in (read(path), read(tmp_path / "copy.csv")):
        pd.testing.assert_frame_equal(found, CODED, check_dtype=False)
        assert found["job"].dtype.kind == "i"
    monkeypatch.setattr(reading, "MAX_ROWS", 2)
    with pytest.raises(ValueError, match="limit"):
        read_table(path)
    path.write_text("sex,pay\nF,1\n")
    with pytest.raises(ValueError, match="cannot be read as"):
        read_table(path)


@pytest.mark.parametrize("name", ["a.dta", "a.sav"])
def test_value_labels_have_no_order_and_leave_numbers_alone(tmp_path, name):
    WRITERS[name](CODED, tmp_path / name, variable_value_labels=LABELS)
    found = read(tmp_path / name)
    assert found["sex"].tolist() == ["Male", "Female", "Female", "Male"]
    assert found["job"].tolist() == ["nurse", "smith", "clerk", "4"]
    assert found["years"].tolist() == [12, 16, 0, 9]
    assert infer_kind(found["job"]) == "nominal"


def test_declared_missing_codes_are_missing(tmp_path):
    pyreadstat.write_sav(
        CODED.fillna(-9),
        tmp_path / "a.sav",
        variable_value_labels={"pay": {-9: "refused"}, **LABELS},
        missing_ranges={"pay": [-9], "job": [{"lo": 4, "hi": 9}]},
    )
    pyreadstat.write_dta(
        CODED.assign(pay=[1.5, 2.5, "a", 3.5], job=[3, 1, 2, "b"]),
        tmp_path / "a.dta",
        missing_user_values={"pay": ["a"], "job": ["b"]},
    )
    for name in ("a.sav", "a.dta"):
        assert np.argwhere(read(tmp_path / name).isna()).tolist() == [[2, 3], [3, 1]]


def test_numbers_that_pandas_reads_from_spss_as_categories_are_numbers(tmp_path):
    labels = {"pay": {-9: "refused"}, "years": {99: "refused"}}
    pyreadstat.write_sav(CODED, tmp_path / "a.sav", variable_value_labels=labels)
    frame = pd.read_spss(tmp_path / "a.sav")
    for name, column in learn_columns(frame, labels, allow_missing=True).items():
        assert (frame[name].dtype, column.kind) == ("category", "continuous")
        np.testing.assert_array_equal(column.encode(frame[name]), CODED[name])


def test_the_order_that_pandas_gives_to_statas_labels_means_nothing(tmp_path):
    pyreadstat.write_dta(CODED.head(3), tmp_path / "a.dta", variable_value_labels=LABELS)
    frame = pd.read_stata(tmp_path / "a.dta")
    with pytest.warns(UserWarning, match="'job' count as nominal"):
        assert learn_columns(frame, ["job"])["job"].kind == "nominal"
    assert learn_columns(frame, ["job"], {"job": "ordinal"})["job"].kind == "ordinal"
    bands = pd.cut(CODED["years"].head(3), [-1, 12, 20], labels=["to 12", "over 12"])
    for sex in (frame["sex"].astype(str), frame["sex"].cat.as_unordered(), bands):
        assert learn_columns(frame.assign(sex=sex), ["job"])["job"].kind == "ordinal"
