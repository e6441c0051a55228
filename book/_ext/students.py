"""Make a student's copy of a notebook: no solutions, no outputs, and none of the book's checks."""

import ast
import re

SOLUTION = re.compile(r"<details><summary>Solution</summary>.*?</details>\s*", re.DOTALL)
CHECKS = {"record", "claim"}


def for_students(notebook: dict) -> dict:
    """Rewrite what ``for_jupyter`` returns. Each solution's code leaves an empty cell."""
    opening, cells, exercises = notebook["cells"][:2], [], False
    for cell in notebook["cells"][2:]:
        source = "".join(cell["source"])
        if cell["cell_type"] == "markdown":
            exercises |= "## Exercises" in source
            cells.append(cell | {"source": SOLUTION.sub("", source)})
        elif not exercises:
            cells.append(cell | {"source": without_checks(source)})
        elif "solution" in cell["metadata"].get("tags", []):
            cells.append(cell | {"source": "# Your answer", "metadata": {}})

    kept, needed = [], set()
    for cell in reversed(cells):
        if cell["cell_type"] == "code":
            source, unseen = cell["source"], "remove-input" in cell["metadata"].get("tags", [])
            # A hidden cell stays only if it shows something, or a later cell uses its results.
            if unseen and "show_" not in source and not names(source, ast.Store) & needed:
                continue
            needed |= names(source, ast.Load)
            cell = cell | {"outputs": [], "execution_count": None}
        if cell["source"].strip():
            kept.append(cell)
    return notebook | {"cells": opening + kept[::-1]}


def names(source: str, use: type) -> set[str]:
    """List the names that some code stores, or those that it loads."""
    nodes = list(ast.walk(ast.parse(source)))
    found = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, use)}
    return found | {node.name for node in nodes if isinstance(node, ast.FunctionDef)}


def without_checks(source: str) -> str:
    """Delete the calls of ``record`` and ``claim``, and the loops that hold nothing else."""

    def is_check(node: ast.AST) -> bool:
        if isinstance(node, ast.For | ast.If):
            return all(map(is_check, node.body + node.orelse))
        call = node.value if isinstance(node, ast.Expr) else None
        return isinstance(call, ast.Call) and getattr(call.func, "id", "") in CHECKS

    checks = filter(is_check, ast.walk(ast.parse(source)))
    gone = {line for node in checks for line in range(node.lineno, node.end_lineno + 1)}
    lines = (line for at, line in enumerate(source.splitlines(), 1) if at not in gone)
    return "\n".join(lines).strip()
