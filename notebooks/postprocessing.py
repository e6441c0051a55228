# %% [markdown]
# (ch-postprocessing)=
# # Post-processing: changing the decisions
#
# A Black applicant scores 0.45, and the firm hires above 0.5. The firm bought the model, and cannot
# retrain it. It controls only what it does with the score. How much can it put right, and should
# she be hired?
#
# ```{admonition} Objectives
# :class: tip
# - Choose the most accurate thresholds that keep a gap within a tolerance.
# - See when one threshold for each group is not enough, and what randomness buys.
# - Try three other *post-processing* methods: the reject option, score repair and calibrated odds.
#
# The data, the baseline network and the pictures are those of {ref}`ch-preprocessing`. ROC curves
# are explained in {ref}`ch-credit_thresholds`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_simulated = 200_000
n_repeats = 40

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from fairtwin.chapter import (
    NOTIONS,
    Rehearsal,
    claim,
    record,
    show_figure,
    show_rates,
    show_table,
)
from fairtwin.datasets import make_recruiting
from fairtwin.metrics import (
    calibration_difference,
    equal_opportunity_difference,
)
from fairtwin.mitigation import (
    CalibratedOdds,
    GroupThresholds,
    RejectOption,
    ScoreRepair,
)
from fairtwin.plots import PALETTE

PARITY, _, ODDS, OPPORTUNITY = NOTIONS

# %% [markdown]
# ## Group thresholds
#
# We begin with a perfect model: in the recruiting simulation, we know each applicant's true
# probability of being hired. With `"precomputed"` in place of a model, a post-processor takes such
# scores directly. Let us ask for demographic parity to within 0.001.

# %%
data = make_recruiting(n_simulated, seed)
score, hired, race = data.chance, data.y, data.X["race"].astype("category")

rule = GroupThresholds("precomputed", "demographic_parity", tolerance=0.001)
rule.fit(score, hired, sensitive_features=race)
thresholds = rule.thresholds_["threshold"]

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(6.8, 3))
grid = np.linspace(0.01, 0.99, 99)
looks = [(PALETTE["moved"], "-"), (PALETTE["reference"], "--")]
for group, (colour, style) in zip(["Black", "White"], looks, strict=True):
    own, cut = score[race == group].to_numpy(), thresholds[group]
    shares, level = [(own > t).mean() for t in grid], (own > cut).mean()
    ax.plot(grid, shares, style, color=colour, label=group)
    ax.plot([cut, cut], [0, level], ":o", color=colour, markevery=[1])
ax.axhline(level, color="#8C8C8C", linewidth=0.8, zorder=0)
ax.set(
    xlabel="Threshold", ylabel="Share selected", xlim=(0, 1), ylim=(0, 1)
)
ax.legend()
show_figure(
    fig,
    "fig-post-level",
    "The share of each group that is selected, at every threshold. Any horizontal line crosses the "
    "curves at two thresholds that select equal shares, which is demographic parity. The dots are "
    "the most accurate such pair.",
    alt="Two falling curves, that of White applicants above that of Black ones, cut by one horizontal line.",
)
for group, threshold in thresholds.items():
    record(f"post-threshold-{group}", threshold)

# %% tags=["remove-input"]
average = thresholds @ race.value_counts(normalize=True)
record("post-average", average)
claim(abs(average - 0.5) < 0.02, "the thresholds average one half")
claim(thresholds["Black"] < 0.45, "our applicant is hired")

# %% [markdown]
# {footcite:t}`hardt2016` pose the general problem: choose thresholds $t_s$, and decide $\hat Y = 1$
# when $m(s, x) > t_s$, so as to
#
# $$
# \begin{aligned}
# &\text{maximise} && P(\hat Y = Y) \\
# &\text{subject to} && \text{gap} \le \text{tolerance}.
# \end{aligned}
# $$
#
# Raising the line in {numref}`fig-post-level` selects a few more people in each group. Those people
# have scores right at their group's threshold, so each has a positive outcome with probability
# $t_s$. Selecting such a person is right with probability $t_s$, and refusing her was right with
# probability $1 - t_s$. So the change adds $2 t_s - 1$ correct decisions on average: a gain if
# $t_s$ is above one half, and a loss if it is below. At the best line, one group's gain just
# cancels the other's loss, so the thresholds average one half:
#
# $$
# \sum_s P(S = s)\, t_s = \tfrac12.
# $$
#
# {class}`~fairtwin.mitigation.GroupThresholds` found {glue:text}`post-threshold-Black:.2f` for
# Black applicants and {glue:text}`post-threshold-White:.2f` for White ones, which average
# {glue:text}`post-average:.2f`. Our applicant is hired. The search is exact: on the rows that it is
# given, no other thresholds within the tolerance are more accurate.
#
# ## Two rates, one threshold
#
# Equalised odds asks for more: the groups must share a true *and* a false positive rate, so they
# must sit at the same point on the plot of ROC curves. A threshold only moves a group along its own
# curve. If the curves do not meet, one group has to be moved to a point *below* its curve. That is
# done by keeping two or three thresholds for the group, and picking one at random for each person.
# We call such thresholds *mixed*, and the others *fixed*.
#
# From here on we use the baseline network, and learn each rule from rows on which it was not
# trained.

# %%
benches = Rehearsal(seed)
fixed = benches.fit(GroupThresholds("precomputed", ODDS, 0.01))
mixed = benches.fit(
    GroupThresholds("precomputed", ODDS, 0.01, randomized=True)
)


# %% tags=["hide-input"]
def draw_operating_points(adult, fixed, mixed):
    """Draw each sex's ROC curve, and where three rules put the sexes on or under it."""
    tuning = adult.study.validation
    scores = adult.scores(tuning)
    fig, ax = plt.subplots(figsize=(5.6, 3.4))
    for group, (colour, style) in zip(
        ["Female", "Male"], looks, strict=True
    ):
        own = tuning.groups == group
        ax.plot(
            *roc_curve(tuning.y[own], scores[own])[:2],
            style,
            color=colour,
            label=group,
            linewidth=1.4,
        )
    rules = {
        "Threshold 0.5": (None, "o"),
        "Fixed thresholds": (fixed, "s"),
        "Mixed thresholds": (mixed, "^"),
    }
    for label, (model, marker) in rules.items():
        rates = tuning.frame(adult.decide(model, tuning)).by_group
        face = "white" if model is None else PALETTE["ink"]
        ax.plot(
            rates["fpr"],
            rates["tpr"],
            marker,
            color=PALETTE["ink"],
            markerfacecolor=face,
            label=label,
        )
    ax.set(
        xlabel="False positive rate",
        ylabel="True positive rate",
        xlim=(0, 0.3),
        ylim=(0, 1),
    )
    ax.legend(loc="lower right")
    return fig


adult = benches["adult"]
tuning = adult.study.validation
scores = adult.scores(tuning)
fig = draw_operating_points(adult, fixed["adult"], mixed["adult"])
show_figure(
    fig,
    "fig-post-roc",
    "Equalised odds needs both sexes at nearly the same point of this plot of Adult's ROC curves. "
    "One fixed threshold for each sex can do that only where the curves nearly touch (squares). "
    "Mixed thresholds, which are picked at random for each person, can reach any point under both "
    "curves (triangles).",
    alt="The ROC curve of women lies above that of men. Two hollow points are far apart; two squares and two triangles each nearly coincide.",
)

# %% tags=["remove-input"]
for key, accuracy in benches.measure(fixed)["accuracy"].items():
    record(f"post-fixed-{key}-accuracy", accuracy)
claim(
    benches.measure(mixed)["accuracy"].mean()
    > benches.measure(fixed)["accuracy"].mean(),
    "mixing saves accuracy",
)

# %% tags=["hide-input"]
show_rates(
    benches,
    mixed,
    "post-mixed",
    ODDS,
    "Mixed thresholds, which are picked at random for each person, bring the groups' true and false "
    "positive rates closer together on new rows.",
)
chances = mixed["adult"].predict_proba(
    scores, sensitive_features=tuning.groups
)[:, 1]
record("post-lottery", np.mean((chances > 0) & (chances < 1)))

# %% [markdown]
# On new rows, fixed thresholds have accuracies of {glue:text}`post-fixed-adult-accuracy:.3f` in
# Adult and {glue:text}`post-fixed-recruiting-accuracy:.3f` in recruiting; mixed ones have
# {glue:text}`post-mixed-adult-accuracy:.3f` and {glue:text}`post-mixed-recruiting-accuracy:.3f`
# ({numref}`fig-post-roc` and {numref}`fig-post-mixed`). The price is that for
# {glue:text}`post-lottery:.0%` of people in Adult the decision rests on a draw, so that two people
# with the same group and score may be treated differently. That is why fixed thresholds are the
# default.
#
# ## The reject option: favour the close calls
#
# {footcite:t}`kamiran2012b` change only the decisions of which the model is least sure. Near the
# threshold $t$ it can hardly tell who will succeed. So little accuracy is lost if, within a margin
# of $t$, we accept everyone in the disadvantaged group and refuse everyone in the other:
#
# $$
# \hat Y =
# \begin{cases}
# 1 - S & \text{if } \lvert m - t \rvert < \text{margin}, \\
# [\, m > t \,] & \text{otherwise.}
# \end{cases}
# $$
#
# Here $S = 0$ is the disadvantaged group, and $[\, m > t \,]$ is 1 if the score exceeds $t$ and 0
# if not. {class}`~fairtwin.mitigation.RejectOption` picks the most accurate margin within the
# tolerance.

# %%
close_calls = benches.fit(
    RejectOption("precomputed", PARITY, 0.01, threshold=0.5)
)

# %% tags=["hide-input"]
show_rates(
    benches,
    close_calls,
    "post-reject",
    PARITY,
    "The reject option decides scores near the threshold in favour of the disadvantaged group, and "
    "so evens out the share selected.",
)
record("post-margin", close_calls["recruiting"].margin_)
claim(close_calls["recruiting"].margin_ > 0.2, "the band is wide")

# %% [markdown]
# The gaps on new rows are {glue:text}`post-reject-adult:.2f` in Adult and
# {glue:text}`post-reject-recruiting:.2f` in recruiting ({numref}`fig-post-reject`). In the latter
# that takes a margin of {glue:text}`post-margin:.2f`, so some of the "close calls" are not close at
# all. In effect the rule uses two thresholds: $t - \text{margin}$ for the disadvantaged group, and
# $t + \text{margin}$ for the other. So it cannot be more accurate than the best pair of group
# thresholds.
#
# ## Score repair: match the distributions
#
# Thresholds give parity for one decision. If the score is passed on, to rank people or to set a
# price, we can apply the repair of {footcite:t}`feldman2015` to the score itself. Someone at rank
# $u$ in their own group gets
#
# $$
# \sum_s P(S = s)\, Q_s(u),
# $$
#
# which is the average, over the groups, of the score at that rank. Of all the ways to give the
# groups the same distribution, this has the least mean squared change in the scores
# {footcite:p}`chzhen2020`. The shared distribution is the groups' *Wasserstein barycentre*, and the
# class is {class}`~fairtwin.mitigation.ScoreRepair`.

# %%
matched = benches.fit(ScoreRepair("precomputed"))

# %% tags=["hide-input"]
show_rates(
    benches,
    matched,
    "post-scores",
    PARITY,
    "Score repair gives both groups the same distribution of scores. So they are selected about "
    "equally often at the threshold of 0.5, as they would be at any other.",
)
claim(
    (benches.measure(matched)[PARITY] < 0.06).all(),
    "score repair nearly closes the gap",
)

# %% [markdown]
# The gaps are {glue:text}`post-scores-adult:.2f` in Adult and
# {glue:text}`post-scores-recruiting:.2f` in recruiting ({numref}`fig-post-scores`). If the model
# was *calibrated*, so that its scores were true probabilities, then accepting repaired scores above
# one half gives the same decisions as the best group thresholds. To see why, note that both rules
# make the groups' thresholds average one half. The repaired scores are no longer calibrated,
# though: 0.6 now means a different probability of success in each group.
#
# ## Calibrated odds: withhold some scores
#
# Can error rates be made equal while keeping calibration? {footcite:t}`pleiss2017` show that, where
# the groups' *base rates* (their shares of positive outcomes) differ and prediction is imperfect,
# only *one* weighted cost of errors can be made equal:
#
# $$
# \begin{aligned}
# c_s = {} & a\, \mathrm{E}[\, m \mid Y = 0, S = s \,] \\
# & + b\, \mathrm{E}[\, 1 - m \mid Y = 1, S = s \,].
# \end{aligned}
# $$
#
# The weight $a$ is the cost of a false positive, and $b$ that of a false negative. In the group
# with the lower cost, {class}`~fairtwin.mitigation.CalibratedOdds` withholds the score of a random
# share of people, and gives them their group's base rate. That score is calibrated, since it is
# right on average, but it says nothing about the individual. So it raises the group's cost until
# the two match. With $a = 0$, this is the counterpart of equal opportunity.

# %%
withheld = benches.fit(
    CalibratedOdds(
        "precomputed", false_positive_cost=0, false_negative_cost=1
    )
)

# %% tags=["hide-input"]
show_rates(
    benches,
    withheld,
    "post-withheld",
    OPPORTUNITY,
    "Calibrated odds replaces some people's scores by their group's base rate. That evens out an "
    "error measured on the scores, but need not even out the error rates of the decisions.",
)

# %% tags=["remove-input"]
for key, model in withheld.items():
    record(f"post-share-{key}", model.withheld_.max())
base_rate = withheld["recruiting"].base_rates_["White"]
record("post-base-rate", base_rate)
found, before = benches.measure(withheld), benches.measure()
claim(base_rate > 0.5, "a withheld White applicant is hired")
claim(
    found.loc["recruiting", OPPORTUNITY]
    > before.loc["recruiting", OPPORTUNITY],
    "withholding widens the gap in recruiting",
)

# %% tags=["remove-input"]
given = {"sensitive_features": race}
for name, method in [
    ("withheld", CalibratedOdds),
    ("repaired", ScoreRepair),
]:
    after = (
        method("precomputed")
        .fit(score, hired, **given)
        .predict_proba(score, **given)[:, 1]
    )
    record(
        f"post-calibration-{name}",
        calibration_difference(hired, after, **given),
    )

# %% [markdown]
# Calibration does survive. On the simulation's true probabilities, the groups' success rates at the
# same score differ by {glue:text}`post-calibration-withheld:.2f` on average after withholding,
# against {glue:text}`post-calibration-repaired:.2f` after score repair.
#
# The decisions are another matter ({numref}`fig-post-withheld`). In Adult,
# {glue:text}`post-share-adult:.0%` of men get their base rate, which is below 0.5, so they are
# refused and men's true positive rate falls. No woman gains anything. In recruiting the base rate
# of White applicants is {glue:text}`post-base-rate:.2f`, so the
# {glue:text}`post-share-recruiting:.0%` whose score is withheld are all *hired*, and the gap in
# true positive rate widens to {glue:text}`post-withheld-recruiting:.2f`.
#
# ## When there are too few rows
#
# A tolerance is met on the rows that the rule was learnt from. To see how well it holds elsewhere,
# we learn equal opportunity with a tolerance of 0.01 from small samples of the simulation, and
# measure the gap on 50,000 other applicants.


# %%
def gap_elsewhere(rows, others):
    rule = GroupThresholds("precomputed", OPPORTUNITY, 0.01)
    rule.fit(score[rows], hired[rows], sensitive_features=race[rows])
    groups = {"sensitive_features": race[others]}
    decisions = rule.predict(score[others], **groups)
    return equal_opportunity_difference(hired[others], decisions, **groups)


# %% tags=["hide-input"]
rng = np.random.default_rng(seed)
others, pool = (
    score.index[: n_simulated // 4],
    score.index[n_simulated // 4 :],
)
gaps = pd.DataFrame(
    {
        size: [
            gap_elsewhere(rng.choice(pool, size, replace=False), others)
            for _ in range(n_repeats)
        ]
        for size in (200, 2000, 20_000)
    }
)
table = gaps.quantile([0.5, 0.9]).T.set_axis(
    ["median gap", "9 in 10 are below"], axis=1
)
show_table(
    table.rename(index="{:,}".format).rename_axis("rows to learn from"),
    "tab-post-sizes",
    "Thresholds learnt from few rows miss their target on new people. Each rule was asked for a gap "
    "in true positive rate of at most 0.01. The columns give the median and the 90th percentile of "
    "its gap on new applicants, over repeated samples.",
)

# %% tags=["remove-input"]
record("post-small", table.iloc[0, 0])
claim(
    table.iloc[0, 0] > 0.03 > table.iloc[-1, 0],
    "small samples miss the tolerance",
)

# %% [markdown]
# With 200 rows, the typical gap is {glue:text}`post-small:.2f` ({numref}`tab-post-sizes`). A true
# positive rate is estimated from the people with a positive outcome, so what matters is how many of
# them the smaller group has. If the tolerance is smaller than the sampling error of that rate, the
# rule will meet it on its own sample and not on new people.
#
# ```{admonition} In formal terms
# :class: note
# A post-processor is a *derived predictor*: a possibly random function of $(m, S)$ alone. Unless
# base rates are equal or prediction is perfect, none can have both calibration within groups and
# equalised odds.
# ```
#
# ## Conclusions
#
# - Thresholds are cheap, exact and work with any model. Try them first.
# - Equalised odds may need a lottery, or else cost extra accuracy.
# - Score repair gives parity at every threshold, and gives up calibration. Calibrated odds keeps
#   calibration, and does nothing for the disadvantaged group.
# - Every method here needs each person's group at the moment of decision, which the law may not
#   allow.
#
# ## Exercises
#
# **Exercise 1.** Protect race and sex together, by passing both columns. Which of the four groups
# will get the lowest threshold?

# %% tags=["solution", "hide-cell"]
both = GroupThresholds("precomputed", PARITY, 0.01)
both.fit(score, hired, sensitive_features=data.X[["race", "sex"]])
print(both.thresholds_["threshold"].round(2).to_string())

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# Black women, whom the recruiter disfavours twice over. White men get the highest.
# ```
#
# **Exercise 2.** Let calibrated odds count false positives only. Whose scores are withheld now, and
# can the costs be made equal at all?

# %% tags=["solution", "hide-cell"]
for key, bench in benches.items():
    model = CalibratedOdds(
        "precomputed", false_positive_cost=1, false_negative_cost=0
    )
    try:
        print(key, bench.fit(model).withheld_.round(2).to_dict())
    except ValueError as error:
        print(key, error)

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# Those of the disadvantaged group, and it is not enough. Even with every such score withheld the
# costs differ, so `fit` raises an error, which gives the smallest gap within reach.
# ```
#
# **Exercise 3.** A White applicant who scores 0.6 is refused, and our applicant, at 0.45, is hired.
# What can the firm say to him?
#
# ```{admonition} Solution
# :class: dropdown
# That the score predicts what a prejudiced recruiter would have done, and that part of his lead
# comes from his race: directly, and through referrals and schooling. The thresholds offset that *on
# average*. They do not show that he, in particular, was favoured by that much.
# ```
#
# ## Further reading
#
# {footcite:t}`hardt2016` give the geometry of the ROC plane, and {footcite:t}`pleiss2017` the
# impossibility result.
#
# ```{footbibliography}
# ```
