"""The three commands. Each imports the library only when it runs, so that help is instant."""

import atexit
import gc
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from fairtwin.cli import options as o
from fairtwin.cli.messages import GAP_TOO_LARGE, plain_errors, say, show

_EXIT_CODES = (
    "Exit codes: 0 done; 1 a fault in fairtwin; 2 a mistake in the command or its files, with "
    "nothing written; 3 a limit of --fail-above or --fail-below broken, with the report written."
)
_HELP = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
_REPORTS = [".html", ".htm", ".json"]


@click.group(epilog=_EXIT_CODES, context_settings=_HELP)
@click.version_option(package_name="fairtwin", message="fairtwin %(version)s")
def app() -> None:
    """Check whether pay, decisions or a model treat groups of people differently, and why.

    To see a sample report, run: fairtwin demo
    """
    # Searching the imported libraries for garbage, as they load and at exit, takes half a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


@app.command(
    epilog=_EXIT_CODES,
    params=[
        *o.GROUPS,
        *o.SUBJECT,
        *o.COLUMNS,
        *o.READING,
        o.out(o.REPORT, default="report.html"),
        *o.EXTRAS,
        o.RESAMPLES,
        o.SEED,
        o.QUIET,
    ],
)
def audit(
    file: Path, out: Path, json: Path | None, flips: Path | None, quiet: bool, **asked: Any
) -> None:
    """Report who is worse off in a payroll, past decisions or a model.

    FILE has a row for each person: CSV, Excel, Parquet, Stata, SPSS or SAS. A model is also tried
    on twins. A person's twin is an estimate of who they would be in the reference group.

    \b
    Examples:
      fairtwin audit staff.csv --sensitive sex --reference Male --outcome pay --by team
      fairtwin audit staff.csv --sensitive sex --reference Male --scores promoted --positive yes
      fairtwin audit staff.csv --sensitive sex --reference Male --outcome promoted \\
          --positive yes --tiers "age,sex < team < years" --model model.skops
    """  # noqa: D301
    with plain_errors():
        from fairtwin import auditing, files
        from fairtwin.cli.gates import broken_gates, read_gates

        model, trust, row = asked.pop("model"), o.split(asked.pop("trust")), asked.pop("explain")
        above, below = o.split(asked.pop("fail_above")), o.split(asked.pop("fail_below"))
        gates, include_rows = (
            read_gates(above, below, has_twins=bool(model)),
            asked.pop("include_rows"),
        )
        for path, suffixes in [(out, _REPORTS), (json, [".json"]), (flips, None)]:
            if path:
                files.require_writable(path, suffixes, [file, asked["graph"]])
        if (flips or row is not None) and not model:
            raise ValueError("--flips and --explain need twins, and twins need --model.")
        table, settings = o.read_input(file, asked, progress=not quiet)
        settings["model"] = files.load_model(model, trust=trust) if model else None
        settings["methods"] = o.split(settings["methods"]) or None
        result = auditing.audit(table, progress=not quiet, **settings)
        if flips and result.settings["threshold"] is None:
            raise ValueError("--flips needs decisions. Set --threshold to the score that decides.")
        broken = broken_gates(result, gates)
        person = None if row is None else result.explain(row)
        written = list(dict.fromkeys(filter(None, [out, json, flips])))
        with ExitStack() as stack:  # Every file is put in place, or none is.
            for path in written:
                draft = stack.enter_context(files.atomic_write(path))
                if path == flips:
                    files.write_table(_flipped_rows(result.flips, table), draft)
                else:
                    _write_report(result, draft, include_rows)
    if not quiet:
        show(result, written)
    if person:
        show(f"\n{person}")
    for line in broken:
        say(line, "Failed: ")
    if broken:
        raise SystemExit(GAP_TOO_LARGE)


@app.command(
    epilog=_EXIT_CODES,
    params=[
        *o.GROUPS,
        o.out("Where to write the copy: .csv, .tsv, .xlsx or .parquet.", required=True),
        *o.COLUMNS,
        *o.TWINS,
        *o.READING,
        o.SEED,
        o.QUIET,
    ],
)
def twins(
    file: Path, out: Path, method: str | None, random_state: int, quiet: bool, **asked: Any
) -> None:
    """Copy a file, replacing each person by their twin.

    A person's twin is an estimate of who they would be in the reference group: with --tiers
    "age,sex < job", a woman keeps her age, and gets the job that she might have as a man. Columns
    that the group cannot affect are copied as they are. FILE has a row for each person.

    \b
    Example:
      fairtwin twins staff.csv --sensitive sex --reference Male --graph graph.csv --out twins.csv
    """  # noqa: D301
    with plain_errors():
        from fairtwin import auditing, files
        from fairtwin._core.progress import step

        files.require_writable(out, inputs=[file, asked["graph"]])
        table, settings = o.read_input(file, asked, progress=not quiet)
        files.require_writable(out, rows=len(table.cells))
        with step(f"Building twins from {len(table.cells):,} rows", not quiet):
            result, notes = auditing.twin_table(
                table, auditing.Question(**settings), method, random_state
            )
        with step("Writing the twins", not quiet):
            files.write_table(result, out)
    if not quiet:
        for note in [*notes, f"Wrote {out}"]:
            say(note)


@app.command(
    epilog=_EXIT_CODES, params=[o.out(o.REPORT, default="fairtwin-demo.html"), o.RESAMPLES, o.QUIET]
)
def demo(out: Path, n_resamples: int, quiet: bool) -> None:
    """Write a sample report, from built-in data on law students.

    It audits a model that predicts good grades without being told anyone's race.
    """
    with plain_errors():
        from fairtwin import auditing, files
        from fairtwin.classifiers import fit_baselines
        from fairtwin.datasets import load_law

        files.require_writable(out, _REPORTS)
        law = load_law()
        training, judged = law.frame[::2], law.frame[1::2]
        columns = [law.sensitive, *(name for name in law.features if name != law.sensitive)]
        models = fit_baselines(training[columns], training[law.outcome], sensitive=law.sensitive)
        result = auditing.audit(
            judged,
            model=models["unaware"],
            sensitive=law.sensitive,
            reference=law.reference,
            outcome=law.outcome,
            graph=law.graph,
            n_resamples=n_resamples,
            progress=not quiet,
            welcome=True,
            title="Law School demonstration",
        )
        _write_report(result, out)
    if not quiet:
        show(result, [out])


def _write_report(result: Any, path: Path, include_rows: bool = False) -> None:
    write = result.to_json if path.suffix.lower() == ".json" else result.to_html
    write(path, include_rows=include_rows)


def _flipped_rows(flips: Any, table: Any) -> Any:
    """Copy the rows of those who may flip, each followed by its scores and its twin's values."""
    if flips.empty:
        return table.take([])
    flips = flips.reset_index()
    added = ["model", "score", "twin_score", "flip_probability", *flips.filter(regex="^twin's ")]
    names = {name: f"audit {name}" if name in table.names else name for name in added}
    positions = table.cells.index.get_indexer(flips["row"])
    return table.take(positions, flips[added].rename(columns=names))
