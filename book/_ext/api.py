"""Write the reference of a module from its public names, so that none can be left out."""

import inspect
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Any

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

import fairtwin


def public(source: ModuleType) -> dict[str, Any]:
    """Find the classes and functions that a package exports, or that a plain module defines."""
    members = {key: getattr(source, key) for key in getattr(source, "__all__", vars(source))}
    return {
        key: member
        for key, member in members.items()
        if callable(member)
        and not key.startswith("_")
        and (hasattr(source, "__all__") or member.__module__ == source.__name__)
        and (source is fairtwin or key not in fairtwin.__all__)  # those are documented once
    }


def module(env: BuildEnvironment, name: str) -> str:
    """Summarise a module's public names, then document each."""
    members = public(import_module(name))
    # The sentence carries the module's anchor, which the summary table would lose.
    lines = [f".. module:: {name}", "", f"Import these from ``{name}``.", ""]
    lines += [".. autosummary::", "   :nosignatures:", ""]
    lines += [f"   {key}" for key in members]
    for key, member in members.items():
        if inspect.isclass(member):
            lines += ["", f".. autoclass:: {key}", "   :members:", "   :inherited-members:"]
        else:
            lines += ["", f".. autofunction:: {key}"]
    return "\n".join(["```{eval-rst}", *lines, "```"])


def skip_member(app: Sphinx, what: str, name: str, member: Any, skip: bool, options: Any) -> bool:
    """Leave out the methods that a class gets from scikit-learn or from Python itself."""
    if isinstance(member, property):
        member = member.fget
    elif isinstance(member, cached_property):
        member = member.func
    return skip or not str(getattr(member, "__module__", "")).startswith("fairtwin")


def keep_quotes(app: Sphinx, domain: str, kind: str, content: Any) -> None:
    """Leave the quotation marks of the reference straight, so that values can be pasted."""
    content["support_smartquotes"] = False
