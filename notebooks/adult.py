# %% [markdown]
# (ch-adult)=
# # Adult: sex and income
#
# The woman in row 8 of a national survey is 31 years old, unmarried, and works 50 hours a week in a
# profession. A lender's model guesses whether she earns more than 50,000 dollars a year. *What
# would it guess, had she been a man?*
#
# The law students had two marks, both numbers. She has seven features, and they are of awkward
# kinds. Her age should not change. Her occupation is a label (a *categorical* variable), and labels
# have no order, so there is no rank to keep. And nearly half of all people work exactly 40 hours.
# Here the four methods part ways.
#
# ```{admonition} Objectives
# :class: tip
# - Build twins from numbers and labels together, and leave alone what sex cannot cause.
# - Compare the four methods with the published table.
# - Run sequential transport on all the rows, and find where the change in score comes from.
# - Check that twins are possible people, and repair the graph when they are not.
#
# This chapter applies the methods of the Law School part. It retraces Chapter 13 of
# {footcite:t}`fernandesmachado2024`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_resamples = 100

# %% tags=["hide-input"]
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from fairtwin import FairAdapt, Naive, OptimalTransport, SequentialTransport
from fairtwin.analysis import (
    counterfactual_intervals,
    decompose,
    decompose_gap,
    diagnose,
    flip_probabilities,
)
from fairtwin.chapter import (
    COLUMN_NAMES,
    beside_published,
    claim,
    record,
    score_all,
    show_figure,
    show_methods,
    show_table,
)
from fairtwin.classifiers import fit_baselines
from fairtwin.datasets import load_adult
from fairtwin.metrics import counterfactual_table
from fairtwin.plots import (
    METHOD_NAMES,
    PALETTE,
    plot_counterfactual_intervals,
    plot_diagnostics,
    plot_gap,
    plot_graph,
    plot_scores_by_model,
)
from fairtwin.replication import published_table

# %% [markdown]
# ## The people
#
# The Adult data were drawn from the United States Census Bureau's Current Population Survey of 1994
# {footcite:p}`becker1996`. The outcome `income` is 1 above 50,000 dollars. We move women, and men
# are the reference group.
#
# The published analysis uses a sample of 2,000 people. We draw two samples of our own with the
# published number of people of each sex and income: one from the training rows to learn from, and
# one from the test rows to report on. Both leave out the handful of people in the armed forces,
# since a method cannot move a label that it has never seen.

# %%
adult = load_adult()
train, test = adult.split(random_state=seed)
published_counts = {
    ("Female", 0): 608,
    ("Female", 1): 54,
    ("Male", 0): 938,
    ("Male", 1): 400,
}


def sample(data):
    civilians = data.frame[data.frame["occupation"] != "Armed-Forces"]
    cells = civilians.groupby(["sex", "income"])
    parts = [
        rows.sample(published_counts[cell], random_state=seed)
        for cell, rows in cells
    ]
    return replace(data, frame=pd.concat(parts).sort_index())


seen, unseen = sample(train), sample(test)

# %% tags=["hide-input"]
counts = pd.concat(
    {
        "All rows": pd.crosstab(adult.X["sex"], adult.y),
        "Each sample": pd.crosstab(unseen.X["sex"], unseen.y),
    }
).set_axis(["Up to 50K", "Above 50K"], axis=1)
counts["Share above"] = counts["Above 50K"] / counts.sum(axis=1)
show_table(
    counts.rename_axis(["Rows", "sex"]),
    "tab-adult-counts",
    "The number of women and of men who earn up to, and above, 50,000 dollars a year: in the whole "
    "table, and in each of our two samples.",
    "{:.1%}",
)

# %% tags=["remove-input"]
record("people", len(adult.frame))
record("women_above", counts.loc[("All rows", "Female"), "Share above"])
record("men_above", counts.loc[("All rows", "Male"), "Share above"])
claim(8 in test.X.index, "the woman in row 8 is held out")
claim(
    0.4 < (adult.X["hours_per_week"] == 40).mean() < 0.5,
    "nearly half work 40 hours",
)

# %% [markdown]
# Of the {glue:text}`people:,.0f` people, {glue:text}`men_above:.0%` of the men earn above the line,
# and {glue:text}`women_above:.0%` of the women ({numref}`tab-adult-counts`). We take the causal
# graph of {footcite:t}`plecko2020`.

# %% tags=["hide-input"]
show_figure(
    plot_graph(adult.graph, sensitive="sex", outcome="income"),
    "fig-adult-graph",
    "The causal graph that we assume for Adult. An arrow to or from a frame stands for an arrow to "
    "or from each variable in it.",
    alt="Five layers, each pointing to all later ones: age, native country and sex; "
    "marital status; education; hours, occupation and work class; income.",
)

# %% [markdown]
# In {numref}`fig-adult-graph`, no arrow leads from sex to age or to native country, so a twin keeps
# both. Her marital status, level of education (`education_num`) and job may change. As with race,
# the arrows out of `sex` stand for all that followed from living as a woman or a man, and the same
# {ref}`assumptions <sec-data-assumptions>` apply.
#
# We fit an aware and an unaware logistic regression, and the four methods.

# %%
models = fit_baselines(seen.X, seen.y, sensitive="sex")
groups = {"sensitive": "sex", "reference": "Male"}
causal = {"graph": adult.graph, "outcome": "income", "random_state": seed}
methods = {
    "naive": Naive(**groups),
    "optimal_transport": OptimalTransport(**groups),
    "fairadapt": FairAdapt(**groups, **causal),
    "sequential_transport": SequentialTransport(**groups, **causal),
}
women, men = (rows for _, rows in unseen.X.groupby("sex"))
twins = {
    name: method.fit(seen.X).transform(women)
    for name, method in methods.items()
}

# %% tags=["hide-input"]
scores = score_all(models, unseen.X)
quality = pd.DataFrame(
    {
        "AUC": scores.apply(lambda score: roc_auc_score(unseen.y, score)),
        "Women's mean score": scores.loc[women.index].mean(),
        "Men's mean score": scores.loc[men.index].mean(),
    }
)
show_table(
    quality.rename_axis("Model"),
    "tab-adult-models",
    "The two models on the held-out sample. Leaving out sex (unaware) hardly changes the AUC, which "
    "measures how well a model ranks people, or the gap between the mean scores.",
)

# %% [markdown]
# These models predict far better than the law school's ({numref}`tab-adult-models`). And here,
# deleting the sensitive column hardly narrows the gap at all.
#
# ## A twin for a label
#
# "Married" is neither above nor below "not married", so there is no rank to keep. What we can
# estimate is the probability $p_0(k)$ of each label $k$ among women like her, and $p_1(k)$ among
# men like her twin, where *like* means having the same values of the variable's parents. The twins
# must end up with the probabilities $p_1$, so some women have to change their label. Many rules
# would achieve that, and we take the one that **changes as few people as possible**:
#
# $$
# \Pr(\text{keep } k) = \min\Big(1, \frac{p_1(k)}{p_0(k)}\Big).
# $$ (eq-adult-label)
#
# So nobody leaves a label that is commoner among men. If a label is half as common among men, half
# of the women who hold it keep it. Those who leave go to the labels that are commoner among men, in
# proportion to how many more people each needs. We check this on many copies of the woman in row 8,
# each of which makes its own draw.

# %%
sequential, her = methods["sequential_transport"], adult.X.loc[[8]]
labels = list(sequential.columns_["marital_status"].levels)
single = labels.index("Not-Married")
p0, p1 = (
    sequential.law("marital_status", rows).probabilities[0, single]
    for rows in (her, her.assign(sex="Male"))
)
copies = sequential.transform(
    her.sample(10_000, replace=True, ignore_index=True)
)
stay = (copies["marital_status"] == "Not-Married").mean()
print(f"Unmarried: {p0:.0%} of women like her, {p1:.0%} of such men.")
print(f"The rule keeps {p1 / p0:.0%}. Of her copies, {stay:.0%} stay.")

# %% [markdown]
# So her twin is one draw among several, though she gets the same one each time. Data cannot confirm
# this rule: others that shuffle more people would fit as well.
#
# {numref}`tab-adult-twins` shows what each method makes of her.

# %% tags=["hide-input"]
versions = pd.concat(
    [her, *(method.transform(her) for method in methods.values())]
)
versions.index = ["Herself", *(METHOD_NAMES[name] for name in methods)]
her_scores = score_all(models, versions)
shown = versions.round(1).astype(str).replace(r"\.0$", "", regex=True)
show_table(
    shown.join(her_scores.add_suffix(" score")).T.rename_axis("Column"),
    "tab-adult-twins",
    "The woman in row 8, and her twin under each method.",
    "{:.2f}",
)

# %% [markdown]
# Optimal transport gives her a twin of another age, and a twin who is married scores far above one
# who is not. Read any single twin as one draw: under sequential transport, the unaware model
# accepts her twin with a probability of {glue:text}`her_chance:.0%`. {ref}`ch-how_sure` follows
# her.
#
# ## Four methods on the sample
#
# Now for all the women of the held-out sample.

# %%
twin_scores = {
    name: score_all(models, rows) for name, rows in twins.items()
}

# %% tags=["hide-input"]
show_methods(
    scores,
    twin_scores,
    ("Women", "Men"),
    "fig-adult-densities",
    "Scores of the held-out women (top) and of their twins. Most women score near zero. "
    "The naive twins stay there, while the other three methods spread them out like the men.",
    alt="Five stacked densities for each model. The women's and the naive twins' "
    "have a tall peak near zero. The other three have a lower peak and a long tail, like the men's.",
)

# %% tags=["remove-input"]
aged = {
    name: (rows["age"] - women["age"]).abs() for name, rows in twins.items()
}
claim(
    abs(versions.loc["Optimal transport", "age"] - 31) >= 1,
    "optimal transport changes her age",
)
claim(
    abs(stay - p1 / p0) < 0.02,
    "her copies keep their label as the rule says",
)
chances = flip_probabilities(
    sequential, models["unaware"], her, n_draws=500
)
record("her_chance", chances["flip_probability"].item())
record("transport_aged", (aged["optimal_transport"] >= 1).mean())
record("transport_years", aged["optimal_transport"].mean())
record("age_gap", men["age"].mean() - women["age"].mean())
claim(
    aged["fairadapt"].max() == aged["sequential_transport"].max() == 0,
    "causal twins keep their age",
)
claim(quality["AUC"].min() > 0.85, "the models predict well")
gaps = quality["Men's mean score"] - quality["Women's mean score"]
claim(
    gaps["unaware"] > 0.8 * gaps["aware"],
    "deleting sex hardly narrows the gap",
)

# %% [markdown]
# {numref}`fig-adult-densities` looks like the Law School picture, but the three methods in its
# lower rows now build quite different twins. Optimal transport changes the age of
# {glue:text}`transport_aged:.0%` of the women by a year or more, and ages move by
# {glue:text}`transport_years:.1f` years on average. The two causal methods change nobody's. Their
# twins need not match the men exactly, since the men in this sample are {glue:text}`age_gap:.1f`
# years older, and by our graph that is not the doing of sex.
#
# {numref}`fig-adult-directions` asks the question in both directions, with fairadapt.

# %%
to_women = clone(methods["fairadapt"]).set_params(reference="Female")
men_twin_scores = score_all(models, to_women.fit(seen.X).transform(men))

# %% tags=["hide-input"]
hers, his = scores.loc[women.index], scores.loc[men.index]
views = [
    (hers, twin_scores["fairadapt"], his, ("Women", "Men")),
    (his, men_twin_scores, hers, ("Men", "Women")),
]
fig, panels = plt.subplots(2, 2, sharey="row", figsize=(6.8, 5))
for row, (*three, groups) in enumerate(views):
    plot_scores_by_model(
        *three,
        method="fairadapt",
        groups=groups,
        swap_colours=row == 1,
        ax=panels[row],
    )
show_figure(
    fig,
    "fig-adult-directions",
    "Twins by fairadapt, in both directions. Women's male twins score like men (top), and men's "
    "female twins like women (bottom).",
    alt="Four panels of densities. In the top row the twins lose the women's peak "
    "near zero. In the bottom row the men's twins gain it.",
)

# %% tags=["remove-input"]
tables = {
    model: counterfactual_table(
        unseen.y,
        scores[model],
        {name: each[model] for name, each in twin_scores.items()},
    )
    for model in models
}
for model, table in tables.items():
    for name in methods:
        record(
            f"{model}_{name}_parity", table.loc["demographic_parity", name]
        )
record("men_loss", (his - men_twin_scores)["aware"].mean())
claim((his - men_twin_scores).mean().min() > 0.1, "men's twins score lower")

# %% [markdown]
# Under the aware model, women gain {glue:text}`aware_fairadapt_parity:.2f` on average and men lose
# {glue:text}`men_loss:.2f`. The two need not be equal, as they are averages over people of
# different ages.
#
# ## Beside the published table
#
# {numref}`tab-adult-aware` and {numref}`tab-adult-unaware` put {ref}`our metrics <ch-metrics>`
# above those of the published Table 13.1.

# %% tags=["hide-input"]
for model, table in tables.items():
    show_table(
        beside_published(table, "adult", model),
        f"tab-adult-{model}",
        f"Counterfactual metrics of the {model} model, on our held-out sample (*here*) and as published "
        "(*printed*). *Factual* is the women as they are, and *Reference* the men. The columns between "
        "are the women's twins under each method.",
        "{:.2f}",
    )

# %% tags=["remove-input"]
printed = published_table("adult", "aware").loc["demographic_parity"]
tpr = tables["aware"].loc["tpr", "sequential_transport"]
record(
    "tpr_margin",
    1.96 * np.sqrt(tpr * (1 - tpr) / published_counts["Female", 1]),
)
record("printed_transport", printed["optimal_transport"])
record("printed_fairadapt", printed["fairadapt"])
record("printed_sequential", printed["sequential_transport"])
record("aware_gap", gaps["aware"])
ours = tables["aware"].loc["demographic_parity"]
claim(
    ours["naive"] < ours[["fairadapt", "sequential_transport"]].min() / 2,
    "the naive twin finds a small part of the change",
)
claim(
    ours["sequential_transport"]
    < gaps["aware"]
    < printed["sequential_transport"],
    "our twins stay short of the men",
)

# %% [markdown]
# The pattern is shared: the naive twin finds little or nothing, and the other three find a large
# change. These are other people, and with 54 high-earning women, a true positive rate is uncertain
# by about {glue:text}`tpr_margin:.2f` either way.
#
# Two differences are more than chance. First, the published demographic parity for the aware model
# is {glue:text}`printed_fairadapt:.2f` by fairadapt and {glue:text}`printed_sequential:.2f` by
# sequential transport, where we find {glue:text}`aware_fairadapt_parity:.2f` and
# {glue:text}`aware_sequential_transport_parity:.2f`. The whole gap between our women and men is
# {glue:text}`aware_gap:.2f`, and twins who keep their younger ages should close somewhat less than
# that. The published sequential recipe gives people with tied values the highest of their ranks,
# and it also moves age and native country. Both raise its figure. {ref}`ch-replication` examines
# both columns.
#
# Second, optimal transport gives {glue:text}`aware_optimal_transport_parity:.2f` here and
# {glue:text}`printed_transport:.2f` there. Ours closes about the whole gap, as it must. The
# published recipe differs in two ways. It measures distance in each column's own units, without
# scaling them. And it picks a twin's label by taking each label's share among her partners,
# standardising those shares, and choosing the largest. That favours rare labels, so its twins need
# not resemble the men.
#
# ## Everyone
#
# Sequential transport can move the whole table in seconds.

# %%
everyone = clone(sequential).fit_transform(adult.X)
changed = (everyone != adult.X)[adult.X["sex"] == "Female"].mean()
for column, share in changed.items():
    print(f"{column:>15} changes for {share:4.0%} of women")

# %% [markdown]
# To judge the models, we refit on all the training rows, and move every woman of the test set.

# %%
full_models = fit_baselines(train.X, train.y, sensitive="sex")
method = clone(sequential).fit(train.X)
all_women, all_men = (rows for _, rows in test.frame.groupby("sex"))

# %% [markdown]
# Where does the gap in score come from? `decompose_gap` runs a *mediation analysis*. It splits the
# gap into three parts. The *direct effect* is the model's use of sex itself. The *indirect effect*
# passes through the variables that sex affects, and splits further into one *path* for each. The
# *spurious* part comes from differences that sex does not cause, such as age. {ref}`ch-pay_gap`
# explains how.

# %%
gap = decompose_gap(
    test.frame,
    graph=adult.graph,
    sensitive="sex",
    reference="Male",
    outcome="income",
    model=full_models["aware"],
    blocks={"the job": ["workclass", "hours_per_week", "occupation"]},
    random_state=seed,
)

# %% tags=["hide-input"]
show_figure(
    plot_gap(
        gap, unit="Men's mean score less women's", labels=COLUMN_NAMES
    ),
    "fig-adult-waterfall",
    "Most of the gap between men's and women's scores under the aware model passes through marital "
    "status. The total is the sum of the direct effect of sex, its indirect effect through other "
    "variables, and a spurious part, which comes from age and native country. Lines are 95% "
    "confidence intervals.",
    alt="Bars for the total gap and its parts. The path through marital status is by far the longest. "
    "The spurious part comes next. The direct effect and the path through the job are smaller.",
)

# %% tags=["remove-input"]
total = gap.effects.at["total", "estimate"]
parts = gap.shares.rename(lambda name: name.removeprefix("through "))
shares = parts["estimate"]
record("gap_total", total)
record(
    "indirect_robustness",
    gap.sensitivity.at["indirect", "robustness_value"],
)
record("spurious_share", shares["spurious"])
for end in ("low", "high"):
    record(f"marriage_{end}", parts.at["marital_status", end])
change = decompose(method, full_models["unaware"], test.X)
married = (
    (adult.X["marital_status"] == "Married").groupby(adult.X["sex"]).mean()
)
record("train_rows", len(train.X))
record("test_women", len(all_women))
record("marriage_share", shares["marital_status"])
record("direct_share", shares["direct"])
record("women_married", married["Female"])
record("men_married", married["Male"])
claim(
    changed[["age", "native_country"]].max() == 0,
    "age and native country are untouched",
)
claim(
    shares["marital_status"] > 0.5,
    "marital status carries most of the change",
)

# %% [markdown]
# Under the aware model, the women's mean score is {glue:text}`gap_total:.3f` below the men's
# ({numref}`fig-adult-waterfall`). Sex itself accounts for {glue:text}`direct_share:.0%` of that,
# and the groups' different ages and countries for {glue:text}`spurious_share:.0%`. **The path
# through marital status accounts for {glue:text}`marriage_share:.0%`** (95% confidence interval
# {glue:text}`marriage_low:.0%` to {glue:text}`marriage_high:.0%`). The graph puts it first among
# the mediators, so it includes what marriage does to hours and jobs. The models have learnt that
# married people earn more, and in this table {glue:text}`men_married:.0%` of the men are married,
# against {glue:text}`women_married:.0%` of the women.
#
# The direct effect on a known model's score needs no assumption. The indirect effect supposes that
# nothing unrecorded drives both sex and the mediators. How strong would such an unmeasured
# confounder have to be, to explain the effect away? The *robustness value* answers that, and here
# it is {glue:text}`indirect_robustness:.1%`. Roughly, the confounder would have to explain that
# share of the unexplained variation, both in sex and in the score. {ref}`ch-hidden_cause` makes
# this exact.
#
# In the country at large there were about as many wives as husbands, so most wives must be missing
# from the table. So the large difference in marital status comes largely from *which people were
# included*, which is selection bias. The path through marriage describes these models, and not why
# women earned less.
#
# Next we compute the counterfactual metrics, with confidence intervals from the bootstrap.

# %%
intervals = counterfactual_intervals(
    method,
    full_models,
    test.X,
    test.y,
    n_resamples=n_resamples,
    random_state=seed,
)

# %% tags=["hide-input"]
show_figure(
    plot_counterfactual_intervals(intervals),
    "fig-adult-intervals",
    "Women's twins do better than the women, whether or not the model is given sex. Each metric "
    f"compares the {len(all_women):,} women of the test set with their twins. The first is the mean "
    "change in score, and the last two are the shares whose decision changes. Lines are 95% "
    f"confidence intervals, from {n_resamples} bootstrap refits.",
    alt="Five metrics for both models, most with narrow intervals. All are well above zero, "
    "except the share flipped to negative. The two models are close together.",
)

# %% tags=["remove-input"]
for end, value in intervals.loc[("unaware", "demographic_parity")][
    :3
].items():
    record(f"full_{end}", value)
record(
    "full_up", intervals.loc[("unaware", "flipped_to_positive"), "estimate"]
)
record(
    "full_down",
    intervals.loc[("unaware", "flipped_to_negative"), "estimate"],
)
claim(
    intervals.loc[("unaware", "demographic_parity"), "low"] > 0.1,
    "the unaware model is far from fair",
)

# %% [markdown]
# With {glue:text}`train_rows:,.0f` people to learn from, the intervals are narrow, except for equal
# opportunity, which concerns only the few high earners ({numref}`fig-adult-intervals`). The unaware
# model scores a woman's twin {glue:text}`full_estimate:.3f` higher on average
# ({glue:text}`full_low:.3f` to {glue:text}`full_high:.3f`). It places {glue:text}`full_up:.0%` of
# the women below the line and their twins above it, and {glue:text}`full_down:.1%` the other way
# round. Those shares rest on ranks being kept; {numref}`tab-sure-bounds` gives bounds that do not.
#
# ## Are the twins possible people?
#
# Before trusting these numbers, we run the checks.

# %%
checks = diagnose(method, test.X)

# %% tags=["hide-input"]
show_figure(
    plot_diagnostics(
        checks,
        labels={"education_num": "education", "hours_per_week": "hours"},
    ),
    "fig-adult-checks",
    "Under the published graph, the twins fail two checks, marked with crosses. A classifier can "
    "tell them from real men (resemblance), and a woman's rank in hours is related to a variable "
    "that the graph does not call a cause of hours. The margin gives each check's value and its "
    "limit.",
    alt="Resemblance is beyond its limit, and so is the link between "
    "the ranks of hours and variables that are not its parents.",
)

# %% [markdown]
# They find something ({numref}`fig-adult-checks`). A classifier can tell twins from real men, with
# an AUC of {glue:text}`auc:.2f`, and the last row hints why: a woman's rank in hours is related to
# a variable that the graph does not call a parent. The graph has no arrows among work class,
# occupation and hours. So it claims that farmers and clerks of the same age, schooling and family
# keep the same hours.
#
# So we add those arrows. As a harder task, we also add `capital_gain` as an effect of everything
# else. It is zero for most people and very large for a few.

# %%
job = [
    ("workclass", "occupation"),
    ("workclass", "hours_per_week"),
    ("occupation", "hours_per_week"),
]
gain = [(cause, "capital_gain") for cause in adult.X.columns]
richer = clone(method).set_params(graph=adult.graph.edit(add=job + gain))
richer_twins = richer.fit(train.frame).transform(all_women)
richer_checks = diagnose(richer, test.frame)
print(f"AUC: {richer_checks.auc:.2f}")

# %% [markdown]
# The classifier is now close to guessing. {numref}`fig-adult-hours` and {numref}`tab-adult-spikes`
# look at the two most awkward columns. For contrast, the table also shifts each woman by the gap in
# means, as a linear model would.

# %% tags=["hide-input"]
awkward = ["hours_per_week", "capital_gain"]
shifted = (
    all_women[awkward] + all_men[awkward].mean() - all_women[awkward].mean()
)
crowds = {
    "Women": all_women,
    "Shifted by the mean": shifted,
    "Sequential transport": richer_twins,
    "Men": all_men,
}
colours = {
    "Women": "moved",
    "Sequential transport": "sequential_transport",
    "Men": "reference",
}

# %% tags=["hide-input"]
fig, panels = plt.subplots(3, sharex=True, sharey=True, figsize=(6.8, 4))
for ax, (name, colour) in zip(panels, colours.items(), strict=True):
    hours = crowds[name]["hours_per_week"].value_counts(normalize=True)
    ax.bar(hours.index, hours, width=0.9, color=PALETTE[colour])
    ax.text(0.01, 0.8, name, transform=ax.transAxes)
    ax.yaxis.set_major_formatter("{x:.0%}")
panels[1].set_ylabel("Share of people")
panels[2].set(xlabel="Hours a week", xlim=(0, 100))
show_figure(
    fig,
    "fig-adult-hours",
    "Weekly hours of the women, of their twins by sequential transport, and of the men. The twins "
    "keep the spike at 40 hours, and take on the men's smaller spikes at 45, 50 and 60.",
    alt="Three bar charts of weekly hours, for women, their twins and men. Each has one "
    "very tall bar at 40. The twins and the men have more at 50 and 60 than the women.",
)

# %% tags=["hide-input"]
spikes = pd.DataFrame(
    {
        name: {
            "Exactly 40 hours": (rows["hours_per_week"] == 40).mean(),
            "Over 40 hours": (rows["hours_per_week"] > 40).mean(),
            "No capital gain": (rows["capital_gain"] == 0).mean(),
            "Negative gain": (rows["capital_gain"] < 0).mean(),
        }
        for name, rows in crowds.items()
    }
).T
show_table(
    spikes.rename_axis("People"),
    "tab-adult-spikes",
    "Sequential transport gives twins with hours and capital gains like the men's; adding the gap "
    "in means to every woman does not. Each cell is the share of a row's people, in the test set, "
    "who fit the column's description.",
    "{:.1%}",
)

# %% tags=["remove-input"]
ours, theirs = spikes.loc["Sequential transport"], spikes.loc["Men"]
richer_change = (
    score_all(full_models, richer_twins) - score_all(full_models, all_women)
).mean()
record("auc", checks.auc)
record("richer_auc", richer_checks.auc)
record("richer_change", richer_change["unaware"])
for name, row in {"twins": ours, "men": theirs}.items():
    record(f"{name}_forty", row["Exactly 40 hours"])
    record(f"{name}_no_gain", row["No capital gain"])

# %% tags=["remove-input"]
failed = ~checks.table["passed"]
claim(
    failed["resemblance", "all"]
    and failed["ranks and non-parents", "hours_per_week"],
    "the published graph fails two checks",
)
claim(richer_checks.auc < 0.55, "the richer graph's twins resemble men")
claim(
    (ours - theirs).iloc[[0, 2]].abs().max() < 0.025,
    "twins keep both spikes",
)
claim(ours["Negative gain"] == 0, "no twin has a negative gain")
claim(
    abs(richer_change["unaware"] - change.mean().sum()) < 0.015,
    "the repair barely moves the mean change",
)

# %% [markdown]
# {glue:text}`twins_forty:.0%` of the twins work exactly 40 hours, as do {glue:text}`men_forty:.0%`
# of the men. Shifting by the mean gets the means right, but creates twins among whom nobody works
# 40 hours and everybody has investments.
#
# Under the repaired graph the unaware model's mean change is {glue:text}`richer_change:.3f`, much
# as before.
#
# ```{admonition} In formal terms
# :class: note
# {eq}`eq-adult-label` is the *maximal coupling* of two distributions of labels: optimal transport
# when every change costs the same. The twins' distribution is identified, but no one twin is.
# ```
#
# ## Conclusions
#
# - Deleting sex does almost nothing for these models. Most of the change in score runs through
#   marital status, which the naive twin cannot see.
# - The causal methods leave age alone. Optimal transport does not.
# - A twin's labels are partly drawn by lot, under a rule that data cannot confirm.
# - The checks pointed to missing arrows. With those, the twins pass for men.
# - None of this measures pay discrimination. The table is a selected extract from 1994, we ignore
#   its survey weights, and it records sex as binary. Even the 50,000-dollar line shapes the
#   findings {footcite:p}`ding2021`.
#
# ## Exercises
#
# **Exercise 1.** Distrust the arrow from sex to marital status, and make that a *resolving*
# variable. How much of the unaware model's change is left?

# %% tags=["solution", "hide-cell"]
held = clone(method).set_params(resolving=["marital_status"]).fit(train.X)
left = decompose(held, full_models["unaware"], test.X).mean().sum()
print(f"{left:.3f} is left, of {change.mean().sum():.3f}.")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# Very little. Our choice about this one variable changes the result far more than sampling error
# does.
# ```
#
# **Exercise 2.** By {eq}`eq-adult-label`, can a married woman have an unmarried twin? Predict the
# table of own status against twin's status, then compute it.

# %% tags=["solution", "hide-cell"]
wed = method.transform(all_women)["marital_status"] == "Married"
for status, rows in wed.groupby(all_women["marital_status"]):
    print(f"{status}: {rows.sum():,} of {len(rows):,} have a married twin.")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# She could, but only at an age when women are more often married than men. Elsewhere married women
# all stay so, and some unmarried ones join them.
# ```
#
# **Exercise 3.** How much of a twin is chance? Draw the twins again with another `random_state`.
# Compare the change in each woman's twin score with the change in the mean.

# %% tags=["solution", "hide-cell"]
redrawn = clone(method).set_params(random_state=seed + 1).fit(train.X)
again = decompose(redrawn, full_models["unaware"], test.X).twin_score
shift = again - change.twin_score
print(
    f"One woman's twin score moves by {shift.abs().mean():.3f} on average."
)
print(f"The mean over all women moves by {abs(shift.mean()):.3f}.")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# One woman's twin score moves a great deal, and the mean hardly at all. `flip_probabilities`
# averages over these draws.
# ```
#
# ## Further reading
#
# {footcite:t}`ding2021` trace how Adult was made, and offer replacements.
#
# ```{footbibliography}
# ```
