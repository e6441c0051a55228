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
threshold = None
ignore = None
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
# You need a table with one row for each person, a column that gives their group, and a column that
# says what really happened. The rest is optional, and each part buys something.
#
# | You also supply | The audit gives |
# |:--|:--|
# | Nothing | Everything below, for the book's two baseline models, judged on held-out rows |
# | A column of scores or decisions | Each group's rates and impact ratio, the gaps, and calibration |
# | The model itself | Also twins, the decisions that flip, and where the change comes from |
# | The order in which columns are settled | Twins that change only what the group can cause |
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
command = f"""fairtwin audit loans.csv --sensitive white --reference 1
    --outcome approve --model lender.skops --threshold 0.8 --welcome
    --tiers '{order}'
    --trust sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor
    --resamples {n_resamples} --seed {seed} --out report.html"""
done = subprocess.run(
    [sys.executable, "-m", *shlex.split(command)],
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
    "random_state": seed,
}
result = audit(loans, **question, n_resamples=n_resamples)
result

# %% tags=["remove-input"]
impact, shares = result.impact.iloc[0], result.flip_shares.iloc[0]
record("boston_rows", len(loans))
record("boston_columns", loans.shape[1])
record("boston_gaps", loans[reads].isna().any(axis=1).sum())
for name in ("estimate", "low", "high"):
    record(f"boston_impact_{name}", impact[name])
for name in ("flipped", "placebo"):
    record(f"boston_{name}", shares[name])
claim(result.settings["rows_used"] == len(loans), "every row is kept")
claim(
    result.summary["model"].how_much in " ".join(done.stdout.split()),
    "the command and the call agree",
)
claim(impact["high"] < 0.8, "the ratio is below four fifths")
claim(
    set(result.decomposition.iloc[0].nlargest(2).index)
    == {"cons", "loanprc"},
    "credit history and the loan's share carry most",
)

# %% [markdown]
# Every row is kept. Black and Hispanic applicants are accepted
# {glue:text}`boston_impact_estimate:.2f` times as often as White ones, with a 95% confidence
# interval of {glue:text}`boston_impact_low:.2f` to {glue:text}`boston_impact_high:.2f`. That is the
# *impact ratio*, the usual measure of *disparate impact*, and it is below
# {ref}`four fifths <guide-law>`. The decision would change for {glue:text}`boston_flipped:.0%` of
# them, against {glue:text}`boston_placebo:.0%` between groups dealt at random. The largest parts
# come through credit history and the size of the loan.
#
# The model was trained on these very rows, so its error rates flatter it. And its outcome is the
# lenders' decision, not repayment. It may be accurate precisely by copying their bias.
#
# ## One applicant
#
# Take the first applicant in the file who is not White and whom the model refuses. From the
# command, `--explain` takes the number of the row.

# %%
refused = lender.predict_proba(loans[reads])[:, 1] <= 0.8
row = loans.index[refused & (loans["white"] == 0)][0]
answer = result.explain(row, n_resamples=n_resamples)
print(answer)

# %% tags=["hide-input"]
show_figure(
    answer.plot(),
    "fig-your-data-applicant",
    "One applicant: the twins' scores, the steps that lead to them, and how the answer hangs on ranks being kept.",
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
# The rest of this page is a template. As published, it audits the book's two baseline models on a
# sample of Adult, by race. To audit a file of your own instead, name it and its columns:
#
# ```bash
# make chapter NAME=your_data PARAMS="file=staff.xlsx sensitive=gender \
#     reference=Man outcome=promoted positive=yes tiers=age,gender<team<grade"
# ```
#
# You can also set `graph`, `model`, `scores`, `weights`, `threshold`, `ignore`, `drop_missing`,
# `encoding`, `sheet` and `decimal`, which mean what they do for {ref}`the command <guide-command>`.
# Nothing leaves your machine.

# %% tags=["hide-input"]
if file:
    if not (sensitive and reference and outcome):
        raise ValueError(
            "With a file of your own, also set sensitive, reference and outcome."
        )
    layout = {"sheet": sheet or None, "decimal": decimal or None}
    data = read_table(
        file, expect=[sensitive, outcome], encoding=encoding, **layout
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
    outcome=outcome,
    positive=positive or None,
    model=load_model(model) if model else None,
    scores=scores or None,
    graph=graph or (CausalGraph.from_tiers(tiers) if tiers else None),
    weights=weights or None,
    threshold=threshold,
    ignore=ignore or (),
    drop_missing=drop_missing,
    n_resamples=n_resamples,
    random_state=seed,
)
yours

# %% [markdown]
# The report's tables are pandas frames on the result, and `to_json()` holds them all. `gaps` gives
# the widest difference between two groups in each measure ({numref}`tab-your-data-gaps`), among the
# {glue:text}`your_data_rows:,.0f` people judged.

# %% tags=["hide-input"]
show_table(
    yours.gaps.rename(
        index=lambda name: name.replace("_", " ").replace("ized", "ised"),
        level="gap",
    ),
    "tab-your-data-gaps",
    "Gaps between the groups, with 95% intervals.",
)
record("your_data_rows", yours.settings["rows_judged"])

# %% [markdown]
# A gap does not say where it comes from. `decomposition` splits the mean change from a person's
# score to their twin's into a direct effect and one term for each column that moves. A term belongs
# to the column that the model *reads*.

# %% tags=["hide-input"]
if yours.method is None:
    print("Only scores were given, so there are no twins.")
else:
    show_table(
        yours.decomposition.T.rename_axis("Term"),
        "tab-your-data-sources",
        "The mean change of score for each moved group, by where it comes from.",
        "{:+z.3f}",
    )

# %% [markdown]
# ## Conclusions
#
# - A table, a group and an outcome are enough for a report. The model adds twins, and tiers make
#   them causal.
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
resolved = audit(
    loans, **question, resolving=["cons", "pubrec"], n_resamples=0
)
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
# outcome, so they can be measured on a file of all applicants with
# {ref}`the library's functions <guide-analysis>`.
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
