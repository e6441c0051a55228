# %% [markdown]
# (ch-your_data)=
# # Audit your own data
#
# A lender's scorecard never reads an applicant's sex. A woman is refused, and asks whether a man in
# her place would have been. You have a spreadsheet of past applicants, the scorecard, and a meeting
# this afternoon. This chapter takes you from the spreadsheet to a report that you can hand over.
#
# ```{admonition} Objectives
# :class: tip
# - Audit a file with one call, or one command.
# - Know what each thing that you supply, a graph or a model, adds to the report.
# - Check the audit where the truth is known, and see what a careless graph does to it.
#
# It helps to have met twins in {ref}`ch-sequential_transport`, and group rates in
# {ref}`ch-disaggregated_metrics`.
# ```
#
# The page runs on simulated applicants. To run it on a file of your own, name the file and its
# columns:
#
# ```bash
# make chapter NAME=your_data PARAMS="file=staff.xlsx sensitive=gender \
#     reference=Man outcome=promoted positive=yes graph=graph.csv"
# ```
#
# You can also set `model`, `scores`, `threshold`, `ignore`, `drop_missing`, `encoding`, `sheet` and
# `decimal`, which mean what they do for {ref}`the command <guide-command>`. The report and the two
# tables after it then describe your data. Nothing leaves your machine.

# %% tags=["parameters", "remove-cell"]
seed = 0
n_rows = 3000
n_resamples = 50
file = ""
sensitive = ""
reference = ""
outcome = ""
positive = ""
graph = ""
model = ""
scores = ""
threshold = None
ignore = None
drop_missing = False
encoding = "utf-8"
sheet = ""
decimal = ""

# %% tags=["hide-input"]
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import fill

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit, ndtri

from fairtwin import audit
from fairtwin.chapter import claim, record, show_figure, show_table
from fairtwin.datasets import make_population
from fairtwin.files import load_model, read_table
from fairtwin.plots import PALETTE

# %% [markdown]
# ## What you need
#
# You need a table with one row for each person, a column that gives their group, and a column that
# says what really happened. The rest is optional, and each part buys something.
#
# | You also supply | The audit gives |
# |:--|:--|
# | Nothing | Everything below, for the book's two baseline models, judged on held-out rows |
# | A column of scores or decisions | Each group's rates with intervals, the gaps, and calibration |
# | The model itself | Also twins, the decisions that flip, and where the change comes from |
# | A causal graph | Twins that change only what the group can cause |
#
# Scores alone cannot give twins. A twin is not in your file, so only the model can score her.
#
# In our example, sex affects the hours that people work and their pay for those hours. The
# scorecard reads income and age, and approves a score above one half.


# %%
def scorecard(rows):
    return expit(
        (rows["income"] - 30_000) / 8_000 + (rows["age"] - 40) / 30
    )


arrows = [
    ("sex", "hours"),
    ("sex", "income"),
    ("hours", "income"),
    ("age", "income"),
]

# %% [markdown]
# We save the applicants as an office in Paris might: a title on top, semicolons between the fields,
# decimal commas, and one entry typed in capitals. None of it needs tidying by hand.

# %% tags=["hide-input"]
equations = {
    "age": lambda u: (20 + 45 * u).astype(int),
    "hours": lambda u, s: (32 + 6 * s + 5 * ndtri(u)).round(1),
    "income": lambda u, s, hours, age: (
        hours * (600 + 6 * age) * np.exp(0.05 * s + 0.2 * ndtri(u))
    ).round(),
    "repaid": lambda u, income: np.where(
        u < expit((income - 28_000) / 9_000), "yes", "no"
    ),
}
population = make_population(equations, n_rows, random_state=seed)
applicants = population.frame.rename(columns={"s": "sex"})
applicants["sex"] = applicants["sex"].map({0: "Female", 1: "Male"})
applicants.insert(
    0, "client", [f"{number:05}" for number in applicants.index]
)

# %% tags=["hide-input"]
typed = applicants.astype({"income": int})
typed.loc[1, "sex"] = typed.loc[1, "sex"].upper()
text = "Loan applications\n\n" + typed.to_csv(
    sep=";", decimal=",", index=False
)
folder = TemporaryDirectory()
example = Path(folder.name, "loans.csv")
example.write_text(text)
print(*text.splitlines()[:6], sep="\n")

# %% [markdown]
# ## One call
#
# The question names the groups, the outcome, and which outcome a high score predicts. The *reference*
# group is the one into which everyone else is moved.

# %%
loans = {
    "sensitive": "sex",
    "reference": "Male",
    "outcome": "repaid",
    "positive": "yes",
    "model": scorecard,
    "graph": arrows,
}
data, question = example, loans

# %% tags=["remove-input"]
if file:
    if not (sensitive and reference and outcome):
        raise ValueError(
            "With a file of your own, also set sensitive, reference and outcome."
        )
    layout = {
        "encoding": encoding,
        "sheet": sheet or None,
        "decimal": decimal or None,
    }
    data = read_table(file, expect=[sensitive, outcome], **layout)
    question = {
        "sensitive": sensitive,
        "reference": reference,
        "outcome": outcome,
        "positive": positive or None,
        "model": load_model(model) if model else None,
        "scores": scores or None,
        "graph": graph or None,
        "threshold": threshold,
        "ignore": ignore or (),
        "drop_missing": drop_missing,
    }
    print(
        f"In this run, {Path(file).name} and your settings replace the example."
    )

# %% [markdown]
# The data may be a path, or a pandas or polars frame. The model may be a function, as here, or a
# fitted scikit-learn estimator or pipeline. In a notebook the result shows itself as the report.
# Scroll through it: findings come first, then figures, then assumptions and settings.

# %%
result = audit(data, **question, n_resamples=n_resamples, random_state=seed)
result

# %% [markdown]
# `result.to_html("report.html")` saves that page as one file, which opens anywhere and lists nobody's
# row. {ref}`guide-report` explains each finding.
#
# From a terminal the same audit is one command. The graph is then {ref}`a small file <guide-graph>`,
# and the model is a function in a script, or an estimator saved with skops.
#
# ```bash
# fairtwin audit loans.csv --sensitive sex --reference Male \
#     --outcome repaid --positive yes --graph graph.csv \
#     --model lender.py:scorecard --out report.html
# ```
#
# ## The tables behind the report
#
# The report's tables are pandas frames on the result, and `result.to_json()` holds them all.
# `result.gaps` gives the widest difference between two groups in each rate
# ({numref}`tab-your-data-gaps`).

# %% tags=["hide-input"]
show_table(
    result.gaps.rename(
        index=lambda name: name.replace("_", " "), level="gap"
    ),
    "tab-your-data-gaps",
    "Gaps between the groups, as differences of shares, with 95% intervals.",
)
parity = result.gaps.xs("demographic_parity", level="gap").iloc[0]
record("your_data_rows", result.settings["rows_judged"])
for name, value in parity.items():
    record(f"your_data_parity_{name}", 100 * value)

# %% [markdown]
# Read the first row. Among the {glue:text}`your_data_rows:,.0f` people judged, the groups' shares of
# positive decisions differ by {glue:text}`your_data_parity_estimate:.1f` percentage points. Another
# sample of such people would give another figure: the data support anything from
# {glue:text}`your_data_parity_low:.1f` to {glue:text}`your_data_parity_high:.1f`.
#
# A gap does not say where it comes from. `result.decomposition` does: it splits the mean change from
# a person's score to their twin's into a direct effect and one term for each column that moves.
# `result.flips` lists the people whose decision would change, beside their twins' values. Those are the
# cases to review by hand.

# %% tags=["hide-input"]
if result.method is None:
    print("Only scores were given, so there are no twins.")
else:
    show_table(
        result.decomposition,
        "tab-your-data-sources",
        "The mean change of score for each moved group, by where it comes from.",
        "{:+z.3f}",
    )

# %% [markdown]
# A term belongs to the column that the model *reads*. In the example, the term for hours is zero,
# since the scorecard ignores them. What they do to income is counted under income.
#
# ## Is the audit right?
#
# From here on we use the simulated applicants, whatever file you gave, because their true twins are
# known. For each woman we compare the change of score that the audit estimates with the true one,
# $m(1, x^\star) - m(0, x)$.

# %% tags=["remove-cell"]
if file:
    result = audit(
        example, **loans, n_resamples=n_resamples, random_state=seed
    )

# %%
women = applicants[applicants["sex"] == "Female"]
true_change = scorecard(population.twins) - scorecard(women)
twins = result.twins["sequential_transport"].set_axis(women.index)
change = scorecard(twins) - scorecard(women)

# %% tags=["hide-input"]
figure, ax = plt.subplots(figsize=(5.2, 3.8))
ax.axline((0, 0), slope=1, color=PALETTE["ink"], linewidth=0.8)
for values, name, label, marker in [
    (change, "sequential_transport", "Sequential transport", "o"),
    (
        scorecard(result.twins["naive"]).to_numpy() - scorecard(women),
        "naive",
        "Naive",
        "s",
    ),
]:
    ax.scatter(
        true_change,
        values,
        s=7,
        color=PALETTE[name],
        alpha=0.5,
        marker=marker,
        label=label,
    )
ax.set(xlabel="True change of score", ylabel="Change that the audit finds")
ax.legend(markerscale=2)
show_figure(
    figure,
    "fig-your-data-truth",
    "With the right graph, the estimated changes lie near the true ones. The naive twin "
    "finds none, because the scorecard does not read sex.",
    "A scatter plot of estimated against true change of score. The points of sequential transport "
    "follow the diagonal; those of the naive twin lie flat at zero.",
)

# %% tags=["remove-input"]
mean = result.counterfactual.xs(result.method, level="method").loc[
    ("model", "demographic_parity")
]
true_flips = (scorecard(population.twins) > 0.5) != (scorecard(women) > 0.5)
for name, value in mean.items():
    record(f"your_data_change_{name}", value)
record("your_data_true_change", true_change.mean())
record("your_data_women", len(women))
record("your_data_flips", len(result.flips))
record("your_data_true_flips", true_flips.sum())
claim(
    (change - true_change).abs().mean() < 0.03,
    "Estimated changes lie near the true ones.",
)
claim(
    not result.decomposition[["direct", "hours"]].any(axis=None),
    "Only income has a term.",
)

# %% [markdown]
# The points in {numref}`fig-your-data-truth` follow the diagonal, though the larger changes fall a
# little short. The audit puts the mean change at
# {glue:text}`your_data_change_estimate:.3f`, with an interval of {glue:text}`your_data_change_low:.3f`
# to {glue:text}`your_data_change_high:.3f`; the truth is {glue:text}`your_data_true_change:.3f`. It
# finds that the decision would change for {glue:text}`your_data_flips:,.0f` of the
# {glue:text}`your_data_women:,.0f` women, and it truly would for
# {glue:text}`your_data_true_flips:,.0f`. So the woman who was refused has reason to ask, although the
# scorecard never saw her sex.
#
# ## Two ways to go wrong
#
# A mistake in the file is the kinder sort, because it stops the audit. Here someone has typed a word
# into a column of numbers. Guessing what it meant could change the result without a trace, so the
# audit names the row, as a spreadsheet numbers it.

# %%
lines = text.splitlines()
lines[41] = "00038;Female;51;part time;21400;yes"
spoilt = Path(folder.name, "spoilt.csv")
spoilt.write_text("\n".join(lines))
try:
    audit(spoilt, **loans)
except ValueError as error:
    print(fill(str(error)))

# %% [markdown]
# A mistake in the graph stops nothing. Suppose that we forget the arrow from sex to hours. Each twin
# then keeps her own hours, and gains only the difference in pay for the same work.

# %%
careless = audit(applicants, **loans | {"graph": arrows[1:]}, n_resamples=0)
print(*map(fill, careless.notes), sep="\n")

# %% tags=["remove-input"]
found = careless.decomposition.sum(axis=1).item()
record("your_data_careless_change", found)
claim(
    found < 0.4 * true_change.mean(),
    "Without the arrow, most of the effect is missed.",
)
claim(
    any("'hours'" in note for note in careless.notes),
    "A note points at hours.",
)

# %% [markdown]
# The mean change falls to {glue:text}`your_data_careless_change:.3f`: most of the effect has vanished.
# The audit does notice that hours differ between the groups for no reason that the graph gives. It
# cannot tell *why* they differ, nor whether a lender may fairly count it. Those are your judgements,
# and the report prints your graph so that others can dispute it. {ref}`ch-wrong_graph` shows mistakes
# that leave no trace at all.
#
# ## Conclusions
#
# - A table, a group and an outcome are enough for a report. The model adds twins, and a graph makes
#   them causal.
# - A model that never reads the group can still treat a person and her twin differently.
# - Read the notes before the numbers. They say what was left out, merged or assumed.
# - The report measures differences. It does not establish that one is unlawful, or that a model with
#   none is fair, and treating sex or race as a cause that can be switched is itself contested
#   {footcite:p}`kohlerhausmann2019`.
#
# ## Exercises
#
# **Exercise 1.** The lender argues that hours worked are a legitimate reason for a different decision.
# Declare `hours` a *resolving* variable {footcite:p}`kilbertus2017`, which twins keep. Which result
# above should the mean change now match?

# %% tags=["solution", "hide-cell"]
resolved = audit(applicants, **loans, resolving=["hours"], n_resamples=0)
print(f"Mean change: {resolved.decomposition.sum(axis=1).item():.3f}")

# %% tags=["remove-input"]
claim(
    abs(resolved.decomposition.sum(axis=1).item() - found) < 0.005,
    "It matches the careless graph.",
)

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# It matches the graph with the forgotten arrow, since in both the twin keeps her hours. The meaning
# differs. One graph denies that sex affects hours. The other admits it, and records in the report's
# settings that the effect was accepted.
# ```
#
# **Exercise 2.** The lender will not share the scorecard, only its scores. Which findings survive?

# %% tags=["solution", "hide-cell"]
scored = applicants.assign(score=scorecard(applicants))
partial = audit(scored, **loans | {"model": None}, scores="score")
for finding in partial.findings:
    print(fill(finding.headline))

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# Those about groups survive unchanged, and those about twins are gone. You can show that women are
# approved less often, but not what any woman's score would have been.
# ```
#
# **Exercise 3.** Real lenders learn who repaid only for the loans that they granted. If your file
# holds just those applicants, which findings can you still trust?
#
# ```{admonition} Solution
# :class: dropdown
# None, as a statement about all applicants. Everyone in the file was approved, so the gap in decisions
# is hidden, and the error rates leave out everyone who was wrongly refused. The twins are learnt from
# a selected population too. The gap in decisions and the change of score need no outcome, so they can
# be measured on a file of all applicants with {ref}`the library's functions <api>`.
# ```
#
# ## References
#
# ```{footbibliography}
# ```

# %% tags=["remove-cell"]
folder.cleanup()
