# %% [markdown]
# (ch-how_sure)=
# # How sure is one person's answer?
#
# A model refuses law student 501, and accepts her twin. Another rates the woman in row 8 of Adult
# as a low earner, and her twin as a high one, or not, as the draw falls. Each asks us: *would the
# decision really have been different?*
#
# There are three reasons to doubt the answer. Where values are tied or are labels, part of the twin
# is **drawn** at random. The method has seen only a **sample** of people. And it rests on an
# **assumption**, rank preservation, that no data can test. This chapter measures each doubt in
# turn.
#
# ```{admonition} Objectives
# :class: tip
# - Replace one twin by the distribution of twins, and a flip by its probability.
# - Run a sensitivity analysis: find how far a conclusion depends on rank preservation.
# - Bound a group's flips without that assumption, and compare them with a placebo.
#
# This chapter builds on {ref}`ch-sequential_transport` and {ref}`ch-adult`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_draws = 500
n_resamples = 40
n_adult = 8000

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from fairtwin import SequentialTransport
from fairtwin.analysis import (
    explain,
    flip_bounds,
    flip_probabilities,
    placebo_flips,
)
from fairtwin.chapter import (
    COLUMN_NAMES,
    claim,
    record,
    show_figure,
    show_table,
)
from fairtwin.classifiers import fit_baselines
from fairtwin.datasets import load_adult, load_law, load_measured
from fairtwin.plots import GROUP_COLOURS, PALETTE, plot_rank_sensitivity

# %% [markdown]
# We use the unaware models, which never read race or sex, and sequential transport. To keep the
# refits short, Adult's are fitted on {glue:text}`sure_adult_rows:,.0f` training rows.


# %%
def prepare(data, most_rows=None):
    train, test = data.split(random_state=seed)
    seen = train.X.sample(frac=1, random_state=seed)[:most_rows]
    models = fit_baselines(
        seen, train.y.loc[seen.index], sensitive=data.sensitive
    )
    method = SequentialTransport(
        graph=data.graph,
        sensitive=data.sensitive,
        reference=data.reference,
        outcome=data.outcome,
        random_state=seed,
    )
    return method.fit(seen), models["unaware"], seen, test.X


law, adult = load_law(), load_adult()
studies = {"Law": prepare(law), "Adult": prepare(adult, n_adult)}
people = {"Law": law.X.loc[[501]], "Adult": adult.X.loc[[8]]}

# %% [markdown]
# ## The first doubt: draws
#
# Many people work exactly 40 hours, so "40" is a range of ranks and not one rank. A label has no
# rank at all. In both cases the method makes a random draw, and `transform` shows one result.
# `sample` shows as many as we like ({numref}`tab-sure-draws`).

# %%
method, model, *_ = studies["Adult"]
drawn = method.sample(people["Adult"], 6).reset_index(drop=True)

# %% tags=["hide-input"]
versions = pd.concat([people["Adult"], drawn])
shown = versions[["marital_status", "hours_per_week", "occupation"]]
shown = shown.assign(score=model.predict_proba(versions)[:, 1])
shown.index = ["Herself", *(f"Twin {n + 1}" for n in drawn.index)]
show_table(
    shown.rename(columns=COLUMN_NAMES).rename_axis("Person"),
    "tab-sure-draws",
    "The woman in row 8, and six of her possible twins, drawn at random by the same method. Each is "
    "as good an answer as any other.",
    "{:.2f}",
)

# %% [markdown]
# No one of these is *the* twin. What the method knows is their distribution, the *counterfactual
# distribution*. `explain` draws from it, scores every draw, and refits the method for the second
# doubt, to which we come shortly.

# %%
answers = {
    name: explain(
        method,
        model,
        seen,
        people[name],
        n_draws=n_draws,
        n_resamples=n_resamples,
        random_state=seed,
    )
    for name, (method, model, seen, _) in studies.items()
}

# %% tags=["hide-input"]
who = {"Law": "Student 501", "Adult": "The woman in row 8"}
colours = dict(zip(who, GROUP_COLOURS[2:], strict=False))
fig, panels = plt.subplots(2, sharex=True, figsize=(6.4, 3.6))
for ax, (name, answer) in zip(panels, answers.items(), strict=True):
    share = [1 / n_draws] * n_draws
    ax.hist(
        answer.twin_scores,
        50,
        range=(0, 1),
        weights=share,
        color=colours[name],
    )
    ax.plot(answer.score, 0, "o", color=PALETTE["ink"], clip_on=False)
    ax.axvline(0.5, color=PALETTE["ink"], linewidth=0.8, linestyle=":")
    ax.set(title=who[name], ylabel="Share of twins", xlim=(0, 1))
    ax.yaxis.set_major_formatter("{x:.0%}")
panels[1].set_xlabel("Score (dot: her own; dotted line: the threshold)")
show_figure(
    fig,
    "fig-sure-draws",
    "The scores of many possible twins of two people. All of student 501's twins lie above the "
    "threshold. The woman's twins fall into two clusters, one on each side of it, so her twin's "
    "decision is uncertain.",
    alt="Two histograms of twins' scores. The student's is a narrow spike above one half. The woman's has one hump near her own low score and one far above the threshold.",
)

# %% tags=["remove-input"]
record("sure_adult_rows", n_adult)
for name, answer in answers.items():
    for column, value in answer.curve.iloc[0].drop("verdict").items():
        record(f"sure_{name.lower()}_{column}", value, 0.005)
hers = answers["Adult"]
married = hers.twins["marital_status"] == "Married"
claim(
    ((hers.twin_scores > 0.5) == married).mean() > 0.9,
    "marriage decides which crowd her twin joins",
)
claim(answers["Law"].verdict == "changes", "the student's decision changes")
claim(hers.verdict == "cannot tell", "we cannot tell for the woman")

# %% [markdown]
# The share of twins beyond the threshold is the **flip probability** ({numref}`fig-sure-draws`).
# For the student it is {glue:text}`sure_law_flip_probability:.0%`: her twins differ a little,
# because marks are tied, but never enough to change the decision. For the woman it is
# {glue:text}`sure_adult_flip_probability:.0%`, and it turns on whether her twin is married. Her
# twins' mean score, {glue:text}`sure_adult_twin_score:.2f`, describes hardly any of them.
#
# Can such a probability be trusted? In simulations the true twin is known, so we can check. Of the
# people who are given a flip probability of 30%, three in ten should truly flip. If that holds at
# every level, the probabilities are *calibrated*.

# %% tags=["hide-input"]
runs = load_measured("calibration").drop(columns="seed")
kinds = {
    "counts": "Counts",
    "zero_inflated": "Point masses",
    "ordered": "Ordered labels",
    "categories": "Unordered labels",
}
fig, ax = plt.subplots(figsize=(4.6, 3.8))
ax.axline((0, 0), slope=1, color=PALETTE["ink"], linewidth=0.7)
tenths = runs.groupby(["method", "tenth"]).sum().query("people >= 100")
rates = tenths[["expected", "flipped"]].div(tenths["people"], axis=0)
for (name, label), marker in zip(kinds.items(), "os^D", strict=True):
    ax.plot(*rates.loc[name].T.to_numpy(), marker, label=label)
ax.set(xlabel="Flip probability", ylabel="Share that truly flips")
ax.legend()
show_figure(
    fig,
    "fig-sure-calibration",
    "In simulations, a twin gets the other decision (a flip) about as often as the method predicts. "
    "Points on the diagonal agree exactly. Agreement is worse where labels have no order. Each "
    "point pools at least 100 unseen people, from ten samples of a simulated population.",
    alt="Points for three populations lie along the diagonal from 0 to 1. One point for unordered labels lies far below it.",
)

# %% tags=["remove-input"]
totals = runs.groupby("method").sum().drop("categories")
record("sure_brier", (totals["brier"] / totals["brier_of_a_draw"]).max())
doubtful = tenths.query("0 < tenth < 9")
errors = (doubtful["expected"] - doubtful["flipped"]).abs()
labels = doubtful.index.get_level_values("method") == "categories"
off = 100 * errors[~labels].sum() / doubtful["people"][~labels].sum()
record("sure_off", off)
claim(off < 4, "they are calibrated where values have an order")
unordered = rates.loc["categories"]
worst = unordered.loc[unordered.eval("abs(expected - flipped)").idxmax()]
for name, share in worst.items():
    record(f"sure_labels_{name}", share)
claim(np.ptp(worst) > 0.1, "they can be far off where labels have none")

# %% [markdown]
# Where values have an order, a flip comes about nearly as often as stated
# ({numref}`fig-sure-calibration`). For people whose probability is between 10% and 90%, the points
# lie {glue:text}`sure_off:.1f` percentage points from the line on average. A probability is also a
# better forecast than the yes or no of one drawn twin. Its mean squared error, the *Brier score*,
# is at most {glue:text}`sure_brier:.2f` times as large.
#
# For labels without an order, such as trades, the probabilities can be far off: at worst, a stated
# {glue:text}`sure_labels_expected:.0%` came true {glue:text}`sure_labels_flipped:.0%` of the time.
# The method supposes that as few people as possible change their label. In this simulation the true
# twins change their labels by another rule, and no data could tell the two apart.
#
# ## The second doubt: the sample
#
# The method learnt its distributions from the rows that it was given. `explain` resampled those
# rows and fitted it again, {glue:text}`sure_refits:.0f` times. This *bootstrap* gives a 95%
# *confidence interval*: {glue:text}`sure_law_twin_score_low:.2f` to
# {glue:text}`sure_law_twin_score_high:.2f` for the mean score of the student's twins, and
# {glue:text}`sure_adult_flip_probability_low:.0%` to
# {glue:text}`sure_adult_flip_probability_high:.0%` for the woman's flip probability.

# %% tags=["remove-input"]
record("sure_refits", n_resamples)

# %% [markdown]
# {numref}`tab-truth-coverage` checks such intervals against the truth. This is the only one of the
# three doubts that more rows would shrink. It is small here, but need not be ({ref}`ch-your_data`).
#
# ## The third doubt: the assumption
#
# Student 501 stands high among Black students, so we put her twin as high among White students.
# That is *rank preservation*. Nobody is ever seen in both groups, so nothing in the data supports
# it. Perhaps the life that made her stand out would have been an ordinary one in the other group.
#
# We can loosen the assumption by degrees. First turn her rank $u$ into a *normal score*,
# $z = \Phi^{-1}(u)$: the value that has this rank in a standard normal distribution. Then give her
# twin a mixture of that score and fresh noise $\varepsilon$, and turn the result back into a rank:
#
# $$
# z^\star = \rho\, z + \sqrt{1 - \rho^2}\; \varepsilon, \;\; \varepsilon \sim N(0, 1).
# $$ (eq-sure-ranks)
#
# The *rank correlation* $\rho$ is 1 if ranks are kept, and 0 if the twin's rank is drawn afresh.
# For a label, the twin follows the rule of least change, {eq}`eq-adult-label`, with probability
# $\rho$, and otherwise gets a label drawn afresh. Whatever $\rho$ is, the new ranks are spread
# evenly from 0 to 1. So the twins as a group have the same distribution, and **every value fits the
# data equally well**. Only the *coupling* differs: who becomes whom.

# %%
correlations = [1.0, 0.8, 0.6, 0.4, 0.2, 0.0]
crowds = {
    (name, rho): flip_probabilities(
        method, model, unseen, rank_correlation=rho, n_draws=20
    ).mean()
    for name, (method, model, _, unseen) in studies.items()
    for rho in correlations
}
crowds = pd.DataFrame(crowds).T.eval("change = twin_score - score")

# %% tags=["hide-input"]
fig, (left, right) = plt.subplots(1, 2, figsize=(6.8, 3.4))
for name, group in {"Law": "Black students", "Adult": "Women"}.items():
    plot_rank_sensitivity(
        answers[name].curve, label=who[name], colour=colours[name], ax=left
    )
    right.plot(crowds.loc[name, "change"], c=colours[name], label=group)
left.set(title="One person", ylabel="Probability that her twin is accepted")
right.set(title="Her group", ylabel="Mean change in score")
right.set(xlim=(1, 0), ylim=(0, 0.3))
right.grid(axis="y")
for ax in (left, right):
    ax.set_xlabel("Rank correlation")
    ax.legend(loc="lower left")
show_figure(
    fig,
    "fig-sure-ranks",
    "The probability that one person's twin is accepted depends on how closely the twin keeps her "
    "rank (left). The mean change in her group's scores hardly does (right). A rank correlation of "
    "1 keeps ranks exactly, and 0 draws them afresh. The bands are 95% confidence intervals.",
    alt="Left: as the rank correlation falls from 1 to 0, the student's probability falls from 100% to about half, and the woman's from about half to under a fifth. Right: two flat lines.",
)

# %% tags=["remove-input"]
record("sure_lost_at", answers["Law"].lost_at or 0)
for name, answer in answers.items():
    record(f"sure_{name.lower()}_free", answer.curve["flip_probability"][0])
_, model, seen, _ = studies["Law"]
white = model.predict_proba(seen[seen["race"] == "White"])[:, 1] > 0.5
record("sure_white", white.mean())
claim(
    abs(answers["Law"].curve["flip_probability"][0] - white.mean()) < 0.05,
    "with no rank kept, her twin is any White student",
)
changes = crowds["change"].unstack()
claim(
    (changes.max(axis=1) - changes.min(axis=1)).max() < 0.01,
    "the mean change is flat",
)
claim(
    max(answer.score for answer in answers.values()) < 0.5,
    "both are refused",
)

# %% [markdown]
# {numref}`fig-sure-ranks` shows what happens as $\rho$ falls. We give a firm verdict, that the
# decision changes or that it stays, only if the whole confidence interval for its probability is at
# 90% or above. Otherwise the verdict is "cannot tell".
#
# For the student, "the decision changes" holds at every correlation that we tried above
# {glue:text}`sure_lost_at:.2f`. At that value it becomes "cannot tell". At 0 her twin could be any
# White student, and the model accepts {glue:text}`sure_white:.0%` of those. Her curve ends near
# that figure, and misses it only because it is estimated from a limited number of draws. For the
# woman we could not tell even with ranks kept, and her probability falls to
# {glue:text}`sure_adult_free:.0%`.
#
# {eq}`eq-sure-ranks` is only one way to loosen ranks, the *Gaussian copula*. It adds the same
# amount of noise to everyone. Another coupling could have the same overall correlation, and yet
# move one particular person to any rank at all. So the curve shows one plausible way in which the
# assumption could fail, and not the worst case.
#
# ```{admonition} In formal terms
# :class: note
# For a person with features $x$ and a threshold $t$, the flip probability is
#
# $$
# P\big(\hat Y^\star \ne \hat Y \;\big|\; S = 0,\ X = x\big),
# $$
#
# where $\hat Y^\star$ is 1 if $m(1, X^\star) > t$. The graph, with no hidden confounder, identifies
# the distribution of $X^\star$ over the group, and so the mean change. The flip probability also
# needs the coupling of $X$ and $X^\star$, which is assumed. See {ref}`causal-model`.
# ```
#
# ## What can be said of a group
#
# For a group, we can say something without any assumption about ranks. Suppose that 10% of the
# people are accepted, and 50% of their twins. At least 40% of the decisions must flip. At most 60%
# can, which happens if nobody is accepted along with her twin. In general, with shares $p$ and $q$
# accepted, the share of flips lies between $|q - p|$ and $\min(p + q,\, 2 - p - q)$. These are the
# *Fréchet bounds* {footcite:p}`tian2000`.
#
# A person and her twin share whatever the group cannot cause, such as age. So `flip_bounds`
# computes the bounds within sets of people who are alike in those columns, called *strata*, and
# averages them, which narrows the range. Finer strata might narrow it further, so these are *outer*
# bounds: valid, but perhaps wider than they need be. The bootstrap gives them confidence limits.
#
# Estimated twins are never exact, so a few decisions would flip even if the group had no effect. A
# *placebo test* measures how many. `placebo_flips` assigns people to groups at random, so that the
# groups differ only by chance, and counts the flips again.

# %%
shares = {
    name: flip_bounds(
        method, model, unseen, n_resamples=n_resamples, random_state=seed
    ).join(placebo_flips(method, model, unseen, random_state=seed))
    for name, (method, model, seen, unseen) in studies.items()
}
shares = pd.concat(shares).droplevel(1)

# %% tags=["hide-input"]
heads = {
    "flipped": "If ranks are kept",
    "least": "At least",
    "most": "At most",
    "least_low": "Lower limit",
    "most_high": "Upper limit",
    "placebo": "Placebo",
}
show_table(
    shares[list(heads)].rename(columns=heads).rename_axis("Data"),
    "tab-sure-bounds",
    "The share of Black students (Law), and of women (Adult), whose twin would get another decision "
    "from the unaware model. *At least* and *at most* bound that share with no assumption about "
    "ranks, and the limits widen those bounds for sampling error, at 95%. *Placebo* is the share "
    "found when people are put into groups at random.",
    "{:.0%}",
)

# %% tags=["remove-input"]
for name, row in shares.iterrows():
    for column in heads:
        record(f"sure_{name.lower()}_{column}", row[column], 0.005)
claim(
    (shares["least_low"] > shares["placebo_high"]).all(),
    "even the lower bound exceeds the placebo",
)
claim(
    (shares["flipped"] - shares["least"]).max() < 0.04,
    "keeping ranks gives nearly the fewest flips",
)

# %% [markdown]
# Between {glue:text}`sure_law_least:.0%` and {glue:text}`sure_law_most:.0%` of the Black students
# would get another decision, against {glue:text}`sure_law_placebo:.0%` for a placebo
# ({numref}`tab-sure-bounds`). That needs the graph, and no assumption about ranks. Keeping ranks
# gives nearly the fewest flips that the data allow, so for a group it is the cautious choice.
#
# ## The answer, in one call
#
# An explanation prints as words, and `plot` draws it. An {ref}`audit <guide-report>` gives the same
# for any row of your own table.

# %%
print(answers["Law"])

# %%
print(answers["Adult"])

# %% [markdown]
# ## Conclusions
#
# - One twin is one draw. Report the probability of a flip, and allow "cannot tell" as an answer.
# - Sampling error is often the least of the doubts.
# - Statements about one person rest on rank preservation. Report the rank correlation at which the
#   verdict becomes "cannot tell".
# - A group's mean change needs no such assumption, and its share of flips has bounds that need
#   none.
# - All of this takes the graph as right. {ref}`ch-wrong_graph` asks what happens if it is not.
#
# ## Exercises
#
# **Exercise 1.** As the rank correlation falls, does a group's share of flips rise or fall?

# %% tags=["solution", "hide-cell"]
crowds["flip_probability"].unstack().round(2)

# %% tags=["remove-input"]
flipping = crowds["flip_probability"].unstack()
claim((flipping[0] > flipping[1]).all(), "looser ranks give more flips")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# It rises. As many twins are accepted as before, but some accepted people now have refused twins,
# and as many more refused people have accepted ones. Both count as flips.
# ```
#
# **Exercise 2.** A colleague proposes to choose $\rho$ by cross-validation. What do you tell them?
#
# ```{admonition} Solution
# :class: dropdown
# There is nothing to validate against. Every $\rho$ gives the same distribution in each group,
# which is all that a table can show. A belief about $\rho$ must come from knowledge of the subject.
# ```
#
# ## Further reading
#
# {footcite:t}`nasresfahany2023` give conditions under which counterfactuals are identified, and
# {footcite:t}`delara2024` treat counterfactual models as couplings. {footcite:t}`black2020`
# introduced the audit of flips under optimal transport.
#
# ```{footbibliography}
# ```
