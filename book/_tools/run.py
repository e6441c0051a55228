"""Execute chapters, for the book or apart from it, and store their numbers as expectations."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer
import yaml

from book._tools.execute import execute
from book._tools.outputs import (
    EXECUTED,
    EXPECTED,
    ROOT,
    differences,
    executed,
    items,
    numbers,
    read,
)
from fairtwin.files import atomic_write

RERUNS = ROOT / "_build" / "reruns"

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def build(name: str) -> None:
    """Execute a chapter with its default parameters, for the book."""
    notebook = execute(name)
    if false := false_claims(notebook):
        sys.exit("\n  ".join([f"Chapter {name} failed. These claims do not hold:", *false]))
    save(notebook, EXECUTED / f"{name}.ipynb")


@app.command()
def rerun(name: str, params: Annotated[str, typer.Argument()] = "") -> None:
    """Execute a chapter with name=value parameters, and build its page, apart from the book."""
    notebook = execute(name, params)
    folder = RERUNS / name
    save(notebook, folder / f"{name}.ipynb")
    expected = EXPECTED / f"{name}.json"
    if expected.exists():
        moved = differences(numbers(notebook, name), read(expected))
        verdict = "differ from" if moved else "agree with"
        print(f"The numbers {verdict} the book's.", *moved, sep="\n  ")
    for statement in false_claims(notebook):
        print(f"No longer holds: {statement}")
    build_page(folder, name)
    print(f"Page: {(folder / '_build' / 'html' / name).relative_to(ROOT)}.html")


@app.command()
def expect(names: list[str]) -> None:
    """Store the numbers that the executed chapters recorded."""
    EXPECTED.mkdir(parents=True, exist_ok=True)
    for name in names:
        lines = [
            f"  {json.dumps(key)}: {json.dumps({'value': round(entry['value'], 10)})}"
            for key, entry in numbers(executed(name), name).items()
        ]
        (EXPECTED / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def false_claims(notebook: dict) -> list[str]:
    """List the statements in the prose that the chapter's results contradict."""
    return [item["name"] for item in items(notebook, "claim") if not item["holds"]]


def save(notebook: dict, target: Path) -> None:
    """Write a notebook whole or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(target) as draft:
        draft.write_text(json.dumps(notebook, indent=1))


def build_page(folder: Path, name: str) -> None:
    """Build a site of one page, with the book's settings."""
    config = yaml.safe_load((ROOT / "_config.yml").read_text(encoding="utf-8"))
    sphinx = config["sphinx"]
    config["bibtex_bibfiles"] = [str(ROOT / path) for path in config["bibtex_bibfiles"]]
    sphinx["local_extensions"] = dict.fromkeys(sphinx["local_extensions"], str(ROOT))
    sphinx["config"]["html_static_path"] = [str(ROOT / "book" / "_static")]
    # Links to other pages have no target on a page that stands alone.
    sphinx["config"]["suppress_warnings"] += ["ref", "myst.xref_missing"]
    (folder / "_config.yml").write_text(yaml.safe_dump(config))
    (folder / "_toc.yml").write_text(f"format: jb-book\nroot: {name}\n")
    command = [Path(sys.executable).with_name("jupyter-book"), "build", folder, "--all", "-q"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    app()
