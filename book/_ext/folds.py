"""Keep a page's folds few: one for a run of hidden code, and one for each solution."""

from docutils import nodes
from sphinx.application import Sphinx

from book._tools.outputs import item_of


def join_hidden_code(cells: list[dict]) -> None:
    """Move the code of a folded cell that shows nothing into the next folded cell."""
    silent = None
    for cell in cells:
        tags = cell["metadata"].get("tags", [])
        if "hide-input" in tags:
            if silent:
                cell["source"] = "\n\n".join("".join(each["source"]) for each in (silent, cell))
                silent["metadata"]["tags"] = ["remove-input"]
            silent = cell
        elif "remove-input" not in tags:
            silent = None
        if any(item_of(output).get("kind") != "number" for output in cell.get("outputs", [])):
            silent = None


def join_solutions(app: Sphinx, doctree: nodes.document) -> None:
    """Put a solution's code and output under its prose, in the box that follows them."""
    for cell in list(doctree.findall(nodes.container)):
        if "tag_solution" in cell["classes"]:
            later = cell.findall(include_self=False, descend=False, siblings=True)
            box = next((node for node in later if "cell" not in node["classes"]), None)
            if isinstance(box, nodes.admonition):
                cell.parent.remove(cell)
                cell.delattr("hide_mode")
                box.append(cell)
