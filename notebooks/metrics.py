# %% [markdown]
# (ch-metrics)=
# # Counterfactual fairness metrics
#
# We know what happens to student 501. A dean or a regulator will want to know about all the
# students, in a few numbers, and whether those numbers depend on how the twins were made.
#
# ```{admonition} Objectives
# :class: tip
# - Define the counterfactual metrics, and compute them by hand.
# - Compare the four methods, for the group and for each person.
# - Read our table beside the published one, and tell noise from disagreement.
# - Know how a metric can mislead.
#
# This chapter draws on all the earlier ones in this part.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_resamples = 100

# %% tags=["hide-input"]
import warnings

import matplotlib.pyplot as plt
import numpy as np

from fairtwin import FairAdapt, Naive, OptimalTransport, SequentialTransport
from fairtwin.analysis import counterfactual_intervals
from fairtwin.chapter import (
    beside_published,
    claim,
    law_school,
    record,
    score_all,
    show_figure,
    show_methods,
    show_table,
    titled,
)
from fairtwin.metrics import (
    UndefinedMetricWarning,
    counterfactual_metrics,
    counterfactual_table,
)
from fairtwin.plots import METHOD_NAMES, PALETTE
from fairtwin.replication import published_table

law, train, test, models, black, white, _ = law_school(seed)
# Some rates are zero here, and the text explains the ratios that divide by them.
warnings.filterwarnings(
    "ignore",
    ".*(class_balance_fpr|equal_treatment)",
    UndefinedMetricWarning,
)

# %% [markdown]
# ## Four methods, one picture
#
# We fit each method on the training students, and score the twins of the Black test students.

# %%
groups = {"sensitive": "race", "reference": "White"}
causal = {"graph": law.graph, "outcome": law.outcome, "random_state": seed}
methods = {
    "naive": Naive(**groups),
    "optimal_transport": OptimalTransport(**groups),
    "fairadapt": FairAdapt(**groups, **causal),
    "sequential_transport": SequentialTransport(**groups, **causal),
}
scores = score_all(models, test.X)
twin_scores = {
    name: score_all(models, method.fit(train.X).transform(black))
    for name, method in methods.items()
}

# %% tags=["hide-input"]
show_methods(
    scores,
    twin_scores,
    ("Black", "White"),
    "fig-metrics-densities",
    "The distribution of scores of the Black test students (top row) and of their twins under each "
    "method. Three methods give twins who score like the White students (dashed); the naive one "
    "does not.",
    alt="Five stacked densities for each model. The factual and naive ones lie "
    "left of the White students' dashed curve. The other three match it.",
)

# %% [markdown]
# The metrics put numbers on {numref}`fig-metrics-densities`.
#
# ## The metrics
#
# Each metric compares the moved group with *its own twins*, and not with another real group. The
# definitions are those of {footcite:t}`fernandesmachado2024`.
#
# **Counterfactual demographic parity** is the mean change in score over the $n_0$ people who move:
#
# $$
# \frac{1}{n_0} \sum_i \big( m(1, x_i^\star) - m(0, x_i) \big).
# $$ (eq-metrics-parity)
#
# The others concern decisions, and whether they were right. Among people who did succeed, the share
# accepted is the *true positive rate*, TPR, and the share refused is the *false negative rate*,
# $\mathrm{FNR} = 1 - \mathrm{TPR}$. Among people who did not, the share accepted is the *false
# positive rate*, FPR. A star marks a rate computed from the twins' decisions and the people's own
# outcomes.
#
# | Metric | Definition | If nothing changes |
# |:--|:--|--:|
# | Equal opportunity | $\mathrm{TPR}^\star - \mathrm{TPR}$ | 0 |
# | Class balance (FPR) | $\mathrm{FPR}^\star / \mathrm{FPR}$ | 1 |
# | Class balance (FNR) | $\mathrm{FNR}^\star / \mathrm{FNR}$ | 1 |
# | Equal treatment | $\dfrac{\mathrm{FPR}^\star}{\mathrm{FNR}^\star} - \dfrac{\mathrm{FPR}}{\mathrm{FNR}}$ | 0 |
#
# Equal opportunity asks how many more of the students who succeeded would have been accepted, had
# they been White. Class balance asks by what factor each kind of mistake would grow. Equal
# treatment asks whether the model's mistakes would shift from wrong refusals towards wrong
# acceptances.
#
# We add three simpler metrics. The **mean absolute change** is the mean size of the change in
# score, whatever its sign. A decision is **flipped** if the twin gets the other one, and we report
# the share flipped to an acceptance and the share flipped to a refusal.
#
# Try them on eight invented people. Four succeeded, and the model accepts two of them but three of
# their twins, so equal opportunity should be $3/4 - 2/4$. Of the four who did not succeed, it
# accepts one, and two twins, so the false positive rate should double.

# %%
outcome = [1, 1, 1, 1, 0, 0, 0, 0]
own = [0.8, 0.6, 0.4, 0.2, 0.6, 0.4, 0.3, 0.1]
twin = [0.9, 0.7, 0.6, 0.4, 0.7, 0.6, 0.4, 0.1]
toy = counterfactual_metrics(outcome, own, twin)
print(f"Equal opportunity: {toy['equal_opportunity']}")
print(f"Class balance (FPR): {toy['class_balance_fpr']}")

# %% tags=["remove-input"]
claim(
    np.allclose(toy.iloc[:5], [1 / 8, 1 / 4, 2, 1 / 2, 2 - 1 / 2]),
    "the library agrees with the metrics by hand",
)

# %% [markdown]
# ## The full table
#
# `counterfactual_table` computes every metric under every method. Its first and last columns give
# the rates of the two real groups, for comparison. In the text we quote the column for sequential
# transport.

# %%
tables = {
    model: counterfactual_table(
        test.y,
        scores[model],
        {name: each[model] for name, each in twin_scores.items()},
    )
    for model in models
}

# %% tags=["hide-input"]
for model, table in tables.items():
    show_table(
        titled(table.drop("n")),
        f"tab-metrics-{model}",
        f"Counterfactual metrics of the {model} model, by twin method. *Factual* is the {len(black)} "
        f"Black test students as they are, and *Reference* the {len(white):,} White ones. TPR, FPR and "
        "FNR are the true positive, false positive and false negative rates. The rows below FPR compare "
        "the Black students with their twins.",
        "{:.2f}",
    )

# %% tags=["remove-input"]
moving = ["optimal_transport", "fairadapt", "sequential_transport"]
for model, table in tables.items():
    for name in methods:
        record(
            f"{model}_{name}_parity", table.loc["demographic_parity", name]
        )
    ours = table["sequential_transport"]
    record(f"{model}_flipped", ours["flipped_to_positive"])
    record(f"{model}_twin_tpr", ours["tpr"])
    record(f"{model}_twin_fpr", ours["fpr"])
    claim(
        np.ptp(table.loc["demographic_parity", moving]) < 0.015,
        f"three methods agree on the {model} model",
    )
    claim(
        table.loc["flipped_to_negative"].max() < 0.005,
        f"no {model} decision flips to a refusal",
    )

# %% tags=["remove-input"]
record("unaware_tpr", tables["unaware"].loc["tpr", "factual"])
record("unaware_fpr", tables["unaware"].loc["fpr", "factual"])
parities = [
    table.loc["demographic_parity", moving].mean()
    for table in tables.values()
]
claim(
    0.4 < parities[1] / parities[0] < 0.6, "deleting race halves the change"
)
record("positives", test.y[black.index].sum())
claim(
    tables["aware"].loc["fpr", "factual"] == 0,
    "the aware model's false positive rate is zero",
)

# %% tags=["remove-input"]
plain = scores["unaware"].to_frame().eval("accepted = unaware > 0.5")
plain = plain.loc[white.index].mean() - plain.loc[black.index].mean()
record("unaware_gap", plain["unaware"])
record("unaware_accept_gap", plain["accepted"])
causal = tables["unaware"]["sequential_transport"]
claim(
    abs(plain["unaware"] - causal["demographic_parity"]) < 0.015
    and abs(plain["accepted"] - causal["flipped_to_positive"]) < 0.05,
    "the counterfactual figures are the plain gaps",
)

# %% [markdown]
# **The aware model** ({numref}`tab-metrics-aware`) accepts no Black student, and
# {glue:text}`aware_flipped:.0%` of their twins. Demographic parity is
# {glue:text}`aware_sequential_transport_parity:.2f`, of which the naive method finds
# {glue:text}`aware_naive_parity:.2f`. One row is undefined, because it would divide by a false
# positive rate of zero.
#
# **The unaware model** ({numref}`tab-metrics-unaware`) looks perfect in the naive column, and in no
# other. Of the Black students who did succeed it accepts {glue:text}`unaware_tpr:.0%`, against
# {glue:text}`unaware_twin_tpr:.0%` of their twins.
#
# The twins' false positive rate jumps as well, from {glue:text}`unaware_fpr:.0%` to
# {glue:text}`unaware_twin_fpr:.0%`, about as high as their true positive rate. But a twin is judged
# against the *real* student's outcome, although by our own graph the twin's first year would have
# gone differently too. Starred rates say how decisions would shift among those who did and did not
# succeed. They do not measure how accurate the model would be.
#
# ## What twins add, and what they do not
#
# Under the unaware model the mean change is {glue:text}`unaware_sequential_transport_parity:.2f`,
# and the plain gap between the groups' mean scores {glue:text}`unaware_gap:.2f`. The share flipped,
# {glue:text}`unaware_flipped:.0%`, is likewise close to the gap in acceptance,
# {glue:text}`unaware_accept_gap:.0%`.
#
# Every input of these models descends from race, so the twins are distributed like the White
# students. **Here twins add nothing to the group's figures.** Giving each Black student a random
# White student as her twin would give the same mean change. The mean change differs from the plain
# gap only when the groups also differ in something that race does not cause, such as age in
# {ref}`ch-compas`. What twins add here is who is affected, by how much, and through which input.
#
# ## Do the methods agree about people?
#
# Three methods agree about the mean change. {numref}`fig-metrics-agreement` compares them student
# by student.

# %% tags=["hide-input"]
ours = twin_scores["sequential_transport"]["unaware"]
fig, panels = plt.subplots(1, 3, sharey=True, figsize=(6.8, 2.7))
agree = {}
for ax, name in zip(panels, methods, strict=False):
    theirs = twin_scores[name]["unaware"]
    agree[name] = ((ours > 0.5) == (theirs > 0.5)).mean()
    ax.axline((0, 0), slope=1, color=PALETTE["ink"], lw=0.6)
    ax.scatter(theirs, ours, 7, PALETTE[name], alpha=0.6, lw=0)
    ax.set(
        xlabel=METHOD_NAMES[name],
        xlim=(0.05, 0.85),
        ylim=(0.05, 0.85),
        aspect=1,
    )
panels[0].set_ylabel("Sequential transport")
show_figure(
    fig,
    "fig-metrics-agreement",
    "Optimal transport and fairadapt give each student's twin nearly the same score as sequential "
    "transport does, and the naive method a lower one. A dot is one Black test student, under the "
    "unaware model. On the diagonal, the two methods agree.",
    alt="Three scatters. Against the naive method the points lie well above the "
    "diagonal. Against optimal transport and fairadapt they hug it.",
)

# %% tags=["remove-input"]
record("agree_transport", agree["optimal_transport"])
record("agree_fairadapt", agree["fairadapt"])
claim(
    min(agree["optimal_transport"], agree["fairadapt"]) > 0.9,
    "the three methods mostly decide alike",
)

# %% [markdown]
# Sequential transport leads to the same decision as optimal transport for
# {glue:text}`agree_transport:.0%` of the twins, and as fairadapt for
# {glue:text}`agree_fairadapt:.0%`. With two weakly related marks, there is little room to disagree.
# In {ref}`ch-adult` there is more.
#
# ## Beside the published table
#
# {numref}`tab-metrics-published-aware` and {numref}`tab-metrics-published-unaware` put our figures
# above those of Table 12.1 in the companion book of {footcite:t}`fernandesmachado2024`.

# %% tags=["hide-input"]
for model, table in tables.items():
    show_table(
        beside_published(table, "law", model),
        f"tab-metrics-published-{model}",
        f"Counterfactual metrics of the {model} model, on our test students (*here*) and as published "
        "(*printed*). *Factual* is the Black students as they are, and *Reference* the White students. "
        "The columns between are the twins under each method.",
        "{:.2f}",
    )

# %% [markdown]
# We reach the same conclusions, but our figures differ somewhat. There are three reasons.
#
# **Other rows.** The published models were trained on a sample drawn with replacement, and judged
# on all the students.
#
# **Chance.** Only {glue:text}`positives:.0f` Black students in our test set succeeded, so one
# student moves a true positive rate by nearly two points.

# %%
intervals = counterfactual_intervals(
    methods["sequential_transport"],
    models["aware"],
    test.X,
    test.y,
    n_resamples=n_resamples,
    random_state=seed,
)

# %% tags=["hide-input"]
published = published_table("law", "aware")["sequential_transport"]
compared = (
    intervals.drop(columns="placebo").assign(published=published).dropna()
)
show_table(
    titled(compared).rename(columns=str.capitalize),
    "tab-metrics-intervals",
    "Counterfactual metrics of the aware model under sequential transport: our estimates, the ends "
    "of their 95% confidence intervals, and the published figures.",
    "{:.2f}",
)

# %% tags=["remove-input"]
width = intervals["high"] - intervals["low"]
record("parity_width", width["demographic_parity"])
record("opportunity_width", width["equal_opportunity"])
claim(
    width["equal_opportunity"] > 5 * width["demographic_parity"],
    "rates are far less certain than the mean change",
)
claim(
    width["equal_treatment"] > 0.7, "equal treatment is barely pinned down"
)

# %% [markdown]
# In {numref}`tab-metrics-intervals` the interval for demographic parity is
# {glue:text}`parity_width:.2f` wide, and that for equal opportunity
# {glue:text}`opportunity_width:.2f`. Most of our differences from the published figures are no
# larger than this sampling error, though some published figures lie just outside our intervals.
#
# **Other estimators.** The published fairadapt and sequential columns come from R packages that
# estimate the ranks in other ways. {ref}`ch-replication` redoes the printed cells one by one.
#
# ## When a zero means nothing
#
# Demographic parity is a mean, and gains can cancel losses. Consider a model that is built to pass
# this metric while being unfair. It takes the unaware score, and gives Black students a bonus that
# on average equals the mean change. But those with above-average grades get 0.3 more than the rest.

# %%
fair_looking = (
    scores.loc[black.index, "unaware"] + (ours - scores["unaware"]).mean()
)
favoured = black["UGPA"] > black["UGPA"].mean()
fair_looking += 0.3 * (favoured - favoured.mean())
gamed = counterfactual_metrics(test.y[black.index], fair_looking, ours)
print(f"Demographic parity:   {gamed['demographic_parity']:z.2f}")
print(f"Mean absolute change: {gamed['mean_absolute_change']:.2f}")

# %% tags=["remove-input"]
record(
    "gamed_flips",
    gamed[["flipped_to_positive", "flipped_to_negative"]].sum(),
)
claim(
    abs(gamed["demographic_parity"]) < 1e-9
    and gamed["mean_absolute_change"] > 0.1,
    "gains cancel losses",
)

# %% [markdown]
# Parity is perfect, and yet race decides the fate of {glue:text}`gamed_flips:.0%` of these
# students. Counterfactual fairness is a promise to each person, so always read the mean absolute
# change and the flips beside the mean.
#
# ```{admonition} In formal terms
# :class: note
# {eq}`eq-metrics-parity` estimates $E[m(1, X^\star) - m(0, X) \mid S = 0]$, the total effect of $S$
# on the score in the moved group. It is identified given the graph, no unobserved confounder and
# overlap. The mean absolute change, the flips and the starred rates also need rank preservation. A
# zero mean is necessary for counterfactual fairness, {eq}`eq-cf-definition`, and not sufficient.
# ```
#
# ## Conclusions
#
# - Under every method that lets the marks move, both models are far from counterfactually fair.
#   Deleting race halves the mean change in score.
# - Those three methods agree, for the group and for most students, and our conclusions are the
#   published ones. But they share their {ref}`assumptions <sec-data-assumptions>`, so agreement is
#   no proof.
# - Metrics of scores are steady. Metrics of decisions rest on a threshold and on few people, and
#   ratios of them can be wild or undefined.
# - No metric says how much change is too much, or what should be done about it.
#
# ## Exercises
#
# **Exercise 1.** Which of demographic parity and the share of flipped decisions depends on the
# threshold? Try 0.3, 0.5 and 0.7 on the unaware model.

# %% tags=["solution", "hide-cell"]
truth, factual = test.y[black.index], scores.loc[black.index, "unaware"]
for threshold in [0.3, 0.5, 0.7]:
    found = counterfactual_metrics(truth, factual, ours, threshold)
    parity, flipped = found[["demographic_parity", "flipped_to_positive"]]
    print(f"At {threshold}: parity {parity:.2f}, flipped {flipped:.0%}")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# Only the share of flips does. If the threshold is so high that almost no student and no twin
# passes it, almost no decision flips.
# ```
#
# **Exercise 2.** Design a score from `UGPA`, `LSAT` and race that is counterfactually fair for
# every student, and not constant.
#
# ```{admonition} Solution
# :class: dropdown
# Use only the ranks $u_1$ and $u_2$ of {eq}`eq-fairadapt-walk`, which a student shares with her
# twin. Scoring each person's twin in the reference group, as in {numref}`tab-fairadapt-repair`, is
# one such score. Such a score must read race, in order to undo the effect of race on the marks.
# ```
#
# ## Further reading
#
# {footcite:t}`kusner2017` define counterfactual fairness, and {footcite:t}`plecko2024` relate such
# measures to the plain gap.
#
# ```{footbibliography}
# ```
