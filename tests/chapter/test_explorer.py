import pandas as pd
import pytest

from fairtwin import Naive, OptimalTransport
from tests.definitions import definitions

chapter = definitions("explorer")
describe_twins, explorer_html = chapter.describe_twins, chapter.explorer_html

MARKUP = "</script><img src=x>"
PEOPLE = pd.DataFrame(
    {"sex": list("FFFMMM"), "hours": [10, 20, 30, 30, 55, 80], MARKUP: MARKUP},
    index=[5, 6, 7, 8, 9, 10],
)
MODELS = {
    "aware": lambda rows: rows["hours"] / 100 - 0.05 * (rows["sex"] == "M"),
    "unaware": lambda rows: rows["hours"] / 100,
}
GROUPS = {"sensitive": "sex", "reference": "M"}


def methods():
    # Fitted without rows 5 and 10, a second plan disagrees about row 6.
    return {
        "naive": Naive(**GROUPS).fit(PEOPLE),
        "optimal_transport": OptimalTransport(**GROUPS).fit(PEOPLE),
        "other": OptimalTransport(**GROUPS).fit(PEOPLE.drop([5, 10])),
    }


@pytest.fixture
def page(browser):
    cases = {
        "All": describe_twins(methods(), MODELS, PEOPLE),
        "Last": describe_twins(methods(), MODELS, PEOPLE.loc[[7]]),
    }
    page = browser.new_page(viewport={"width": 320, "height": 700})
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: problems.append(request.url))
    page.set_content(explorer_html(cases))
    yield page
    page.close()
    assert problems == []


def steps(page, card):
    rows = page.locator(".twin-card").nth(card).locator(".twin-step").all_inner_texts()
    return [" ".join(row.split()) for row in rows]


def test_a_card_leads_from_the_persons_score_to_the_twins(page):
    page.select_option("[name=person]", "Row 7")
    assert steps(page, 1) == [
        "Own score 0.300",
        "sex F → M \N{MINUS SIGN}0.050",
        "hours 30 → 80 +0.500",
        "Twins' mean 0.750",
    ]
    page.select_option("[name=model]", "unaware")
    assert steps(page, 0) == ["Own score 0.300", "sex F → M +0.000", "Twins' mean 0.300"]
    assert page.inner_text(".twin-verdict").endswith(
        "is refused. The probability of another decision is 0% (Naive), "
        "100% (Optimal transport) and 100% (other)."
    )


def test_buttons_wrap_round_and_find_a_disagreement(page):
    page.select_option("[name=model]", "unaware")
    visited = []
    for button in ["previous", "next", "disputed"]:
        page.click(f"[name={button}]")
        visited.append(page.input_value("[name=person]"))
    assert visited == ["Row 7", "Row 5", "Row 6"]
    page.select_option("[name=case]", "Last")
    assert page.input_value("[name=model]") == "unaware"
    assert page.is_disabled("[name=disputed]")


def test_the_keyboard_loosens_the_ranks(page):
    page.select_option("[name=person]", "Row 7")
    page.select_option("[name=model]", "unaware")
    page.focus("[name=previous]")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("[name=shown]") == "0.9"
    page.keyboard.press("Home")
    # A free draw among the three men, two of whom are accepted.
    assert int(page.locator(".twin-chance b").nth(1).inner_text()[:-1]) == pytest.approx(67, abs=4)


def test_values_stay_text_and_fit_a_phone(page):
    assert page.inner_text(".twin-values").count(MARKUP) == 2
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_scores_off_the_track_are_refused():
    with pytest.raises(ValueError, match="'hours' gives scores outside 0 to 1"):
        describe_twins(methods(), {"hours": lambda rows: rows["hours"]}, PEOPLE)


def test_the_reference_group_alone_is_refused():
    with pytest.raises(ValueError, match="nobody has a twin"):
        describe_twins(methods(), MODELS, PEOPLE[PEOPLE["sex"] == "M"])
