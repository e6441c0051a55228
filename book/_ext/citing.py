"""Write BibTeX for a reader to copy: of the works in the bibliography, and of this book."""

import yaml
from pybtex.database import Entry
from sphinx.environment import BuildEnvironment
from sphinx.util.logging import getLogger

from book._ext.markup import bibliography
from book._ext.provenance import revision
from book._ext.running import repository
from book._tools.outputs import ROOT


def bibtex(env: BuildEnvironment, *keys: str) -> str:
    """Show entries of the bibliography, folded."""
    known = bibliography(env)
    for key in keys:
        if key not in known:
            getLogger(__name__).warning(f"There is no BibTeX key {key!r}.", location=env.docname)
    entries = "\n\n".join(written(known[key]) for key in keys if key in known)
    return f"````{{dropdown}} BibTeX\n```bibtex\n{entries}\n```\n````"


def own_bibtex(env: BuildEnvironment) -> str:
    """Show the entry that CITATION.cff describes, with the commit of this build."""
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    commit = revision()
    fields = {
        "author": " and ".join(f"{{{author['name']}}}" for author in citation["authors"]),
        "title": citation["title"],
        "year": env.config.copyright,
        "note": f"Version {citation['version']}" + (f", commit {commit}" if commit else ""),
    } | ({"url": repository()} if repository() else {})
    return f"```bibtex\n{entry_text('misc', 'fairtwin', fields)}\n```"


def written(entry: Entry) -> str:
    """Write an entry as it stands in its file. Pybtex's own writer would escape it again."""
    people = {role: " and ".join(map(str, persons)) for role, persons in entry.persons.items()}
    return entry_text(entry.type, entry.key, people | dict(entry.fields))


def entry_text(kind: str, key: str, fields: dict[str, str]) -> str:
    """Lay out one entry."""
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
    return f"@{kind}{{{key},\n{lines}}}"
