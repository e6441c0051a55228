"""Where a reader gets the library, and where a chapter runs without installing anything."""

import os
from importlib.metadata import version
from urllib.parse import urlsplit

from book._ext.provenance import revision

VERSION = version("fairtwin")
WHEEL = f"fairtwin-{VERSION}-py3-none-any.whl"
ARCHIVE = f"fairtwin-{VERSION}.tar.gz"


def repository() -> str:
    """Read the repository's address, which is empty until the book is published."""
    return os.environ.get("FAIRTWIN_REPOSITORY", "").rstrip("/")


def install_code() -> str:
    """Write a cell that installs the library: from the repository, or from a wheel beside it."""
    source = f"{WHEEL}[chapters]"
    if repository():
        commit = (revision() or "HEAD").removesuffix("-dirty")
        source = f"fairtwin[chapters] @ {repository()}/archive/{commit}.zip"
    return (
        "from importlib.util import find_spec\n\n"
        f'if not find_spec("fairtwin"):\n    %pip install -q "{source}"'
    )


def launchers(name: str) -> dict[str, str]:
    """Give the addresses that open a chapter on Colab and Binder, for a repository on GitHub."""
    address = urlsplit(repository())
    if address.netloc != "github.com":
        return {}
    return {
        "Open in Colab": "https://colab.research.google.com/github"
        f"{address.path}/blob/notebooks/{name}.ipynb",
        "Open in Binder": f"https://mybinder.org/v2/gh{address.path}/HEAD"
        f"?urlpath=lab/tree/notebooks/{name}.py",
    }


def packages(env: object) -> str:
    """Link, from a page of the guide, to the wheel and the source archive."""
    return " ".join(
        f'<a class="launch" href="../../install/{name}" download>{name}</a>'
        for name in (WHEEL, ARCHIVE)
    )
