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
    outcome: o.Outcome = None,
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
    exposure: o.Exposure = None,
    clusters: o.Clusters = None,
    by: o.By = None,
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
    resamples: o.Resamples = 0,
    jobs: o.Jobs = 1,
    seed: o.Seed = 0,
    quiet: o.Quiet = False,
) -> None:
    """Audit a model, past decisions or a payroll, and write a report.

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
        from fairtwin.cli.outputs import Outputs

        gates = read_gates(o.split(fail_above), o.split(fail_below), has_twins=bool(model))
        outputs = Outputs.check(out, json, flips, inputs=[file, graph])
        if (flips or explain is not None) and not model:
            raise ValueError("--flips and --explain need twins, and twins need --model.")
        sensitive, reference = o.read_groups(sensitive, reference)
        table = files.read_table(
            file,
            expect=[*sensitive, *filter(None, [outcome, scores])],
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
            exposure=exposure,
            clusters=clusters,
            by=by,
            drop_missing=drop_missing,
            n_resamples=resamples,
            n_jobs=jobs,
            progress=not quiet,
            random_state=seed,
        )
        if flips and result.settings["threshold"] is None:
            raise ValueError("--flips needs decisions. Set --threshold to the score that decides.")
        broken = broken_gates(result, gates)
        person = None if explain is None else result.explain(explain)
        written = outputs.write(result, table, include_rows)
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
    clusters: o.Clusters = None,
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
        from fairtwin._core.progress import step

        files.require_writable(out, inputs=[file, graph])
        sensitive, reference = o.read_groups(sensitive, reference)
        with step(f"Reading {one_line(file.name)}", not quiet):
            table = files.read_table(
                file,
                expect=sensitive,
                encoding=encoding,
                sheet=sheet,
                decimal=decimal,
                missing=o.split(missing) or (),
            )
        files.require_writable(out, rows=len(table.cells))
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
            clusters=clusters,
            drop_missing=drop_missing,
        )
        with step(f"Building twins from {len(table.cells):,} rows", not quiet):
            result, notes = auditing.twin_table(table, question, method, seed)
        with step(f"Writing {one_line(out.name)}", not quiet):
            files.write_table(result, out)
    if not quiet:
        for note in [*notes, f"Wrote {out}"]:
            say(note)


@app.command(epilog=_EXIT_CODES)
def demo(
    out: o.Report = Path("fairtwin-demo.html"),
    resamples: o.Resamples = 0,
    quiet: o.Quiet = False,
) -> None:
    """Audit a model that never reads race, on the bundled Law School data."""
    with plain_errors():
        from fairtwin import auditing
        from fairtwin.classifiers import fit_baselines
        from fairtwin.cli.outputs import Outputs
        from fairtwin.datasets import load_law

        outputs, law = Outputs.check(out), load_law()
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
