"""A fitted model from an import path or a skops file. Nothing here unpickles."""

import runpy
import sys
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from zipfile import BadZipFile

from fairtwin._core.checks import listing, suggest
from fairtwin.files.reading import require_file

_OURS = tuple(
    f"fairtwin.{part}."
    for part in ("_core", "graph", "conditionals", "counterfactuals", "mitigation")
)
_PICKLES = (".pkl", ".pickle", ".joblib", ".sav", ".p")


def load_model(source: str, *, trust: Iterable[str] = ()) -> Any:
    """Load a model from ``"model.skops"``, ``"package.module:name"`` or ``"script.py:name"``.

    The last two run the user's own code, as any import does.

    Parameters
    ----------
    source : str
        Where the model is. Modules are also sought in the current folder.
    trust : iterable of str
        Types in a skops file to accept, beyond those that skops trusts and fairtwin's own.

    Examples
    --------
    >>> load_model("math:sqrt")(9)
    3.0
    """
    suffix = Path(source).suffix.lower()
    if suffix in _PICKLES:
        raise ValueError(
            f"{Path(source).name} is a pickle, which can run any code when it is opened. Save the "
            "model with skops.io.dump(model, 'model.skops'), or name it as module:name."
        )
    if suffix == ".skops":
        return _load_skops(Path(source), list(trust))
    module, _, name = source.rpartition(":")
    if not module or not name.isidentifier():
        raise ValueError(
            f"`model` cannot be {source!r}. Give a .skops file, module:name or script.py:name."
        )
    script = module.endswith(".py")
    if script:
        require_file(Path(module))
    # The folder stays on the path: a model may import its neighbours when it first predicts.
    sys.path.append(str(Path(module).resolve().parent if script else Path.cwd()))
    try:
        found = runpy.run_path(module) if script else vars(resolve_name(f"{module}:"))
    except Exception as error:
        raise ValueError(f"Importing {module} failed: {type(error).__name__}: {error}") from error
    if name not in found:
        public = [each for each in found if not each.startswith("_")]
        raise ValueError(f"{module} has nothing called {name!r}. {suggest(name, public)}")
    return found[name]


def _is_our_class(name: str) -> bool:
    """Tell whether a type is a part of a fitted fairtwin intervention, and so is safe to load."""
    module, _, member = name.rpartition(".")
    if not f"{module}.".startswith(_OURS):
        return False
    try:
        found = getattr(import_module(module), member, None)
    except ImportError:
        return False
    return isinstance(found, type) and found.__module__ == module


def _load_skops(path: Path, trust: list[str]) -> Any:
    import skops.io

    require_file(path)
    try:
        found = skops.io.get_untrusted_types(file=path)
    except (BadZipFile, KeyError):
        raise ValueError(f"{path.name} is not a skops file. Save it with skops.io.dump.") from None
    trust = [*trust, "scipy.sparse._csr.csr_array", *filter(_is_our_class, found)]
    if unknown := [each for each in found if each not in trust]:
        raise ValueError(
            f"{path.name} holds types that skops does not vouch for: {listing(unknown, 20)}. "
            f"If you know where the file came from, set `trust` to {','.join(unknown)}"
        )
    try:
        return skops.io.load(path, trusted=trust)
    except (ImportError, AttributeError) as error:
        raise ValueError(
            f"{path.name} needs code that is not installed: {error}. Install it or, if another "
            "version saved the model, fit it again."
        ) from None
