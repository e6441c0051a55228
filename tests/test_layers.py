"""The package's imports follow the map in CONTRIBUTING.md."""

import ast
import re
from collections import Counter
from pathlib import Path

import networkx as nx

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "fairtwin"
TREES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text("utf-8")
    )
    for path in PACKAGE.rglob("*.py")
    if path.parent != PACKAGE or not path.name.startswith("__")
}


def imports():
    """Yield each module with each module of the package that it imports."""
    for name, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and f"{node.module}.".startswith("fairtwin."):
                for alias in node.names:
                    full = f"{node.module}.{alias.name}".removeprefix("fairtwin.")
                    yield name, full if full in TREES else node.module.removeprefix("fairtwin.")


def part(module):
    return module.partition(".")[0]


def test_each_part_imports_only_from_the_rows_above_it_in_the_map():
    table = (ROOT / "CONTRIBUTING.md").read_text("utf-8").split("| Part |")[1].split("\n\n")[0]
    rows = [re.findall(r"`(\w+)`", line.split("|")[1]) for line in table.splitlines()[2:]]
    depth = {name: row for row, names in enumerate(rows) for name in names}
    assert set(depth) == set(map(part, TREES))
    crossings = [(part(a), part(b)) for a, b in imports() if part(a) != part(b)]
    assert [(a, b) for a, b in crossings if depth[b] >= depth[a]] == []


def test_packages_meet_at_their_public_names():
    inner = [(a, b) for a, b in imports() if part(b) not in (part(a), "_core") and "." in b]
    assert inner == []


def test_no_modules_import_each_other():
    assert list(nx.simple_cycles(nx.DiGraph(imports()))) == []


def test_no_two_classes_share_a_name():
    classes = (
        node for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    names = Counter(node.name.lstrip("_") for node in classes)
    assert [name for name, count in names.items() if count > 1] == []
