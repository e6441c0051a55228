"""Small matters of type: minus signs, dashes, and the words of a link to a chapter."""

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment


def shorten_links(app: Sphinx, env: BuildEnvironment) -> None:
    """Let a link name a chapter without its subtitle or question mark, to fit in a sentence."""
    labels = env.domaindata["std"]["labels"]
    for name, (docname, anchor, title) in labels.items():
        if name.startswith("ch-"):
            labels[name] = docname, anchor, title.partition(":")[0].rstrip("?")


def set_signs(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Give a quoted number the minus sign of the tables, and a parameter its dash."""
    for text in list(doctree.findall(nodes.Text)):
        if "pasted-text" in text.parent["classes"]:
            text.parent.replace(text, nodes.Text(text.replace("-", "\N{MINUS SIGN}")))
        elif " -- " in text and isinstance(text.parent, nodes.paragraph):
            # `api.keep_quotes` keeps Sphinx from doing this.
            text.parent.replace(text, nodes.Text(text.replace(" -- ", " \N{EN DASH} ")))
