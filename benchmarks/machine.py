"""Describe the hardware and the versions behind a measurement."""

import os
import platform
import re
import subprocess
from pathlib import Path

from benchmarks.case import OUR_PYTHON, PEERS_PYTHON

_SHARED = ["numpy", "scipy", "pandas", "scikit-learn", "POT", "fairlearn"]
_OURS = ["fairtwin", *_SHARED, "pyarrow", "dask"]
_PEERS = ["DoWhy", "aif360", "error-parity", "oxonfair", *_SHARED]
_VERSIONS = (
    "import importlib.metadata as m, platform, sys;"
    "print('Python', platform.python_version(), end=', ');"
    "print(*(f'{name} {m.version(name)}' for name in sys.argv[1:]), sep=', ')"
)


def describe() -> dict[str, str]:
    """Name the machine, our environment and the peers' environment."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return {
        "Hardware": f"{_processor()}, {os.cpu_count()} cores, {memory / 1e9:.0f} GB, "
        f"{platform.system()} {platform.machine()}",
        "Our environment": _printed(OUR_PYTHON, "-c", _VERSIONS, *_OURS),
        "The peers' environment": _printed(PEERS_PYTHON, "-c", _VERSIONS, *_PEERS),
    }


def _processor() -> str:
    if platform.system() == "Darwin":
        return _printed("sysctl", "-n", "machdep.cpu.brand_string")
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else "Unnamed processor"


def _printed(*words: str | Path) -> str:
    return subprocess.check_output(words, text=True).strip()
