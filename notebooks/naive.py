# %% [markdown]
# (ch-naive)=
# # The naive twin
#
# The quickest way to ask what student 501 would have scored as a White applicant is to take her
# file, change one word, and hand it to the model again. Many audits do just this, and it can clear
# a model that does not deserve it.
#
# ```{admonition} Objectives
# :class: tip
# - Build twins by changing the sensitive attribute and nothing else.
# - Measure a model's *direct* use of race.
# - See the method miss an effect that we know to be there.
#
# This chapter uses the two models of {ref}`ch-classifier`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_simulated = 4000

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit, logit

from fairtwin import Naive
from fairtwin.chapter import (
    beside_twins,
    claim,
    record,
    score_all,
    show_figure,
    show_table,
)
from fairtwin.classifiers import fit_baselines
from fairtwin.datasets import load_law, make_population
from fairtwin.plots import PALETTE, plot_scores_by_model

# %% [markdown]
# ## Change one word
#
# We start as before. Later chapters fold this cell away.

# %%
law = load_law()
train, test = law.split(random_state=seed)
models = fit_baselines(train.X, train.y, sensitive="race")
black, white = (rows for _, rows in test.X.groupby("race"))
students = law.X.loc[[351, 501, 505]]

# %% [markdown]
# The naive twin of a student with marks $x$ has the same marks, $x^\star = x$. Economists say
# *ceteris paribus*: other things being equal. The change in her score is
#
# $$
# m(1, x) - m(0, x),
# $$ (eq-naive-direct)
#
# which is called the **direct effect**, since it passes through no other variable. Race may also
# change the marks, which then change the score. Variables that pass an effect on in this way are
# called *mediators*, and the change that they carry is the *indirect effect*. The naive twin leaves
# it out.
#
# All four methods in this book are used in the same way. Name the sensitive column and the
# reference group, `fit` on the training rows, and `transform` anyone into their twin.

# %%
naive = Naive(sensitive="race", reference="White").fit(train.X)
twins = naive.transform(black)

# %% tags=["hide-input"]
pairs = beside_twins(students, naive.transform(students), models)
show_table(
    pairs,
    "tab-naive-students",
    "Three students and their naive twins, who differ from them only in race. The last two columns "
    "are the scores from the aware and the unaware model.",
    {"UGPA": "{:.1f}", "LSAT": "{:.1f}"},
)

# %% [markdown]
# In {numref}`tab-naive-students`, one word takes student 501's aware score from
# {glue:text}`own_501:.2f` to {glue:text}`twin_501:.2f`. No unaware score moves. Nothing is drawn or
# estimated, so these figures are exact.
#
# In {eq}`eq-classifier-score`, changing $s$ from 0 to 1 adds $\beta_S$ to the log odds, whoever the
# student is. So every student's log odds should rise by the same amount: the coefficient of `White`
# in {numref}`tab-classifier-coefficients`.

# %%
before, after = score_all(models, black), score_all(models, twins)
rise = logit(after["aware"]) - logit(before["aware"])
print(f"Least rise: {rise.min():.3f}. Greatest rise: {rise.max():.3f}.")

# %% tags=["remove-input"]
record("own_501", pairs.loc[(501, "own"), "aware"])
record("twin_501", pairs.loc[(501, "twin"), "aware"])
claim(np.ptp(rise) < 1e-9, "everyone's log odds rise by the same amount")
claim(after["unaware"].equals(before["unaware"]), "no unaware score moves")

# %% [markdown]
# ## The whole group
#
# In {numref}`fig-naive-scores`, compare the grey curve of all the Black test students' twins with
# the dashed curve of real White students. If race and its consequences are all that separates the
# groups, as we assumed, the two should coincide.

# %% tags=["hide-input"]
reference = score_all(models, white)
show_figure(
    plot_scores_by_model(
        before, after, reference, method="naive", groups=("Black", "White")
    )[0],
    "fig-naive-scores",
    "Naive twins get part of the way to the White students' scores under "
    "the aware model. Under the unaware model they do not move: the grey "
    "curve covers the green one.",
    alt="Densities of scores. For the aware model the twins' curve lies "
    "between the Black and the White students'. For the unaware model it "
    "is the same as the Black students'.",
)

# %% tags=["remove-input"]
change = (after - before).mean()
left = reference.mean() - after.mean()
record("black_students", len(black))
record("aware_change", change["aware"])
record("aware_left", left["aware"])
record("unaware_left", left["unaware"])
record("flipped", (after["aware"] > 0.5).mean())
record("median_lsat", twins["LSAT"].median())
record("white_below", (white["LSAT"] <= twins["LSAT"].median()).mean())
claim(left.min() > 0.1, "naive twins score well below White students")
claim(
    (before["aware"] <= 0.5).all(),
    "the aware model selects no Black student",
)

# %% [markdown]
# They do not. Under the aware model the {glue:text}`black_students:.0f` students gain
# {glue:text}`aware_change:.2f` on average, and {glue:text}`flipped:.0%` of them cross the
# threshold. So the model uses race. But the twins still fall {glue:text}`aware_left:.2f` short of
# the White students' mean score, and under the unaware model they fall
# {glue:text}`unaware_left:.2f` short.
#
# The reason is that these twins are unusual White students. Half of them have a test score of
# {glue:text}`median_lsat:.0f` or less, which is true of only {glue:text}`white_below:.0%` of real
# White students. The naive twin is White on her form, but has the marks of someone who grew up
# Black.
#
# ## A model that passes, and should not
#
# Only a simulation reveals true twins. In this one, belonging to group 1 adds one point to a grade,
# and both the grade and the group affect a test. The simulator draws each person's terms $U$, her
# *noise*, and then computes her marks twice, once for each group. That gives both the person and
# her true twin. We audit a model that reads only the test.

# %%
people = make_population("linear", n_simulated, random_state=seed)
moved = people.frame[people.frame["s"] == 0]


def model(rows):
    return expit(rows["test"] - 1)


guessed = (
    Naive(sensitive="s", reference=1).fit(people.frame).transform(moved)
)
naive_change = model(guessed) - model(moved)
true_change = model(people.twins) - model(moved)

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(6.8, 3.2))
some = moved.index[:400]
own = model(moved)[some]
ax.scatter(
    own, true_change[some], 10, PALETTE["ink"], lw=0, label="True twin"
)
ax.scatter(
    own,
    naive_change[some],
    14,
    PALETTE["naive"],
    marker="s",
    lw=0,
    label="Naive twin",
)
ax.set(
    xlabel="Own score", ylabel="Twin's score less own score", xlim=(0, 1)
)
ax.legend(markerscale=1.8)
show_figure(
    fig,
    "fig-naive-blind",
    "In a simulation, nearly everyone would truly score higher in the "
    "other group. The naive method finds no change for anyone.",
    alt="A scatter of change in score against own score. The true changes "
    "form an arch well above zero. The naive changes all lie on zero.",
)

# %% tags=["remove-input"]
record("true_change", true_change.mean())
claim((naive_change == 0).all(), "the naive method finds no change")
claim(
    (true_change > 0).mean() > 0.98,
    "nearly everyone would truly score higher",
)

# %% [markdown]
# Belonging to group 0 costs these people {glue:text}`true_change:.2f` of score on average, and the
# naive audit reports exactly zero ({numref}`fig-naive-blind`). *Every* model that omits the
# sensitive column passes this test, even one that reads a near copy of it.
#
# ```{admonition} In formal terms
# :class: note
# The mean of {eq}`eq-naive-direct` over the moved group is the *natural direct effect* of $S$ on
# the score, in that group. The model is known and its inputs can be set at will, so this needs no
# assumption.
# ```
#
# ## Conclusions
#
# - The naive twin measures the direct effect, with no graph and no estimate.
# - If the score changes, the model uses race directly. If it does not change, the model may still
#   depend on race through proxies, which this test cannot detect.
# - The naive twin is the true one only if race affects none of the other inputs.
#
# To do better we must also change whatever race affects, here the marks. The Latin for that is
# *mutatis mutandis*: with the necessary changes made.
#
# ## Exercises
#
# **Exercise 1.** All students gain the same log odds, but not the same score. Who gains most: a
# student with weak marks or one with strong marks? Predict from the shape of
# {eq}`eq-classifier-score`, then check.

# %% tags=["solution", "hide-cell"]
gain = after["aware"] - before["aware"]
for name, row in {"Least": gain.idxmin(), "Most": gain.idxmax()}.items():
    ugpa, lsat = black.loc[row, ["UGPA", "LSAT"]]
    print(f"{name}: {gain[row]:.2f}, with UGPA {ugpa} and LSAT {lsat}.")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# A student with strong marks. The curve is steepest at a score of one half, and she is nearest to
# it.
# ```
#
# **Exercise 2.** Add a column `club` that matches race for all but one student in a hundred, and
# train the unaware model with it. How large is the gap between the groups' mean scores, and what
# does the naive audit find?

# %% tags=["solution", "hide-cell"]
copied = law.X.assign(
    club=(law.X["race"] == "White") ^ (law.X.index % 100 == 0)
)
seen, unseen = copied.loc[train.X.index], copied.loc[test.X.index]
sly = fit_baselines(seen, train.y, sensitive="race")
own = score_all(sly, unseen)["unaware"]
twin = score_all(sly, naive.fit(seen).transform(unseen))["unaware"]
print(f"Gap: {own[white.index].mean() - own[black.index].mean():.2f}")
print(
    f"Largest change under the naive audit: {(twin - own).abs().max():.2f}"
)

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# The gap is nearly that of the aware model, and the naive audit finds no change at all.
# ```
#
# **Exercise 3.** Is there a question to which the naive twin is the right answer?
#
# ```{admonition} Solution
# :class: dropdown
# Yes: "did the *decision-maker* treat two identical files differently?" That is the question of
# experiments that send employers the same CV under two names. It places the change of group at the
# moment of the decision, when grades and tests are already fixed. The other methods place it at
# birth, and so ask whether the score passes on disadvantages that arose earlier.
# ```
#
# ## Further reading
#
# We retrace the companion book of {footcite:t}`fernandesmachado2024`. {footcite:t}`pearl2009`
# defines direct and indirect effects.
#
# ```{footbibliography}
# ```
