"""Read back what a chapter recorded in its executed notebook."""

import json
import re
from functools import cache
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
SOURCES = ROOT / "notebooks"
EXECUTED = ROOT / "book" / "chapters"
EXPECTED = ROOT / "tests" / "expected"
SITE = ROOT / "_build" / "html"

_QUOTE = r"\{glue:text\}`(?:[./\w]*/(\w+)\.ipynb::)?([^:`]+):[^`.]*\.(\d)([f%])`"


def contents() -> dict[str, list[str]]:
    """Map the title of each part of the book to its pages, in order."""
    parts = yaml.safe_load((ROOT / "_toc.yml").read_text(encoding="utf-8"))["parts"]
    return {
        part["caption"]: [
            entry["file"]
            for chapter in part["chapters"]
            for entry in [chapter, *chapter.get("sections", [])]
        ]
        for part in parts
    }


def chapter_names() -> list[str]:
    """List the chapters that are executed, in the order of the book."""
    pages = (Path(page) for part in contents().values() for page in part)
    return [page.name for page in pages if ROOT / page.parent == EXECUTED]


def read(path: Path) -> dict:
    """Read a notebook, or a file of expectations."""
    return json.loads(path.read_text(encoding="utf-8"))


def executed(name: str) -> dict:
    """Read a chapter as it was executed for the book."""
    return read(EXECUTED / f"{name}.ipynb")


def item_of(output: dict) -> dict:
    """Return what ``fairtwin.chapter`` stored in a cell's output, if anything."""
    return output.get("metadata", {}).get("fairtwin", {})


def items(notebook: dict, *kinds: str) -> list[dict]:
    """List the numbers, claims, figures or tables of an executed chapter, in order."""
    found = (item_of(output) for cell in notebook["cells"] for output in cell.get("outputs", []))
    return [item for item in found if item.get("kind") in kinds]


@cache
def printed_tolerances() -> dict[tuple[str, str], float]:
    """Find half a unit of the last digit that any page prints, by chapter and number."""
    found: dict[tuple[str, str], float] = {}
    for page in [*SOURCES.glob("*.py"), *(ROOT / "book").rglob("*.md")]:
        for chapter, name, digits, style in re.findall(_QUOTE, page.read_text(encoding="utf-8")):
            key, half = (chapter or page.stem, name), 0.5 / 10 ** (int(digits) + 2 * (style == "%"))
            found[key] = min(half, found.get(key, half))
    return found


def numbers(notebook: dict, chapter: str = "") -> dict[str, dict]:
    """Map each recorded number's name to its value and tolerance. Printed digits set the latter."""
    found: dict[str, dict] = {}
    for item in items(notebook, "number"):
        if item["name"] in found:
            raise ValueError(f"The number {item['name']!r} is recorded twice.")
        tolerance = printed_tolerances().get((chapter, item["name"]), item["tolerance"])
        found[item["name"]] = {"value": item["value"], "tolerance": tolerance}
    return found


def differences(recorded: dict[str, dict], expected: dict[str, dict]) -> list[str]:
    """Name each number that is missing, extra, or further from its expectation than allowed."""
    problems = [f"{name}: missing" for name in expected if name not in recorded]
    problems += [f"{name}: has no expectation" for name in recorded if name not in expected]
    for name, want in expected.items():
        got = recorded.get(name, want)
        if not abs(got["value"] - want["value"]) <= got["tolerance"]:
            problems.append(
                f"{name}: {got['value']:.8g}, expected {want['value']:.8g} ± {got['tolerance']}"
            )
    return problems
