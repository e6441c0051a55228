"""The package's imports follow the map in CONTRIBUTING.md."""

import ast
import re
from collections import Counter
from importlib import import_module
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


def imports(modules=TREES):
    """Yield each module with each module of the package that it imports."""
    for name in modules:
        for node in ast.walk(TREES[name]):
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


def test_what_a_package_takes_from_another_is_in_its_api():
    taken = set()
    for name, tree in TREES.items():
        packages = {other for _, other in imports([name]) if part(other) == other != part(name)}
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                module = node.module.removeprefix("fairtwin.")
                taken |= {(module, alias.name) for alias in node.names if module in packages}
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in packages:
                module = import_module(f"fairtwin.{node.value.id}")
                taken |= {(node.value.id, node.attr)} if hasattr(module, node.attr) else set()
    assert ("files", "write_table") in taken
    assert [pair for pair in taken if not is_public(*pair)] == []


def is_public(module, name):
    return name in getattr(import_module(f"fairtwin.{module}"), "__all__", [name])


def test_no_package_has_a_hidden_export():
    hidden = [
        (name, alias.name)
        for name, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.asname == alias.name
    ]
    assert hidden == []


def test_no_modules_import_each_other():
    assert list(nx.simple_cycles(nx.DiGraph(imports()))) == []


def test_no_two_classes_share_a_name():
    classes = (
        node for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    names = Counter(node.name.lstrip("_") for node in classes)
    assert [name for name, count in names.items() if count > 1] == []
