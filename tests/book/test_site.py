"""Check the site that ``make book`` has built: its files, and then its pages in a browser."""

import re
from functools import cache
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

import nbformat
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from book._tools.outputs import ROOT, SITE, chapter_names, contents, executed, items

PAGES = ["book/index", *(name for part in contents().values() for name in part)]
PHONE = {"width": 390, "height": 800}
DESKTOP = {"width": 1440, "height": 900}
PATIENCE = 60_000
#: Scroll an element sideways, let the page respond, and return how far it went.
SCROLL = """async (frame, left) => {
    frame.scrollLeft = left;
    for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
    return frame.scrollLeft;
}"""


def address(name):
    return (SITE / f"{name}.html").as_uri()


def path_of(url):
    return SITE / unquote(urlsplit(url).path)


@cache
def parsed(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


@cache
def anchors(path):
    return {"", *(element["id"] for element in parsed(path).select("[id]"))}


@pytest.fixture
def page(browser):
    """A phone's screen, on which an outside request or an error fails the test."""
    context = browser.new_context(viewport=PHONE, offline=True)
    context.set_default_timeout(PATIENCE)
    page, problems = context.new_page(), []

    def requested(request):
        if not request.url.startswith(("file:", "data:", "blob:")):
            problems.append(f"outside request: {request.url}")

    page.on("request", requested)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    yield page
    context.close()
    assert problems == []


def test_every_page_is_in_the_contents():
    written = {
        path.relative_to(ROOT).with_suffix("").as_posix() for path in ROOT.glob("book/**/*.md")
    }
    assert written <= set(PAGES)


@pytest.mark.parametrize("name", PAGES)
def test_no_link_is_broken(name):
    broken = []
    for element in parsed(SITE / f"{name}.html").select("[href], [src]"):
        url, fragment = urldefrag(urljoin(address(name), element.get("href", element.get("src"))))
        if url.startswith("file:"):
            path = path_of(url)
            if not path.is_file() or (fragment and unquote(fragment) not in anchors(path)):
                broken.append(f"{url}#{fragment}")
    assert broken == []


@pytest.mark.parametrize("name", PAGES)
def test_a_page_has_one_title_and_no_fold_beside_another(name):
    article = parsed(SITE / f"{name}.html").select_one("article.bd-article")
    assert len(article("h1")) == 1
    assert article.select(".cell.tag_solution:not(.dropdown *)") == []
    followed = article.select(".cell.tag_hide-input:has(+ .cell.tag_hide-input)")
    assert all(cell.select(".cell_output *") for cell in followed)


def test_every_released_anchor_is_still_on_its_page():
    links = (ROOT / "tests/book/anchors.txt").read_text().split()
    pairs = (link.split("#") for link in links)
    lost = [(page, at) for page, at in pairs if at not in anchors(SITE / "book/chapters" / page)]
    assert links
    assert lost == []


def test_prose_has_minus_signs_and_short_links_to_chapters():
    article = parsed(SITE / "book/chapters/replication.html").select_one("article.bd-article")
    signs = {number.text[0] for number in article.select(".pasted-text")}
    assert signs & {"-", "\N{MINUS SIGN}"} == {"\N{MINUS SIGN}"}
    assert {link.text for link in article.select("a[href$='#ch-compas']")} == {"COMPAS"}
    assert " -- " not in parsed(SITE / "book/api/twins.html").select_one("article").text


@pytest.mark.parametrize("name", chapter_names())
def test_every_figure_and_table_has_its_anchor_caption_and_files(name):
    starts = {"pdf": b"%PDF", "png": b"\x89PNG", "csv": b"", "tex": b"% Needs"}
    path = SITE / "book" / "chapters" / f"{name}.html"
    listed = parsed(SITE / "book" / "reference" / "exhibits.html")
    for item in items(executed(name), "figure", "table"):
        anchor = item["name"].replace("_", "-")
        exhibit = parsed(path).find(id=anchor)
        assert exhibit.select_one(".caption-number")
        assert exhibit.select_one(".caption-text").text
        assert all(image["alt"] == " ".join(item["alt"].split()) for image in exhibit("img"))
        assert listed.select(f".exhibits a[href$='#{anchor}']")
        files = [path.parent / link["href"] for link in exhibit.find_next(class_="downloads")("a")]
        assert [file.stem for file in files] == [item["name"]] * 2
        assert all(file.read_bytes().startswith(starts[file.suffix[1:]]) for file in files)


@pytest.mark.parametrize("name", chapter_names())
def test_the_notebook_to_download_is_valid_and_free_of_myst(name):
    notebook = nbformat.read(SITE / "_sources" / "book" / "chapters" / f"{name}.ipynb", 4)
    nbformat.validate(notebook)
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    assert re.findall(r"\{[\w:]+\}`.*|(?:```|:::)\{.*|^\(.*\)=$", prose, re.MULTILINE) == []
    code = [cell for cell in executed(name)["cells"] if cell["cell_type"] == "code"]
    assert [cell.source for cell in notebook.cells[2:] if cell.cell_type == "code"] == [
        "".join(cell["source"]) for cell in code
    ]


@pytest.mark.parametrize("name", PAGES)
def test_the_page_loads_offline_with_its_mathematics_and_fits_a_phone(page, name):
    page.goto(address(name))
    page.evaluate("window.MathJax?.startup?.promise")
    assert page.locator("article .math:not(:has(svg))").all_text_contents() == []
    # MathJax draws a syntax error in a box, and an unknown command in red.
    assert page.locator("article .math:has([data-mjx-error], [fill=red])").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    cut = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).length"
    assert page.locator("article div.math mjx-container").evaluate_all(cut) == 0


def test_the_site_opens_on_its_front_page(page):
    page.goto(address("index"), wait_until="commit")
    page.wait_for_url(address("book/index"))


def test_search_finds_a_chapter(page):
    page.goto(address("book/index"))
    page.locator(".search-button__button:visible").first.click()
    page.locator("input[name=q]:visible").fill("ceteris paribus")
    page.keyboard.press("Enter")
    found = page.locator("#search-results a[href*='chapters/naive.html']")
    expect(found.first).to_be_visible(timeout=PATIENCE)


@pytest.mark.parametrize(
    ("query", "chapter"),
    [
        ("adult", "adult"),
        ("sequential transport", "sequential_transport"),
        ("pay gap", "pay_gap"),
        ("counterfactual fairness", "counterfactual_fairness"),
    ],
)
def test_search_puts_a_chapter_first_for_its_subject_with_an_excerpt(page, query, chapter):
    page.goto(f"{address('search')}?q={query}")
    first = page.locator("#search-results li").first
    expect(first.locator("a")).to_have_attribute("href", re.compile(f"chapters/{chapter}.html"))
    expect(first.locator(".context")).to_contain_text(re.compile(query.replace(" ", "|"), re.I))


@pytest.mark.parametrize("query", ["Plecko", "mediation", "confounder", "Wasserstein"])
def test_search_knows_the_words_of_the_field(page, query):
    page.goto(f"{address('search')}?q={query}")
    expect(page.locator("#search-results a[href*='chapters/']").nth(1)).to_be_visible()


@pytest.mark.parametrize(
    ("query", "chapter"),
    [("unmeasured confounding", "hidden_cause"), ("rank preservation", "how_sure")],
)
def test_search_leads_to_the_page_that_explains_a_term_and_marks_the_match(page, query, chapter):
    page.goto(f"{address('search')}?q={query}")
    expect(page.locator(".search-summary")).to_contain_text("finished", timeout=PATIENCE)
    results = page.locator("#search-results li")
    links = results.locator("> a").evaluate_all("all => all.map(link => link.pathname)")
    assert links[0].endswith(f"chapters/{chapter}.html")
    prose = [link for link in links if "/api/" not in link]
    assert len(prose) == len(set(prose))
    marked = results.first.locator(".context .highlighted").all_inner_texts()
    assert {word.lower() for word in marked} == set(query.split())
    entry = results.filter(has=page.locator("a[href*='glossary.html']")).locator(".context")
    expect(entry).to_contain_text(re.compile(f"^{query}: ", re.I))


def test_the_phone_contents_close_on_a_choice(page):
    page.goto(address("book/chapters/naive"))
    page.locator(".secondary-toggle:visible").click()
    link = page.locator(".bd-sidebar-secondary a[href='#conclusions']")
    link.click()
    expect(link).not_to_be_in_viewport()


def test_a_wide_table_keeps_its_labels_and_shows_that_there_is_more(page):
    page.goto(address("book/chapters/metrics"))
    frame = page.locator(".pst-scrollable-table-container:has(#tab-metrics-aware)")
    frame.scroll_into_view_if_needed()
    label = frame.locator("tbody td").first
    left, before = label.bounding_box()["x"], frame.screenshot()
    frame.evaluate("frame => frame.style.background = 'none'")
    assert frame.screenshot() != before
    assert frame.evaluate("frame => (frame.scrollLeft = 999, frame.scrollLeft)") > 0
    assert label.bounding_box()["x"] == pytest.approx(left, abs=2)


@pytest.mark.parametrize(
    ("chapter", "anchor"),
    [
        ("metrics", "tab-metrics-published-aware"),
        ("adult", "tab-adult-aware"),
        ("replication", "tab-replication-cells"),
        ("benchmark", "tab-benchmark-adult"),
    ],
)
def test_a_scrolled_table_keeps_every_label_and_cuts_no_number(page, chapter, anchor):
    (table,) = (each for each in items(executed(chapter), "table") if each["name"] == anchor)
    page.goto(address(f"book/chapters/{chapter}"))
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    frame = page.locator(f".pst-scrollable-table-container:has(#{anchor})")
    frame.scroll_into_view_if_needed()
    # The second row repeats the first one's outer labels, which a wide screen leaves blank.
    first, second = (row[: table["stubs"]] for row in table["rows"][1:3])
    label = frame.locator("tbody tr").nth(1).locator("td").first
    shown = label.evaluate("cell => getComputedStyle(cell, '::after').content")
    assert all((own or above) in shown for above, own in zip(first, second, strict=True))
    cut = """(all, edge) => all.filter(value => {
        const text = new Range();
        text.selectNodeContents(value);
        const { left, right } = text.getBoundingClientRect();
        return left < edge - 1 && right > edge && getComputedStyle(value).opacity !== "0";
    }).map(value => value.textContent)"""
    for left in (15, 30, 45, 999):
        assert frame.evaluate(SCROLL, left) > 0
        box = label.bounding_box()
        edge = box["x"] + box["width"]
        assert 0 < box["x"] < edge < 0.55 * PHONE["width"]
        assert frame.locator("td.text-right p").evaluate_all(cut, edge) == []


@pytest.mark.parametrize("name", chapter_names())
def test_tables_fit_a_desktop_and_output_wraps_on_a_phone(page, name):
    page.goto(address(f"book/chapters/{name}"))
    cut = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).map(e => e.innerText)"
    assert page.locator(".cell_output pre").evaluate_all(cut) == []
    page.set_viewport_size(DESKTOP)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.locator(".pst-scrollable-table-container").evaluate_all(cut) == []


def test_a_figure_opens_at_full_size(page):
    page.set_viewport_size(DESKTOP)
    page.goto(address("book/chapters/benchmark"))
    page.locator("#fig-benchmark-frontier img").click()
    page.wait_for_url("**/fig-benchmark-frontier.png")


def test_a_tap_on_a_phone_doubles_a_figure_which_scrolls_and_closes(page):
    page.goto(address("book/chapters/naive"))
    small = page.locator("#fig-naive-scores img")
    small.click()
    frame = page.get_by_role("dialog", name="Enlarged figure")
    assert frame.locator("img").bounding_box()["width"] > 2 * small.bounding_box()["width"]
    assert frame.evaluate(SCROLL, 999) > PHONE["width"]
    close = frame.get_by_role("button", name="Close")
    expect(close).to_be_in_viewport()
    close.click()
    expect(frame).to_have_count(0)


def test_a_report_opens_in_a_tab_of_its_own(page):
    page.goto(address("book/chapters/your_data"))
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Open this report").first.click()
    framed = page.frame_locator("article iframe").first
    expect(opened.value.locator("h1")).to_have_text(framed.locator("h1").inner_text())


def test_a_chapter_leads_to_help_and_to_the_files_for_citing(page):
    page.goto(address("book/chapters/naive"))
    page.get_by_role("link", name="ask for help").click()
    expect(page.locator("section:has(> #help)")).to_contain_text("issue tracker")
    for name, start in {"fairtwin.bib": "@misc{fairtwin,", "CITATION.cff": "cff-version"}.items():
        link = page.get_by_role("link", name=name).evaluate("link => link.href")
        assert path_of(link).read_text(encoding="utf-8").startswith(start)


@pytest.mark.parametrize(
    ("chapter", "figure"),
    [("sequential_transport", "fig-sequential-checks"), ("adult", "fig-adult-checks")],
)
def test_a_description_of_the_checks_does_not_count_them_by_hand(page, chapter, figure):
    page.goto(address(f"book/chapters/{chapter}"))
    words = page.locator(f"#{figure} img").get_attribute("alt")
    assert "limit" in words
    assert not re.search(r"\b(\d+|two|three|four|five|six|seven|eight)\b", words, re.I)


def test_a_reference_entry_is_legible_in_the_dark_and_its_values_can_be_pasted(page):
    page.emulate_media(color_scheme="dark")
    page.goto(address("book/api/analysis") + "#fairtwin.analysis.decompose_gap")
    ground, *inks = page.locator("dt:target").evaluate(
        "dt => [getComputedStyle(dt).backgroundColor,"
        " ...[...dt.querySelectorAll('.pre')].map(each => getComputedStyle(each).color)]"
    )

    def light(colour):
        parts = (int(part) / 255 for part in re.findall(r"\d+", colour)[:3])
        red, green, blue = (((part + 0.055) / 1.055) ** 2.4 for part in parts)
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    assert min(map(light, inks)) / light(ground) > 4.5
    types = parsed(SITE / "book/api/mitigation.html").select("dl.field-list")
    assert '"barycenter"' in "".join(each.text for each in types)


@pytest.mark.parametrize("name", ["shares", "sensitivity", "bounds"])
def test_the_reference_lists_cached_properties_and_methods(name):
    page = parsed(SITE / "book/api/analysis.html")
    assert page.find(id=f"fairtwin.analysis.GapDecomposition.{name}")


def test_the_phone_menu_leads_to_a_chapter(page):
    page.goto(address("book/index"))
    link = page.locator(".bd-docs-nav a[href='chapters/naive.html']")
    expect(link).not_to_be_in_viewport()
    page.locator(".primary-toggle:visible").click()
    link.click()
    page.wait_for_url(address("book/chapters/naive"))


def test_a_solution_opens_with_its_prose_and_its_code(page):
    page.goto(address("book/chapters/naive"))
    solution = page.locator(".admonition.dropdown", has=page.locator(".tag_solution")).first
    assert solution.bounding_box()["height"] < 60
    solution.locator(".admonition-title").click()
    for part in (solution.get_by_text("The curve is steepest"), solution.locator("pre").last):
        part.scroll_into_view_if_needed()
        expect(part).to_be_in_viewport()
    assert solution.bounding_box()["height"] > 200


def test_the_threshold_slider_redraws_its_figure(page):
    page.goto(address("book/chapters/credit_thresholds"))
    figure = page.locator("#fig-credit-slider")
    bar = figure.locator(".bars .point path").first
    before = bar.get_attribute("d")
    figure.locator(".slider-rail-touch-rect").click(position={"x": 30, "y": 10})
    expect(bar).not_to_have_attribute("d", before, timeout=PATIENCE)


def test_the_threshold_slider_moves_by_keyboard(page):
    page.goto(address("book/chapters/credit_thresholds"))
    slider = page.get_by_role("slider", name="Threshold for women")
    bar = slider.locator(".bars .point path").first
    before = bar.get_attribute("d")
    slider.press("ArrowLeft")
    expect(slider).to_have_attribute("aria-valuetext", "0.49")
    expect(bar).not_to_have_attribute("d", before)
    assert page.url == address("book/chapters/credit_thresholds")


def test_the_threshold_slider_takes_the_arrow_keys_after_a_drag(page):
    page.goto(address("book/chapters/credit_thresholds"))
    slider = page.get_by_role("slider", name="Threshold for women")
    rail = slider.locator(".slider-rail-touch-rect")
    rail.drag_to(rail, target_position={"x": 60, "y": 10})
    expect(slider).not_to_have_attribute("aria-valuetext", "0.50")
    dragged = float(slider.get_attribute("aria-valuetext"))
    page.keyboard.press("ArrowRight")
    expect(slider).to_have_attribute("aria-valuetext", f"{dragged + 0.01:.2f}")


def test_the_explorers_address_holds_the_choice(page):
    page.goto(address("book/chapters/explorer"))
    page.select_option("[name=case]", "COMPAS")
    page.select_option("[name=model]", "unaware")
    page.locator("[name=correlation]").press("ArrowLeft")
    page.click("[name=next]")
    chosen = page.inner_text(".twin-explorer")
    page.reload()
    assert page.inner_text(".twin-explorer") == chosen
    page.goto(address("book/chapters/naive"))
    page.go_back()
    assert page.inner_text(".twin-explorer") == chosen


def test_the_explorer_ignores_an_address_that_names_nobody(page):
    page.goto(address("book/chapters/explorer") + "?case=Mars&person=Row+0")
    expect(page.locator("[name=person]")).to_have_value("Row 501")


def test_the_explorer_agrees_with_its_menus_after_back(page):
    page.goto(address("book/chapters/explorer"))
    shown = {}
    for row in ("Row 501", "Row 505"):
        page.select_option("[name=person]", row)
        shown[row] = page.inner_text(".twin-person")
    page.goto(address("book/chapters/naive"))
    page.go_back()
    assert page.inner_text(".twin-person") == shown[page.input_value("[name=person]")]


def test_the_explorer_shows_the_twins_of_whoever_is_picked(page):
    page.goto(address("book/chapters/explorer"))
    cards = page.locator(".twin-card")
    expect(cards).to_have_count(4)
    before = cards.all_inner_texts()
    page.select_option("[name=person]", index=1)
    assert all(new != old for new, old in zip(cards.all_inner_texts(), before, strict=True))
