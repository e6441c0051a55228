"""A gate fails where the figure is past its limit, and where it could not be measured."""

import shlex
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit

from fairtwin.cli import app


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setitem(sys.modules, "trained", None)


def run(table, options, model=None):
    table.to_csv("people.csv", index=False)
    sys.modules["trained"] = SimpleNamespace(model=model)
    line = f"audit people.csv --sensitive group --reference B -q --out report.json {options}"
    line += " --model trained:model" if model else ""
    done = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    return done.exit_code, done.stderr


def applicants(**groups):
    rows = [(name, int(n < hired)) for name, (hired, size) in groups.items() for n in range(size)]
    return pd.DataFrame(rows, columns=["group", "hired"])


@pytest.fixture(scope="module")
def alike():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2000, 10))).add_prefix("x")
    return table.assign(group=rng.choice(["A", "B"], 2000))


def fair(rows):
    return expit(0.3 * rows.filter(like="x").sum(axis=1))


@pytest.mark.parametrize("highest", [(700, 1000), (21, 29)])
def test_four_fifths_are_of_the_highest_rate(highest):
    table = applicants(A=highest, B=(500, 1000), C=(450, 1000))
    code, said = run(table, "--scores hired --welcome --fail-below 0.8")
    assert code == 3 and f"is {0.45 * highest[1] / highest[0]:.4g} for 'C' against 'A'" in said
    assert run(table, "--scores hired --welcome --fail-below ratio_to_reference=0.8") == (0, "")


def test_the_command_asks_what_is_welcome_only_if_that_decides(tmp_path):
    table = applicants(A=(10, 100), B=(20, 100))
    code, said = run(table, "--scores hired --fail-below 0.8")
    assert code == 2 and "Set --welcome or --unwelcome" in said
    assert not (tmp_path / "report.json").exists()
    assert run(table, "--scores hired --fail-below 0.8 --welcome")[0] == 3
    assert run(table, "--scores hired --fail-below 0.8 --unwelcome")[0] == 0
    assert run(table, "--scores hired --fail-below 0.4")[0] == 0
    assert run(table, "--scores hired --fail-below 0.95")[0] == 3
    assert "share such as 0.8" in run(table, "--scores hired --fail-below 80")[1]


def test_a_penalty_is_not_hidden_by_noise_nor_noise_taken_for_one(alike):
    def docks(rows):
        return expit(0.3 * rows.filter(like="x").sum(axis=1) - 0.25 * (rows["group"] == "A"))

    assert run(alike, "--fail-above flipped=0.01", fair) == (0, "")
    code, said = run(alike, "--fail-above flipped=0.01", docks)
    women = alike[alike["group"] == "A"]
    share = np.mean((docks(women) > 0.5) != (fair(women) > 0.5))
    assert code == 3 and f"flipped is {share:.4g}" in said


def test_gains_do_not_cancel_losses_where_the_model_reads_the_group(alike):
    def turns(rows):
        return expit(rows["x0"] * np.where(rows["group"] == "A", -1, 1))

    assert "flipped is 1 " in run(alike, "--fail-above flipped=0.2", turns)[1]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--threshold 0.999 --fail-above 0.1", "everyone gets the same decision"),
        ("--threshold 0.999 --fail-above flipped=0.1", "everyone gets the same decision"),
        ("--threshold 0.999 --fail-below 0.8", "everyone gets the same decision"),
        ("--tiers group<x0 --fail-above flipped=0.5", "which the graph leaves out"),
        ("--fail-above equal_opportunity=0.5", "no such figure"),
    ],
)
def test_what_was_not_measured_does_not_pass(alike, options, reason):
    code, said = run(alike, options, fair)
    assert code == 3 and "cannot be measured" in said and reason in said


@pytest.mark.parametrize(("size", "gate"), [(3, "0.9"), (8, "flipped=0.9")])
def test_a_group_that_is_too_small_does_not_pass(alike, size, gate):
    table = alike.assign(group=alike["group"].mask(alike.index < size, "C"))
    code, said = run(table, f"--fail-above {gate}", fair)
    assert code == 3 and "“C”" in said


def test_twins_that_fail_a_check_do_not_pass(alike):
    table = alike.assign(x1=alike["x0"] + alike["x1"] / 10)[["group", "x0", "x1"]]
    pd.DataFrame({"parent": "group", "child": ["x0", "x1"]}).to_csv("graph.csv", index=False)
    code, said = run(table, "--graph graph.csv --fail-above twin_score=0.5", fair)
    assert code == 3 and "the twins failed a check" in said


def test_a_pay_gap_is_gated_as_a_share_of_the_reference_groups_pay():
    pay = np.linspace(30_000, 50_000, 101)
    table = pd.DataFrame({"group": np.repeat(["A", "B"], 101), "pay": np.r_[0.94 * pay, pay]})
    assert run(table, "--outcome pay --fail-above mean_gap=0.061,median_gap=0.061") == (0, "")
    assert "median_gap is 0.06 " in run(table, "--outcome pay --fail-above median_gap=0.05")[1]


@pytest.mark.parametrize("lost", ["hired", "weight"])
def test_a_group_that_is_wholly_left_out_does_not_pass(lost):
    table = applicants(A=(50, 100), B=(50, 100), C=(50, 100)).assign(weight=1)
    table[lost] = table[lost].mask(table["group"] == "C", np.nan if lost == "hired" else 0)
    code, said = run(table, "--scores hired --weights weight --drop-missing --fail-below 0.8")
    assert code == 3 and "“C”" in said
