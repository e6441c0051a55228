"""The command's options, and the translation of typed text into the library's arguments.

Each option's value goes by the name of the argument that it sets.
"""

from collections.abc import Container
from pathlib import Path
from typing import Any

import click

_PATH = click.Path(path_type=Path)
_METHODS = "naive, optimal_transport, fairadapt or sequential_transport"


def option(usage: str, text: str, *names: str, **settings: Any) -> click.Option:
    """Declare an option as its help shows it: a flag, and what follows it. ``...`` repeats it."""
    flag, _, value = usage.removesuffix(" ...").partition(" ")
    settings |= (
        {"metavar": value, "multiple": usage.endswith("...")} if value else {"is_flag": True}
    )
    return click.Option([flag, *names], help=text, show_default=True, **settings)


def out(text: str, **settings: Any) -> click.Option:
    """Declare the file that a command writes."""
    return option("--out FILE", text, type=_PATH, **settings)


#: The file, and its groups.
GROUPS = [
    click.Argument(["file"], type=_PATH),
    option(
        "--sensitive COLUMN ...",
        "The column that holds the group, such as sex. Name two to compare each combination, such "
        "as sex and race.",
        required=True,
    ),
    option(
        "--reference VALUE ...",
        "The group that the others are compared with, such as Male. Give one for each --sensitive "
        "column.",
        required=True,
    ),
    option(
        "--bands COLUMN=EDGES ...",
        "Cut numbers into groups: age=40 gives 'under 40' and '40 and over'.",
    ),
]
#: What is under audit.
SUBJECT = [
    option(
        "--outcome COLUMN",
        "What really happened: a yes or no, such as promoted, or an amount, such as pay. Without "
        "--model or --scores, this is what is audited.",
    ),
    option(
        "--positive VALUE",
        "The label that means yes, such as hired. Not needed if it is 1 or true.",
        "pos_label",
    ),
    option("--scores COLUMN", "Scores or decisions that were already made, to be audited."),
    option("--model SOURCE", "A model to audit: model.skops, script.py:name or module:name."),
    option("--trust TYPES ...", "Types in a .skops file that you know to be safe to load."),
    option(
        "--threshold NUMBER",
        "A score above this counts as a yes.  [default: the model's own, or 0.5]",
        type=float,
    ),
    option(
        "--welcome/--unwelcome",
        "Whether people want a yes or a higher amount (a job, pay) or not (an arrest, a premium). "
        "This settles who is worse off.",
        default=None,
    ),
    option("--by COLUMN", "Also compare the groups within each value of this column, such as job."),
    option(
        "--exposure COLUMN",
        "How long each row was at risk, such as years insured. Counts, such as claims, are then "
        "compared per year.",
    ),
    option(
        "--predicts rates|totals",
        "With --exposure: whether the predictions are per year, or for a row's whole time at risk.",
    ),
]
#: The other columns, and how they are related.
COLUMNS = [
    option(
        "--tiers ORDER",
        "The order in which things are settled in life, as in 'age,sex < job < hours'. Earlier "
        "columns may affect later ones. Use it to trace a gap to its causes.",
    ),
    option(
        "--graph FILE",
        "Instead of --tiers, a table with a row for each cause (column parent) and its effect "
        "(column child).",
        type=_PATH,
    ),
    option(
        "--features COLUMNS ...",
        "The columns that describe a person, such as job,hours.  [default: the model's, the "
        "graph's, or all]",
    ),
    option("--ignore COLUMNS ...", "Columns that should not count as describing a person."),
    option(
        "--resolving COLUMNS ...",
        "Columns in which you accept that groups differ. Twins keep them.",
    ),
    option(
        "--kinds COLUMN=KIND ...",
        "Correct how a column is read: continuous (a measurement), ordinal (steps in order) or "
        "nominal (labels, even if numbers). Or order its labels: 'size=S<M<L'.",
    ),
    option(
        "--weights COLUMN", "How many people each row stands for, as in a survey.", "sample_weight"
    ),
    option(
        "--clusters COLUMN",
        "An ID that several rows share, such as one employee's years, so that they count as one "
        "person.",
    ),
]
#: How the file is read.
READING = [
    option("--drop-missing", "Leave out rows that lack a needed value, instead of stopping."),
    option("--missing MARKERS ...", "Entries that mean unknown, besides blanks and NA: '?', -999."),
    option("--sheet NAME", "The sheet of a workbook, if several have the columns."),
    option(
        "--decimal MARK", "The decimal mark, '.' or ',', if a number like 1,234 could be either."
    ),
    option(
        "--encoding NAME", "How a text file was saved. Older Excel uses cp1252.", default="utf-8"
    ),
    option("--graph-encoding NAME", "The same for the --graph file, if it differs."),
]
REPORT = "Where to write the report: a web page (.html), or data for programs (.json)."
#: What an audit gives besides its report.
EXTRAS = [
    option("--json FILE", "Also write the results as JSON, for other programs.", type=_PATH),
    option(
        "--flips FILE",
        "Also write a table of the people whom --model might decide differently in the reference "
        "group, and how likely that is.",
        type=_PATH,
    ),
    option(
        "--explain ROW",
        "Also explain the decision on the person in this row of the file.",
        type=int,
    ),
    option(
        "--include-rows",
        "List the people of --flips in the report, and give figures for groups of under five. The "
        "report is then as private as the data.",
    ),
    option(
        "--fail-above [GAP=]LIMIT ...",
        "For automatic checks: exit with code 3 if a gap is above the limit. 0.1 alone limits the "
        "gap in the share who get a yes (demographic_parity) to 10 points. Other gaps: mean_gap, "
        "median_gap (pay: 0.05 is 5%); equal_opportunity, false_positive_rate, equalized_odds "
        "(wrong decisions); mean_score, mean_error (predictions); twin_score, flipped (people "
        "against their twins).",
    ),
    option(
        "--fail-below [RATIO=]LIMIT ...",
        "Likewise if a group's share of welcome decisions, divided by the highest share, is below "
        "the limit: 0.8 is the four-fifths rule. That is impact_ratio, or ratio_to_highest; "
        "ratio_to_reference divides by the reference group's share.",
    ),
    option(
        "--methods NAMES ...",
        f"How to estimate twins: any of {_METHODS}. Naive twins change only the group.  [default: "
        "naive, and with --tiers or --graph sequential_transport]",
    ),
    option("--jobs N", "Processor cores for --resamples; -1 uses them all.", "n_jobs", default=1),
]
TWINS = [
    option(
        "--method NAME",
        f"How to estimate twins: {_METHODS}.  [default: sequential_transport, which needs --tiers "
        "or --graph]",
    ),
    option("--outcome COLUMN", "What really happened, such as pay. It is copied as it is."),
]
RESAMPLES = option(
    "--resamples N",
    "Estimate the twins again this many times, such as 100, to give their figures a margin of "
    "error. It is slow, and the gap has one without it.",
    "n_resamples",
    type=click.IntRange(0),
    default=0,
)
SEED = option(
    "--seed N",
    "The same number gives the same random draws.",
    "random_state",
    type=click.IntRange(0),
    default=0,
)
QUIET = option("--quiet", "Print errors and warnings only.", "-q")


def read_input(file: Path, asked: dict[str, Any], progress: bool) -> tuple[Any, dict[str, Any]]:
    """Read the file, and turn the other options that were ``asked`` into arguments."""
    from fairtwin._core.progress import step
    from fairtwin.files import read_table

    sensitive, reference = read_groups(asked["sensitive"], asked["reference"])
    dialect = {name: asked.pop(name) for name in ("encoding", "sheet", "decimal")}
    expect = [*sensitive, *filter(None, [asked["outcome"], asked.get("scores")])]
    with step("Reading the file", progress):
        table = read_table(file, expect=expect, missing=split(asked.pop("missing")), **dialect)
    graph_encoding = asked.pop("graph_encoding") or dialect["encoding"]
    graph = _read_graph(asked["graph"], graph_encoding, asked.pop("tiers"), table.names)
    return table, asked | {
        "sensitive": sensitive,
        "reference": reference,
        "graph": graph,
        "features": split(asked["features"], table.names) or None,
        "ignore": split(asked["ignore"], table.names),
        "resolving": split(asked["resolving"], table.names),
        "kinds": read_kinds(asked["kinds"]),
        "bands": read_bands(asked["bands"]),
    }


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


def split(values: list[str], whole: Container[str] = ()) -> list[str]:
    """Read repeated or comma-separated names. A name in ``whole`` may hold a comma itself.

    Examples
    --------
    >>> split(["age, hours", "pay, net"], whole={"pay, net"})
    ['age', 'hours', 'pay, net']
    """
    from fairtwin._core.spelling import split_names  # It loads pandas, which --help does without.

    return [name for value in values for name in split_names(value, whole)]


def read_groups(sensitive: list[str], reference: list[str]) -> tuple[list[str], list[str]]:
    """Read the sensitive columns and their reference values. Commas divide them if both have some.

    Examples
    --------
    >>> read_groups(["sex,race"], ["Male,White"]), read_groups(["race"], ["White, other"])
    ((['sex', 'race'], ['Male', 'White']), (['race'], ['White, other']))
    """
    columns = split(sensitive)
    for values in (reference, split(reference)):
        if len(values) == len(columns):
            return columns, list(values)
    return list(sensitive), list(reference)


def read_kinds(values: list[str]) -> dict[Any, Any]:
    """Read ``column=kind`` and ``column=low<high``.

    Examples
    --------
    >>> read_kinds(["region=nominal,age=ordinal", "size=S<M<L"])
    {'region': 'nominal', 'age': 'ordinal', 'size': ['S', 'M', 'L']}
    """
    kinds = {}
    for value in split(values, {each for each in values if each.count("=") == 1}):
        name, equals, kind = value.rpartition("=")
        if not equals:
            raise ValueError(f"--kinds is written column=kind, as in {value}=nominal.")
        labels = [label.strip() for label in kind.split("<")]
        kinds[name.strip()] = labels if len(labels) > 1 else labels[0].lower()
    return kinds


def read_bands(values: list[str]) -> dict[Any, Any]:
    """Read ``column=edge,edge``.

    Examples
    --------
    >>> read_bands(["age=25, 40"])
    {'age': ['25', '40']}
    """
    if wrong := [value for value in values if "=" not in value]:
        raise ValueError(f"--bands is written column=edges, as in age=40, not {wrong[0]!r}.")
    pairs = (value.rpartition("=") for value in values)
    return {name.strip(): split([edges]) for name, _, edges in pairs}
