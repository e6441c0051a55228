"""What a row of the table is: an input, our side, the sides beside it, a check and a target."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[1]
OUR_PYTHON = Path(sys.executable)
PEERS_PYTHON, FLOW_PYTHON = ROOT / ".venv-peers/bin/python", ROOT / ".venv-flow/bin/python"

#: Builds an input, and may write files into the current folder. Its ``truth`` goes to no side.
Input = Callable[[], Any]


@dataclass(frozen=True)
class Side:
    """One way of doing the work: a function that returns the call to time, or else a command."""

    label: str
    function: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    command: tuple[str, ...] = ()
    before: tuple[str, ...] = ()  # An untimed command, run ahead of each timed one.
    data: Input | None = None  # In place of the case's input.

    @property
    def python(self) -> Path:
        """The interpreter of the environment that has what this side imports."""
        module = self.options.get("side", self.function)
        if not module.startswith("benchmarks.peers."):
            return OUR_PYTHON
        return FLOW_PYTHON if ".causalflows." in module else PEERS_PYTHON


def ours(
    function: Callable[..., Any], label: str = "fairtwin", data: Input | None = None, **options: Any
) -> Side:
    """Describe a side that runs in the project's environment."""
    return Side(label, f"{function.__module__}.{function.__name__}", options, data=data)


def peer(label: str, function: str, **options: Any) -> Side:
    """Describe a side in ``benchmarks/peers``, such as ``"dowhy.twins"``."""
    return Side(label, f"benchmarks.peers.{function}", options)


def command(*words: str, label: str = "fairtwin", before: tuple[str, ...] = ()) -> Side:
    """Describe a program that is timed from start to exit. Its answer is what it prints."""
    return Side(label, command=words, before=before)


class Verdict(NamedTuple):
    """Whether the answers are good enough for the times to count, and the evidence."""

    agree: bool
    evidence: str


@dataclass(frozen=True)
class Target:
    """Limits on the ratio of the times, either way up, and on our own seconds and bytes."""

    faster: float | None = None
    slower: float | None = None
    seconds: float | None = None
    memory: float | None = None


@dataclass(frozen=True)
class Case:
    """A row of the table.

    Attributes
    ----------
    name : str
        What ``ONLY`` matches.
    work : str
        The row's title, in Markdown.
    check : callable
        Given the input, our answer and the answer of each side beside ours, returns a Verdict.
    beside : list of Side
        The fastest of these sets the ratio.
    pool : str
        The title of a row on which the target is judged, by the geometric mean of its cases.
    wall : bool
        Whether to use elapsed time, for parallel work, in place of processor time.
    on_request : bool
        Whether to run only when ``ONLY`` asks for it.
    """

    name: str
    work: str
    data: Input
    ours: Side
    beside: list[Side]
    check: Callable[..., Verdict]
    target: Target
    pool: str = ""
    wall: bool = False
    on_request: bool = False

    @property
    def sides(self) -> list[Side]:
        """Our side, then the others."""
        return [self.ours, *self.beside]


@dataclass(frozen=True)
class Experiment:
    """A long run, which gives one method's rows of the table ``data/measured/<table>.csv``."""

    table: str
    method: str
    rows: Callable[[Any], Iterator[dict[str, Any]]]  # Takes the Bench.
    side: Side | None = None  # Only where it runs in another environment, or might.
    on_request = True

    @property
    def name(self) -> str:
        """What ``ONLY`` matches."""
        return f"accuracy-{self.table}-{self.method}"

    @property
    def sides(self) -> list[Side]:
        """The one side that runs, if any."""
        return [self.side] if self.side else []
