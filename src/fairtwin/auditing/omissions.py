"""Choose the rows that an audit can use, and account for the others."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
import pandas as pd

from fairtwin._core.checks import listing, plain
from fairtwin.auditing.columns import Columns
from fairtwin.auditing.question import Question


def choose_rows(
    frame: pd.DataFrame,
    columns: Columns,
    needed: list[Hashable],
    unscorable: Sequence[Hashable],
    weights: Hashable,
    question: Question,
    name_groups: Callable[[pd.DataFrame], pd.Series],
) -> tuple[np.ndarray, dict[str, tuple[int, int]], list[str]]:
    """Keep the rows that have the values ``needed``, that the model can score and that weigh.

    Returns their positions, each group's losses with its size, and notes.
    """
    _require_usable(frame, columns, weights)
    gaps = pd.DataFrame({name: columns.read_anyhow(name).isna() for name in [*needed, *unscorable]})
    lost, losses, notes = gaps.any(axis=1), {}, []
    if lost.any():
        share = f"{lost.sum():,} of {len(lost):,} rows"
        counts = ", ".join(f"{n:,} in {name!r}" for name, n in gaps.sum().items() if n)
        why = (
            f" The model cannot score a row that lacks {listing(unscorable)}." if unscorable else ""
        )
        if lost.all():
            raise ValueError(f"Every row lacks a value that is needed ({counts}).{why}")
        if not question.drop_missing:
            raise ValueError(
                f"A value is missing in {share} ({counts}), first in row "
                f"{plain(columns.rows[lost.argmax()])!r}.{why} Fill them in, or set `drop_missing` "
                "to leave those rows out."
            )
        by_group = lost.groupby(name_groups(frame)).agg(["sum", "size"])
        losses = {str(name): (int(out), int(size)) for name, out, size in by_group.itertuples()}
        each = ", ".join(f"{out / size:.1%} of {name!r}" for name, (out, size) in losses.items())
        notes.append(f"{share} were left out because a value is missing ({counts}): {each}.")
    if weights is not None and (weightless := ~lost & (frame[weights] == 0)).any():
        notes.append(f"{weightless.sum():,} row(s) have a weight of 0, and play no part.")
        lost |= weightless
    if lost.all():
        raise ValueError(f"Every weight in {weights!r} is 0.")
    return np.flatnonzero(~lost), losses, notes


def _require_usable(frame: pd.DataFrame, columns: Columns, weights: Hashable) -> None:
    for name, values in frame.items():
        if values.isna().all():
            raise ValueError(f"Column {name!r} has no values. Fill it in, or leave it out.")
        if name == weights and values.dtype.kind not in "iuf":
            raise ValueError(f"The weights in {name!r} must be numbers, not {values.iloc[0]!r}.")
        if values.dtype.kind in "iuf":
            numbers = values.to_numpy(dtype=float, na_value=np.nan)
            for wrong, what in [
                (np.isinf(numbers), "infinite"),
                ((numbers < 0) & (name == weights), "negative"),
            ]:
                if wrong.any():
                    row = plain(columns.rows[wrong.argmax()])
                    raise ValueError(f"Column {name!r} is {what} in row {row!r}. Correct it.")
