# %% [markdown]
# (ch-compas)=
# # COMPAS: race and rearrest
#
# The man in row 82 is 30 years old, is charged with a misdemeanour, and has eight prior offences on
# his record. He is not White. A model estimates the risk that he will be charged again within two
# years, and a judge may read that number before deciding on bail. *What would it be, had he been
# White?*
#
# Two things are new. A high score now *harms* the person. And the features are counts, often zero,
# that were themselves produced by the police and the courts.
#
# ```{admonition} Objectives
# :class: tip
# - Build twins for counts, and check that they are still counts.
# - See why a gap between groups and a counterfactual change are different things.
# - Find the one judgement on which the verdict turns.
# - Ask the same question of a continuous attribute, age.
#
# This chapter follows the plan of {ref}`ch-adult`, and retraces Chapter 14 of
# {footcite:t}`fernandesmachado2024`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_resamples = 100

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from fairtwin import FairAdapt, Naive, OptimalTransport, SequentialTransport
from fairtwin.analysis import (
    compare_graphs,
    counterfactual_intervals,
    decompose,
    decompose_gap,
    diagnose,
    flip_probabilities,
    placebo_flips,
    score_curve,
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
    titled,
)
from fairtwin.classifiers import fit_baselines
from fairtwin.datasets import load_compas
from fairtwin.metrics import counterfactual_table
from fairtwin.plots import (
    METHOD_NAMES,
    PALETTE,
    plot_counterfactual_intervals,
    plot_diagnostics,
    plot_gap,
    plot_graph,
    plot_score_curve,
)
from fairtwin.replication import published_table

# %% [markdown]
# ## The defendants
#
# COMPAS is a commercial risk score. To examine it, journalists at ProPublica collected the records
# of defendants in Broward County, Florida, and noted who was charged again within two years
# {footcite:p}`larson2016`. We use their table, but **we do not audit COMPAS itself**. Twins need a
# model that can score people who do not exist, and the COMPAS model is secret. We train our usual
# two.
#
# As published, we keep every row, and set White defendants against all others. That lumps very
# different groups together.

# %%
compas = load_compas()
train, test = compas.split(random_state=seed)
models = fit_baselines(train.X, train.y, sensitive="race")
scores = score_all(models, test.X)
moved, white = (rows for _, rows in test.X.groupby("race"))

# %% tags=["hide-input"]
frame = compas.frame
juvenile = ["juv_fel_count", "juv_misd_count", "juv_other_count"]
traits = pd.DataFrame(
    {
        "Mean age": frame["age"],
        "Mean priors": frame["priors_count"],
        "Juvenile record": frame[juvenile].sum(axis=1) > 0,
        "Charged again": compas.y,
    }
).groupby(frame["race"])
profile = traits.size().to_frame("People").join(traits.mean())
show_table(
    profile,
    "tab-compas-groups",
    "The two groups of defendants: their number, mean age and mean count of prior offences, and the "
    "shares who have a juvenile record and who were charged again within two years.",
    {
        "Mean age": "{:.1f}",
        "Mean priors": "{:.1f}",
        "Juvenile record": "{:.0%}",
        "Charged again": "{:.0%}",
    },
)

# %% tags=["hide-input"]
show_figure(
    plot_graph(
        compas.graph,
        sensitive="race",
        outcome=compas.outcome,
        labels=COLUMN_NAMES,
    ),
    "fig-compas-graph",
    "The causal graph that we assume for COMPAS. An arrow to or from a frame stands for an arrow to "
    "or from each variable in it.",
    alt="Five layers, each pointing to all later ones: age, race and sex; three juvenile "
    "counts; prior offences; the degree of the charge; being charged again.",
)

# %% tags=["remove-input"]
gap = scores.loc[moved.index].mean() - scores.loc[white.index].mean()
record("age_gap", profile["Mean age"].diff().iloc[1])
record("test_moved", len(moved))
record("test_white", len(white))
record("auc_unaware", roc_auc_score(test.y, scores["unaware"]))
record("gap", gap["unaware"])
claim(82 in moved.index, "the man in row 82 is held out")

# %% [markdown]
# The Non-White defendants have longer records, and are {glue:text}`age_gap:.1f` years younger
# ({numref}`tab-compas-groups`). Both raise a score. On the test set, of
# {glue:text}`test_moved:,.0f` Non-White and {glue:text}`test_white:,.0f` White defendants, the
# unaware model has an AUC of {glue:text}`auc_unaware:.2f`, and its mean score is
# {glue:text}`gap:.3f` higher for the first group.
#
# In the graph of {numref}`fig-compas-graph`, race may affect a record, but not age or sex.
#
# A record counts arrests and charges. It depends on what a person did, and also on where the police
# patrol, whom they stop and whom prosecutors charge. The arrow from race covers all of this, and
# these data cannot take it apart. The {ref}`assumptions <sec-data-assumptions>` of the first
# chapter apply in full.
#
# ## A twin for a count
#
# We fit the four methods as before.

# %%
groups = {"sensitive": "race", "reference": "White"}
causal = {
    "graph": compas.graph,
    "outcome": compas.outcome,
    "random_state": seed,
}
methods = {
    "naive": Naive(**groups),
    "optimal_transport": OptimalTransport(**groups),
    "fairadapt": FairAdapt(**groups, **causal),
    "sequential_transport": SequentialTransport(**groups, **causal),
}
twins = {
    name: method.fit(train.X).transform(moved)
    for name, method in methods.items()
}

# %% [markdown]
# A count has an order, so a person can keep his rank. But many people share each count, and so a
# count occupies a whole *band* of ranks. We draw his rank $u$ evenly from within his band,
#
# $$
# F_0(x - 1 \mid \mathrm{pa}) < u \le F_0(x \mid \mathrm{pa}),
# $$ (eq-compas-band)
#
# and his twin gets the count whose band holds $u$ in the other group. {numref}`fig-compas-bands`
# shows the bands for the man in row 82.


# %% tags=["hide-input"]
def draw_bands(method, him, his_twin, rank):
    """Draw the ranks that each count of prior offences fills, for a man and for his twin."""
    values = np.arange(13)
    fig, ax = plt.subplots(figsize=(6.8, 2.3))
    for row, (person, colour) in enumerate(
        [(him, "moved"), (his_twin, "reference")]
    ):
        given = method.law("priors_count", person.iloc[[0] * len(values)])
        edges = np.r_[0, given.cdf(values.astype(float)), 1]
        for count, (left, width) in enumerate(
            zip(edges, np.diff(edges), strict=False)
        ):
            own = count == person["priors_count"].item()
            ax.barh(
                row,
                width,
                0.6,
                left,
                color=PALETTE[colour],
                alpha=1 if own else 0.35,
                ec="white",
            )
            if own or (width > 0.025 and count in values):
                ax.text(
                    left + width / 2,
                    row - 0.35,
                    str(count),
                    ha="center",
                    weight="bold" if own else None,
                )
    ax.vlines(rank, -0.3, 1.6, color=PALETTE["ink"], lw=1.2)
    ax.set_yticks([0, 1], ["Non-White", "White"])
    ax.set(xlabel="Rank among men like him", xlim=(0, 1), ylim=(1.6, -0.7))
    return fig


method, him = methods["sequential_transport"], compas.X.loc[[82]]
his_twin, rank = (
    method.transform(him),
    method.ranks(him).loc[82, "priors_count"],
)
fig = draw_bands(method, him, his_twin, rank)
show_figure(
    fig,
    "fig-compas-bands",
    "How the man in row 82 gets his twin's count of prior offences. Each band is one count, and its "
    "width is the probability of that count among men like him. The line is his rank, drawn at "
    "random within his own band. Among White men, that rank falls on a lower count.",
    alt="Two bars from rank 0 to 1, cut into bands numbered 0, 1, 2 and so on. The low "
    "bands are wider for White men. A line through band 8 above meets a lower band below.",
)

# %% tags=["remove-input"]
his_scores = score_all(
    models, pd.concat([him, his_twin], ignore_index=True)
)["unaware"]
by_hand = method.law("priors_count", his_twin).quantile(np.array([rank]))
chances = flip_probabilities(method, models["unaware"], him, n_draws=500)
record("his_chance", chances["flip_probability"].item())
record("his_rank", rank)
record("twin_priors", his_twin["priors_count"].item())
record("his_score", his_scores[0])
record("twin_score", his_scores[1])
claim(
    by_hand[0] == his_twin["priors_count"].item() < 8,
    "his twin has the count at his rank, which is lower",
)

# %% [markdown]
# His eight priors put him at rank {glue:text}`his_rank:.2f` among Non-White men of his age and
# juvenile record. A White man at that rank has {glue:text}`twin_priors:.0f`. The unaware model
# scores him {glue:text}`his_score:.2f`, and his twin {glue:text}`twin_score:.2f`. Over all such
# draws, the probability that his twin gets the other decision is {glue:text}`his_chance:.0%`, if
# ranks are kept.
#
# Do the twins have believable records? {numref}`tab-compas-counts` compares them with real White
# defendants. Since twins keep their age and sex, we add a fairer yardstick: the White defendants
# reweighted to have the same mix of ages and sexes as the Non-White ones.


# %% tags=["hide-input"]
def cell(rows):
    return rows["sex"] + np.digitize(
        rows["age"], [23, 26, 30, 35, 45, 55]
    ).astype(str)


def describe(rows, weights=None):
    counts = rows[[*juvenile, "priors_count"]]
    facts = {
        "Mean priors": rows["priors_count"],
        "No priors": rows["priors_count"] == 0,
        "Juvenile record": rows[juvenile].sum(axis=1) > 0,
        "Fractional count": (counts % 1 != 0).any(axis=1),
    }
    return {
        name: np.average(fact, weights=weights)
        for name, fact in facts.items()
    }


# %% tags=["hide-input"]
mix = cell(moved).value_counts() / cell(white).value_counts()
crowds = {"Non-White": describe(moved)}
crowds |= {
    METHOD_NAMES[name]: describe(twins[name]) for name in list(methods)[1:]
}
crowds |= {
    "White, reweighted": describe(white, cell(white).map(mix)),
    "White": describe(white),
}
records = pd.DataFrame(crowds).T
show_table(
    records.rename_axis("People"),
    "tab-compas-counts",
    "Criminal records of the test defendants, and of the Non-White defendants' twins under three "
    "methods. The last column is the share with a count of offences that is not a whole number. The "
    "reweighted White defendants have the Non-White defendants' mix of ages and sexes.",
    dict.fromkeys(records, "{:.0%}") | {"Mean priors": "{:.2f}"},
)

# %% tags=["remove-input"]
ours, yardstick = (
    records.loc["Sequential transport"],
    records.loc["White, reweighted"],
)
counted = twins["sequential_transport"][[*juvenile, "priors_count"]]
record("fractional", records.loc["Optimal transport", "Fractional count"])
everyone = compas.X[compas.X["race"] == "White"]
mix = cell(moved).value_counts() / cell(everyone).value_counts()
all_white_priors = describe(everyone, cell(everyone).map(mix))[
    "Mean priors"
]
record("all_white_priors", all_white_priors)
claim(
    min(ours["Mean priors"], all_white_priors)
    > yardstick["Mean priors"] + 0.1,
    "the White test defendants have unusually few priors",
)

# %% tags=["remove-input"]
record("twins_no_priors", ours["No priors"])
record("white_no_priors", yardstick["No priors"])
claim(
    counted.dtypes.equals(moved[counted.columns].dtypes)
    and counted.min(axis=None) == 0,
    "twins' counts are whole and not negative",
)
claim(
    abs(ours["No priors"] - yardstick["No priors"]) < 0.06,
    "about as many twins as White defendants have no priors",
)
claim(
    records.loc["Optimal transport", "Fractional count"] > 0.05,
    "averaging gives fractional counts",
)

# %% [markdown]
# The causal twins have whole, non-negative counts, and {glue:text}`twins_no_priors:.0%` of them
# have no priors, beside {glue:text}`white_no_priors:.0%` of comparable White defendants. Their mean
# number of priors is somewhat above the yardstick's. Part of that is the luck of a small test set:
# over all the White defendants, the reweighted mean is {glue:text}`all_white_priors:.2f`.
#
# Optimal transport averages, and gives {glue:text}`fractional:.0%` of its twins a fraction of an
# offence.
# ## The four methods disagree
#
# Watch how far to the left each method moves the curve.

# %%
twin_scores = {
    name: score_all(models, rows) for name, rows in twins.items()
}
tables = {
    model: counterfactual_table(
        test.y,
        scores[model],
        {name: each[model] for name, each in twin_scores.items()},
    )
    for model in models
}

# %% tags=["hide-input"]
show_methods(
    scores,
    twin_scores,
    ("Non-White", "White"),
    "fig-compas-densities",
    "Risk scores of the Non-White test defendants (top row) and of their twins under each method. "
    "Optimal transport gives twins who score like the White defendants (dashed). Under fairadapt "
    "and sequential transport, which keep each person's age and sex, the scores fall less.",
    alt="Five stacked densities for each model. The White defendants' dashed curve lies left of the "
    "factual one. Optimal transport matches it; fairadapt and sequential transport lie in between.",
)

# %% tags=["remove-input"]
for model, table in tables.items():
    for name in methods:
        record(
            f"{model}_{name}_parity", table.loc["demographic_parity", name]
        )
parity = tables["unaware"].loc["demographic_parity"]
record("transport_fall", -parity["optimal_transport"])
record("sequential_fall", -parity["sequential_transport"])
record(
    "transport_ageing",
    (twins["optimal_transport"]["age"] - moved["age"]).mean(),
)

# %% tags=["remove-input"]
claim(
    abs(parity["optimal_transport"] + gap["unaware"]) < 0.015,
    "optimal transport closes the whole gap",
)
claim(
    0.35 < -parity["sequential_transport"] / gap["unaware"] < 0.65,
    "the causal twins close about half of the gap",
)
claim(
    abs(parity["fairadapt"] - parity["sequential_transport"]) < 0.012,
    "the causal methods agree",
)

# %% [markdown]
# This time the methods differ plainly even about the group ({numref}`fig-compas-densities`). Under
# the unaware model, optimal transport lowers the mean score by {glue:text}`transport_fall:.3f`,
# which is nearly the whole gap between the groups. Sequential transport lowers it by
# {glue:text}`sequential_fall:.3f`, about half, and fairadapt agrees.
#
# The other half is mostly age. To turn one group into the other, optimal transport has to make the
# twins {glue:text}`transport_ageing:.1f` years older, and older people get lower scores. The causal
# methods refuse to. *A gap compares different people, and a counterfactual change compares a person
# with himself.*
#
# {numref}`tab-compas-aware` and {numref}`tab-compas-unaware` give the metrics, above those of the
# published Table 14.1. A positive decision here means "high risk".

# %% tags=["hide-input"]
for model, table in tables.items():
    show_table(
        beside_published(table, "compas", model),
        f"tab-compas-{model}",
        f"Counterfactual metrics of the {model} model, on our test defendants (*here*) and as published "
        "(*printed*). *Factual* is the Non-White defendants as they are, and *Reference* the White "
        "ones. The columns between are the twins under each method. A positive decision means high "
        "risk.",
        "{:z.2f}",
    )

# %% tags=["remove-input"]
rates = tables["unaware"].loc["fpr"]
printed = published_table("compas", "unaware").loc["demographic_parity"]
record("fpr", rates["factual"])
record("twin_fpr", rates["sequential_transport"])
record("white_fpr", rates["reference"])
record("printed_sequential", printed["sequential_transport"])
claim(
    rates["factual"] > rates["sequential_transport"] > rates["reference"],
    "the twins' false positive rate lies between the groups'",
)

# %% [markdown]
# Among Non-White defendants who were not charged again, the unaware model labels
# {glue:text}`fpr:.0%` high risk. It so labels {glue:text}`twin_fpr:.0%` of their twins, and
# {glue:text}`white_fpr:.0%` of the White defendants who were not charged again.
#
# The published figures, which include the training rows, tell the same story for optimal transport
# and fairadapt. The published sequential column does not: its mean change under the unaware model
# is {glue:text}`printed_sequential:.2f`, and its twins have *more* false positives than the
# defendants themselves. {ref}`ch-replication` traces that to its rule for ties.
# ## Where the change comes from, and how sure it is
#
# From here on we use sequential transport, with confidence intervals. We also split the gap in
# score over all the defendants, as {ref}`ch-pay_gap` explains.

# %%
youth = {"juvenile offences": [n for n in compas.X if n.startswith("juv_")]}
parts = decompose_gap(
    compas.frame, **groups, **causal, model=models["aware"], blocks=youth
)
intervals = counterfactual_intervals(
    method,
    models,
    test.X,
    test.y,
    n_resamples=n_resamples,
    random_state=seed,
)

# %% tags=["hide-input"]
show_figure(
    plot_gap(
        parts, unit="White mean score less Non-White", labels=COLUMN_NAMES
    ),
    "fig-compas-waterfall",
    "About half of the gap in the aware model's scores is spurious: it comes from age and sex, "
    "which race does not cause. Most of the rest passes through prior offences. The direct effect, "
    "the model's use of race itself, is small. Lines are 95% confidence intervals.",
    alt="Bars for the total gap and its parts. The spurious part and the indirect effect are each about half. "
    "Prior offences are the longest path. The direct effect is small.",
)
show_figure(
    plot_counterfactual_intervals(intervals),
    "fig-compas-intervals",
    "Under both models, twins by sequential transport get lower risk scores than the Non-White "
    "defendants. The first row is the mean change in score. A flip to negative is a defendant "
    f"labelled high risk whose twin is not. Lines are 95% confidence intervals, from {n_resamples} "
    "bootstrap refits.",
    alt="Five metrics for both models. Demographic parity and equal opportunity are below "
    "zero. Far more decisions flip to negative than to positive.",
)

# %% tags=["remove-input"]
effects = parts.effects["estimate"]
record("direct", effects["direct"])
record(
    "indirect_robustness",
    parts.sensitivity.at["indirect", "robustness_value"],
)
for name in ("indirect", "spurious"):
    record(f"{name}_share", effects[name] / effects["total"])
placebo = placebo_flips(
    method, models["unaware"], test.X, random_state=seed
)
record("placebo", placebo["placebo"].item())
for end, value in intervals.loc[("unaware", "flipped_to_negative")][
    :3
].items():
    record(f"spared_{end}", value)
claim(abs(effects["direct"]) < 0.015, "the direct effect is small")
claim(
    parts.paths.at["priors_count", "estimate"]
    < effects["indirect"] / 2
    < 0,
    "priors carry most of the indirect effect",
)
claim(
    intervals.xs("demographic_parity", level=1)["high"].max() < 0,
    "both intervals exclude zero",
)

# %% [markdown]
# Under the aware model, {glue:text}`spurious_share:.0%` of the gap is spurious: it comes with age
# and sex, which act as *confounders* ({numref}`fig-compas-waterfall`). The indirect effect is
# {glue:text}`indirect_share:.0%`, mostly along the path through prior offences. The direct effect
# leans the other way. It is only {glue:text}`direct:+.3f`, so small that another split of the data
# can change its sign. A naive audit would have cleared even the aware model.
#
# The indirect effect supposes that nothing unrecorded, such as where someone lives, drives both race
# and the record of offences. Its *robustness value* is {glue:text}`indirect_robustness:.1%`: a
# cause of that strength could explain it away ({ref}`ch-hidden_cause`). The direct effect on a known
# model's score needs no such assumption.
#
# Does the model merely pass on a gap that is in its labels? We can split the gap in new charges on
# the same people, and take the difference.

# %% tags=["hide-input"]
added = parts.added_by_model
heads = ["New charge", "Score", "Difference", "Low", "High"]
show_table(
    added.drop(columns="standard_error")
    .set_axis(heads, axis=1)
    .rename_axis("Effect"),
    "tab-compas-added",
    "The aware model adds little to the gap that is already in the data. Each row is a part of the "
    "White mean less the Non-White mean, first in the rate of new charges and then in the model's "
    "score. The difference is the second less the first, and Low and High are the ends of its 95% "
    "confidence interval.",
)

# %% tags=["remove-input"]
claim(added["estimate"].abs().max() < 0.025, "the model adds little")
clear = added.index[added["low"] * added["high"] > 0]
claim(list(clear) == ["spurious"], "only the spurious part clearly differs")

# %% [markdown]
# Each part of the gap in scores is close to that in the outcome ({numref}`tab-compas-added`). Only
# for the spurious part does the interval of the difference exclude zero, and then narrowly. So the
# model adds little, which does not make its labels fair.
#
# The fall in score from defendant to twin is not due to chance ({numref}`fig-compas-intervals`).
# The unaware model labels {glue:text}`spared_estimate:.0%` of Non-White defendants high risk while
# sparing their twins (95% interval {glue:text}`spared_low:.0%` to {glue:text}`spared_high:.0%`). In
# a placebo test, which assigns people to groups at random, only {glue:text}`placebo:.0%` of
# decisions flip, counting both directions.
#
# ## What could change the verdict
#
# Intervals do not cover a bad fit or a bad graph.

# %%
checks = diagnose(method, test.X)

# %% tags=["hide-input"]
short = {name: COLUMN_NAMES[name] for name in [*juvenile, "priors_count"]}
show_figure(
    plot_diagnostics(checks, labels=short),
    "fig-compas-checks",
    "The twins pass every check: no dot lies beyond its limit. But several come near it. Among "
    "them are the last three, which hint that the juvenile counts are related in ways that the "
    "graph leaves out. The margin gives each check's value and its limit.",
    alt="A dot for each check, all within their limits. Nearest to a limit are the ranks of "
    "juvenile felonies against their parents, the ranks of other juvenile offences against "
    "non-parents, and the mean of prior offences.",
)

# %% [markdown]
# A classifier cannot tell twins from White defendants of the same age and sex
# ({numref}`fig-compas-checks`; its AUC is {glue:text}`auc:.2f`, where 0.5 is guessing). But several
# checks come near their limits, and the graph has no arrows among the juvenile counts, although a
# youth with one kind of offence often has another.
#
# So we try a graph that links them, and one in which race reaches priors only through them.

# %%
felony, misdemeanour, other = juvenile
links = [(other, misdemeanour), (other, felony), (misdemeanour, felony)]
graphs = {
    "As assumed": compas.graph,
    "Juvenile counts linked": compas.graph.edit(add=links),
    "No arrow to priors": compas.graph.edit(
        remove=[("race", "priors_count")]
    ),
}
verdicts = compare_graphs(method, graphs, models["unaware"], test.X, test.y)

# %% tags=["hide-input"]
kept = ["demographic_parity", "mean_absolute_change", "flipped_to_negative"]
show_table(
    titled(verdicts.loc[kept]).rename_axis("Metric"),
    "tab-compas-graphs",
    "Counterfactual metrics of the unaware model under three graphs: the one that we assume, one "
    "with arrows among the juvenile counts, and one without the arrow from race to prior offences. "
    "Demographic parity is the mean change in score from defendant to twin.",
    "{:z.3f}",
)

# %% tags=["remove-input"]
assumed, linked, denied = verdicts.loc["demographic_parity"]
record("auc", checks.auc)
record("linked_parity", linked)
record("denied_parity", denied)
strain = checks.table["value"] / checks.table["limit"]
claim(checks.table["passed"].all(), "every check passes")
claim(
    strain.loc["ranks and non-parents"].min() > 0.6,
    "the juvenile counts strain the graph",
)
claim(
    abs(linked - assumed) < 0.008,
    "linking the juvenile counts changes little",
)
claim(
    abs(denied) < abs(assumed) / 3,
    "without the arrow to priors most of the change goes",
)

# %% [markdown]
# Linking the juvenile counts changes little. Removing the one arrow from race to priors removes
# most of the finding ({numref}`tab-compas-graphs`). As a description, that graph is wrong: at the
# same age, the groups' priors do differ. But someone may hold that priors are a *legitimate* ground
# however they came about, and then even less of the finding is left (Exercise 1). Someone who
# thinks that priors mainly record unequal policing will count all of it. Twins cannot settle the
# argument, but they show that it is about this one variable.
#
# ```{admonition} In formal terms
# :class: note
# {eq}`eq-compas-band` is the *randomised probability integral transform*. For a count, rank
# preservation identifies the distribution of a person's twin, and not its value.
# ```
#
# (sec-compas-age)=
# ## Had he been older?
#
# Age came up as a confounder, but we can also make it the sensitive attribute. It is a number, so
# there is no reference group. We set it to a value, and on each variable that age affects, the
# person keeps his rank, now among people of the new age. The graph stays the same.

# %%
by_age = SequentialTransport(
    sensitive="age", reference=45, kinds={"age": "continuous"}, **causal
).fit(train.X)
at_45 = decompose(by_age, models["unaware"], him).terms.loc[82]
ages = [*range(18, 30), *range(30, 86, 5)]
curves = {
    title: score_curve(
        by_age, models["unaware"], rows, ages, n_resamples=20
    )
    for title, rows in [("The man in row 82", him), ("All", test.X)]
}

# %% tags=["hide-input"]
fig, panels = plt.subplots(1, 2, sharey=True, figsize=(6.8, 3.3))
for ax, (title, curve) in zip(panels, curves.items(), strict=True):
    plot_score_curve(curve, ax=ax).set(title=title, xlabel="Age")
panels[0].plot(him["age"], his_scores[0], "o", color=PALETTE["moved"])
panels[0].get_legend().remove()
panels[1].set(title="Mean of the test defendants", ylabel="")
show_figure(
    fig,
    "fig-compas-age",
    "The unaware model's risk score falls steadily when only the age is changed (dashed). For "
    "twins, whose criminal record grows as they age, it falls less, and over part of their twenties "
    "it rises. The dot is the man as he is, and crosses mark ages that the data hardly cover. Bands "
    "are 95% confidence intervals, from 20 bootstrap refits.",
    alt="Two panels of score against age. A dashed line, for a change of age alone, falls steadily. "
    "The twins' line is below it at young ages and above it at old ones. For the man it peaks near "
    "his own age of 30. Crosses mark both ends.",
)

# %% tags=["remove-input"]
his, all_ages = curves.values()
record("age_naive_45", his.at[45, "naive_score"])
record("age_twin_45", his.at[45, "twin_score"])
record("age_twin_20", his.at[20, "twin_score"])
falls = all_ages.loc[20] - all_ages.loc[45]
record("age_fall", falls["twin_score"])
record("age_naive_fall", falls["naive_score"])
claim(at_45["direct"] < 0 < at_45["priors_count"], "priors offset age")
claim(
    his.at[45, "naive_score"] < 0.5 < his.at[45, "low"],
    "at 45, the naive twin is spared and the causal twins are not",
)
claim(his.at[20, "high"] < his_scores[0], "at 20 he would score lower")
claim(
    all_ages.loc[[18, 85], "outside_support"].min() > 0.9,
    "both ends are extrapolations",
)

# %% [markdown]
# Change only his age, from 30 to 45, and his score falls from {glue:text}`his_score:.2f` to
# {glue:text}`age_naive_45:.3f`, just under the threshold ({numref}`fig-compas-age`). But he would have
# had fifteen more years in which to be arrested. His twins of 45 have more priors, score
# {glue:text}`age_twin_45:.2f` on average, and are still labelled high risk. At 20 he would have had a
# short record, and a score of {glue:text}`age_twin_20:.2f`, although the model counts youth against him.
# Over all the defendants, the mean score falls by {glue:text}`age_fall:.2f` from 20 to 45, where
# editing the column alone gives {glue:text}`age_naive_fall:.2f`.
#
# The crosses mark ages that almost nobody in the table has. The curve there is an extrapolation, and
# the library flags it. Elsewhere, read it with care too. The table compares different generations at
# one date, and holds only people who were arrested at that age. It follows nobody through life.
#
# ## Conclusions
#
# - A model that never sees race gives Non-White defendants higher risk scores than their twins,
#   almost wholly through prior offences.
# - That change is about half of the gap between the groups. Most of the rest comes with age, which
#   only optimal transport moves.
# - Age lowers a score directly and raises it through the record, so editing the age column alone
#   overstates its effect.
# - The outcome is a new *charge*, which is not the same as a new crime, and everyone in the table
#   had already been arrested. These results concern our two models on one county's records. They
#   say nothing of who offends, or of the COMPAS product. {footcite:t}`bao2021` explain why this
#   table should not be taken for a test of fairness in criminal justice.
#
# ## Exercises
#
# **Exercise 1.** Make `priors_count` a resolving variable. What is left of the unaware model's mean
# change?

# %% tags=["solution", "hide-cell"]
held = clone(method).set_params(resolving=["priors_count"]).fit(train.X)
left = decompose(held, models["unaware"], test.X).mean().sum()
print(f"{left:.3f} is left, of {assumed:.3f}.")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# Next to nothing. Whoever accepts priors as a fair ground has accepted nearly the whole change.
# ```
#
# **Exercise 2.** Defendants are not a random sample of a county, so race may be tied to the age at
# which people come before a court. Add an arrow from `race` to `age`. Which method's answer do you
# expect to get?

# %% tags=["solution", "hide-cell"]
aged = clone(method).set_params(
    graph=compas.graph.edit(add=[("race", "age")])
)
change = decompose(aged.fit(train.X), models["unaware"], test.X).mean()
print(
    f"Mean change: {change.sum():.3f}, of which age: {change['age']:.3f}."
)
print(f"Optimal transport found {parity['optimal_transport']:.3f}.")

# %% tags=["remove-input"]
claim(
    abs(left) < abs(assumed) / 3,
    "resolving priors removes most of the change",
)
claim(
    change.sum() - assumed < (-gap["unaware"] - assumed) / 2,
    "age accounts for most of the rest of the gap",
)

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# About that of optimal transport. Once age may move, the twins take on the White defendants' ages,
# and the spurious part becomes an indirect effect.
# ```
#
# **Exercise 3.** Ask optimal transport for matched twins in place of averaged ones. Are the counts
# whole? Is the trouble with age cured too?

# %% tags=["solution", "hide-cell"]
matched = (
    OptimalTransport(**groups, twin="match").fit(train.X).transform(moved)
)
print(f"Fractional counts: {describe(matched)['Fractional count']:.0%}")
print(
    f"Mean change in age: {(matched['age'] - moved['age']).mean():+.1f} years"
)

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# The counts are whole, since each twin is now a real person. But he is still an older one.
# ```
#
# ## Further reading
#
# {footcite:t}`larson2016` report the original audit, and {footcite:t}`chouldechova2017` shows why
# calibration and equal error rates conflict on these data.
#
# ```{footbibliography}
# ```
