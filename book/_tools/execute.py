"""Execute one chapter in a fresh kernel, and note how it was run."""

import logging
import platform
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import jupytext
import papermill

from book._tools import parameters
from book._tools.outputs import ROOT, SOURCES, read
from fairtwin._core.checks import suggest

CELL_SECONDS = 900
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
#: The packages on which the numbers and figures depend.
PACKAGES = [
    "fairtwin",
    "numpy",
    "scipy",
    "pandas",
    "scikit-learn",
    "POT",
    "fairlearn",
    "matplotlib",
    "seaborn",
]


def execute(name: str, params: str = "") -> dict:
    """Return the executed notebook, or exit with the chapter's name and traceback."""
    chapters = sorted(path.stem for path in SOURCES.glob("*.py"))
    if name not in chapters:
        sys.exit(f"There is no chapter {name!r}. {suggest(name, chapters)}")
    notebook = jupytext.read(SOURCES / f"{name}.py")
    notebook.metadata["kernelspec"] = KERNEL
    defaults = parameters.defaults(notebook)
    try:
        changes = parameters.parse(params, defaults)
    except ValueError as error:
        sys.exit(f"Chapter {name}: {error}")
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "source.ipynb"), Path(folder, "result.ipynb")
        jupytext.write(notebook, source)
        try:
            papermill.execute_notebook(
                source,
                result,
                changes,
                cwd=ROOT,
                progress_bar=False,
                request_save_on_cell_execute=False,
                execution_timeout=CELL_SECONDS,
                extra_arguments=["--log-level=CRITICAL"],
            )
        except papermill.PapermillExecutionError as error:
            sys.exit(f"{error}\nChapter {name} failed: {error.ename}: {error.evalue}")
        except (TimeoutError, RuntimeError) as error:  # a cell ran too long, or the kernel died
            sys.exit(f"Chapter {name} failed: {error}")
        done = read(result)
    seconds = time.perf_counter() - start
    del done["metadata"]["papermill"]  # it holds the temporary paths
    done["metadata"]["fairtwin"] = {
        "parameters": {key: repr(value) for key, value in (defaults | changes).items()},
        "params": params,
        "seconds": seconds,
        "system": f"{platform.system()} on {platform.machine()}",
        "versions": {"Python": platform.python_version()} | {p: version(p) for p in PACKAGES},
    }
    print(f"{name}: {seconds:.0f} s", flush=True)
    return done
