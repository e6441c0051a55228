"""The audit, and the command beside the library that it calls."""

import json
import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import fairtwin
from benchmarks.case import ROOT, Case, Target, Verdict, command, ours
from benchmarks.cases.twins import twins
from benchmarks.checks import growth, same_numbers
from benchmarks.inputs import many_columns, real, world

#: What someone would write in place of ``fairtwin twins``.
_SCRIPT = """
import pandas as pd, fairtwin
people, edges = pd.read_csv("people.csv"), pd.read_csv("graph.csv").to_numpy().tolist()
method = fairtwin.SequentialTransport(graph=edges, sensitive="s", reference=1)
method.fit_transform(people).to_csv("script.csv", index=False)
"""


def files(build, *options):
    """Build an input, and write its people and its graph."""
    data = build(*options)
    if data.outcome:
        data.frame = data.frame.assign(**{data.outcome: data.y})
    data.frame.to_csv("people.csv", index=False)
    data.frame.to_parquet("people.parquet")
    pd.DataFrame(data.edges, columns=["parent", "child"]).to_csv("graph.csv", index=False)
    return data


def with_first_release(build, *options):
    """Write an input's files, and beside them the source of version 0.1.0."""
    subprocess.run(
        ["git", "-C", ROOT, "archive", "-o", Path("old.zip").resolve(), _FIRST], check=True
    )
    shutil.unpack_archive("old.zip", "old")
    return files(build, *options)


def audit(data, n_resamples):
    """Audit the two baseline models, render the report, and return the gaps."""
    frame = data.frame.assign(**{data.outcome: data.y})
    question = {name: getattr(data, name) for name in ("sensitive", "reference", "outcome")}

    def work():
        result = fairtwin.audit(frame, graph=data.edges, n_resamples=n_resamples, **question)
        result.to_html()
        return result.to_dict(), result.decomposition

    return work


def _same_twins(path, data, _, theirs):
    written = pd.read_parquet(path) if path.endswith("parquet") else pd.read_csv(path)
    expected = theirs if isinstance(theirs, pd.DataFrame) else pd.read_csv("script.csv")
    return same_numbers(data, written, expected)


def _same_audit(data, _, theirs):
    written = json.loads(Path("report.json").read_text(encoding="utf-8"))
    tables = [
        [pd.DataFrame(each[name]).select_dtypes("number").fillna(0) for name in _TABLES]
        for each in (written, theirs[0])
    ]
    return same_numbers(data, *tables)


def _overlapping_intervals(data, *_):
    tables = (json.loads(Path(f"{name}.json").read_text("utf-8")) for name in ("new", "old"))
    new, old = (
        pd.DataFrame(each["counterfactual"])
        .query("metric == 'demographic_parity'")
        .dropna()
        .iloc[0]
        for each in tables
    )
    evidence = "Mean change in score {:.3f} to {:.3f}; in 0.1.0, {:.3f} to {:.3f}."
    limits = new["low"], new["high"], old["low"], old["high"]
    return Verdict(max(limits[::2]) < min(limits[1::2]), evidence.format(*limits))


def _direct_effect_only_if_aware(data, mine):
    aware, unaware = (mine[1].loc[model, "direct"].item() for model in ("aware", "unaware"))
    evidence = f"Direct effect {aware:.3f} for the aware model, {unaware:.3f} for the unaware."
    return Verdict(aware > 0 and np.isclose(unaware, 0), evidence)


def _lists_the_commands(data, printed, _):
    found = "twins" in printed and "audit" in printed
    return Verdict(found, "The help must list both commands.")


def _twins(kind):
    question = ["--sensitive", "s", "--reference", "1", "--graph", "graph.csv"]
    return command("fairtwin", "twins", f"people.{kind}", *question, "--out", f"twins.{kind}")


_TABLES = ["groups", "gaps", "counterfactual"]
_AUDIT = (
    "fairtwin audit people.csv --sensitive race --reference White --outcome above_median "
    "--graph graph.csv --json report.json"
)
_WIDE = (
    "-m fairtwin audit people.csv --sensitive s --reference 0 --outcome y --graph graph.csv --out"
)
_FIRST = "2b6ba11"  # The commit of version 0.1.0.
_few = partial(files, world, "curved", 2_000)

CASES = [
    growth(
        "audit",
        "`audit` and its report, without refits, recruiting",
        partial(real, "make_recruiting"),
        100_000,
        audit,
        _direct_effect_only_if_aware,
        n_resamples=0,
    ),
    Case(
        "command-audit",
        "`fairtwin audit`, Law, 100 refits",
        partial(files, real, "load_law"),
        command(*_AUDIT.split()),
        [ours(audit, "the library, in memory", n_resamples=100)],
        _same_audit,
        Target(slower=2),
    ),
    Case(
        "wide-audit",
        "`fairtwin audit`, 100 refits, 2,000 rows, 22 columns, 5 groups, a complete graph",
        partial(with_first_release, many_columns, 2000, 22, 5),
        command("python", *_WIDE.split(), "new.json"),
        [command("env", "PYTHONPATH=old/src", "python", *_WIDE.split(), "old.json", label="0.1.0")],
        _overlapping_intervals,
        Target(faster=10),
        on_request=True,
    ),
    Case(
        "command-twins-small",
        "`fairtwin twins`, CSV of 2,000 rows",
        _few,
        _twins("csv"),
        [command("python", "-c", _SCRIPT, label="a script that calls the library")],
        partial(_same_twins, "twins.csv"),
        Target(slower=2),
    ),
    *(
        Case(
            f"command-twins-{kind}",
            f"`fairtwin twins`, {title} of 1,000,000 rows",
            partial(files, world, "curved", 1_000_000),
            _twins(kind),
            [ours(twins, "the library, in memory")],
            partial(_same_twins, f"twins.{kind}"),
            Target(slower=2),
        )
        for kind, title in [("csv", "CSV"), ("parquet", "Parquet file")]
    ),
    Case(
        "command-help",
        "`fairtwin --help`",
        _few,
        command("fairtwin", "--help"),
        [command("python", "-c", "import pandas", label="importing pandas")],
        _lists_the_commands,
        Target(faster=1),
    ),
]
