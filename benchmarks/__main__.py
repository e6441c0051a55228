"""Measure the cases whose names match a pattern, keep the other rows, and rewrite the table."""

import html
import json
import re
import sys
import tempfile
import time
import traceback
from datetime import date
from hashlib import sha256
from pathlib import Path

import pandas as pd

from benchmarks import machine, table
from benchmarks.areas import AREAS, EXPERIMENTS
from benchmarks.case import FLOW_PYTHON, ROOT, Case, Experiment
from benchmarks.measure import Bench
from fairtwin.files import atomic_write


def choose(pattern: str, jobs: list) -> list:
    """List the cases and experiments that match, leaving out the flow's if it is not installed."""
    chosen = [
        job for job in jobs if (re.search(pattern, job.name) if pattern else not job.on_request)
    ]
    if not chosen:
        sys.exit(f"No case matches {pattern!r}. The cases are:\n" + "\n".join(j.name for j in jobs))
    lacking = [job for job in chosen if FLOW_PYTHON in (side.python for side in job.sides)]
    if lacking and not FLOW_PYTHON.exists():
        print("Skipping these until `make flow` is run:", *(job.name for job in lacking))
        return [job for job in chosen if job not in lacking]
    return chosen


def run_experiment(experiment: Experiment, folder: Path) -> None:
    """Replace one method's rows in a stored table."""
    with tempfile.TemporaryDirectory(prefix="fairtwin-bench-") as scratch:
        rows = pd.DataFrame(experiment.rows(Bench(Path(scratch))))
    rows.insert(0, "method", experiment.method)
    if (store := folder / f"{experiment.table}.csv").exists():
        kept = pd.read_csv(store).query("method != @experiment.method")
        rows = pd.concat([kept, rows]).sort_values("method", kind="stable")
    _save(store, rows.to_csv(index=False, float_format="%.5g", lineterminator="\n"))
    print(f"{experiment.name} | wrote {store}", flush=True)


def main(pattern: str, areas: dict[str, list[Case]], folder: Path, experiments=()) -> int:
    """Return 1 if a case broke or its answers disagree. A missed target is only reported."""
    cases = {case.name: case for listed in areas.values() for case in listed}
    chosen = choose(pattern, [*cases.values(), *experiments])
    for job in chosen:
        if job.name not in cases:
            run_experiment(job, ROOT / "data/measured")
    if not (chosen := [job for job in chosen if job.name in cases]):
        return 0
    store = folder / "results.json"
    stored = json.loads(store.read_text()) if store.exists() else {"results": {}, "setups": {}}
    results, setup = stored["results"], machine.describe()
    key = sha256(repr(setup).encode()).hexdigest()[:8]
    setups, started = stored["setups"] | {key: setup}, time.monotonic()
    with tempfile.TemporaryDirectory(prefix="fairtwin-bench-") as scratch:
        bench = Bench(Path(scratch))
        for case in chosen:
            results[case.name] = _run(bench, case) | {"date": str(date.today()), "setup": key}
            # Saved after each case, so that an interrupted run keeps what it measured.
            kept = {name: results[name] for name in cases if name in results}
            used = {result["setup"]: setups[result["setup"]] for result in kept.values()}
            stored = {"results": kept, "setups": used}
            _save(store, json.dumps(stored, indent=1) + "\n")
            _save(folder / "results.md", table.render(areas, stored))
            row = " | ".join(table.cells(case, kept[case.name])[1:])
            row = html.unescape(row.replace("<br>", ", ").replace("*", ""))
            print(f"{case.name} | {row}\n    {kept[case.name]['evidence']}", flush=True)
    print(f"Wrote {folder / 'results.md'} after {(time.monotonic() - started) / 60:.1f} minutes.")
    if wrong := [case.name for case in chosen if not results[case.name]["agree"]]:
        print(f"These broke, or failed their check: {', '.join(wrong)}", file=sys.stderr)
    return int(bool(wrong))


def _run(bench: Bench, case: Case) -> table.Result:
    try:
        return bench.run(case)
    except Exception:  # One broken case must neither stop the others nor keep its old figure.
        traceback.print_exc()
        return {"sides": [], "agree": False, "evidence": ""}


def _save(path: Path, text: str) -> None:
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    sys.exit(main("".join(sys.argv[1:2]), AREAS, Path(__file__).parent, EXPERIMENTS))
