import re
from pathlib import Path

from fairtwin import graph
from fairtwin._core.kinds import MAX_LEVELS
from fairtwin.auditing import description, groups, twins
from fairtwin.cli import app, gates
from fairtwin.files import reading, writing

GUIDE = (Path(__file__).parents[2] / "book" / "guide" / "command.md").read_text(encoding="utf-8")


def test_the_guide_names_every_option_and_no_other():
    commands = app.commands.values()
    options = {
        name
        for each in commands
        for param in each.params
        for name in param.opts + param.secondary_opts
    }
    assert set(re.findall(r"--[a-z][a-z-]+", GUIDE)) == {o for o in options if o.startswith("--")}


def test_the_guide_states_the_limits_and_gaps_in_force():
    stated = re.findall(r"\d+(?:,\d{3})*", GUIDE.partition("## Limits")[2])
    in_force = {
        *(reading.MAX_ROWS, reading.MAX_COLUMNS, writing.EXCEL_ROWS, MAX_LEVELS),
        *(description.MAX_FEATURES, groups.MAX_GROUPS, description.MIN_SHOWN, graph.MAX_TIERED),
        *(twins.MIN_GROUP, twins.CHECKED_ROWS, *twins.FIT_ROWS.values()),
    }
    assert set(stated) == {f"{limit:,}" for limit in in_force}
    assert all(re.search(rf"(?m)^\| [^|]*`{gap}`", GUIDE) for gap in (*gates.GAPS, *gates.RATIOS))
