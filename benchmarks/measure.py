"""Run the sides of a case, each in a fresh process with one thread, and check their answers."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from benchmarks.case import OUR_PYTHON, ROOT, Case, Input, Side
from benchmarks.worker import enough

_POOLS = ["OMP", "OPENBLAS", "MKL", "NUMBA"]
_ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in _POOLS} | {"VECLIB_MAXIMUM_THREADS": "1"}


class Reading(NamedTuple):
    """A side's best time, the number of runs, its largest process in bytes, and its answer."""

    seconds: float
    runs: int
    memory: int
    answer: Any


class Bench:
    """Measure cases in a scratch folder. An input, or a peer's work on it, is made only once."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._inputs: dict[str, tuple[Any, Path]] = {}
        self._peers: dict[tuple[str, Path], Reading] = {}

    def run(self, case: Case) -> dict[str, Any]:
        """Return the case's readings and verdict, ready to be stored."""
        data, folder = self._input(case.data)
        readings = [self._read(side, case) for side in case.sides]
        with chdir(folder):
            verdict = case.check(data, *(reading.answer for reading in readings))
        return {
            "sides": [
                {"label": side.label, "seconds": float(f"{s:.4g}"), "runs": n, "memory": memory}
                for side, (s, n, memory, _) in zip(case.sides, readings, strict=True)
            ],
            "agree": bool(verdict.agree),
            "evidence": verdict.evidence,
        }

    def answer(self, side: Side, data: Any) -> Any:
        """Return a side's answer on an input that is not kept."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            (Path(folder) / "input.pickle").write_bytes(pickle.dumps(data, 5))
            return _function(side, Path(folder), wall=False).answer

    def _input(self, build: Input) -> tuple[Any, Path]:
        if repr(build) not in self._inputs:
            folder = Path(tempfile.mkdtemp(dir=self._scratch))
            with chdir(folder):
                data = build()
            shown = {name: value for name, value in vars(data).items() if name != "truth"}
            (folder / "input.pickle").write_bytes(pickle.dumps(SimpleNamespace(**shown), 5))
            self._inputs[repr(build)] = data, folder
        return self._inputs[repr(build)]

    def _read(self, side: Side, case: Case) -> Reading:
        _, folder = self._input(side.data or case.data)
        if side.command:
            return _command(side, folder, case.wall)
        if side.python == OUR_PYTHON:
            return _function(side, folder, case.wall)
        key = (repr(side), folder)
        if key not in self._peers:
            self._peers[key] = _function(side, folder, case.wall)
        return self._peers[key]


def _function(side: Side, folder: Path, wall: bool) -> Reading:
    job, python = folder / "job.pickle", side.python
    job.write_bytes(pickle.dumps((side.function, side.options, folder / "input.pickle", wall)))
    used, _ = _watch([str(python), "-m", "benchmarks.worker", str(job)], folder, python)
    answer, times = pickle.loads(job.read_bytes())
    return Reading(min(times), len(times), used["memory"], answer)


def _command(side: Side, folder: Path, wall: bool) -> Reading:
    times: list[float] = []
    while not enough(times):
        if side.before:
            _watch(list(side.before), folder, OUR_PYTHON)
        used, printed = _watch(list(side.command), folder, OUR_PYTHON)
        times.append(used["wall" if wall else "cpu"])
    return Reading(min(times), len(times), used["memory"], printed)


def _watch(words: list[str], folder: Path, python: Path) -> tuple[dict[str, Any], str]:
    """Run a command with ``python``'s environment first on the path, as a user of it would."""
    skipped = ("MAKE", "MFLAGS", "PYTHONDONTWRITEBYTECODE")
    env = {name: value for name, value in os.environ.items() if not name.startswith(skipped)}
    env |= _ONE_THREAD | {
        "PATH": f"{python.parent}{os.pathsep}{env['PATH']}",
    }
    if "benchmarks.worker" in words:
        env["PYTHONPATH"] = str(ROOT)
    watch = [sys.executable, str(ROOT / "benchmarks/stopwatch.py"), "used.json"]
    done = subprocess.run([*watch, *words], cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{done.stderr[-3000:]}")
    return json.loads((folder / "used.json").read_text()), done.stdout
