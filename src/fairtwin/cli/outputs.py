"""The files that an audit writes: all of them, or none."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fairtwin.auditing import Audit
from fairtwin.files import Table, atomic_write, require_writable, write_table


@dataclass(frozen=True)
class Outputs:
    """Where the report, the JSON and the people whose decision may flip are to go."""

    report: Path
    json: Path | None
    flips: Path | None

    @classmethod
    def check(
        cls,
        report: Path,
        json: Path | None = None,
        flips: Path | None = None,
        inputs: Iterable[Path | None] = (),
    ) -> Self:
        """Check each place before the work starts."""
        taken = list(inputs)
        for path, suffixes in [
            (report, [".html", ".htm", ".json"]),
            (json, [".json"]),
            (flips, None),
        ]:
            if path:
                require_writable(path, suffixes, taken)
        return cls(report, json, flips)

    def write(
        self, result: Audit, table: Table | None = None, include_rows: bool = False
    ) -> list[Path]:
        """Write every draft, and only then put them in place."""
        paths = list(dict.fromkeys(filter(None, [self.report, self.json, self.flips])))
        with ExitStack() as stack:
            for path in paths:
                draft = stack.enter_context(atomic_write(path))
                if table and path == self.flips:
                    write_table(_flipped_rows(result, table), draft)
                elif path.suffix.lower() == ".json":
                    result.to_json(draft, include_rows=include_rows)
                else:
                    result.to_html(draft, include_rows=include_rows)
        return paths


def _flipped_rows(result: Audit, table: Table) -> Table:
    """Copy each such person's row as it came, followed by the scores and the twin's values."""
    if result.flips.empty:
        return table.take([])
    flips = result.flips.reset_index()
    added = ["model", "score", "twin_score", "flip_probability", *flips.filter(regex="^twin's ")]
    names = {name: f"audit {name}" if name in table.names else name for name in added}
    return table.take(
        table.cells.index.get_indexer(flips["row"]), flips[added].rename(columns=names)
    )
