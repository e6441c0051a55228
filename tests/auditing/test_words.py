"""On tables with a known answer, the summary is true, and the gates agree with it."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from fairtwin import CausalGraph, audit
from fairtwin.cli.gates import Gate, broken_gates

TIERS = CausalGraph.from_tiers("group, age < hours")
#: How far the group "B" lies from the others in age, in hours and in the rule itself.
GAPS = {
    "absent": (0, 0, 0),
    "spurious": (1, 0, 0),
    "indirect": (0, 1, 0),
    "direct": (0, 0, 1),
    "narrowed": (1.5, -0.6, 0),
    "offsetting": (0, -1, 1),
}
NUMBER = r"(-?[\d,]+(?:\.\d+)?)"


def draw(seed, n_groups, tiny, kind, job, welcome, highest_is_reference):
    """Draw a table in which "B" is worse off than the reference "A", by a known route."""
    rng = np.random.default_rng(seed)
    sizes = [900, 700, *rng.integers(20, 300, n_groups - 2)]
    sizes[-1] = tiny if tiny and n_groups > 2 else sizes[-1]
    group = np.repeat(list("ABCDEF"[:n_groups]), sizes)
    worse = -1 if welcome else 1
    in_age, in_hours, in_rule = worse * np.array(GAPS[kind])
    lucky = (group == "C") * -worse * (not highest_is_reference)
    table = pd.DataFrame({"name": [f"Zed Q{n}x" for n in range(len(group))], "group": group})
    table["age"] = rng.normal(in_age * (group == "B"))
    table["hours"] = rng.normal(in_hours * (group == "B") + lucky)

    def index(rows):
        return rows["age"] + rows["hours"] + in_rule * (rows["group"] == "B")

    noisy = index(table) + rng.normal(size=len(table))
    if job == "payroll":
        table["pay"] = (500_000 + 50_000 * noisy).round(2)
        return table, table["pay"], {"outcome": "pay"}
    if job == "decisions":
        table["chosen"] = np.where(noisy > 0, "yes", "no")
        return table, 100 * (noisy > 0), {"scores": "chosen", "pos_label": "yes"}
    return table, 100 * (index(table) > 0), {"model": index, "threshold": 0, "methods": ["naive"]}


def numbers(pattern, text):
    found = re.search(pattern.replace("#", NUMBER), text).groups()
    return [float(each.replace(",", "")) for each in found]


@pytest.mark.parametrize("kind", GAPS)
@settings(max_examples=8, phases=[Phase.generate])
@given(
    seed=st.integers(0, 10**6),
    n_groups=st.integers(2, 6),
    tiny=st.sampled_from([0, 1, 4, 7]),
    job=st.sampled_from(["payroll", "decisions", "model"]),
    welcome=st.booleans(),
    highest_is_reference=st.booleans(),
)
def test_the_summary_is_true(kind, seed, n_groups, tiny, job, welcome, highest_is_reference):
    table, values, asked = draw(seed, n_groups, tiny, kind, job, welcome, highest_is_reference)
    found = audit(table, sensitive="group", reference="A", graph=TIERS, welcome=welcome, **asked)
    (summary,) = found.summary.values()
    summary = summary._make(each.replace("\N{MINUS SIGN}", "-") for each in summary)
    sizes = table["group"].value_counts()
    means = values.groupby(table["group"]).mean()[sizes >= 5]

    # The figures, the gap and the interval are those of the pair that is named.
    worse, better = re.findall(r"the “(\w)” group", summary.how_much)[:2]
    levels = numbers(r"(?:for|is) #%? (?:of|in) the .*?, and #", summary.how_much)
    assert levels == pytest.approx(means[[worse, better]].tolist(), abs=0.51)
    (gap,), (low, high) = (
        numbers("gap is #", summary.how_much),
        numbers("is # to #", summary.how_sure),
    )
    assert gap == pytest.approx((means[better] - means[worse]) * (1 if welcome else -1), abs=0.51)
    assert low < gap < high
    assert summary.how_sure.startswith("Beyond chance") == (low > 0)
    named = f"The “{worse}” group is worse off than the “{better}” group."
    assert summary.who.startswith(named if low > 0 else "No group is clearly worse off")

    # They are the right pair and the right cause.
    if kind not in ("absent", "offsetting"):
        assert (worse, better) == ("B", "A") or "So is the “B” group" in summary.who
    if kind not in ("absent", "offsetting") and (worse, better) == ("B", "A"):
        parts = re.findall(r"(none|-?\d+%) (?:comes|remains).*?\(the (\w+) part\)", summary.through)
        shares = [int(share.replace("none", "0").strip("%")) for share, _ in parts]
        assert sum(shares) == 100 and shares[0] > 60
        assert parts[0][1] == kind.replace("narrowed", "spurious")
        if kind == "narrowed":
            assert parts[-1][1] == "indirect" and shares[-1] < 0
            assert "widens" not in summary.through
    if kind == "offsetting" and n_groups == 2 and low < 0:
        assert re.search(r"against the “B” group [^.]*\(the direct part\)", summary.through) or (
            re.search(r"in favour of the “A” group [^.]*\(the direct part\)", summary.through)
        )
    if job == "model":
        assert ("reads “group” itself" in summary.through) == (GAPS[kind][2] != 0)

    # The gate agrees with the sentence, and both with the table.
    if job != "payroll":
        rates = means if welcome else 100 - means
        below = rates.min() / rates.max() < 0.8
        assert ("is below four fifths" in summary.how_much) == below
        assert bool(broken_gates(found, [Gate("impact_ratio", 0.8)])) == (below or sizes.min() < 5)
        ratio, least, most = numbers(r"# times as often \(95% interval # to #", summary.how_much)
        assert least <= ratio <= most

    # No cell of the table reaches the report.
    report = found.to_json() + re.sub(r'base64,[^"]+', "", found.to_html())
    assert "Zed" not in report
    if job == "payroll":
        assert not set(re.findall(r"\d+\.\d+", report)) & set(table["pay"].astype(str))
