"""The three commands. Each imports the library only when it runs, so that help is instant."""

import atexit
import gc
from pathlib import Path
from typing import Annotated, Any

import typer

from fairtwin.cli import options as o
from fairtwin.cli.messages import GAP_TOO_LARGE, one_line, plain_errors, say

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

_EXIT_CODES = (
    "Exit codes: 0 done; 1 a fault in fairtwin; 2 a mistake in the command or its files, with "
    "nothing written; 3 a limit of --fail-above or --fail-below broken, with the report written."
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"fairtwin {version('fairtwin')}")
        raise typer.Exit


@app.callback(epilog=_EXIT_CODES)
def main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find what a person's score would be, had they belonged to the other group.

    Start with: fairtwin demo
    """
    # Searching the imported libraries for garbage, as they load and at exit, takes half a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


@app.command(epilog=_EXIT_CODES)
def audit(
    file: o.File,
    sensitive: o.Sensitive,
    reference: o.Reference,
    outcome: o.Outcome,
    out: o.Report = Path("report.html"),
    positive: o.Positive = None,
    tiers: o.Tiers = None,
    graph: o.Graph = None,
    model: o.Model = None,
    trust: o.Trust = None,
    scores: o.Scores = None,
    threshold: o.Threshold = None,
    welcome: o.Welcome = None,
    features: o.Features = None,
    ignore: o.Ignore = None,
    kinds: o.Kinds = None,
    resolving: o.Resolving = None,
    methods: o.Methods = None,
    bands: o.Bands = None,
    weights: o.Weights = None,
    drop_missing: o.DropMissing = False,
    encoding: o.Encoding = "utf-8",
    graph_encoding: o.GraphEncoding = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    missing: o.Missing = None,
    json: o.Json = None,
    flips: o.Flips = None,
    include_rows: o.IncludeRows = False,
    explain: o.Explain = None,
    fail_above: o.FailAbove = None,
    fail_below: o.FailBelow = None,
    resamples: o.Resamples = 100,
    jobs: o.Jobs = 1,
    seed: o.Seed = 0,
    quiet: o.Quiet = False,
) -> None:
    """Audit a model on a file of people, and write a report.

    \b
    Example:
      fairtwin audit staff.csv --sensitive sex --reference Male --outcome promoted \\
          --positive yes --tiers "age,sex < team < years" --model model.skops
    """  # noqa: D301
    with plain_errors():
        from fairtwin import auditing, files
        from fairtwin.cli.gates import broken_gates, read_gates
        from fairtwin.cli.outputs import Outputs

        gates = read_gates(o.split(fail_above), o.split(fail_below), has_twins=scores is None)
        outputs = Outputs.check(out, json, flips, inputs=[file, graph])
        if flips and scores:
            raise ValueError("--flips needs twins, and twins need --model in place of --scores.")
        table = files.read_table(
            file,
            expect=[*sensitive, outcome],
            encoding=encoding,
            sheet=sheet,
            decimal=decimal,
            missing=o.split(missing) or (),
        )
        result = auditing.audit(
            table,
            sensitive=sensitive,
            reference=reference,
            outcome=outcome,
            positive=positive,
            graph=_read_graph(graph, graph_encoding or encoding, tiers, table.names),
            model=files.load_model(model, trust=o.split(trust) or ()) if model else None,
            scores=scores,
            threshold=threshold,
            welcome=welcome,
            features=o.split(features, table.names),
            ignore=o.split(ignore, table.names) or (),
            kinds=o.read_kinds(kinds),
            resolving=o.split(resolving, table.names) or (),
            methods=o.split(methods),
            bands=o.read_bands(bands),
            weights=weights,
            drop_missing=drop_missing,
            n_resamples=resamples,
            n_jobs=jobs,
            progress=not quiet,
            random_state=seed,
        )
        person = None if explain is None else result.explain(explain)
        written = outputs.write(result, table, include_rows)
        broken = broken_gates(result, gates)
    if not quiet:
        _summarise(result, written)
    for line in ["", *str(person).splitlines()] if person else ():
        typer.echo(one_line(line))
    for line in broken:
        say(line, "Failed: ")
    if broken:
        raise typer.Exit(GAP_TOO_LARGE)


@app.command(epilog=_EXIT_CODES)
def twins(
    file: o.File,
    sensitive: o.Sensitive,
    reference: o.Reference,
    out: o.Twins,
    tiers: o.Tiers = None,
    graph: o.Graph = None,
    method: o.Method = None,
    outcome: o.FixedOutcome = None,
    features: o.Features = None,
    ignore: o.Ignore = None,
    kinds: o.Kinds = None,
    resolving: o.Resolving = None,
    bands: o.Bands = None,
    weights: o.Weights = None,
    drop_missing: o.DropMissing = False,
    encoding: o.Encoding = "utf-8",
    graph_encoding: o.GraphEncoding = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    missing: o.Missing = None,
    seed: o.Seed = 0,
    quiet: o.Quiet = False,
) -> None:
    """Copy a file, replacing each person by their twin.

    Columns outside the graph are written back as they came.

    \b
    Example:
      fairtwin twins staff.csv --sensitive sex --reference Male --graph graph.csv --out twins.csv
    """  # noqa: D301
    with plain_errors():
        from fairtwin import auditing, files

        files.require_writable(out, files.FORMATS, [file, graph])
        with auditing.Progress(not quiet) as progress:
            progress.step(f"Reading {one_line(file.name)}")
            table = files.read_table(
                file,
                expect=sensitive,
                encoding=encoding,
                sheet=sheet,
                decimal=decimal,
                missing=o.split(missing) or (),
            )
            files.require_room(out, len(table.cells))
            progress.step(f"Building twins from {len(table.cells):,} rows")
            question = auditing.Question(
                sensitive=sensitive,
                reference=reference,
                outcome=outcome,
                graph=_read_graph(graph, graph_encoding or encoding, tiers, table.names),
                features=o.split(features, table.names),
                ignore=o.split(ignore, table.names) or (),
                kinds=o.read_kinds(kinds),
                resolving=o.split(resolving, table.names) or (),
                bands=o.read_bands(bands),
                weights=weights,
                drop_missing=drop_missing,
            )
            result, notes = auditing.twin_table(table, question, method, seed)
            progress.step(f"Writing {one_line(out.name)}")
            files.write_table(result, out)
    if not quiet:
        for note in [*notes, f"Wrote {out}"]:
            say(note)


@app.command(epilog=_EXIT_CODES)
def demo(
    out: o.Report = Path("fairtwin-demo.html"),
    resamples: o.Resamples = 100,
    quiet: o.Quiet = False,
) -> None:
    """Audit two baseline models on the bundled Law School data."""
    with plain_errors():
        from fairtwin import auditing
        from fairtwin.cli.outputs import Outputs
        from fairtwin.datasets import load_law

        outputs, law = Outputs.check(out), load_law()
        result = auditing.audit(
            law.frame,
            sensitive=law.sensitive,
            reference=law.reference,
            outcome=law.outcome,
            graph=law.graph,
            n_resamples=resamples,
            progress=not quiet,
            welcome=True,
            title="Law School demonstration",
        )
        written = outputs.write(result)
    if not quiet:
        _summarise(result, written)


def _read_graph(path: Path | None, encoding: str, tiers: str | None, names: list[str]) -> Any:
    from fairtwin.files import read_graph
    from fairtwin.graph import CausalGraph

    if tiers is not None:
        if path:
            raise ValueError("Give --tiers or --graph, not both.")
        return CausalGraph.from_tiers(tiers, names)
    try:
        return path and read_graph(path, encoding=encoding)
    except ValueError as error:
        raise ValueError(str(error).replace("`encoding`", "--graph-encoding")) from error


def _summarise(result: Any, written: list[Path]) -> None:
    for line in str(result).splitlines():
        typer.echo(one_line(line))
    for path in written:
        say(f"Wrote {path}")
