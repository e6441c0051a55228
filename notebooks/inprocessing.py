# %% [markdown]
# (ch-inprocessing)=
# # In-processing: changing the training
#
# A woman is refused a loan by a model that was told to do one thing: make as few mistakes as
# possible. Nobody told it that refusing women more often than men was a fault. What if we did, and
# made it pay for the gap as it pays for its errors?
#
# ```{admonition} Objectives
# :class: tip
# - Put fairness into training, which is called *in-processing*, in three ways: as a penalty, as an
#   opponent and as a constraint.
# - Aim at demographic parity, conditional parity or equalised odds.
# - See two ways in which a model satisfies its objective without becoming fair.
#
# The data, the baseline network and the pictures are those of {ref}`ch-preprocessing`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_seeds = 3

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import entropy
from sklearn.tree import DecisionTreeClassifier

from fairtwin.chapter import (
    NOTIONS,
    Rehearsal,
    claim,
    record,
    show_figure,
    show_rates,
    show_table,
    small_booster,
)
from fairtwin.datasets import make_recruiting
from fairtwin.mitigation import (
    AdversarialDebiasing,
    PrejudiceRemover,
    Reductions,
)
from fairtwin.plots import PALETTE
from fairtwin.replication import published_pipeline

PARITY, CONDITIONAL, ODDS, _ = NOTIONS

# %%
benches = Rehearsal(seed)
adult, recruiting = benches["adult"], benches["recruiting"]

# %% [markdown]
# ## The prejudice remover: a penalty
#
# If a model selects one group more than another, then learning someone's decision tells you
# something about their group. {footcite:t}`kamishima2012` call that information *prejudice*, and
# add it to the loss that training minimises. In {class}`~fairtwin.mitigation.PrejudiceRemover`,
# each group gets its own logistic regression, and together they minimise
#
# $$
# \text{log loss} + \eta\, I(\hat Y; S),
# $$
#
# with a small *ridge* penalty, which keeps the coefficients from growing large. The log loss
# measures errors of prediction, and $\eta$ sets the weight of fairness. $I$ is the *mutual
# information* between the decision and the group, which is 0 if one tells nothing about the other.
# To compute it, the method supposes that each person is selected with probability $m(s, x)$. It
# depends only on each group's mean score $q_s$, and on the overall mean $q$:
#
# $$
# I = H(q) - \sum_s P(S = s)\, H(q_s),
# $$
#
# where $H(p) = -p \log p - (1 - p) \log (1 - p)$ is the *entropy* of a yes or no with probability
# $p$. So $I$ is zero exactly when the mean scores agree.
#
# We can check this in the simulation, where the true probabilities of being hired follow a logistic
# model, and so the true $I$ is known. With $\eta = 0$, the fitted model should have about the same
# $I$. Its unit is the *nat*, which is like the bit but uses natural logarithms.

# %%
data = make_recruiting(20_000, seed)
means = data.chance.groupby(data.X["race"]).agg(["mean", "size"])
H = entropy([means["mean"], 1 - means["mean"]])
q = data.chance.mean()
truth = entropy([q, 1 - q]) - np.average(H, weights=means["size"])

plain = PrejudiceRemover(strength=0, sensitive="race").fit(data.X, data.y)
print(f"True: {truth:.3f} nats. Fitted: {plain.information_:.3f} nats.")

# %% tags=["remove-input"]
claim(
    abs(truth - plain.information_) < 0.004,
    "the fitted prejudice is near the true one",
)

# %% [markdown]
# Now turn the penalty up: `strength` is $\eta$.

# %%
penalised = benches.fit(PrejudiceRemover(strength=30))

# %% tags=["hide-input"]
show_rates(
    benches,
    penalised,
    "in-penalty",
    PARITY,
    "The prejudice remover's penalty closes most of the gap in the share selected.",
)
claim(
    (benches.measure(penalised)[PARITY] < 0.07).all(),
    "the penalty closes most of the gap",
)

# %% [markdown]
# The gaps fall to {glue:text}`in-penalty-adult:.2f` in Adult and
# {glue:text}`in-penalty-recruiting:.2f` in recruiting ({numref}`fig-in-penalty`), at accuracies of
# {glue:text}`in-penalty-adult-accuracy:.3f` and {glue:text}`in-penalty-recruiting-accuracy:.3f`.
# Would a larger $\eta$ remove the rest? We look at Adult's training rows, so that sampling noise
# plays no part.

# %% tags=["hide-input"]
train = adult.study.train
path, spread = {}, []
for strength in np.geomspace(0.1, 1000, 9):
    model = adult.fit(PrejudiceRemover(strength=strength))
    score = model.predict_proba(train.X, sensitive_features=train.groups)[
        :, 1
    ]
    rates = pd.DataFrame(
        {"Mean score": score, "Share selected": score > 0.5}, train.groups
    )
    spread.append(score.std())
    path[strength] = rates.groupby(level=0).mean().diff().iloc[-1]
path = pd.DataFrame(path).T

# %% tags=["hide-input"]
ax = path.plot(
    logx=True,
    style=["--s", "-o"],
    color=["#8C8C8C", PALETTE["ink"]],
    figsize=(6.8, 2.9),
)
ax.set(xlabel=r"Strength $\eta$", ylabel="Men minus women", ylim=(0, None))
ax.grid(axis="y")
show_figure(
    ax,
    "fig-in-path",
    "As the prejudice remover's penalty grows, the gap between men's and women's mean scores falls "
    "to zero, but the gap in the share selected does not. The rows are Adult's training rows.",
    alt="Two falling curves. That of the mean score reaches zero; that of the share selected levels off above it.",
)

# %% tags=["remove-input"]
record("in-spread-first", spread[0])
record("in-spread-last", spread[-1])
claim(spread[0] / 2 < spread[-1] < spread[0], "scores are mildly squeezed")
record("in-floor", path["Share selected"].iloc[-1])
claim(
    path.iloc[-1, 0] < 0.002 < 0.015 < path.iloc[-1, 1],
    "the gap in decisions levels off",
)

# %% [markdown]
# It would not ({numref}`fig-in-path`). The gap in decisions levels off at
# {glue:text}`in-floor:.3f`, because two groups can have the same mean score and different shares
# above 0.5.
#
# The source warns of a useless way to make this penalty small: give everyone nearly the same score.
# Here that is mild: from the weakest penalty to the strongest, the standard deviation of the scores
# falls from {glue:text}`in-spread-first:.2f` to {glue:text}`in-spread-last:.2f`.
#
# ## Adversarial debiasing: an opponent
#
# {footcite:t}`zhang2018` train two models at once. The *predictor* is a neural network that scores
# people. The *adversary* sees only the score, and guesses the group. The predictor minimises
#
# $$
# \text{its own loss} - \lambda \cdot \text{the adversary's loss},
# $$
#
# so it is rewarded for predicting the outcome well, and also for giving scores from which the
# adversary cannot guess the group. In {class}`~fairtwin.mitigation.AdversarialDebiasing` the weight
# $\lambda$ is `strength`; the paper calls it $\alpha$. Our adversary sees a smoothed
# decision: a number near 1 if the score is above the threshold, and near 0 if it is below. So it
# guesses the group from who is accepted, which is what demographic parity compares.

# %%
opposed = benches.fit(AdversarialDebiasing(strength=10, random_state=seed))

# %% tags=["hide-input"]
history = opposed["recruiting"].history_
smooth = history.rolling(25, center=True, min_periods=1).mean()
fig, panels = plt.subplots(1, 3, figsize=(6.8, 2.4), sharex=True)
titles = [
    r"Adversary's weight $\lambda$",
    "Predictor's loss",
    "Adversary's loss",
]
for ax, column, title in zip(panels, history, titles, strict=True):
    ax.plot(smooth[column], color=PALETTE["ink"], linewidth=1.2)
    ax.set(title=title, xlabel="Step")
panels[2].axhline(np.log(2), color="#8C8C8C", linestyle="--", linewidth=1)
show_figure(
    fig,
    "fig-in-history",
    "Adversarial training on the recruiting data. As the adversary is given more weight (left), the "
    "predictor's loss rises only a little (middle). The adversary's loss climbs to the dashed line "
    "(right), where it guesses the group no better than a coin.",
    alt="Three curves over the training steps: a ramp, a loss that falls and then rises slightly, and a loss that dips and returns to a dashed line.",
)

# %% tags=["remove-input"]
claim(
    abs(history["adversary_loss"].tail(100).mean() - np.log(2)) < 0.01,
    "the adversary ends by guessing",
)

# %% tags=["hide-input"]
show_rates(
    benches,
    opposed,
    "in-adversary",
    PARITY,
    "Training the network against an adversary, which tries to guess the group from its scores, "
    "closes most of the gap in the share selected.",
)

# %% tags=["remove-input"]
claim(
    (
        benches.measure(opposed)[PARITY] < benches.measure()[PARITY] / 2
    ).all(),
    "the adversary closes most of the gap",
)
seen = recruiting.measure(opposed["recruiting"], recruiting.study.train)[
    PARITY
]
record("in-adversary-seen", seen)
claim(
    seen < recruiting.measure(opposed["recruiting"])[PARITY],
    "the gap is smaller on the training rows",
)

# %% [markdown]
# The gaps are {glue:text}`in-adversary-adult:.2f` in Adult and
# {glue:text}`in-adversary-recruiting:.2f` in recruiting ({numref}`fig-in-adversary`). On the
# recruiting training rows the gap is only {glue:text}`in-adversary-seen:.2f`: with so few rows, a
# network can *overfit* in fairness, just as it can in accuracy, and do better on the people it has
# seen than on new ones.
#
# Training two models against each other is unstable. The source {footcite:p}`cdei2020` switches its
# adversary on suddenly, and we raise its weight gradually ({numref}`fig-in-history`).
#
# The same game serves other notions. If the adversary is also given the outcome, the score helps it
# only when the groups' scores differ among people with the same outcome. Removing that difference
# gives equalised odds. If it is given a legitimate factor instead, here the band of hours worked,
# we get conditional parity.

# %%
games = {PARITY: opposed["adult"]}
for notion in (CONDITIONAL, ODDS):
    games[notion] = adult.fit(
        AdversarialDebiasing(notion, random_state=seed)
    )

# %% tags=["hide-input"]
table = pd.DataFrame(
    {
        notion: adult.measure(model)
        for notion, model in ({"none": None} | games).items()
    }
).T
claim(
    all(table.loc[n, n] < table.loc["none", n] / 1.5 for n in games),
    "each adversary narrows its own gap",
)
claim(
    table.loc[PARITY, ODDS] > table.loc["none", ODDS],
    "parity widens the gap in odds",
)

# %% tags=["hide-input"]
short = {
    PARITY: "parity",
    CONDITIONAL: "conditional parity",
    ODDS: "equalised odds",
    "none": "(baseline)",
}
show_table(
    table[["accuracy", *games]]
    .rename(index=short, columns=short)
    .rename_axis("aim"),
    "tab-in-notions",
    "Accuracy on Adult, and the gap between the sexes under three notions of fairness. Each row "
    "after the baseline is a network trained against an adversary for one notion. Each narrows the "
    "gap that it aims at.",
)

# %% [markdown]
# Each adversary narrows the gap that it aims at ({numref}`tab-in-notions`). Parity, though, leaves
# equalised odds worse than the baseline did.
#
# ## Reductions: a constraint
#
# A penalty leaves us to find the right strength by trial. {footcite:t}`agarwal2018` let us state
# the result: minimise the error, *subject to* a gap of at most $\varepsilon$. They charge a price
# $\lambda$, a *Lagrange multiplier*, for each unit by which the gap exceeds $\varepsilon$, and look
# for the classifier $L$ that solves
#
# $$
# \min_{L}\ \max_{\lambda \ge 0}\ \text{error}(L) + \lambda\, \bigl(\text{gap}(L) - \varepsilon\bigr).
# $$
#
# At any fixed price, the problem *reduces* to ordinary classification with weighted rows, which
# gives the method its name. So any model that accepts weights will do. The method fits a model,
# raises the price if the gap is still too large, and fits again. The answer $L$ is a *randomised
# classifier*, or lottery: each person is decided by one of the fitted models, picked at random with
# probabilities that the method chooses. {class}`~fairtwin.mitigation.Reductions` builds on
# fairlearn's version {footcite:p}`weerts2023`, and since it fits tens of models, we give it small
# boosted trees.

# %%
constrained = benches.fit(Reductions(small_booster(seed), tolerance=0.01))

# %% tags=["hide-input"]
show_rates(
    benches,
    constrained,
    "in-reductions",
    PARITY,
    "The method of reductions holds the gap in the share selected to a stated tolerance on its "
    "training rows. On the new rows shown here, sampling error can widen that gap.",
)
lottery = constrained["adult"]
chance = lottery.predict_proba(adult.study.test.X)[:, 1]
record("in-lottery-gap", lottery.gap_)
record("in-lottery-share", np.mean((chance > 0) & (chance < 1)))
claim(
    all(model.gap_ < 0.012 for model in constrained.values()),
    "the tolerance is met in training",
)

# %% [markdown]
# On Adult's training rows the gap is {glue:text}`in-lottery-gap:.3f`, as asked. On new rows it is
# {glue:text}`in-reductions-adult:.3f` in Adult and {glue:text}`in-reductions-recruiting:.3f` in
# recruiting ({numref}`fig-in-reductions`). Part of Adult's accuracy is owed to the trees, which
# suit these data better than the network does.
#
# For {glue:text}`in-lottery-share:.1%` of people in Adult, the models in the lottery disagree, and
# chance decides. The same person always gets the same draw.
#
# ## When the constraint is fooled
#
# The constraint is checked on the training rows. Give it a tree deep enough to memorise them, and
# ask for equalised odds.

# %%
tree = published_pipeline(DecisionTreeClassifier(random_state=seed))
fooled = recruiting.fit(Reductions(tree, "equalized_odds", tolerance=0.01))
print(f"Gap in training: {fooled.gap_:.3f}")
print(f"Gap on new rows: {recruiting.measure(fooled)[ODDS]:.3f}")

# %% tags=["remove-input"]
claim(
    fooled.gap_ < 0.011 < 0.06 < recruiting.measure(fooled)[ODDS],
    "a deep tree fools the constraint",
)

# %% [markdown]
# A model that makes no errors makes them equally in every group, so there was nothing to correct.
# On new applicants the errors return, and so does the gap. So use a model that is too simple to
# memorise its training rows.
#
# ```{admonition} In formal terms
# :class: note
# All three minimise the *empirical risk*, the mean loss on the training rows. They either bound the
# gap, or add it to the loss as a penalty, which is the *Lagrangian relaxation* of the bound. They
# differ in how they measure the gap: mutual information, an adversary's loss, or the rates
# themselves.
# ```
#
# ## Conclusions
#
# - A penalty is fast and its model is easy to read, but it equalises mean scores and not decisions.
# - An adversary can aim at any of the notions, and is the only method here for conditional parity.
# - A constraint takes a tolerance and almost any model, at the cost of many fits and a lottery.
# - None promises anything about new rows.
#
# ## Exercises
#
# **Exercise 1.** Does the gradual rise matter? Train for equalised odds on Adult with `ramp=0`,
# which starts at full weight, and with the default. Use several seeds.

# %% tags=["solution", "hide-cell"]
for ramp in (0, 0.5):
    models = [
        AdversarialDebiasing(ODDS, ramp=ramp, random_state=seed + k)
        for k in range(n_seeds)
    ]
    runs = pd.DataFrame(adult.measure(adult.fit(model)) for model in models)
    print(f"ramp={ramp}")
    print("  accuracy", runs["accuracy"].round(3).tolist())
    print("  gap     ", runs[ODDS].round(3).tolist())

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# It does. With the gradual rise the models are more accurate, and their gaps vary less from seed to
# seed.
# ```
#
# **Exercise 2.** Ask the reductions for a tolerance of 0.1, and then 0.2, on the recruiting data.
# Predict which costs more accuracy: going from 0.2 to 0.1, or from 0.1 to almost nothing.

# %% tags=["solution", "hide-cell"]
models = {0.01: constrained["recruiting"]}
for tolerance in (0.1, 0.2):
    models[tolerance] = recruiting.fit(
        Reductions(small_booster(seed), tolerance=tolerance)
    )
for tolerance, model in models.items():
    found = recruiting.measure(model)
    print(
        f"{tolerance}: accuracy {found['accuracy']:.3f}, gap {found[PARITY]:.3f}"
    )

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# The second step costs more. The first decisions to be changed are the close calls, and later ones
# are ever more clearly wrong.
# ```
#
# **Exercise 3.** Conditional parity treats hours worked as legitimate. What does that assume?
#
# ```{admonition} Solution
# :class: dropdown
# That a difference in hours is a fair reason for a different decision, whatever caused it. If women
# work fewer paid hours because they do more unpaid care, conditioning on hours lets that inequality
# through. It is the same judgement as declaring a variable resolving.
# ```
#
# ## Further reading
#
# {footcite:t}`agarwal2018` bound the error and the gap on new rows, in terms of the model's
# capacity.
#
# ```{footbibliography}
# ```
