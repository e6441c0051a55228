import json
import pkgutil
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import __main__ as run
from benchmarks import table
from benchmarks.areas import AREAS
from benchmarks.case import ROOT, Case, Experiment, Target, Verdict, command
from benchmarks.checks import same_numbers
from benchmarks.measure import Bench

CASES = [case for cases in AREAS.values() for case in cases]


def result(*seconds, memory=100, agree=True):
    sides = [{"label": "x", "seconds": each, "memory": memory} for each in seconds]
    return {"sides": sides, "agree": agree, "evidence": "", "setup": "a", "date": "2027-01-01"}


def printing(name, code, **settings):
    def check(data, printed):
        return Verdict(printed == "1\n", printed.strip())

    side = command("python", "-Sc", code)
    return Case(name, name, SimpleNamespace, side, [], check, Target(seconds=60), **settings)


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr("benchmarks.measure.enough", bool)
    monkeypatch.setattr("benchmarks.machine.describe", lambda: {"Hardware": "a slate"})


@pytest.mark.parametrize(
    ("target", "results", "met"),
    [
        (Target(faster=10), [result(1, 10)], True),
        (Target(faster=10), [result(1, 50, 9)], False),
        (Target(faster=10), [result(1, 99, agree=False)], False),
        (Target(slower=12), [result(12, 1)], True),
        (Target(slower=12), [result(13, 1)], False),
        (Target(slower=12, memory=100), [result(1, 1)], False),
        (Target(seconds=15), [result(16)], False),
        (Target(faster=2), [result(1, 9), result(2, 1)], True),
        (Target(faster=2), [result(1, 7), result(2, 1)], False),
    ],
)
def test_a_target_needs_the_right_answer_and_the_fastest_peer_beaten(target, results, met):
    assert table.is_met(target, results) == met


def test_a_pool_is_judged_only_when_all_of_it_is_measured():
    pooled = [replace(printing(name, ""), pool="Mean", target=Target(faster=2)) for name in "ab"]
    stored = {"results": {"a": result(1, 9)}, "setups": {}}
    assert "| Mean | not measured |" in table.render({"Area": pooled}, stored)
    stored["results"]["b"] = result(1, 1)
    page = table.render({"Area": pooled}, stored)
    assert "| Mean |  |  | **3.00&times;** as fast |" in page
    assert "1 of the 1 measured" in page


def test_only_reruns_some_rows_and_a_broken_row_loses_its_figure(tmp_path, quick):
    def stored():
        return json.loads((tmp_path / "results.json").read_text())["results"]

    slow = printing("slow", "print(1)", on_request=True)
    cases = [printing("kept", "print(1)"), printing("rerun", "print(1)"), slow]
    assert run.main("", {"Area": cases}, tmp_path) == 0
    before = stored()
    assert list(before) == ["kept", "rerun"]
    for code, shown in [("print(2)", "Check failed"), ("1 / 0", "| rerun | failed |")]:
        cases[1] = printing("rerun", code)
        assert run.main("rerun|slow", {"Area": cases}, tmp_path) == 1
        assert shown in (tmp_path / "results.md").read_text()
    assert stored()["kept"] == before["kept"]
    assert stored()["slow"]["agree"]
    with pytest.raises(SystemExit, match="The cases are:\nkept"):
        run.main("misspelt", {"Area": cases}, tmp_path)


def test_peak_memory_is_the_sides_own(tmp_path, quick):
    ballast = np.ones(30_000_000)
    small, large = (
        Bench(tmp_path).run(printing("x", f"x = b'1' * {size}"))["sides"][0]["memory"]
        for size in (1, 100_000_000)
    )
    assert small < 50e6 < 100e6 < large < ballast.nbytes


def test_equal_answers_allow_neither_a_difference_nor_nan():
    assert same_numbers(None, [np.ones(2), 3], [np.ones(2), 3]).agree
    assert not same_numbers(None, [np.ones(2), 3], [np.ones(2), 3.00001]).agree
    assert not same_numbers(None, [1.0], [np.nan]).agree


def test_cases_have_distinct_names_and_sides_that_exist():
    assert len({case.name for case in CASES}) == len(CASES)
    for side in (side for case in CASES for side in case.sides if side.function):
        module, name = side.function.rsplit(".", 1)
        if ".peers." in module:
            assert f"def {name}(" in (ROOT / f"{module.replace('.', '/')}.py").read_text()
        else:
            assert callable(pkgutil.resolve_name(side.function))


def test_the_committed_table_is_the_one_that_the_readings_give():
    stored = json.loads((ROOT / "benchmarks/results.json").read_text())
    assert (ROOT / "benchmarks/results.md").read_text("utf-8") == table.render(AREAS, stored)


def test_both_environments_pin_the_libraries_that_they_share_alike():
    shared = re.compile(r"^(?:numpy|pandas|pyarrow|scikit-learn|pot|fairlearn)==\S+", re.MULTILINE)
    ours, theirs = (
        set(shared.findall((ROOT / folder / "requirements.txt").read_text()))
        for folder in (".", "benchmarks/peers")
    )
    assert ours == theirs, "Update benchmarks/peers/requirements.txt: see requirements.in."


def test_an_experiment_replaces_only_its_own_rows(tmp_path):
    for method, error in [("b", 1), ("a", 2), ("b", 3)]:
        rows = lambda _, error=error: [{"error": error}]  # noqa: E731
        run.run_experiment(Experiment("errors", method, rows, command("true")), tmp_path)
    assert (tmp_path / "errors.csv").read_text() == "method,error\na,2\nb,3\n"
