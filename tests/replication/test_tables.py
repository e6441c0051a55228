"""The published recipes against the printed tables."""

import os
from functools import cache

import numpy as np
import pandas as pd
import pytest

from fairtwin import Naive
from fairtwin.datasets import load_adult, load_compas, load_law, load_published
from fairtwin.metrics import counterfactual_table
from fairtwin.replication import published_table
from tests.definitions import definitions

chapter = definitions("replication")

ADULT_ROWS = os.environ.get("FAIRTWIN_ADULT_ROWS")
ADULT = pytest.param(
    "adult", marks=pytest.mark.skipif(not ADULT_ROWS, reason="FAIRTWIN_ADULT_ROWS is not set")
)
each_dataset = pytest.mark.parametrize("name", ["law", ADULT, "compas"])
each_model = pytest.mark.parametrize("model", ["aware", "unaware"])
SEEDS = list(range(8))
# On Law the aware model has no false positive, so one ratio, which was not printed, is undefined.
pytestmark = pytest.mark.filterwarnings("ignore:.class_balance_fpr. cannot be computed")


@cache
def recomputed(name):
    """Both models' tables, with the sequential recipe under each seed's number."""
    if name == "adult":
        data = load_adult(rows=np.loadtxt(ADULT_ROWS, dtype=int))
    else:
        data = {"law": load_law, "compas": load_compas}[name]()
    roles = {"sensitive": data.sensitive, "reference": data.reference, "outcome": data.outcome}
    twins = {
        "naive": Naive(**roles).fit_transform(data.X),
        "optimal_transport": chapter.published_optimal_transport(data, name),
    }
    for seed in SEEDS:
        twins[str(seed)] = chapter.published_sequential_transport(
            data.X, graph=data.graph, random_state=seed, **roles
        )
    moved = data.X[data.sensitive] != data.reference
    return {
        kind: counterfactual_table(
            data.y, model(data.X), {key: model(each[moved]) for key, each in twins.items()}
        )
        for kind, model in chapter.published_models(data).items()
    }


def errors(name, model, columns):
    printed = published_table(name, model)[columns]
    ours = recomputed(name)[model].loc[printed.index, columns]
    assert (ours.isna() == printed.isna()).all(axis=None)
    return (ours - printed).abs()


@each_dataset
@each_model
def test_the_factual_naive_and_reference_columns_round_to_the_printed_ones(name, model):
    assert errors(name, model, ["factual", "naive", "reference"]).max(axis=None) <= 0.0051


@each_dataset
@each_model
def test_the_optimal_transport_column_matches_up_to_the_choice_among_tied_plans(name, model):
    gaps = errors(name, model, ["optimal_transport"])["optimal_transport"]
    assert gaps[["n", "tpr", "fpr", "demographic_parity", "equal_opportunity"]].max() <= 0.015
    assert gaps[["class_balance_fnr", "equal_treatment"]].max() <= 0.05


@each_dataset
def test_the_sequential_column_lies_within_the_spread_over_seeds(name):
    printed = published_table(name, "aware")["sequential_transport"]
    runs = recomputed(name)["aware"].loc[printed.index, map(str, SEEDS)]
    allowed = {"reproduced"} if name == "law" else {"reproduced", "within noise"}
    assert set(chapter.compare_cells(printed, runs)["verdict"]) <= allowed


def test_the_tables_hold_every_printed_cell():
    cells = load_published("counterfactual")
    tables = [published_table(*key) for key, _ in cells.groupby(["dataset", "model"])]
    assert sorted(pd.concat(tables).stack().dropna()) == sorted(cells["value"])


def test_a_misspelt_table_is_named():
    with pytest.raises(ValueError, match="Did you mean 'compas'"):
        published_table("compass", "aware")


def test_one_more_run_is_called_different_once_in_twenty_times():
    draws = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 6)))
    verdicts = chapter.compare_cells(draws.pop(0), draws)["verdict"]
    assert (verdicts == "different").mean() == pytest.approx(0.05, abs=0.005)


def test_a_single_run_gives_no_verdict():
    with pytest.raises(ValueError, match=r"'tpr' needs .* two runs"):
        chapter.compare_cells(pd.Series({"tpr": 0.3}), pd.DataFrame([[0.3, np.nan]], index=["tpr"]))


def test_each_verdict_is_given():
    runs = pd.DataFrame([[0.301, 0.302], [0.29, 0.32], [0.501, 0.502]])
    verdicts = chapter.compare_cells(pd.Series([0.3, 0.3, 0.3]), runs)["verdict"]
    assert verdicts.tolist() == ["reproduced", "within noise", "different"]
