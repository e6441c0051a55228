"""Read a chapter's parameters, and the changes that a reader asks for in ``PARAMS``."""

import ast
import json
import re
from typing import Any

import yaml

from fairtwin._core.checks import suggest

# A value runs up to the next name=, so only one that holds such a text needs quotes.
PAIR = re.compile(r"""(\w+)=(?:"([^"]*)"|'([^']*)'|(.*?))(?:\s+(?=\w+=)|\Z)""", re.DOTALL)


def defaults(notebook: dict) -> dict[str, Any]:
    """Evaluate the cell tagged ``parameters``."""
    values: dict[str, Any] = {}
    for cell in notebook["cells"]:
        if "parameters" in cell["metadata"].get("tags", []):
            exec("".join(cell["source"]), {}, values)
    return values


def parse(text: str, known: dict[str, Any]) -> dict[str, Any]:
    """Read ``name=value`` pairs, giving each value the type of its default in ``known``."""
    text = text.strip()
    if text and not PAIR.match(text):
        raise ValueError(f"Parameters are written name=value, but PARAMS is {text!r}.")
    changes = {}
    for name, *forms in PAIR.findall(text):
        if name not in known:
            raise ValueError(f"There is no parameter {name!r}. {suggest(name, known)}")
        changes[name] = convert(name, "".join(forms), known[name])
    return changes


def convert(name: str, text: str, default: Any) -> Any:
    """Read one value. Where the default is text it stays text, be it ``No`` or ``007``."""
    if isinstance(default, str):
        return text
    value = literal(text)
    allowed = {float: (int, float), tuple: (list,)}.get(type(default), (type(default),))
    if default is not None and value is not None and type(value) not in allowed:
        example = list(default) if isinstance(default, tuple) else default
        raise ValueError(f"{name} is {text!r}, but it must be written like {example!r}.")
    return value


def literal(text: str) -> Any:
    """Read a Python literal, a list of bare words such as ``[age, sex]``, or else plain text."""
    try:
        # Through JSON, since papermill would pass a tuple as text.
        return json.loads(json.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError):
        if not text.startswith("["):
            return text
    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        raise ValueError(f"{text!r} is not a list. Write one as [a, b].") from None
