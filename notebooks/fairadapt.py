# %% [markdown]
# (ch-fairadapt)=
# # fairadapt
#
# Student 501 has a grade average of 3.3. Among White students that is ordinary. Among Black
# students it is very good. Which of the two facts should her twin inherit: the number, or the
# standing?
#
# The naive twin kept the number. **Fair data adaptation**, or fairadapt, keeps the standing
# {footcite:p}`plecko2020`. Its authors call this *quantile preservation*; we say *rank
# preservation*.
#
# ```{admonition} Objectives
# :class: tip
# - Build a twin by keeping a person's rank, one variable after another.
# - Do it by counting, and then with quantile regression forests.
# - Move either group, hold a variable fixed, and train a fairer model on the twins.
# - See what forests do when a group is small.
#
# This chapter uses the graph of {ref}`ch-data` and the models of {ref}`ch-classifier`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_simulated = 4000
n_small = 30

# %% tags=["hide-input"]

from itertools import pairwise

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from fairtwin import FairAdapt
from fairtwin.analysis import flip_probabilities
from fairtwin.chapter import (
    beside_twins,
    claim,
    law_school,
    record,
    score_all,
    show_figure,
    show_table,
)
from fairtwin.classifiers import fit_baselines
from fairtwin.conditionals import Forest
from fairtwin.datasets import make_population
from fairtwin.plots import PALETTE, plot_scores_by_model

law, train, test, models, black, white, students = law_school(seed)

# %% [markdown]
# ## Keep the rank
#
# A student's **rank** $u$ is the share of her group who did less well than she did. Her twin is
# whoever has the same rank in the other group. For grades we can find that person by counting. Many
# students share a grade, so we count half of those who tie with her.

# %%
train_black, train_white = (rows for _, rows in train.X.groupby("race"))


def carry(value, own_group, other_group):
    rank = (own_group < value).mean() + (own_group == value).mean() / 2
    return rank, other_group.quantile(rank, interpolation="higher")


ugpa_rank, ugpa = carry(3.3, train_black["UGPA"], train_white["UGPA"])
print(f"Her rank is {ugpa_rank:.2f}. A White student there has {ugpa}.")


# %% tags=["hide-input"]
def draw_rank_path(ax, value, rank, twin, colour):
    """Draw arrows up from a value to its rank, across, and down to the twin's value."""
    arrow = {
        "arrowstyle": "-|>",
        "color": colour,
        "lw": 1.8,
        "shrinkA": 0,
        "shrinkB": 0,
    }
    for start, end in pairwise(
        [(value, 0), (value, rank), (twin, rank), (twin, 0)]
    ):
        ax.annotate("", end, start, arrowprops=arrow)


fig, ax = plt.subplots()
ax.ecdf(train_black["UGPA"], color=PALETTE["moved"], label="Black students")
ax.ecdf(
    train_white["UGPA"],
    color=PALETTE["reference"],
    ls="--",
    label="White students",
)
draw_rank_path(ax, 3.3, ugpa_rank, ugpa, PALETTE["fairadapt"])
ax.text(3.27, 0.04, "Student 501", ha="right")
ax.text(ugpa + 0.03, 0.04, "Her twin")
ax.set(
    xlabel="UGPA", ylabel="Share at or below", xlim=(2, 4.2), ylim=(0, 1.02)
)
ax.legend(loc="upper left")
show_figure(
    fig,
    "fig-fairadapt-rank",
    "Student 501's twin has the same rank among White students as she has among Black students. "
    "Follow the arrows up from her grade average to her own group's curve, which gives her rank, "
    "across to the White students' curve, and down to her twin's grade average.",
    alt="Two rising staircases of UGPA, the White students' to the right. "
    "An arrow goes up from 3.3 to the Black curve, across to the White "
    "curve and down to a higher grade.",
)

# %% [markdown]
# The curves in {numref}`fig-fairadapt-rank` are the groups' **distribution functions**, $F_0$ and
# $F_1$. Going up applies $F_0$, which turns a value into a rank. Coming down applies the inverse of
# $F_1$, the **quantile function** $Q_1$, which turns a rank into a value.
#
# Next comes the test score. It depends on grades, so we rank her only among her *peers*: Black
# students with grades like hers. Her twin takes that rank among White students with grades like
# *the twin's*.


# %%
def peers(group, grade):
    return group.loc[(group["UGPA"] - grade).abs() < 0.15, "LSAT"]


lsat_rank, lsat = carry(
    34, peers(train_black, 3.3), peers(train_white, ugpa)
)
print(f"Her rank is {lsat_rank:.2f}. A White peer there has {lsat}.")

# %% [markdown]
# In symbols,
#
# $$
# \begin{aligned}
# u_1 &= F_0(x_1), \\
# x_1^\star &= Q_1(u_1), \\
# u_2 &= F_0(x_2 \mid x_1), \\
# x_2^\star &= Q_1(u_2 \mid x_1^\star).
# \end{aligned}
# $$ (eq-fairadapt-walk)
#
# The bar means "given": $F_0(x_2 \mid x_1)$ is the rank of the test score $x_2$ among Black
# students with the grades $x_1$. This is a *conditional* distribution function. The ranks play the
# part of the terms $U$ in {eq}`eq-data-twin`. They say how well a person did, once her group and
# her earlier marks are allowed for.
#
# ## Let a forest choose the peers
#
# "Grades like hers" was our own rough choice, and with five parents in place of one it would leave
# nobody to compare with. fairadapt hands the choice to a **quantile regression forest**
# {footcite:p}`meinshausen2006`. A *decision tree* divides a group by a series of questions, such as
# "is the grade above 3.1?", into small sets of similar people called *leaves*. A forest is many
# such trees, each grown on a random sample of the group. A person's peers are those who share a
# leaf with her, and a peer who does so in more trees gets more weight.
#
# There is one forest for each group and each variable. Its main setting is the size of its leaves.
# We try several sizes, predict each person from the trees whose samples left her out, and keep the
# size that predicts best. This is called *out-of-bag* validation.

# %%
adapt = FairAdapt(
    graph=law.graph,
    sensitive="race",
    reference="White",
    outcome=law.outcome,
    random_state=seed,
)
twins = adapt.fit(train.X).transform(black)

# %% tags=["hide-input"]
pairs = beside_twins(students, adapt.transform(students), models)
show_table(
    pairs,
    "tab-fairadapt-students",
    "Three students and their fairadapt twins. The last two columns are the scores from the aware "
    "and the unaware model.",
    {"UGPA": "{:.1f}", "LSAT": "{:.1f}"},
)

# %% tags=["remove-input"]
chances = flip_probabilities(adapt, models["unaware"], students)
record("chance_501", chances.at[501, "flip_probability"])

# %% [markdown]
# The forests give student 501 a twin with a grade average of {glue:text}`twin_ugpa:.1f` and a test
# score of {glue:text}`twin_lsat:.0f` ({numref}`tab-fairadapt-students`), close to what we counted.
# Many students tie with her on grades, and many on the test, so each of her marks covers a range of
# ranks. The library draws her rank at random from that range, and another draw could give a
# slightly different twin. Over all such draws, the unaware model accepts her twin with a
# probability of {glue:text}`chance_501:.0%`, if ranks are kept.
#
# Does keeping ranks find the true twin? We ask the simulation of {ref}`ch-naive`. The error is the
# mean distance from the true twin, in standard deviations.

# %%
people = make_population("linear", n_simulated, random_state=seed)
fresh = make_population("linear", n_simulated, random_state=seed + 1)
forest = FairAdapt(graph=people.graph, sensitive="s", reference=1)
forest_error = fresh.error(forest.fit(people.frame).transform(fresh.frame))
print(
    f"Naive: {fresh.error(fresh.frame):.2f}. fairadapt: {forest_error:.2f}."
)

# %% tags=["remove-input"]
twin = pairs.loc[(501, "twin")]
record("twin_ugpa", twin["UGPA"])
record("twin_lsat", twin["LSAT"])
record("forest_error", forest_error)
claim(
    abs(twin["UGPA"] - ugpa) < 0.15 and abs(twin["LSAT"] - lsat) <= 2,
    "the forests agree with counting",
)
claim(
    twin[["aware", "unaware"]].min() > 0.5,
    "both models select student 501's twin",
)
claim(
    forest_error < fresh.error(fresh.frame) / 4,
    "fairadapt removes most of the naive error",
)

# %% [markdown]
# On unseen people, most of the naive error is gone.
#
# ## The whole group
#
# In {numref}`fig-fairadapt-scores`, look again at whether the twins' curve meets the dashed one.

# %% tags=["hide-input"]
before, after, reference = (
    score_all(models, rows) for rows in (black, twins, white)
)
show_figure(
    plot_scores_by_model(
        before,
        after,
        reference,
        method="fairadapt",
        groups=("Black", "White"),
    )[0],
    "fig-fairadapt-scores",
    "The twins of Black students score like real White students, under both models.",
    alt="Densities of scores for the aware and the unaware model. In both, "
    "the twins' curve lies almost on the White students'.",
)

# %% [markdown]
# It does. The mean score rises by {glue:text}`aware_change:.2f` under the aware model, and by
# {glue:text}`unaware_change:.2f` under the unaware one, which the naive audit had cleared.
# {glue:text}`flipped:.0%` of the Black students are refused by the unaware model while their twin
# is accepted; {numref}`tab-sure-bounds` shows how far such shares depend on the assumption that
# ranks are kept. Neither model is counterfactually fair.
#
# Name the other reference group, and the question becomes what a White student would have scored
# had she been Black.

# %%
back = clone(adapt).set_params(reference="Black").fit(train.X)
white_twins = score_all(models, back.transform(white))

# %% tags=["hide-input"]
panels = plot_scores_by_model(
    reference,
    white_twins,
    before,
    method="fairadapt",
    groups=("White", "Black"),
    swap_colours=True,
)
show_figure(
    panels[0],
    "fig-fairadapt-back",
    "The other direction: the twins of White students score like real Black students.",
    alt="Densities of scores for both models. The twins of White students "
    "lie to the left of them, on the Black students' curve.",
)

# %% tags=["remove-input"]
change, back_change = (
    (after - before).mean(),
    (white_twins - reference).mean(),
)
for model in models:
    record(f"{model}_change", change[model])
    record(f"{model}_loss", -back_change[model])
record(
    "flipped",
    ((before["unaware"] <= 0.5) & (after["unaware"] > 0.5)).mean(),
)
claim(
    (after.mean() - reference.mean()).abs().max() < 0.02,
    "twins score like White students",
)
claim(
    (change + back_change).abs().max() < 0.02,
    "the two directions mirror each other",
)

# %% [markdown]
# White students lose {glue:text}`aware_loss:.2f` and {glue:text}`unaware_loss:.2f`
# ({numref}`fig-fairadapt-back`), the mirror image of what Black students gain.
#
# ## Adapting the data
#
# Plečko and Meinshausen's aim was to repair a model: replace everyone by their twin, outcome
# included, and train on the adapted table. At decision time, score each applicant's twin. A person
# and her twin then get the same score by construction.
#
# So far, naming the `outcome` has kept it fixed. With `outcome=None`, it is moved like any other
# variable.

# %%
repair = clone(adapt).set_params(outcome=None)
adapted = repair.fit_transform(train.frame)
repaired = fit_baselines(
    adapted[law.X.columns], adapted[law.outcome], sensitive="race"
)
fair_score = score_all(repaired, adapt.transform(test.X))["unaware"]

# %% tags=["hide-input"]
scores = score_all(models, test.X).assign(adapted=fair_score)
costs = pd.DataFrame(
    {
        "Gap in mean score": scores.loc[white.index].mean()
        - scores.loc[black.index].mean(),
        "AUC": scores.apply(lambda score: roc_auc_score(test.y, score)),
    }
)
show_table(
    costs.rename_axis("Model"),
    "tab-fairadapt-repair",
    "The adapted model, which learns from twins and scores twins, beside the two baselines on the "
    "test students. The gap is the White mean score less the Black one. The AUC is 0.5 for a model "
    "that guesses, and 1 for a perfect one.",
    "{:z.3f}",
)

# %% tags=["remove-input"]
record("adapted_auc", costs.loc["adapted", "AUC"])
record("unaware_auc", costs.loc["unaware", "AUC"])
claim(
    abs(costs.loc["adapted", "Gap in mean score"]) < 0.02,
    "adaptation closes the gap",
)
claim(costs["AUC"].idxmin() == "adapted", "adaptation costs accuracy")

# %% [markdown]
# The gap closes ({numref}`tab-fairadapt-repair`), and the AUC falls from
# {glue:text}`unaware_auc:.2f` to {glue:text}`adapted_auc:.2f`, judged against the outcomes as they
# were recorded. This repair *needs* each applicant's race, which may not be lawful.
#
# ## When the forest has too few people
#
# In a small group, no size of leaf works well. Small leaves hold few peers, and so give noisy
# ranks. Large leaves cannot be formed: if each must hold 20 people, a group of
# {glue:text}`n_small:.0f` makes just one. Everybody is then everybody's peer, so the forest ignores
# the parents, and gives no warning.
#
# To see the effect, we fit the forests on only that many simulated people of group 0, and plot the
# ranks that new people get on the test. A rank among people with the same grade should be unrelated
# to the grade.

# %%
few = people.frame[people.frame["s"] == 0].iloc[n_small:].index
starved = clone(forest).set_params(conditional=Forest(min_samples_leaf=20))
starved.fit(people.frame.drop(few))
starved_error = fresh.error(starved.transform(fresh.frame))

# %% tags=["hide-input"]
fig, panels = plt.subplots(1, 2, sharey=True, figsize=(6.8, 3))
links = []
for ax, method, size in zip(
    panels, [forest, starved], [len(few) + n_small, n_small], strict=True
):
    ranks = method.ranks(fresh.frame)["test"]
    grade = fresh.frame.loc[ranks.index, "grade"]
    links.append(ranks.corr(grade))
    ax.scatter(grade[:600], ranks[:600], 8, PALETTE["fairadapt"], lw=0)
    ax.set(title=f"Fitted on {size:,} people", xlabel="Grade")
panels[0].set_ylabel("Rank on the test")
show_figure(
    fig,
    "fig-fairadapt-small",
    "A rank on the test is taken among people with the same grade, so it should be unrelated to the "
    "grade. It is when the forest learns from many people (left). When it learns from few (right), "
    "people with good grades wrongly get high ranks.",
    alt="Two scatters of rank against grade. The left is an even cloud. The right rises from left to right.",
)

# %% tags=["remove-input"]
record("n_small", n_small)
record("starved_error", starved_error)
claim(
    abs(links[0]) < 0.1 and links[1] > 0.4,
    "only the small forest's ranks follow the grade",
)
claim(
    starved_error > 1.5 * forest_error,
    "the small forest is much further from the truth",
)

# %% [markdown]
# On the right of {numref}`fig-fairadapt-small`, a good grade is counted twice: once as a grade, and
# again as a high rank on the test. The error grows from {glue:text}`forest_error:.2f` to
# {glue:text}`starved_error:.2f`. A milder form happens at the edges of any data set. So for a group
# of under 100 people, `FairAdapt` also fits a linear regression, and gives more weight to whichever
# model predicts better. Fixing the leaf size, as we did here, turns that off.
#
# ```{admonition} In formal terms
# :class: note
# If each variable is an increasing function of its own independent noise, given its parents and
# $S$, then the ranks of {eq}`eq-fairadapt-walk` recover that noise, and the twin is the model's
# counterfactual ({ref}`causal-model`). Holding some variables at their real values, as in Exercise
# 1, gives a *path-specific* counterfactual: the group acts along some paths of the graph and not
# others.
# ```
#
# ## Conclusions
#
# - fairadapt walks down the causal graph and keeps each person's rank among her peers.
# - It reveals what the naive twin missed: the unaware model depends on race through the marks.
# - Forests assume little, and need many rows.
# - Whether each student got the right twin rests on the {ref}`assumptions <sec-data-assumptions>`.
#
# Our `FairAdapt` is written from the paper, and its numbers differ somewhat from the authors' R
# package's.
#
# ## Exercises
#
# **Exercise 1.** A dean argues that undergraduate grades are a legitimate ground for admission,
# whatever shaped them. A variable accepted in this way is called *resolving*
# {footcite:p}`kilbertus2017`: it keeps its value in the twin. Set `resolving=["UGPA"]`. How much of
# the unaware model's change in score remains?

# %% tags=["solution", "hide-cell"]
dean = clone(adapt).set_params(resolving=["UGPA"]).fit(train.X)
remaining = (score_all(models, dean.transform(black)) - before).mean()
print(f"{remaining['unaware']:.2f} of {change['unaware']:.2f} remains.")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# Most of it. The change runs mainly through the test, and not through the grades.
# ```
#
# **Exercise 2.** What if both marks are resolving? Name the method that results, then check.

# %% tags=["solution", "hide-cell"]
both = clone(adapt).set_params(resolving=["UGPA", "LSAT"]).fit(train.X)
same = both.transform(black).equals(black.assign(race="White"))
print(f"These are the naive twins: {same}.")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# Nothing is left to move but race, so these are the naive twins.
# ```
#
# **Exercise 3.** Send the Black students to the White group and back again. Should they come home
# to their own marks? Do they?

# %% tags=["solution", "hide-cell"]
home = back.transform(twins)
for mark in ["UGPA", "LSAT"]:
    miss = (home[mark] - black[mark]).abs().mean()
    print(
        f"{mark}: off by {miss:.2f}, where one s.d. is {black[mark].std():.2f}."
    )

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# They should, and they nearly do. They miss a little because marks are tied, and each trip draws a
# new rank from the range that the tied students share.
# ```
#
# ## Further reading
#
# {footcite:t}`plecko2020` give the theory, and {footcite:t}`plecko2024b` the software, with more on
# resolving variables.
#
# ```{footbibliography}
# ```
