"""Print the built site as one PDF, with a title page, contents and page numbers."""

import html
import io
import sys
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin

import yaml
from bs4 import BeautifulSoup, Tag
from playwright.sync_api import Page, sync_playwright
from pypdf import PdfReader

from book._tools.chromium import MISSING, find_chromium, launch
from book._tools.outputs import ROOT, SITE, contents

TARGET = ROOT / "_build" / "fairtwin.pdf"
FRONT = "book/index"
#: What only makes sense on a screen. Solutions are printed; other folded code is not.
SCREEN_ONLY = (
    ".headerlink, .downloads, a.download, .rerun, .toctree-wrapper,"
    ".cell > details.hide, .tag_injected-parameters"
)
MATHJAX = '{options: {processHtmlClass: "math"}}'  # MyST tells it to ignore everything else
FIT_TO_PAGE = """() => {
    for (const box of document.querySelectorAll("table, div.math svg")) {
        const room = box.closest("div, section, dd").clientWidth;
        box.style.zoom = Math.min(1, room / box.getBoundingClientRect().width);
    }
}"""


def address(name: str) -> str:
    """Give the address of a page of the built site."""
    return (SITE / f"{name}.html").as_uri()


def anchor(name: str) -> str:
    """Give the anchor at which a page of the site starts in the book."""
    return "page-" + name.replace("/", "-")


def article(name: str) -> Tag:
    """Read the text of a page, without the site around it."""
    page = BeautifulSoup((SITE / f"{name}.html").read_text(encoding="utf-8"), "html.parser")
    body = page.select_one("article.bd-article")
    for element in body.select(SCREEN_ONLY):
        element.extract()
    for details in body.select("details"):
        details["open"] = ""
    for element in body.select("[src]"):
        element["src"] = urljoin(address(name), element["src"])
    body["id"] = anchor(name)
    body["style"] = f"page: {anchor(name)}"
    return body


def join(articles: dict[str, Tag]) -> None:
    """Make anchors unique across pages, and point the links between pages at them."""
    targets, taken = {}, set()
    for name, body in articles.items():
        targets[address(name), ""] = body["id"]
        for element in body.select("[id]"):
            old = element["id"]
            element["id"] = targets[address(name), old] = (
                f"{body['id']}-{old}" if old in taken else old
            )
            taken.add(old)
    for name, body in articles.items():
        for link in body.select("a[href]"):
            page, fragment = urldefrag(urljoin(address(name), link["href"]))
            if target := targets.get((page, unquote(fragment))):
                link["href"] = f"#{target}"
            elif page.startswith("file:"):  # it would name a folder on this machine
                del link["href"]


def document(articles: dict[str, Tag], folios: dict[str, int]) -> str:
    """Write the whole book as one web page. ``folios`` has the page on which each anchor lies."""
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    title, _, subtitle = html.escape(citation["title"]).partition(": ")
    authors = html.escape(", ".join(author["name"] for author in citation["authors"]))
    titles = {name: body.h1.get_text().strip() for name, body in articles.items()}
    listing = ""
    for part, names in ({"": [FRONT]} | contents()).items():
        listing += f'<p class="part">{html.escape(part)}</p>' if part else ""
        listing += "".join(
            f'<a href="#{anchor(name)}"><span>{html.escape(titles[name])}</span>'
            f"<span>{folios.get(anchor(name), '')}</span></a>"
            for name in names
        )
    running_heads = "".join(
        f"@page {anchor(name)} {{ @top-right {{ content: {text!r} }} }}"
        for name, text in titles.items()
    )
    static = (SITE / "_static").as_uri()
    return f"""<!doctype html><html lang="en" data-theme="light"><meta charset="utf-8">
        <title>{title}</title>
        <link rel="stylesheet" href="{static}/pygments.css">
        <link rel="stylesheet" href="{Path(__file__).with_name("print.css").as_uri()}">
        <style>{running_heads}</style>
        <script>window.MathJax = {MATHJAX}</script>
        <script defer src="{static}/tex-svg-full.js"></script>
        <header><p class="title">{title}</p><p class="subtitle">{subtitle}</p>
        <p>{authors}<br>Version {citation["version"]}</p></header>
        <nav><h1>Contents</h1>{listing}</nav>
        {"".join(map(str, articles.values()))}</html>"""


def render(page: Page, text: str) -> bytes:
    """Print a web page once its mathematics is typeset."""
    source = TARGET.with_suffix(".html")
    source.write_text(text, encoding="utf-8")
    page.goto(source.as_uri(), timeout=0)
    source.unlink()
    page.evaluate("MathJax.startup.promise")
    page.evaluate(FIT_TO_PAGE)
    return page.pdf(prefer_css_page_size=True, print_background=True, outline=True, tagged=True)


def main() -> None:
    """Print the book twice: the first time shows which page numbers go in the contents."""
    program = find_chromium() or sys.exit(MISSING)
    names = [FRONT, *(name for part in contents().values() for name in part)]
    articles = {name: article(name) for name in names}
    join(articles)
    with sync_playwright() as playwright:
        page = launch(playwright, program).new_page()
        page.emulate_media(media="print")
        draft = PdfReader(io.BytesIO(render(page, document(articles, {}))))
        folios = {
            name.lstrip("/"): draft.get_destination_page_number(place) + 1
            for name, place in draft.named_destinations.items()
            if name.startswith("/page-")
        }
        TARGET.write_bytes(render(page, document(articles, folios)))
    print(f"{TARGET.relative_to(ROOT)}: {len(draft.pages)} pages")


if __name__ == "__main__":
    main()
