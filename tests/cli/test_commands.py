import hashlib
import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from click.testing import CliRunner
from sklearn.linear_model import LogisticRegression

from fairtwin import SequentialTransport
from fairtwin.auditing.rows import order_rows
from fairtwin.cli import app
from fairtwin.datasets import load_law

ASK = "--sensitive race --reference White"
TWINS = f"twins people.csv {ASK} --graph graph.csv --out twins.csv"
AUDIT = f"audit people.csv {ASK} --outcome passed --positive yes --resamples 0 --out report.json"
MODEL = "--model lsat.py:score"
EDGES = [("race", "UGPA"), ("race", "LSAT"), ("UGPA", "LSAT")]


@pytest.fixture(scope="module")
def students():
    frame = load_law().frame.groupby("race").head(150).reset_index(drop=True)
    frame.insert(0, "id", [f"{n:05}" for n in frame.index])
    frame["passed"] = frame.pop("above_median").map({0: "no", 1: "yes"})
    frame["LSAT"] = frame["LSAT"].round().astype(int)
    return frame.assign(score=frame["LSAT"] / 70).drop(columns="ZFYA")


@pytest.fixture(autouse=True)
def folder(students, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    students.to_csv("people.csv", index=False)
    Path("lsat.py").write_text("def score(rows):\n    return rows['LSAT'] / 70\n")
    pd.DataFrame(EDGES, columns=["parent", "child"]).to_csv("graph.csv", index=False)


def run(line, code=0):
    done = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


def expected_twins(students, last=("race",)):
    method = SequentialTransport(graph=EDGES, sensitive="race", reference="White")
    # The command draws by a number that it takes from each row's values.
    used = students[[*last, "UGPA", "LSAT"]]
    numbered = students.set_axis(order_rows(used, list(last), [students["id"]]).argsort())
    return method.fit_transform(numbered).set_axis(students.index)


def test_twins_equal_the_library_and_other_columns_are_untouched(students):
    assert "Moved 150 of 300 people" in run(TWINS).stderr
    found = pd.read_csv("twins.csv", dtype={"id": str})
    pd.testing.assert_frame_equal(found, expected_twins(students))
    before, after = (pd.read_csv(name, dtype=str) for name in ("people.csv", "twins.csv"))
    assert before[["id", "passed", "score"]].equals(after[["id", "passed", "score"]])


def test_an_untidy_file_gives_the_same_twins_in_its_own_dialect(students):
    untidy = students.assign(race=[" WHITE", *students["race"][1:]]).rename(columns=str.title)
    text = untidy.to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    Path("people.csv").write_bytes(f"\ufeffClass of 1991\r\n\r\n{text};;;;;\r\n".encode())
    assert "1 label(s) had several spellings" in run(TWINS).stderr
    found = pd.read_csv("twins.csv", sep=";", decimal=",", dtype={"Id": str})
    pd.testing.assert_frame_equal(found, expected_twins(students).rename(columns=str.title))


@pytest.mark.parametrize("source", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("target", ["xlsx", "parquet"])
def test_twins_between_formats(students, source, target):
    students.to_parquet("people.parquet")
    students.to_excel("people.xlsx", index=False)
    run(TWINS.replace("people.csv", f"people.{source}").replace("twins.csv", f"twins.{target}"))
    found = (
        pd.read_excel("twins.xlsx", dtype={"id": str}, engine="openpyxl")
        if target == "xlsx"
        else pd.read_parquet("twins.parquet")
    )
    pd.testing.assert_frame_equal(found, expected_twins(students))


def test_codes_and_truth_values_keep_their_spelling(students):
    coded = students.assign(
        race=students["race"].map({"White": "01", "Black": "02"}),
        UGPA=(students["UGPA"] > 3).map({True: "TRUE", False: "FALSE"}),
        LSAT=(students["LSAT"] // 10).map("{:03}".format),
    )
    coded.to_csv("people.csv", index=False)
    run(TWINS.replace("White", "01"))
    found = pd.read_csv("twins.csv", dtype=str)
    assert set(found["race"]) == {"01"}
    for name in ("UGPA", "LSAT"):
        assert set(found[name]) <= set(coded[name]) and not found[name].equals(coded[name])


@pytest.mark.parametrize("more", ["", "LSAT,passed\n"])
def test_twins_leave_the_outcome_alone_in_or_out_of_the_graph(students, more):
    Path("graph.csv").write_text(Path("graph.csv").read_text() + more)
    run(f"{TWINS} --outcome passed")
    found = pd.read_csv("twins.csv", dtype={"id": str})
    pd.testing.assert_frame_equal(found, expected_twins(students, ["race", "passed"]))


def test_twins_without_a_graph_are_real_people_of_the_reference_group(students):
    line = f"twins people.csv {ASK} --outcome passed --ignore score --out twins.csv"
    assert "Give --tiers or --graph" in run(line, 2).stderr
    run(f"{line} --method optimal_transport")
    found = pd.read_csv("twins.csv", dtype={"id": str})
    assert found[["id", "passed"]].equals(students[["id", "passed"]])
    real = students[students["race"] == "White"].set_index(["UGPA", "LSAT"]).index
    assert found.set_index(["UGPA", "LSAT"]).index.isin(real).all()


def test_the_graph_may_have_another_encoding(students):
    students.to_csv("people.csv", index=False, encoding="utf-16", sep="\t")
    assert "Set --graph-encoding" in run(f"{TWINS} --encoding utf-16", 2).stderr
    run(f"{TWINS} --encoding utf-16 --graph-encoding utf-8")


def test_twins_drop_incomplete_rows_only_when_asked(students):
    students.assign(race=students["race"].mask(students.index == 5)).to_csv(
        "people.csv", index=False
    )
    assert "first in row 7. Fill them in, or set --drop-missing" in run(TWINS, 2).stderr
    assert "1 of 300 rows were left out" in run(f"{TWINS} --drop-missing").stderr
    found = pd.read_csv("twins.csv", dtype={"id": str})
    pd.testing.assert_frame_equal(found, expected_twins(students.drop(5)).reset_index(drop=True))


def test_a_skops_file_and_a_script_give_one_audit(students):
    model = LogisticRegression().fit(students[["UGPA", "LSAT"]], students["passed"])
    skops.io.dump(model, "model.skops")
    Path("own.py").write_text(
        "import skops.io\nmodel = skops.io.load('model.skops')\n"
        "def score(rows):\n    return model.predict_proba(rows[['UGPA', 'LSAT']])\n"
    )
    reports = []
    for source in ("model.skops", "own.py:score"):
        run(f"{AUDIT} --graph graph.csv --model {source} --flips flips.csv")
        reports.append(json.loads(Path("report.json").read_text(encoding="utf-8")))
    assert reports[0]["counterfactual"] == reports[1]["counterfactual"] != []
    assert "flips" not in reports[0]
    checksum = hashlib.sha256(Path("people.csv").read_bytes()).hexdigest()
    assert reports[0]["settings"]["sha256"] == checksum
    flips = pd.read_csv("flips.csv", dtype={"id": str})
    own = model.predict_proba(students.set_index("id").loc[flips["id"], ["UGPA", "LSAT"]])[:, 1]
    assert len(flips) and flips["audit score"].to_numpy() == pytest.approx(own)
    assert flips["flip_probability"].is_monotonic_decreasing
    sure = flips[flips["flip_probability"] == 1]
    assert len(sure) and ((sure["audit score"] > 0.5) != (sure["twin_score"] > 0.5)).all()


def test_fail_above_sets_the_exit_code_and_still_reports(students):
    shares = (students["score"] > 0.5).groupby(students["race"]).mean()
    gap = shares.max() - shares.min()
    assert run(f"{AUDIT} --scores score -q --fail-above {gap + 0.001}").output == ""
    done = run(f"{AUDIT} --scores score -q --out report.html --fail-above {gap - 0.001}", 3)
    assert done.stderr.startswith(f"Failed: demographic_parity is {gap:.4g}")
    assert "Each group" in Path("report.html").read_text(encoding="utf-8")
    done = run(f"{AUDIT} {MODEL} --graph graph.csv -q --fail-above twin_score=0.9,flipped=0.01", 3)
    assert "flipped is" in done.stderr and "twin_score" not in done.stderr


def test_a_gap_that_cannot_be_measured_does_not_pass(students):
    students.assign(passed=students["passed"].where(students["race"] == "White", "no")).to_csv(
        "people.csv", index=False
    )
    done = run(f"{AUDIT} --scores score --fail-above equal_opportunity=0.9", 3)
    assert "cannot be measured" in done.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (TWINS.replace("race", "rase"), "Did you mean 'race'?"),
        (TWINS.replace("White", "Whte"), "Did you mean 'White'?"),
        (TWINS.replace("graph.csv", "cycle.csv"), "race -> UGPA -> race"),
        (TWINS.replace("people.csv", "word.csv"), "row 4 has 'absent'"),
        (TWINS.replace("people.csv", "peopl.csv"), "Did you mean 'people.csv'?"),
        (TWINS.replace("twins.csv", "people.csv"), "never overwritten"),
        (TWINS.replace("twins.csv", "./graph.csv"), "never overwritten"),
        (TWINS.replace("twins.csv", "nowhere/t.csv"), "no folder nowhere"),
        (TWINS.replace("twins.csv", "t.html"), "must end in .csv"),
        (f"{TWINS} --encoding klingon", "Set --encoding"),
        (f"{TWINS} --kinds LSAT", "column=kind"),
        (f"{AUDIT} --features id,LSAT", "'id' looks like an identifier"),
        (f"{AUDIT} --model model.pkl", "is a pickle"),
        (f"{AUDIT} --flips people.csv", "never overwritten"),
        (f"{AUDIT} --flips flips.csv", "twins need --model"),
        (f"{AUDIT} --fail-above 10", "such as 0.1"),
        (f"{AUDIT} --fail-above parity=0.1", "demographic_parity"),
        (f"{AUDIT} --scores score --fail-above flipped=0.1", "needs twins"),
        (AUDIT.replace("--positive yes", ""), "Set --positive"),
    ],
)
def test_a_mistake_is_one_line_and_changes_no_file(students, line, message):
    Path("cycle.csv").write_text("parent,child\nrace,UGPA\nUGPA,race\n")
    worded = students["LSAT"].astype(str).mask(students.index == 2, "absent")
    students.assign(LSAT=worded).to_csv("word.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = run(line, 2)
    assert message in done.stderr and done.stderr.count("\n") == 1 and not done.stdout
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_one_output_that_fails_holds_back_the_others(students):
    students.assign(note="\x07").to_csv("people.csv", index=False)
    run(f"{AUDIT} {MODEL} --graph graph.csv --flips flips.xlsx", 2)
    assert sorted(path.name for path in Path().glob("*.*")) == [
        "graph.csv",
        "lsat.py",
        "people.csv",
    ]


def test_help_loads_no_scientific_library():
    command = [sys.executable, "-X", "importtime", "-m", "fairtwin", "audit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Exit codes" in done.stdout
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded and not loaded & {"numpy", "pandas", "rich"}


def test_twins_that_fail_a_check_are_reported_even_when_quiet():
    assert "passed all" in run(TWINS).output
    pd.DataFrame(EDGES[:2], columns=["parent", "child"]).to_csv("graph.csv", index=False)
    people = pd.read_csv("people.csv")
    people.assign(LSAT=people["LSAT"] / 10 + 5 * people["UGPA"]).to_csv("people.csv", index=False)
    assert "Warning: The twins failed" in (said := run(f"{TWINS} --quiet").output)
    assert "“LSAT”" in said


@pytest.mark.parametrize("target", ["csv", "xlsx", "parquet"])
def test_twins_keep_gaps_and_do_not_depend_on_the_order(students, target):
    holed = students.assign(UGPA=students["UGPA"].mask(students.index % 5 == 0))
    holed["LSAT"] = holed["LSAT"].round().astype("Int64").mask(students.index % 7 == 0)
    found = []
    for rows in (holed, holed[::-1]):
        rows.to_csv("people.csv", index=False, na_rep="NA")
        run(f"twins people.csv {ASK} --tiers race<UGPA,LSAT --out twins.{target}")
        read = {"csv": pd.read_csv, "xlsx": pd.read_excel, "parquet": pd.read_parquet}[target]
        found.append(read(f"twins.{target}")[["UGPA", "LSAT"]].astype(float))
    np.testing.assert_array_equal(found[0], found[1][::-1])
    assert found[0].isna().equals(holed[["UGPA", "LSAT"]].isna())
    assert target != "csv" or Path("twins.csv").read_text().count("NA") == holed.isna().sum().sum()


def test_one_row_of_the_file_is_explained(students):
    row = 2 + (students["race"] == "Black").argmax()
    done = run(f"{AUDIT} {MODEL} --tiers race<UGPA<LSAT -q --explain {row}")
    assert f"Row {row} scores" in done.stdout and "Verdict:" in done.stdout
    assert "not both" in run(f"{AUDIT} --tiers race<UGPA --graph graph.csv", 2).stderr


def test_commas_divide_the_sensitive_columns(students):
    students.assign(sex=np.resize(["F", "M"], 300)).to_csv("people.csv", index=False)
    done = run("audit people.csv --sensitive race,sex --reference White,M --outcome LSAT")
    assert "worse off than the “White / M” group" in done.stdout


def test_the_demo_audits_a_model_that_does_not_read_the_group():
    done = run("demo")
    assert "The “Black” group is worse off" in done.stdout
    assert "Changing only “race” changes nobody's score" in done.stdout


def test_a_message_names_the_option_and_not_the_argument():
    assert "Set --weights or --exposure" in run(f"{AUDIT} --weights LSAT --exposure UGPA", 2).stderr


def test_an_interruption_has_its_own_exit_code():
    Path("lsat.py").write_text("def score(rows):\n    raise KeyboardInterrupt\n")
    run(f"{AUDIT} {MODEL}", 130)
