# %% [markdown]
# (ch-preprocessing)=
# # Pre-processing: changing the data
#
# A Black applicant is as able as a White one, but went to a worse school and knows nobody who can
# refer her. A model trained on past hiring turns her down. The firm cannot rewrite its history, but
# it can rewrite the table that the model learns from. What should it change?
#
# ```{admonition} Objectives
# :class: tip
# - Try five *pre-processing* methods, which change the data before training.
# - See what each does to the gap between groups, and to accuracy.
# - Learn why features that look fair one by one can still give the group away.
#
# You need the group metrics of {ref}`ch-credit_thresholds`. The last method uses the twins of
# {ref}`ch-sequential_transport`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_simulated = 10_000

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score

from fairtwin import SequentialTransport
from fairtwin.chapter import (
    NOTIONS,
    Rehearsal,
    claim,
    record,
    show_figure,
    show_rates,
    show_table,
)
from fairtwin.mitigation import (
    FairRepresentation,
    FeatureRepair,
    Reweighing,
    TwinClassifier,
    Unawareness,
)
from fairtwin.plots import PALETTE
from fairtwin.replication import published_network

PARITY = "demographic_parity"
COLOURS = [PALETTE["moved"], PALETTE["reference"]]

# %% [markdown]
# ## Two unfair models
#
# This chapter and the next three follow the comparison of interventions by the
# {footcite:t}`cdei2020`, which we call the *source*. It uses two data sets.
#
# - **Adult** {footcite:p}`becker1996` is from a US population survey. The model predicts a high
#   income, and we compare women with men.
# - **Recruiting** is simulated, by `make_recruiting`. The model predicts who is hired, and we
#   compare Black with White applicants. Race affects grades, referrals and experience, and the
#   recruiter also favours White applicants outright.
#
# The *baseline* is the source's neural network, with two hidden layers of 100 units. It sees every
# feature, the group included. A `Rehearsal` trains one for each data set, on three quarters of the
# source's training rows, and judges it on the source's validation rows. The test rows wait for the
# {ref}`benchmark <ch-benchmark>`.

# %%
benches = Rehearsal(seed)
network = published_network(seed)
baseline = benches.measure()

# %% tags=["hide-input"]
sizes = {
    data: bench.study.test.groups.value_counts(sort=False)
    for data, bench in benches.items()
}
table = baseline.rename(columns=NOTIONS)
table["judged on"] = [
    ", ".join(f"{n:,} {group}" for group, n in sizes[data].items())
    for data in benches
]
show_table(
    table.rename(index=str.capitalize).rename_axis("Data"),
    "tab-pre-baseline",
    "The accuracy of the baseline network, before any intervention, and its gap between the groups "
    "under four notions of fairness. A gap of zero meets the notion. The last column counts the "
    "people on whom it is judged.",
)

# %% [markdown]
# {numref}`tab-pre-baseline` has four kinds of gap.
#
# | Notion | The gap is in |
# |:--|:--|
# | Demographic parity | the share selected, $P(\hat Y = 1 \mid S)$ |
# | Conditional parity | that share within four bands of hours worked (Adult) or experience (recruiting), averaged over the bands |
# | Equal opportunity | the true positive rate, $P(\hat Y = 1 \mid S, Y = 1)$ |
# | Equalised odds | the true or the false positive rate, whichever gap is larger |
#
# The methods of this chapter all aim at demographic parity.
#
# ## Unawareness: hide the group
#
# The obvious remedy is {class}`~fairtwin.mitigation.Unawareness`: drop $S$, and train $m(x)$ in
# place of $m(s, x)$.

# %%
unaware = benches.fit(Unawareness(network))

# %% tags=["hide-input"]
show_rates(
    benches,
    unaware,
    "pre-unaware",
    PARITY,
    "Hiding the group from the model leaves most of the gap in the share selected.",
)
proxies = unaware["adult"].associations_.drop("sex")
record("pre-proxy", proxies.max())
claim(
    proxies.idxmax() == "relationship",
    "relationship is the best proxy for sex",
)
claim(
    (benches.measure(unaware)[PARITY] > baseline[PARITY] / 2).all(),
    "unawareness leaves most of the gap",
)

# %% tags=["remove-input"]
rows = benches["recruiting"].study.test
overrated = {}
for name, score in {
    "baseline": benches["recruiting"].scores(rows),
    "unaware": unaware["recruiting"].predict_proba(rows.X)[:, 1],
}.items():
    excess = pd.Series(np.asarray(score) - np.asarray(rows.y))
    excess = excess.groupby(np.asarray(rows.groups)).mean()
    overrated[name] = excess["Black"] - excess["White"]
    record(f"pre-overrated-{name}", overrated[name])
claim(
    overrated["unaware"] > abs(overrated["baseline"]) + 0.02,
    "unawareness loses calibration",
)

# %% [markdown]
# Every method will get a picture like {numref}`fig-pre-unaware`, which shows each group's rates
# before and after the intervention. Demographic parity holds when the two filled marks in the top
# row line up; equalised odds, when they do in both other rows.
#
# Here the gaps in selection are still {glue:text}`pre-unaware-adult:.2f` in Adult and
# {glue:text}`pre-unaware-recruiting:.2f` in recruiting, because other features stand in for the
# group. In Adult the best such *proxy* is `relationship`, whose values include Husband and Wife.
# Its association with sex, on a scale from 0 to 1, is {glue:text}`pre-proxy:.2f`. Given a
# `tolerance`, `Unawareness` also drops each proxy whose association reaches it.
#
# As the source notes, hiding the group can also spoil *calibration*, the property that a score
# matches the share of people with that score who have the outcome. In recruiting, where the
# recruiter looks at race directly, the unaware model overrates Black applicants relative to White
# ones by {glue:text}`pre-overrated-unaware:.2f`, against {glue:text}`pre-overrated-baseline:z.2f`
# for the baseline.
#
# ## Feature repair
#
# {footcite:t}`feldman2015` keep the features, but remove what each says about the group. Someone
# who beats 84% of their own group gets the same value whichever group that is. Take a test on which
# one group averages 50 with a standard deviation of 5, and the other 70 with 10.

# %%
rng = np.random.default_rng(seed)
group = np.arange(n_simulated) % 2
pupils = pd.DataFrame(
    {"group": group, "test": rng.normal(50 + 20 * group, 5 + 5 * group)}
)
repair = FeatureRepair(sensitive="group").fit(pupils)

# %% tags=["hide-input"]
fig, panels = plt.subplots(
    1, 3, figsize=(6.8, 2.3), sharex=True, sharey=True
)
for ax, strength in zip(panels, [0, 0.5, 1], strict=True):
    test = FeatureRepair(
        strength=strength, sensitive="group"
    ).fit_transform(pupils)["test"]
    for number, style in enumerate(["-", "--"]):
        ax.hist(
            test[group == number],
            np.arange(30, 102, 2),
            histtype="step",
            color=COLOURS[number],
            linestyle=style,
            linewidth=1.8,
            label=f"Group {number}",
        )
    ax.set(title=f"Strength {strength}", xlabel="Test score")
panels[0].set_ylabel("Pupils")
panels[2].legend(handlelength=1)
show_figure(
    fig,
    "fig-pre-quantiles",
    "Feature repair moves two groups' test scores towards one distribution: not at all at strength "
    "0, and fully at strength 1. People keep their order within their own group.",
    alt="Three panels in which two bell curves approach each other and then coincide.",
)

# %% [markdown]
# In symbols, a value $x$ in group $s$ has the rank $u = F_s(x)$. Look up the value at that rank in
# every group $g$, which is $Q_g(u)$, and take the median of those values. The strength $\lambda$,
# from 0 to 1, says how far $x$ moves towards it:
#
# $$
# (1 - \lambda)\, x + \lambda \operatorname*{median}_{g} Q_g(u).
# $$
#
# So a 55 in group 0 and an 80 in group 1, each one standard deviation above its mean, should both
# become $(55 + 80) / 2 = 67.5$ at full strength.

# %%
pair = pd.DataFrame({"group": [0, 1], "test": [55, 80]})
repaired = repair.transform(pair)["test"]
print(repaired.round(1).tolist())

# %% tags=["remove-input"]
claim(
    (abs(repaired - 67.5) < 0.6).all(), "the repair matches the closed form"
)

# %% [markdown]
# They do, up to sampling error. Real features are less smooth: many people work exactly 40 hours,
# and an occupation has no rank. The paper keeps tied people together, and does not change
# categories. {class}`~fairtwin.mitigation.FeatureRepair` spreads tied people over the ranks that
# they share, and relabels just enough people to even out the categories, both by random draws. The
# same person always gets the same draw.

# %%
features = benches.fit(FeatureRepair(network))

# %% tags=["hide-input"]
show_rates(
    benches,
    features,
    "pre-features",
    PARITY,
    "Repairing every feature closes most of the gap in the share selected.",
)
claim(
    (benches.measure(features)[PARITY] < baseline[PARITY] / 2).all(),
    "repair closes most of the gap",
)

# %% [markdown]
# The gaps fall to {glue:text}`pre-features-adult:.2f` in Adult and
# {glue:text}`pre-features-recruiting:.2f` in recruiting ({numref}`fig-pre-features`). The
# disadvantaged group has fewer positive outcomes, so selecting it equally often tends to give it
# the *higher* true and false positive rates. Parity and equalised odds pull in different
# directions.
#
# ## Reweighing
#
# {footcite:t}`kamiran2012` change no value at all. With {class}`~fairtwin.mitigation.Reweighing`,
# they count some rows more than others, so that in the weighted table every group has the same
# share of positive outcomes. A row of group $s$ with outcome $y$ gets the weight
#
# $$
# w(s, y) = \frac{P(S = s)\, P(Y = y)}{P(S = s, Y = y)}.
# $$

# %%
weighted = benches.fit(Reweighing(network))
weights = weighted["adult"].weights_

# %% tags=["hide-input"]
train = benches["adult"].study.train
shares = pd.crosstab(train.groups, train.y, normalize=True)
by_hand = np.outer(shares.sum(axis=1), shares.sum()) / shares
claim(np.allclose(weights, by_hand), "the weights follow the formula")
record("pre-weight", weights.loc["Female", 1])
show_table(
    weights.set_axis(["lower income", "higher income"], axis=1),
    "tab-pre-weights",
    "The weight that reweighing gives to each training row of Adult, by sex and income. Women with "
    "a high income count most, since they are rarer than they would be if sex and income were "
    "unrelated.",
    "{:.2f}",
)
show_rates(
    benches,
    weighted,
    "pre-weights",
    PARITY,
    "Reweighing narrows the gap in the share selected, but does not close it.",
)
claim(
    benches.measure(weighted)[PARITY]
    .between(0.02, 0.85 * baseline[PARITY])
    .all(),
    "reweighing goes part of the way",
)

# %% [markdown]
# A woman with a high income counts {glue:text}`pre-weight:.1f` times ({numref}`tab-pre-weights`).
# Gaps of {glue:text}`pre-weights-adult:.2f` in Adult and {glue:text}`pre-weights-recruiting:.2f` in
# recruiting remain ({numref}`fig-pre-weights`): the weights even out the labels, but the features
# still differ, and nothing constrains the decisions. A `strength` above 1 raises the weights to
# that power.
#
# ## Fair representation: replace people by prototypes
#
# {footcite:t}`zemel2013` replace each person's features by how much she resembles each of a few
# *prototypes* $v_k$, which are typical people that the method learns. Her *membership* $M_k(x)$ of
# prototype $k$ is larger the nearer she is to it: it is proportional to $e^{-d(x, v_k)}$, for a
# distance $d$ that is learnt too. Each prototype has a score $w_k$, and a person's score is
# $\sum_k M_k(x)\, w_k$. Training minimises
#
# $$
# \begin{aligned}
# &\text{log loss} + a \cdot \text{reconstruction error} \\
# &\quad + \lambda \sum_k \lvert \bar M_{k,0} - \bar M_{k,1} \rvert.
# \end{aligned}
# $$
#
# The *log loss* is the usual measure of how badly scores predict outcomes. The *reconstruction
# error*, with weight $a$, is how much of the features is lost by describing people through
# prototypes. And $\bar M_{k,s}$ is the mean membership in group $s$, so the last term, with
# strength $\lambda$, asks both groups to use every prototype equally. If they do, their mean scores
# must agree.

# %%
prototypes = benches.fit(FairRepresentation(strength=1, random_state=seed))

# %% tags=["hide-input"]
show_rates(
    benches,
    prototypes,
    "pre-prototypes",
    PARITY,
    "Fair representation, which describes everyone by five prototypes that the groups share, nearly "
    "closes the gap in the share selected.",
)
claim(
    (benches.measure(prototypes)[PARITY] < 0.06).all(),
    "prototypes nearly close the gap",
)

# %% [markdown]
# The gaps are {glue:text}`pre-prototypes-adult:.2f` in Adult and
# {glue:text}`pre-prototypes-recruiting:.2f` in recruiting, at accuracies of
# {glue:text}`pre-prototypes-adult-accuracy:.3f` and
# {glue:text}`pre-prototypes-recruiting-accuracy:.3f` ({numref}`fig-pre-prototypes`). This loss has
# a trap: merging all prototypes into one is perfectly fair, and useless.
# {class}`~fairtwin.mitigation.FairRepresentation` starts them spread out between the two outcomes,
# and warns if everyone ends with the same decision.
#
# ## The twin classifier
#
# With a causal graph, we can replace each person by their twin in the reference group, and both
# train and predict on twins {footcite:p}`plecko2020`. The score of a
# {class}`~fairtwin.mitigation.TwinClassifier` is $m(x^\star)$, the score of the twin. Where ties or
# labels give a person many possible twins, it is the mean of their scores. The recruiting graph is known; that of Adult is our assumption, in which sex affects
# family status, education, work and capital.


# %%
def on_twins(bench, **settings):
    study = bench.study
    method = SequentialTransport(
        graph=study.graph,
        sensitive=study.sensitive,
        reference=study.reference,
        outcome=study.train.y.name,
        **settings,
    )
    return bench.fit(TwinClassifier(network, method))


twins = {data: on_twins(bench) for data, bench in benches.items()}

# %% tags=["hide-input"]
show_rates(
    benches,
    twins,
    "pre-twins",
    PARITY,
    "Scoring each person by their twin in the reference group narrows the gap in the share "
    "selected.",
)
claim(
    (benches.measure(twins)[PARITY] < baseline[PARITY] / 2).all(),
    "twins close most of the gap",
)

# %% [markdown]
# Nothing in this method aims at parity, yet the gaps are {glue:text}`pre-twins-adult:.2f` in Adult
# and {glue:text}`pre-twins-recruiting:.2f` in recruiting ({numref}`fig-pre-twins`), because twins
# resemble the reference group. Some gap is left because a mean over many twins is less extreme than
# one person's score, and so crosses the threshold less often.
#
# A firm might hold that grades are fair to use, whatever caused them. It can declare them
# *resolving*, so that each twin keeps the applicant's own grades.

# %%
recruiting = benches["recruiting"]
with_grades = on_twins(recruiting, resolving=["gcse", "a_level"])
resolved = recruiting.measure(with_grades)

# %% tags=["remove-input"]
record("pre-resolved", resolved[PARITY])
record("pre-resolved-accuracy", resolved["accuracy"])
claim(
    (resolved > recruiting.measure(twins["recruiting"]))[
        ["accuracy", PARITY]
    ].all(),
    "resolving grades raises both the gap and accuracy",
)

# %% [markdown]
# The part of the gap that passes through grades returns, giving {glue:text}`pre-resolved:.2f`, and
# accuracy goes from {glue:text}`pre-twins-recruiting-accuracy:.3f` to
# {glue:text}`pre-resolved-accuracy:.3f`.
#
# ## When repair fails
#
# Feature repair treats one column at a time. Let two features be distributed alike in both groups,
# but rise together in one and oppose each other in the other.

# %%
first, noise = rng.normal(size=(2, n_simulated))
second = 0.9 * np.where(group, first, -first) + 0.19**0.5 * noise
crossed = pd.DataFrame({"first": first, "second": second})
after = FeatureRepair().fit_transform(crossed, sensitive_features=group)

detective = HistGradientBoostingClassifier(max_iter=30, random_state=seed)
guessed = cross_val_score(detective, after, group, cv=3).mean()

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(4.6, 3.2))
for number, marker in enumerate("os"):
    shown = after[group == number].head(300)
    ax.scatter(
        *shown.T.to_numpy(),
        s=9,
        color=COLOURS[number],
        marker=marker,
        alpha=0.7,
        label=f"Group {number}",
    )
ax.set(xlabel="First feature, repaired", ylabel="Second feature, repaired")
ax.legend(loc="upper center", handletextpad=0)
show_figure(
    fig,
    "fig-pre-crossed",
    "After a full repair, each feature alone has the same distribution in both groups. But the two "
    "are positively correlated in one group and negatively in the other, so together they still "
    "reveal the group.",
    alt="Two clouds of points that cross like the letter X, one for each group.",
)
record("pre-guessed", guessed)
claim(guessed > 0.8, "the repaired features reveal the group")

# %% [markdown]
# Each feature alone already looks the same in both groups, so the repair has nothing to change
# ({numref}`fig-pre-crossed`), and a second model still guesses the group of
# {glue:text}`pre-guessed:.0%` of people. Twins avoid this by moving each variable *given its
# causes*, at the price of needing a graph.
#
# ```{admonition} In formal terms
# :class: note
# Each method transforms $(X, Y)$, or weights it, so as to weaken a dependence on $S$: of each
# feature (repair), of the outcome (reweighing), of a learnt representation, or of all the features
# given the graph's roots (twins).
# ```
#
# ## Conclusions
#
# - Hiding the group does little, because other features stand in for it.
# - Reweighing is gentle and goes part of the way. Feature repair and fair representation go most of
#   the way. So does the twin classifier in recruiting, but in Adult it closes only about half the gap.
# - None of them bounds the gap in decisions: measure it afterwards, on new rows.
# - Accuracy here is agreement with past outcomes. In recruiting those come from a prejudiced
#   recruiter, so a fairer model *should* disagree with some of them, and lose some accuracy.
#
# ## Exercises
#
# **Exercise 1.** Drop every column of Adult whose association with sex is at least 0.3. Which go,
# and is the result a better bargain than fair representation?

# %% tags=["solution", "hide-cell"]
adult = benches["adult"]
strict = adult.fit(Unawareness(network, tolerance=0.3))
print("Dropped:", ", ".join(strict.dropped_))
for name, model in [
    ("Strict", strict),
    ("Fair representation", prototypes["adult"]),
]:
    found = adult.measure(model)
    print(
        f"{name}: accuracy {found['accuracy']:.3f}, gap {found[PARITY]:.3f}"
    )

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# Relationship and marital status go. The result is less accurate, with a wider gap.
# ```
#
# **Exercise 2.** Predict what reweighing does to the recruiting gap at strengths 0, 2 and 4. Can it
# go too far?

# %% tags=["solution", "hide-cell"]
rows = recruiting.study.test
for strength in (0, 2, 4):
    model = recruiting.fit(Reweighing(network, strength=strength))
    selected = pd.Series(recruiting.decide(model, rows), rows.groups)
    black, white = selected.groupby(level=0).mean()
    print(f"Strength {strength}: Black {black:.0%}, White {white:.0%}")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# At 0 the weights do nothing, and at 2 most of the gap is gone. At 4 it has gone too far, and Black
# applicants are selected more often than White ones.
# ```
#
# **Exercise 3.** Feature repair makes the group unreadable from any one feature. Does that mean
# that the decision no longer uses the group?
#
# ```{admonition} Solution
# :class: dropdown
# No. The repair itself needs each person's group, so two applicants with the same CV can get
# different decisions. Unawareness and reweighing of an unaware model need the group only in
# training. The law may turn on that difference.
# ```
#
# ## Further reading
#
# {footcite:t}`kamiran2012` compare several ways to change labels and weights.
#
# ```{footbibliography}
# ```
