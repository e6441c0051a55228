"""The numbers that a chapter quotes, and the statements that its prose rests on."""

from typing import SupportsFloat

import pandas as pd
from IPython.display import display

# myst-nb stores a glued value under this prefix, which hides it from the page.
_GLUE = "application/papermill.record/"


def record(name: str, value: SupportsFloat, tolerance: float = 5e-4) -> None:
    """Make a number available to the prose and to the tests.

    The prose quotes it as ``{glue:text}`name:.2f```, and the tests fail if it strays from its
    stored expectation by half a unit of the last digit that any page prints. A number that no page
    quotes is held to the absolute ``tolerance`` instead.
    """
    number = float(value)
    if pd.isna(number):
        raise ValueError(f"The number recorded as {name!r} is NaN.")
    emit(
        {f"{_GLUE}text/plain": repr(number)},
        {"kind": "number", "name": name, "value": number, "tolerance": tolerance},
        scrapbook={"name": name, "mime_prefix": _GLUE},
    )


def claim(holds: object, statement: str) -> None:
    """Check a statement on which the prose rests.

    A false claim fails ``make book``. In a rerun with other parameters it is only reported,
    since the reader may well have changed the answer on purpose.
    """
    note = "" if holds else f"With these settings, this no longer holds: {statement}"
    emit({"text/plain": note}, {"kind": "claim", "name": statement, "holds": bool(holds)})


def emit(shown: dict[str, str], item: dict[str, object], **metadata: object) -> None:
    """Add an output to the cell, for a kind of exhibit that has no function of its own.

    ``shown`` maps media types to what Jupyter displays. ``item`` has a ``kind`` and a ``name``,
    and the site and the tests read it back from the output's ``metadata``.
    """
    display(shown, raw=True, metadata={"fairtwin": item, **metadata})
