"""Judge stored measurements against their targets, and lay them out in Markdown."""

from collections.abc import Iterator
from itertools import groupby
from statistics import geometric_mean
from typing import Any

from benchmarks.case import Case, Target

Result = dict[str, Any]

_HEAD = ["| Work, and the answers | fairtwin | Beside | Ratio | Target | Met |", "|---" * 6 + "|"]


def speed_up(result: Result) -> float | None:
    """Divide the fastest other side's time by ours."""
    mine, *others = (side["seconds"] for side in result["sides"])
    return min(others) / mine if others else None


def is_met(target: Target, results: list[Result]) -> bool:
    """Judge one row, or a pool of them. A wrong answer meets no target."""
    if not all(result["agree"] for result in results):
        return False
    ratio, mine = _pooled(results), [result["sides"][0] for result in results]
    return (
        (target.faster is None or ratio >= target.faster)
        and (target.slower is None or 1 / ratio <= target.slower)
        and (target.seconds is None or all(side["seconds"] <= target.seconds for side in mine))
        and (target.memory is None or all(side["memory"] < target.memory for side in mine))
    )


def cells(case: Case, result: Result | None) -> list[str]:
    """Write one case's row."""
    target = "" if case.pool else _target(case.target)
    if result is None or not result["sides"]:
        state, met = ("not measured", "") if result is None else ("failed", "**no**")
        return [case.work, state, "", "", target, met]
    mine, *others = result["sides"]
    evidence = result["evidence"] if result["agree"] else f"**Check failed.** {result['evidence']}"
    beside = [f"{side['label']}: {_used(side, ', ')}" for side in others]
    met = "" if case.pool else _yes(is_met(case.target, [result]))
    return [
        f'{case.work}<br><small style="font-size: 0.85em; opacity: 0.75">{evidence}</small>',
        _used(mine, "<br>"),
        "<br>".join(beside),
        _ratio(speed_up(result)),
        target,
        met,
    ]


def render(areas: dict[str, list[Case]], stored: dict[str, Any]) -> str:
    """Write the whole page: a count, a table for each area, then hardware and versions."""
    results = stored["results"]
    tables = {title: list(_rows(cases, results)) for title, cases in areas.items()}
    verdicts = [row[-1] for rows in tables.values() for row in rows if row[-1]]
    lines = [
        "<!-- Written by `make bench` from results.json. Do not edit. -->",
        "",
        f"**{verdicts.count('yes')} of the {len(verdicts)} measured targets are met.**",
    ]
    for title, rows in tables.items():
        lines += ["", f"## {title}", "", *_HEAD, *(f"| {' | '.join(row)} |" for row in rows)]
    lines += ["", "## Hardware and versions"]
    for key, setup in stored["setups"].items():
        names = [name for name, result in results.items() if result["setup"] == key]
        days = sorted({results[name]["date"] for name in names})
        when = f"on {days[0]}" if len(days) == 1 else f"from {days[0]} to {days[-1]}"
        which = f"The rows `{'`, `'.join(names)}`"
        if 2 * len(names) > len(results):
            which = "All rows" if len(names) == len(results) else "All rows not named here"
        lines += ["", f"{which} were measured {when}.", ""]
        lines += [f"- **{name}:** {value}." for name, value in setup.items()]
    return "\n".join(lines) + "\n"


def _rows(cases: list[Case], results: dict[str, Result]) -> Iterator[list[str]]:
    for pool, members in groupby(cases, lambda case: case.pool):
        found = [(case, results.get(case.name)) for case in members]
        yield from (cells(case, result) for case, result in found)
        if not pool:
            continue
        target, measured = found[0][0].target, [result for _, result in found if result]
        if len(measured) < len(found):
            yield [pool, "not measured", "", "", _target(target), ""]
        else:
            whole = all(result["sides"] for result in measured)
            ratio = _ratio(_pooled(measured)) if whole else ""
            yield [pool, "", "", ratio, _target(target), _yes(is_met(target, measured))]


def _pooled(results: list[Result]) -> Any:
    ratios = [ratio for ratio in map(speed_up, results) if ratio is not None]
    return geometric_mean(ratios) if ratios else None


def _yes(met: bool) -> str:
    return "yes" if met else "**no**"


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 99.95 else f"{number:#.3g}"


def _time(seconds: float) -> str:
    return f"{_figure(seconds)}&nbsp;s" if seconds >= 1 else f"{_figure(1000 * seconds)}&nbsp;ms"


def _size(size: float) -> str:
    return f"{size / 1e9:.3g}&nbsp;GB" if size >= 1e9 else f"{size / 1e6:.0f}&nbsp;MB"


def _used(side: dict[str, Any], between: str) -> str:
    return f"{_time(side['seconds'])}{between}{_size(side['memory'])}"


def _ratio(ratio: float | None) -> str:
    if ratio is None:
        return ""
    if ratio < 1:
        return f"**{_figure(1 / ratio)}&times;** as long"
    return f"**{_figure(ratio)}&times;** as fast"


def _target(target: Target) -> str:
    parts = [
        target.faster and ("no slower" if target.faster == 1 else f"{target.faster:g}&times;"),
        target.slower and f"at most {target.slower:g}&times; as long",
        target.seconds and f"within {target.seconds:g}&nbsp;s",
        target.memory and f"under {_size(target.memory)}",
    ]
    return ", ".join(filter(None, parts))
