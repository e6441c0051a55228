import re
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from sklearn.exceptions import NotFittedError

from fairtwin import FairAdapt, Naive, OptimalTransport, SequentialTransport
from fairtwin import dask as at_scale
from fairtwin.classifiers import fit_baselines, predict_scores
from fairtwin.datasets import make_population
from fairtwin.metrics import MetricFrame, count, selection_rate, true_positive_rate

METRICS = {"n": count, "selected": selection_rate, "tpr": true_positive_rate}
WORLD = make_population("categories", 1200)
GROUP = {"sensitive": "s", "reference": 1}


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def people():
    """Sorted by group, so that most partitions lack one. Integers and labels need draws."""
    frame = WORLD.frame.sort_values("s", ignore_index=True)
    return frame.assign(years=frame["years"].round().astype(int))


@pytest.fixture(scope="module")
def method(people):
    return SequentialTransport(graph=WORLD.graph, **GROUP).fit(people)


def cut(frame, *edges, restart=False):
    parts = [frame.iloc[a:b] for a, b in zip([0, *edges], [*edges, len(frame)], strict=True)]
    return dd.from_map(lambda part: part.reset_index(drop=True) if restart else part, parts)


def write(frame, folder, size, **options):
    for number, start in enumerate(range(0, len(frame), size)):
        frame.iloc[start : start + size].to_parquet(folder / f"{number:03}.parquet", **options)
    return folder


def assert_same(found, expected):
    """Dask has its own type for text, and may have named the index."""
    found = found.astype(dict.fromkeys(found.select_dtypes("string"), "str"))
    assert_frame_equal(
        found.rename_axis(None), expected.rename_axis(None), check_index_type=False, rtol=1e-11
    )


def partition_dtypes(rows):
    return [part.compute().dtypes.to_dict() for part in rows.partitions]


def test_two_workers_give_the_in_memory_result(people, tmp_path):
    people = people.assign(y=(people["pay"] > 2).astype(int))
    (tmp_path / "in").mkdir()
    folder = write(people, tmp_path / "in", 170, index=False)
    model = fit_baselines(people[["s", "years", "trade"]], people["y"], sensitive="s")["aware"]
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        client.wait_for_workers(2)
        rows = dd.read_parquet(folder)
        method = at_scale.fit(SequentialTransport(graph=WORLD.graph, **GROUP), rows)
        at_scale.transform(method, rows).to_parquet(tmp_path / "twins")
        scored = at_scale.score(method, model, rows)
        scores = scored.compute()
        found = at_scale.metric_frame(
            scored.assign(hired=scored["twin_score"] > 0.5),
            metrics=METRICS,
            y_true="y",
            y_pred="hired",
            sensitive_features=["s", "town"],
        )
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    twins = SequentialTransport(graph=WORLD.graph, **GROUP).fit_transform(people)
    own, twin = predict_scores(model, people), predict_scores(model, twins)
    expected = MetricFrame(
        metrics=METRICS,
        y_true=people["y"],
        y_pred=twin > 0.5,
        sensitive_features=people[["s", "town"]],
    )
    assert (twins["trade"] != people["trade"]).any()
    assert_same(pd.read_parquet(tmp_path / "twins"), twins)
    assert_same(scores, people.assign(score=own, twin_score=twin))
    assert_frame_equal(found.by_group, expected.by_group)
    assert_frame_equal(found.intervals(), expected.intervals())


@settings(max_examples=10, phases=[Phase.generate])
@given(edges=st.lists(st.integers(0, 1200), max_size=4).map(sorted), restart=st.booleans())
def test_twins_and_samples_do_not_depend_on_the_cuts(people, method, edges, restart):
    rows = cut(people, *edges, restart=restart)
    assert_same(at_scale.transform(method, rows).compute(), method.transform(people))
    assert_same(
        at_scale.sample(rows, 50, sensitive="s"), at_scale.sample(cut(people), 50, sensitive="s")
    )


def test_labels_that_restart_would_change_the_twins(people, method):
    careless = cut(people, 300, restart=True).map_partitions(method.transform, meta=people[:0])
    assert (careless.compute()["years"].to_numpy() != method.transform(people)["years"]).any()


@pytest.mark.parametrize(
    "method",
    [
        Naive(**GROUP),
        OptimalTransport(**GROUP),
        OptimalTransport(twin="match", **GROUP),
        FairAdapt(graph=WORLD.graph, conditional="linear", **GROUP),
        SequentialTransport(graph=WORLD.graph, kinds={"years": "continuous"}, **GROUP),
    ],
)
def test_every_method_gives_one_type_to_all_partitions(people, method):
    people = people.iloc[::3]
    twins = at_scale.transform(method.fit(people), cut(people, 100, 100, 300))
    expected = method.transform(people)
    assert partition_dtypes(twins) == [twins.dtypes.to_dict()] * 4
    assert_frame_equal(twins.compute(), expected, check_dtype=False, rtol=1e-11)
    assert (twins.dtypes["years"] == "int64") == (
        isinstance(method, Naive | FairAdapt) or getattr(method, "twin", None) == "match"
    )


@pytest.mark.parametrize(
    "reread",
    [
        lambda folder: dd.read_parquet(folder, split_row_groups=True),
        lambda folder: dd.read_parquet(folder).repartition(npartitions=2),
        lambda folder: dd.read_parquet(folder).repartition(npartitions=9),
    ],
)
@pytest.mark.parametrize("index", [False, None, True])
def test_parquet_may_be_read_in_any_pieces(people, method, tmp_path, reread, index):
    rows = reread(write(people, tmp_path, 400, index=index, row_group_size=150))
    assert_same(at_scale.transform(method, rows).compute(), method.transform(people))


def test_rows_keep_their_numbers_when_dask_merges_narrow_partitions(people, method, tmp_path):
    wide = people.assign(**{f"spare{k}": np.arange(len(people)) for k in range(30)})
    rows = dd.read_parquet(write(wide, tmp_path, 100, index=False))[list(people)]
    assert rows.map_partitions(pd.DataFrame).optimize().npartitions < rows.npartitions
    twins = at_scale.transform(method, rows)
    assert_same(twins[["years"]].compute(), method.transform(people)[["years"]])


def test_a_named_index_keeps_twins_through_shuffling(people, method, tmp_path):
    people = people.set_axis(pd.Index([f"p{k}" for k in people.index], name="person"))
    rows = dd.read_parquet(write(people.sample(frac=1, random_state=0), tmp_path, 500))
    assert_same(
        at_scale.transform(method, rows).compute().loc[people.index], method.transform(people)
    )


def test_labels_that_restart_and_have_gaps_are_refused(people, method):
    rows = cut(people, 300, restart=True)
    with pytest.raises(ValueError, match="label_rows straight after reading"):
        at_scale.transform(method, rows[rows["years"] > 10])
    rows = at_scale.label_rows(rows)
    found = at_scale.transform(method, rows[rows["years"] > 10]).compute()
    assert_same(found, method.transform(people)[people["years"] > 10])


def test_files_with_different_categories_give_one_set(people, tmp_path):
    for number, part in people.groupby(["s", "trade"]):
        part = part.rename_axis("person").astype({"trade": "category"})
        part.to_parquet(tmp_path / f"{number[0]}{number[1]}.parquet", index=True)
    rows = dd.read_parquet(tmp_path)
    method = at_scale.fit(SequentialTransport(graph=WORLD.graph, **GROUP), rows)
    twins = at_scale.transform(method, rows)
    assert partition_dtypes(twins) == [twins.dtypes.to_dict()] * 10
    assert twins.compute().sort_index()["trade"].tolist() == list(method.transform(people)["trade"])


def test_ordered_categories_keep_their_order(people, tmp_path):
    order = pd.CategoricalDtype(["shop", "care", "farm", "build", "law"], ordered=True)
    people = people.astype({"trade": order})
    rows = dd.read_parquet(write(people, tmp_path, 400, index=False))
    method = SequentialTransport(graph=WORLD.graph, **GROUP)
    expected = method.fit_transform(people)
    assert_same(at_scale.transform(at_scale.fit(method, rows), rows).compute(), expected)


def test_a_folder_for_each_group(people, method, tmp_path):
    people.rename_axis("person").to_parquet(tmp_path, partition_cols=["s"], index=True)
    twins = at_scale.transform(method, dd.read_parquet(tmp_path)).compute()
    assert_same(twins.astype({"s": int})[list(people)], method.transform(people))


def test_an_unseen_category_is_never_blanked(people, method, tmp_path):
    people = people.assign(trade=people["trade"].mask(people.index == 1199, "spy"))
    rows = dd.read_parquet(write(people.astype({"trade": "category"}), tmp_path, 400))
    with pytest.raises(ValueError, match="'trade' has the value 'spy'"):
        at_scale.transform(method, rows).compute()


def test_twins_that_outgrow_a_narrow_type_are_refused():
    people = pd.DataFrame({"s": [0, 0, 1, 1], "x": [1, 2, 300, 400]})
    method = OptimalTransport(twin="match", **GROUP).fit(people)
    with pytest.raises(ValueError, match="'x' do not fit its type, int8"):
        at_scale.transform(method, cut(people[:2].astype("int8"))).compute()


def test_refitting_does_not_reach_into_a_pending_result(people):
    method = Naive(**GROUP).fit(people)
    twins = at_scale.transform(method, cut(people, 600))
    method.set_params(reference=0).fit(people)
    assert (twins.compute()["s"] == 1).all()


def test_a_sample_is_uniform_and_holds_every_group_and_label():
    n = 40_000
    people = pd.DataFrame({"x": np.arange(n), "s": 1, "town": "a", "code": 7})
    people = people.assign(name=people["x"].astype(str))
    people.loc[:19, "s"], people.loc[500, "town"], people.loc[600, "code"] = 0, "b", 8
    rows = cut(people, 9000, 30_000)
    drawn = at_scale.sample(rows, 2000, sensitive="s", labelled=["code"])
    assert {*range(20), 500, 600} <= set(drawn.index)
    assert 2000 <= len(drawn) <= 2022
    assert np.histogram(drawn["x"], 4, (0, n))[0] == pytest.approx([500] * 4, abs=80)
    assert len(drawn.index.intersection(at_scale.sample(rows, 2000, random_state=1).index)) < 200


def test_fit_covers_a_rare_label_that_is_coded_as_a_number(people):
    people = people.assign(town=np.where(people.index == 3, 99, people.index % 2))
    method = SequentialTransport(graph=WORLD.graph, kinds={"town": "nominal"}, **GROUP)
    assert at_scale.fit(method, cut(people, 500), 100).columns_["town"].levels.tolist()[-1] == 99


@pytest.mark.parametrize("weights", [None, "pay"])
def test_counts_merge_when_partitions_lack_a_group_or_a_label(people, weights):
    people = people.assign(
        y=np.where(people["pay"] > 1.8, "yes", "no"),
        hired=np.where(people["years"] > 11, "yes", "no"),
    ).sort_values(["y", "hired", "s"])
    metrics = {"selected": selection_rate, "tpr": true_positive_rate}
    found = at_scale.metric_frame(
        cut(people, 5, 5, 700, 1195),
        metrics=metrics,
        y_true="y",
        y_pred="hired",
        sensitive_features="s",
        control_features="town",
        sample_weight=weights,
        pos_label="yes",
    )
    expected = MetricFrame(
        metrics=metrics,
        y_true=people["y"],
        y_pred=people["hired"],
        sensitive_features=people["s"],
        control_features=people["town"],
        sample_params={name: {"sample_weight": people.get(weights)} for name in metrics},
        pos_label="yes",
    )
    assert_frame_equal(found.by_group, expected.by_group)
    assert_frame_equal(found.intervals("difference"), expected.intervals("difference"))


def test_a_third_label_in_another_partition_is_refused():
    people = pd.DataFrame({"s": [0, 1, 0, 1], "y": ["yes", "no", "yes", "maybe"]})
    names = {"y_true": "y", "y_pred": "y", "sensitive_features": "s"}
    with pytest.raises(ValueError, match="Found 3 labels"):
        at_scale.metric_frame(cut(people, 2), metrics=selection_rate, pos_label="yes", **names)
    with pytest.raises(ValueError, match="no rows"):
        at_scale.metric_frame(cut(people[:0]), metrics=selection_rate, **names)


def test_mistakes_are_reported_before_any_work(people, method):
    rows = cut(people, 600)
    with pytest.raises(TypeError, match="Expected a Dask data frame, not DataFrame"):
        at_scale.transform(method, people)
    with pytest.raises(NotFittedError):
        at_scale.transform(Naive(**GROUP), rows)
    with pytest.raises(ValueError, match="no column 'town'"):
        at_scale.transform(method, rows.drop(columns="town"))
    with pytest.raises(ValueError, match="already a column 'pay'"):
        at_scale.score(method, len, rows, names=("pay", "twin_pay"))
    with pytest.raises(ValueError, match="whole number"):
        at_scale.sample(rows, 0.1)


def test_the_guide_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "book/guide/dask.md").read_text()
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "guide"}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["frame"].sizes.sum() == len(pd.read_parquet("twins")) == 20_000
    # Twins resemble the reference group, so the model selects them about as often.
    assert names["frame"].difference()["selected"] < 0.05


def test_a_continuous_attribute_is_sampled_as_one_group():
    ages = np.random.default_rng(0).uniform(20, 60, 600)
    rows = dd.from_pandas(pd.DataFrame({"age": ages, "pay": ages + np.sin(ages)}), 3)
    asked = {"sensitive": "age", "reference": 40, "kinds": {"age": "continuous"}}
    fitted = at_scale.fit(SequentialTransport(graph=[("age", "pay")], **asked), rows, 100)
    assert len(fitted.training_.frame) == 100


def test_a_workers_tasks_share_one_copy_of_the_method(people, method):
    class Stamped:
        """A model whose score tells its unpickled copies apart."""

        def __init__(self):
            self.stamp = np.random.default_rng().random()

        def __reduce__(self):
            return type(self), ()

        def __call__(self, rows):
            return np.full(len(rows), self.stamp)

    rows = dd.from_pandas(people, npartitions=6)
    local = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1"}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**local, dashboard_address=None) as cluster, Client(cluster):
        assert at_scale.score(method, Stamped(), rows)["score"].compute().nunique() == 1
