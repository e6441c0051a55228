"""A progress bar for long work."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

_QUIET_SECONDS = 2
_Item = TypeVar("_Item")


def with_progress(
    items: Iterable[_Item], title: str, total: int, shown: bool | None
) -> Iterable[_Item]:
    """Show a progress bar. If ``shown`` is ``None``, do so only for long work in a terminal."""
    if shown is None:
        return tqdm(items, title, total, leave=False, disable=None, delay=_QUIET_SECONDS)
    return tqdm(items, title, total, disable=not shown)


def step(doing: str, wanted: bool) -> tqdm:
    """Say what is being done, for the length of a ``with`` block, in a terminal or a notebook."""
    shown = wanted and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    return tqdm(desc=doing, bar_format="{desc} ...", leave=False, disable=not shown)
