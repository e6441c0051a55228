# %% [markdown]
# (ch-your_data)=
# # Audit your own data
#
# A lender's model never reads an applicant's race. Someone is refused a mortgage, and asks whether
# a White applicant in her place would have been. You have a spreadsheet of applications, the model,
# and a meeting this afternoon. This chapter takes you from the spreadsheet to a report that you can
# hand over.
#
# ```{admonition} Objectives
# :class: tip
# - Run a bias audit on a real table as it comes, with one command.
# - Read the report's summary, its disparate impact ratio, and one applicant's explanation.
# - Use this page as a template for another table or attribute.
#
# It helps to have met twins in {ref}`ch-sequential_transport`, and group rates in
# {ref}`ch-disaggregated_metrics`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_rows = 12000
n_resamples = 30
file = ""
sensitive = ""
reference = ""
outcome = ""
positive = ""
tiers = ""
graph = ""
model = ""
scores = ""
weights = ""
exposure = ""
clusters = ""
by = ""
threshold = None
welcome = None
kinds = None
ignore = None
missing = None
drop_missing = False
encoding = "utf-8"
sheet = ""
decimal = ""

# %% tags=["hide-input"]
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import skops.io
from sklearn.ensemble import HistGradientBoostingClassifier

from fairtwin import CausalGraph, audit
from fairtwin.chapter import claim, record, show_figure, show_table
from fairtwin.datasets import load_adult, load_table
from fairtwin.files import load_model, read_table

# %% [markdown]
# ## What you need
#
# You need a table with one row for each person, a column that gives their group, and something to
# audit. The audit reports on what you bring, and fits no model of its own.
#
# | You supply | The audit gives |
# |:--|:--|
# | A column of decisions | Each group's rate, and its ratio to the highest |
# | A column of pay, or any other amount | The mean and median gaps, and who is in each quarter |
# | A model, or a column of its scores | The gaps in its decisions and, with an outcome, in its errors |
# | The order in which columns are settled | Also where the gap comes from and, with a model, twins |
#
# A twin is not in your file, so only the model can score her.
#
# ## A table as it comes
#
# Our table holds {glue:text}`boston_rows:,.0f` mortgage applications from Boston
# {footcite:p}`munnell1996`, in {glue:text}`boston_columns:.0f` columns. It is as untidy as most.
# Race is spread over three dummy columns, `white`, `black` and `hispan`. The outcome `approve` has
# a mirror, `reject`. And {glue:text}`boston_gaps:.0f` rows lack a value that the model reads. We
# mend none of it.
#
# We have no lender's model, so we train a boosted one to imitate the lenders' decisions. It reads
# these columns, which we list in *tiers*: the order in which they are settled in a life.
#
# | Tier | Columns |
# |:--|:--|
# | Birth | `white`, which the model does not read; `male` |
# | Schooling and family | `sch`, over twelve years of it; `married`; `dep`, the dependants |
# | Work | `self`, if self-employed; `appinc`, the income |
# | Credit history | `cons`, a grade for consumer credit; `pubrec`, a bankruptcy on record |
# | The loan | `loanprc`, its share of the price; `obrat`, debt payments as a share of income |

# %%
loans = load_table("boston")
order = "white,male < sch,married,dep < self,appinc < cons,pubrec < loanprc,obrat"
reads = order.replace(" < ", ",").split(",")[1:]
lender = HistGradientBoostingClassifier(
    max_depth=3, learning_rate=0.05, min_samples_leaf=30, random_state=seed
).fit(loans[reads], loans["approve"])

folder = TemporaryDirectory()
loans.to_csv(Path(folder.name, "loans.csv"), index=False)
skops.io.dump(lender, Path(folder.name, "lender.skops"))

# %% [markdown]
# ## One command
#
# The command names the group, the outcome, the model and the tiers. Most applications were
# approved, so we suppose that the lender accepts a score above 0.8. An approval is *welcome*, which
# tells the report who is worse off. skops opens only the types that we vouch for, hence `--trust`.

# %%
command = r"""fairtwin audit loans.csv --sensitive white --reference 1 \
    --outcome approve --model lender.skops --threshold 0.8 --welcome \
    --tiers 'white,male < sch,married,dep < self,appinc < cons,pubrec < loanprc,obrat' \
    --trust sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor \
    --out report.html"""
done = subprocess.run(
    [sys.executable, "-m", *shlex.split(command.replace("\\\n", ""))],
    cwd=folder.name,
    capture_output=True,
    text=True,
    check=True,
)

# %% [markdown]
# That writes one file, which opens anywhere and lists nobody's row. In Python the same audit is one
# call, and shows itself as the same report. Start with its summary; {ref}`guide-report` explains
# the rest.


# %%
question = {
    "sensitive": "white",
    "reference": 1,
    "outcome": "approve",
    "model": lender,
    "threshold": 0.8,
    "welcome": True,
    "graph": CausalGraph.from_tiers(order),
}
result = audit(loans, **question)
result

# %% tags=["remove-input"]
impact, parts = result.impact.loc["model", "white = 0"], result.split
record("boston_rows", len(loans))
record("boston_columns", loans.shape[1])
record("boston_gaps", loans[reads].isna().any(axis=1).sum())
for name in ("estimate", "low", "high"):
    record(f"boston_impact_{name}", impact[name])
record("boston_gap_points", 100 * parts.at["total", "estimate"])
record("boston_outcome_points", 100 * parts.at["total", "outcome"])
claim(result.settings["rows_used"] == len(loans), "every row is kept")
claim(
    result.summary["model"].how_much in " ".join(done.stdout.split()),
    "the command and the call agree",
)
claim(impact["high"] < 0.8, "the ratio is below four fifths")
claim(parts.at["direct", "estimate"] == 0, "the direct part is zero")
claim(
    set(parts.filter(like="through", axis=0)["share"].nlargest(2).index)
    == {"through cons, pubrec", "through loanprc, obrat"},
    "credit history and the loan carry most",
)

# %% [markdown]
# Every row is kept. Black and Hispanic applicants are accepted
# {glue:text}`boston_impact_estimate:.2f` times as often as White ones, with a 95% confidence
# interval of {glue:text}`boston_impact_low:.2f` to {glue:text}`boston_impact_high:.2f`. That is the
# *impact ratio*, the usual measure of *disparate impact*, and it is below
# {ref}`four fifths <guide-law>`.
#
# The gap is {glue:text}`boston_gap_points:.0f` percentage points, against
# {glue:text}`boston_outcome_points:.0f` in the lenders' own decisions. None of it is direct, since
# the model never reads race. The largest parts come through credit history and the loan.
#
# The model was trained on these very rows, so its error rates flatter it. And its outcome is the
# lenders' decision, not repayment. It may be accurate precisely by copying their bias.
#
# ## One applicant
#
# Take the first applicant in the file who is not White and whom the model refuses. From the
# command, `--explain` takes the row's number in a spreadsheet. That is two more than its label
# here, because pandas counts from 0 and leaves out the header.

# %%
refused = lender.predict_proba(loans[reads])[:, 1] <= 0.8
row = loans.index[refused & (loans["white"] == 0)][0]
answer = result.explain(row, n_resamples=n_resamples)
print(answer)

# %% tags=["hide-input"]
show_figure(
    answer.plot(),
    "fig-your-data-applicant",
    "The explanation for one applicant. Top: the scores of many possible twins, beside the "
    "applicant's own. Middle: how much each column adds on the way to the twins' mean score. "
    "Bottom: the probability that the twin gets another decision, as we weaken the assumption that "
    "the twin keeps the applicant's ranks.",
    alt="Three panels: a histogram of the twins' scores beside the applicant's own, a waterfall by column, and the probability of another decision against the rank correlation.",
)

# %% [markdown]
# {numref}`fig-your-data-applicant` shows the three doubts of {ref}`ch-how_sure`. A boosted model
# moves in jumps, and this table is small, so expect wide limits for one person even where the
# group's result is firm. `result.flips` lists everyone who might get another decision, most likely
# first. Those are the cases to review by hand.
#
# ## Another table, or another attribute
#
# The rest of this page is a template. As published, it audits the recorded incomes in a sample of
# Adult, by race. To audit a file of your own instead, name it and its columns:
#
# ```bash
# make chapter NAME=your_data PARAMS="file=staff.xlsx sensitive=gender \
#     reference=Man outcome=promoted positive=yes tiers=age,gender<team<grade"
# ```
#
# You can also set `graph`, `model`, `scores`, `weights`, `exposure`, `clusters`, `by`, `threshold`,
# `welcome`, `kinds`, `ignore`, `missing`, `drop_missing`, `encoding`, `sheet` and `decimal`, which
# mean what they do for {ref}`the command <guide-command>`.
# Nothing leaves your machine.

# %% tags=["hide-input"]
if file:
    if not (sensitive and reference):
        raise ValueError(
            "With a file of your own, set sensitive and reference."
        )
    data = read_table(
        file,
        expect=[sensitive],
        encoding=encoding,
        sheet=sheet or None,
        decimal=decimal or None,
        missing=missing or (),
    )
else:
    data = load_adult().frame.sample(n_rows, random_state=seed)
    sensitive, reference = sensitive or "race", reference or "White"
    outcome = outcome or "income"
    tiers = tiers or (
        "age,sex,native_country,race < marital_status < education_num"
        " < workclass,occupation,hours_per_week"
    )

# %%
yours = audit(
    data,
    sensitive=sensitive,
    reference=reference,
    outcome=outcome or None,
    pos_label=positive or None,
    model=load_model(model) if model else None,
    scores=scores or None,
    graph=graph or (CausalGraph.from_tiers(tiers) if tiers else None),
    sample_weight=weights or None,
    exposure=exposure or None,
    clusters=clusters or None,
    by=by or None,
    threshold=threshold,
    welcome=welcome,
    kinds=kinds,
    ignore=ignore or (),
    drop_missing=drop_missing,
    random_state=seed,
)
yours

# %% [markdown]
# The report's tables are pandas frames on the result, and `to_json()` holds them all. Every
# sentence is read from `comparisons`. {numref}`tab-your-data-gaps` takes from it each group's gap
# to the reference group, among {glue:text}`your_data_rows:,.0f` people.

# %% tags=["hide-input"]
measure = yours.comparisons.index[0][0]
reference_group = yours.settings["reference_group"]
gaps = yours.comparisons.xs(measure).xs(reference_group, level="other")
show_table(
    gaps[["difference", "low", "high"]],
    "tab-your-data-gaps",
    "Each group's rate or mean, less that of the reference group. Low and high are the ends of 95% "
    "confidence intervals, widened so that they hold for all pairs of groups at once.",
)
record("your_data_rows", yours.settings["rows_used"])

# %% [markdown]
# A gap does not say where it comes from. `split` divides the gap that the summary names into its
# direct, indirect and spurious parts, and the indirect part into its paths.

# %% tags=["hide-input"]
if yours.split.empty:
    print("Without tiers or a graph, the gap is not split.")
else:
    show_table(
        yours.split[["estimate", "low", "high", "share"]],
        "tab-your-data-sources",
        "The gap, split into the direct effect of the group, its indirect effect through other columns, "
        "and a spurious part that the group does not cause. The rows that start with *through* split "
        "the indirect effect. Each has a 95% confidence interval, and its share of the total.",
        "{:z.3f}",
    )

# %% [markdown]
# ## Conclusions
#
# - A group and a column of decisions or pay are enough for a report. Tiers say where the gap comes
#   from, and the model adds twins.
# - A model that never reads the group can still treat a person and her twin differently.
# - Read the report's notes before its numbers. They say what was left out, merged or assumed.
# - The report measures differences. It does not establish that one is unlawful, or that a model
#   with none is fair, and treating sex or race as a cause that can be switched is itself contested
#   {footcite:p}`kohlerhausmann2019`.
#
# ## Exercises
#
# **Exercise 1.** The Boston lender argues that credit history is a legitimate reason for a
# different decision. Declare its two columns *resolving* variables {footcite:p}`kilbertus2017`,
# which twins keep. What changes?

# %% tags=["solution", "hide-cell"]
resolved = audit(loans, **question, resolving=["cons", "pubrec"])
before, after = (
    each.decomposition.sum(axis=1).item() for each in (result, resolved)
)
print(f"Mean change: {before:.2f} before, {after:.2f} after.")

# %% tags=["remove-input"]
record("boston_change", before)
record("boston_resolved", after)
claim(0 < after < before, "resolving shrinks the change")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# The mean change from a person's score to their twin's falls from {glue:text}`boston_change:.2f` to
# {glue:text}`boston_resolved:.2f`. The impact ratio stays as it was, since it compares real people.
# ```
#
# **Exercise 2.** The lender will not share the model, only its scores. Which findings survive?
#
# ```{admonition} Solution
# :class: dropdown
# Those about groups survive unchanged, and those about twins are gone. You can show that one group
# is accepted less often, but not what anyone's score would have been. Pass the column as `scores`.
# ```
#
# **Exercise 3.** Real lenders learn who repaid only for the loans that they granted. If your file
# holds just those applicants, which findings can you still trust?
#
# ```{admonition} Solution
# :class: dropdown
# None, as a statement about all applicants. Everyone in the file was approved, so the gap in
# decisions is hidden, and the error rates leave out everyone who was wrongly refused. The twins are
# learnt from a selected population too. The gap in decisions and the change of score need no
# outcome, so audit a file of all applicants, and leave the outcome blank where it is unknown.
# ```
#
# ## Further reading
#
# {footcite:t}`munnell1996` analyse the lenders' own decisions. {footcite:t}`feldman2015` connect
# the impact ratio with how well the group can be predicted from the other columns.
#
# ```{footbibliography}
# ```

# %% tags=["remove-cell"]
folder.cleanup()
