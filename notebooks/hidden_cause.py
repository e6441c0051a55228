# %% [markdown]
# (ch-hidden_cause)=
# # Unmeasured confounding: how strong would a hidden cause have to be?
#
# A woman asks why she earns less than men of her age, education and job. {ref}`ch-pay_gap` found a
# large direct effect of sex. Her employer objects: the survey does not record everything, and
# something that it missed could explain the difference. No table can refute that. But we can ask
# *how strong would the missing thing have to be?*
#
# ```{admonition} Objectives
# :class: tip
# - See how an unmeasured confounder biases an effect, and why it takes two links to do so.
# - Bound that bias, and sum the bound up in one number, the robustness value.
# - Judge that number against the recorded columns, and know what it cannot tell you.
#
# This chapter builds on {ref}`ch-pay_gap` and {ref}`ch-wrong_graph`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_rows = 10000

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit

from fairtwin import CausalGraph
from fairtwin.analysis import decompose_gap
from fairtwin.chapter import claim, record, show_figure, show_table
from fairtwin.datasets import load_adult, load_compas, load_gss
from fairtwin.plots import PALETTE, plot_graph, plot_sensitivity

# %% [markdown]
# ## An effect that is not there
#
# We begin where the truth is known. In this simulation pay depends on a person's job and on her
# family's wealth, and not on her group: the direct effect is 0. Wealth also makes membership of the
# reference group more likely, and nobody recorded it ({numref}`fig-hidden-graph`). A common cause
# that the table lacks is an *unmeasured confounder*, or hidden cause.

# %% tags=["hide-input"]
arrows = [
    ("group", "job"),
    ("job", "pay"),
    ("wealth", "group"),
    ("wealth", "pay"),
]
show_figure(
    plot_graph(arrows, sensitive="group", outcome="pay", hidden="wealth"),
    "fig-hidden-graph",
    "The simulation's true graph. The group affects pay only through the job, so its direct effect "
    "is zero. Wealth, which is not recorded, is a cause of both the group and pay.",
    alt="Group points to job, and job to pay. A dashed node, wealth, points to group and to pay.",
)

# %% [markdown]
# Two numbers set the confounder's strength. The groups' mean wealth is `apart` standard deviations
# apart, and each standard deviation adds `slope` to pay.


# %%
def simulate(apart, slope):
    rng = np.random.default_rng(seed)
    wealth = rng.normal(apart * rng.choice([-0.5, 0.5], n_rows))
    group = 1 * (rng.random(n_rows) < expit(apart * wealth))
    job = rng.normal(0.6 * group)
    pay = rng.normal(job + slope * wealth)
    columns = {"group": group, "wealth": wealth, "job": job, "pay": pay}
    return pd.DataFrame(columns)


def split(people, tiers="group < job < pay"):
    graph = CausalGraph.from_tiers(tiers)
    asked = {"sensitive": "group", "reference": 1, "outcome": "pay"}
    return decompose_gap(people, graph=graph, **asked, random_state=seed)


# %%
apart, slope = 0.6, 0.7
people = simulate(apart, slope)
fooled = split(people)
fooled.effects.round(2)

# %% tags=["remove-input"]
direct = fooled.effects.loc["direct"]
informed = split(people, "group, wealth < job < pay").effects.loc["direct"]
record("hidden_apart", apart)
record("hidden_slope", slope)
record("hidden_product", apart * slope)
record("hidden_direct", direct["estimate"])
record("hidden_informed", informed["estimate"])
claim(direct["low"] > 0, "the analysis finds a direct effect")
claim(
    abs(direct["estimate"] - apart * slope) < 0.07,
    "the bias is the product",
)
claim(abs(informed["estimate"]) < 0.07, "measuring wealth removes it")

# %% [markdown]
# The analysis finds a direct effect of {glue:text}`hidden_direct:.2f`, and its confidence interval
# is far from the truth. More rows would only narrow the interval around the wrong value.
# {numref}`fig-hidden-lines` shows where that value comes from.

# %% tags=["hide-input"]
rest = people.assign(rest=people["pay"] - people["job"])
means = rest.groupby("group")[["wealth", "rest"]].mean()

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(6.4, 3.6))
looks = [
    ("moved", "o", "Moved group"),
    ("reference", "s", "Reference group"),
]
for group, (colour, marker, label) in enumerate(looks):
    own, style = rest[rest["group"] == group], {"color": PALETTE[colour]}
    tenths = own.groupby(pd.qcut(own["wealth"], 10), observed=True).mean()
    ax.plot(tenths["wealth"], tenths["rest"], marker, label=label, **style)
    x, y = means.loc[group]
    ax.plot([x, x, -2.2], [-1.7, y, y], "--", lw=1.3, **style)
for text, place in {
    "The groups differ in wealth": (0.45, -1.55),
    "so they differ in pay": (-2.15, -0.05),
}.items():
    ax.annotate(text, place)
ax.set(xlim=(-2.2, 2.2), ylim=(-1.7, 1.7))
ax.set(
    xlabel="Wealth, in standard deviations",
    ylabel="Pay, less what the job explains",
)
ax.legend(loc="upper left")
show_figure(
    fig,
    "fig-hidden-lines",
    "At equal wealth the groups are paid alike. But the reference group is wealthier, so its mean "
    "pay is higher (dashed lines). Each point is the mean of a tenth of a group, ranked by wealth.",
    alt="Both groups' points lie on one rising line. Dashed lines carry the gap in mean wealth up to that line, and across to a gap in pay.",
)

# %% [markdown]
# Both groups lie on one line, but the reference group lies further along it. So the false effect is
# the distance times the slope: {glue:text}`hidden_apart:.1f` × {glue:text}`hidden_slope:.1f` =
# {glue:text}`hidden_product:.2f`. This is *omitted variable bias*. With wealth in the graph, the
# estimate falls to {glue:text}`hidden_informed:.2f`.
#
# **It takes both links.** A cause of pay that is the same in both groups does no harm. Nor does a
# difference between the groups that has no bearing on pay.
#
# ## From a slope and a distance to two shares
#
# A real hidden cause has no units that we know, need not act along a line, and may be many things
# at once. So we describe each link by a share from 0 to 1, like the $R^2$ of a regression.
#
# - **The link to the outcome,** `outcome_r2` or $c_y$. The recorded columns leave some of the
#   variance of pay unexplained. What share of that would the hidden cause explain?
# - **The link to the group,** `group_r2` or $c_d$. How much better could we tell the groups apart
#   if we knew the hidden cause? This is measured through weights. To compare like with like, the
#   analysis weights the reference group to resemble the other. Groups that are alike need nearly
#   equal weights. Groups that differ need some very large ones, so the mean of the squared weights
#   grows. Matching on the hidden cause too would raise that mean, and $c_d$ is the rise as a share
#   of the new value.
#
# Whatever its form, a cause with those two shares can bias the effect by at most
#
# $$
# \sqrt{\frac{c_y\, c_d}{1 - c_d}} \;\times\; \text{scale},
# $$ (eq-hidden-bound)
#
# where the scale is a number that we can estimate from the recorded columns alone
# {footcite:p}`chernozhukov2022`. The two shares still multiply, as the slope and the distance did.
#
# ```{admonition} In formal terms
# :class: note
# The direct effect is $E(\alpha\, g)$, where $g = E(Y \mid S, Z, W)$ and $\alpha$ is the *Riesz
# representer*: $-1 / P(S{=}0)$ in the moved group, and in the reference group the ratio of the
# groups' densities of $(Z, W)$, over $P(S{=}1)$. Let $\tilde g$ and $\tilde\alpha$ be the same with
# the hidden cause among the columns. The bias is $E[(\tilde g - g)(\tilde\alpha - \alpha)]$. The
# Cauchy-Schwarz inequality gives {eq}`eq-hidden-bound`, with
#
# $$
# \begin{aligned}
# c_y &= E(\tilde g - g)^2 \,/\, E(Y - g)^2, \\
# c_d &= 1 - E\alpha^2 / E\tilde\alpha^2, \\
# \text{scale}^2 &= E(Y - g)^2 \; E\alpha^2.
# \end{aligned}
# $$
# ```
#
# In the simulation we can work out the true shares. Pay has noise of variance 1, to which wealth
# adds `slope**2`. For equal groups whose normal columns are a distance $d$ apart, the weights' mean
# square is $2\,(1 + e^{d^2})$. The job gives $d = 0.6$, and wealth adds `apart**2` to $d^2$.


# %%
def true_shares(apart, slope):
    recorded, full = 1 + np.exp(0.6**2), 1 + np.exp(0.6**2 + apart**2)
    return {
        "outcome_r2": slope**2 / (1 + slope**2),
        "group_r2": 1 - recorded / full,
    }


fooled.bounds(**true_shares(apart, slope)).round(2)

# %% [markdown]
#
#
# In the table, `least` and `most` bound each effect, and `low` and `high` add sampling error to
# those bounds. The range for the direct effect now includes 0, its true value.
# {numref}`fig-hidden-bounds` repeats this for stronger and weaker confounders.

# %% tags=["hide-input"]
planted = pd.DataFrame(
    {
        each: split(simulate(each, slope))
        .bounds(**true_shares(each, slope))
        .loc["direct"]
        for each in np.linspace(0, 1, 6)
    }
).T
fig, ax = plt.subplots(figsize=(6.4, 3.4))
colour = PALETTE["sequential_transport"]
band = {"color": colour, "alpha": 0.25, "lw": 0}
limits = planted.index, planted["low"], planted["high"]
ax.fill_between(*limits, label="Bounds, with 95% limits", **band)
ax.plot(planted["estimate"], "o-", color=colour, label="Estimate")
ax.axhline(0, color=PALETTE["ink"], ls="--", lw=1.2, label="Truth")
ax.set(
    xlabel="Distance between the groups' mean wealth",
    ylabel="Direct effect",
)
ax.legend(loc="upper left")
show_figure(
    fig,
    "fig-hidden-bounds",
    "The more the groups differ in unrecorded wealth, the further the estimated direct effect is "
    "from its true value of zero. Bounds that allow for a hidden cause of that strength still hold "
    "the truth.",
    alt="The estimate rises in a straight line from zero. A widening band around it always includes zero, in its lower half.",
)

# %% tags=["remove-input"]
claim((planted["low"] < 0).all(), "the bounds hold the truth")

# %% [markdown]
# The band is wide for two reasons. The shares say how strong the cause is, and not which way it
# pushes. And the bound allows for the most harmful cause of that strength.
#
# ## The robustness value
#
# With real data we do not know the shares, so we turn the question round. Suppose that the two are
# equal. How large must they be before the bound reaches zero? That share is the *robustness value*
# {footcite:p}`cinelli2020`. Here it is for the pay gap.


# %%
def study(data):
    return decompose_gap(
        data.frame,
        graph=data.graph,
        sensitive=data.sensitive,
        reference=data.reference,
        outcome=data.outcome,
        random_state=seed,
    )


gap = study(load_gss())
robustness = gap.sensitivity.loc["direct"]

# %% tags=["remove-input"]
record("hidden_pay", round(robustness["estimate"], -2))
record("hidden_value", robustness["robustness_value"])
record("hidden_value_interval", robustness["robustness_value_interval"])

# %% [markdown]
# The direct effect is about {glue:text}`hidden_pay:,.0f` dollars, and its robustness value is
# {glue:text}`hidden_value:.1%`. A hidden cause that is weaker than that in both links cannot explain
# it away. At {glue:text}`hidden_value_interval:.1%`, the confidence interval would reach zero.
#
# ## A recorded column as the yardstick
#
# Is {glue:text}`hidden_value:.1%` a lot? To get a feel, we drop a recorded column and measure what
# it had added to each link. This is called *benchmarking*.

# %%
yardsticks = {
    "Education": gap.benchmark("education"),
    "Work status": gap.benchmark("work"),
    "Occupation": gap.benchmark("occupation"),
}

# %% tags=["hide-input"]
ax = plt.subplots(figsize=(6.4, 4.2))[1]
show_figure(
    plot_sensitivity(gap, benchmarks=yardsticks, ax=ax),
    "fig-hidden-contours",
    "How far a hidden cause could reduce the direct effect of sex on income. The axes give the "
    "strength of its links to sex and to income. Each curve is labelled with the smallest effect, "
    "in dollars, that would be left, and beyond the thick curve the effect could be zero. Diamonds "
    "mark hidden causes as strong as three recorded columns.",
    alt="Contours fall from the estimate at the axes towards zero at the upper right. The diamond for education lies well short of the zero contour, that for work status almost on it, and that for occupation beyond it.",
)

# %% tags=["hide-input"]
left = pd.DataFrame(
    {
        name: pd.concat(
            [shares, gap.bounds(**shares).loc["direct", ["least", "low"]]]
        )
        for name, shares in yardsticks.items()
    }
).T
heads = ["Link to income", "Link to sex", "Least effect", "Its lower limit"]
show_table(
    left.set_axis(heads, axis=1).rename_axis("As strong as"),
    "tab-hidden-yardsticks",
    "The smallest direct effect of sex on income, in dollars, that would be left by a hidden cause "
    "as strong as each recorded column. The links are that column's strengths for income and for "
    "sex. The last column also allows for sampling error, at 95%.",
    dict(
        zip(heads, ["{:.1%}", "{:.1%}", "{:,.0f}", "{:,.0f}"], strict=True)
    ),
)

# %% tags=["remove-input"]
claim(
    list(left.index[left["least"] < 0]) == ["Occupation"],
    "only a cause as strong as occupation could explain it away",
)
claim(
    left.at["Work status", "least"] < robustness["estimate"] / 5,
    "one as strong as work status could take nearly all of it",
)

# %% [markdown]
# Each curve in {numref}`fig-hidden-contours` joins the pairs of strengths that could do the same
# harm. The curves bend because the two strengths multiply: a strong link to the group can make up
# for a weak link to income. Education bears on income, but the sexes hardly differ in it, and a
# cause like it would leave most of the effect ({numref}`tab-hidden-yardsticks`). One as strong as
# work status could take nearly all of it. Occupation tells the sexes apart so well that a cause
# like it could leave nothing, or even reverse the sign.
#
# So the employer has a reply. The survey lacks hours, experience, industry and employer, which
# together may well matter as much as work status. Those are mediators and not confounders, but the
# bound is the same: it says how far the direct effect could move if they were held equal too. The
# analysis does not settle the dispute. It narrows it to one question: could the missing columns
# matter as much as work status does?
#
# ## The indirect effect, and the other tables
#
# An *adjusted gap* is the gap that remains between people who are alike in some columns. The
# indirect effect is the difference of two adjusted gaps: the first compares people who are alike in
# the confounders, and the second people who are alike in the mediators too. A hidden cause of the
# group and the outcome can bias both, so we add their two bounds. A hidden cause of a mediator and
# the outcome, such as talent, biases only the second. It makes part of the direct effect look
# indirect, or the reverse, even if the group was assigned by lottery. `causes_group=False` allows
# for that kind alone.

# %%
gaps = {
    "GSS": gap,
    "Adult": study(load_adult()),
    "COMPAS": study(load_compas()),
}

# %% tags=["hide-input"]
values = pd.concat({name: each.sensitivity for name, each in gaps.items()})
shares = pd.concat({name: each.shares for name, each in gaps.items()})
heads = {
    "share": "Share of the gap",
    "robustness_value": "Robustness value",
    "robustness_value_interval": "For the interval",
    "robustness_value_mediators": "Mediators only",
}
shown = values.assign(share=shares["estimate"])[list(heads)]
show_table(
    shown.rename(columns=heads).rename_axis(["Data", "Effect"]),
    "tab-hidden-studies",
    "How strong a hidden cause must be to explain away each effect: of sex on income (GSS, Adult), "
    "and of race on a new charge (COMPAS). The robustness value is the strength at which the effect "
    "could be zero, and the next column that at which its confidence interval could reach zero. The "
    "last is for a hidden cause of the mediators and the outcome alone.",
    "{:.1%}",
)

# %% tags=["remove-input"]
value = values["robustness_value"]
record("hidden_next", value.drop(("GSS", "direct")).max())
claim(
    value.idxmax() == ("GSS", "direct"),
    "the pay gap's direct effect is the sturdiest",
)
claim(
    gaps["COMPAS"].sensitivity.at["direct", "robustness_value_interval"]
    == 0,
    "COMPAS has no direct effect to explain away",
)

# %% [markdown]
# The pay gap's direct effect is the sturdiest in {numref}`tab-hidden-studies`, and no other effect
# has a robustness value above {glue:text}`hidden_next:.1%`. On COMPAS the direct effect's interval
# already includes zero. These are effects on real outcomes. A *model* that reads only recorded
# columns has no hidden cause of its own, so its direct effect cannot be confounded. Its indirect
# effect can, since something unrecorded may drive both the group and a mediator.
#
# ## When the yardstick misleads
#
# A benchmark is an assumption too. Return to the simulation, and record one more column: a noisy
# measure of wealth, such as the value of the family's car.

# %%
noise = np.random.default_rng(seed + 1).normal(size=n_rows)
with_car = people.assign(car=people["wealth"] + 3 * noise)
reassured = split(with_car, "group, car < job < pay")
twice_the_car = reassured.benchmark("car", times=2, direct_only=True)
bounds = reassured.bounds(**twice_the_car).loc["direct"]

# %% tags=["remove-input"]
record("hidden_reassured", bounds["low"])
claim(bounds["low"] > 0, "the weak yardstick misleads")

# %% [markdown]
# "Even a cause twice as strong as the car leaves a direct effect of at least
# {glue:text}`hidden_reassured:.2f`." That sentence is correct, and the true effect is still 0. The
# car is so poor a measure of wealth that wealth itself is far more than twice as strong. A
# benchmark helps only if the hidden cause is not much stronger than the recorded column.
#
# ## Conclusions
#
# - A confidence interval covers sampling error. It says nothing about unmeasured confounding.
# - A hidden cause needs a link to the group and a link to the outcome. Two shares bound its bias.
# - Report the robustness value beside a causal effect, with a benchmark that you can defend.
# - A high value does not show that there is no confounder, nor a low one that there is. Neither
#   covers a wrong order of causes, or who was selected into the table.
#
# ## Exercises
#
# **Exercise 1.** A hidden cause explains 90% of the remaining variance of income, and is the same
# in both sexes. Predict the bounds on the direct effect, and then check.

# %% tags=["solution", "hide-cell"]
gap.bounds(outcome_r2=0.9, group_r2=0).round(-2)

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# `least` and `most` both equal the estimate. One link is missing, so the product in
# {eq}`eq-hidden-bound` is zero.
# ```
#
# **Exercise 2.** Analyse only a tenth of the simulated people. What happens to the distance
# between the two robustness values?

# %% tags=["solution", "hide-cell"]
sizes = {"All": fooled, "A tenth": split(people[: n_rows // 10])}
compared = pd.DataFrame(
    {name: each.sensitivity.loc["direct"] for name, each in sizes.items()}
)
compared.loc[["robustness_value", "robustness_value_interval"]].round(3)

# %% tags=["remove-input"]
distance = (
    compared.loc["robustness_value"]
    - compared.loc["robustness_value_interval"]
)
claim(distance["A tenth"] > 2 * distance["All"], "the distance grows")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# It grows. The robustness value estimates a property of the population, and changes only by chance.
# The second value, at which the confidence interval reaches zero, also allows for sampling error,
# so with fewer rows it lies further below. No number of rows raises it above the first.
# ```
#
# **Exercise 3.** The robustness value of the simulation's false effect is higher than that of the
# pay gap. Does that make it the more believable?

# %% tags=["remove-input"]
claim(
    fooled.sensitivity.at["direct", "robustness_value"]
    > robustness["robustness_value"],
    "the false effect has the higher robustness value",
)

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# No. The value says how strong a confounder would have to be, and the simulation has one that
# strong. Whether such a cause exists is a question about the subject, and not about the table.
# ```
#
# ## Further reading
#
# {footcite:t}`cinelli2020` introduce the robustness value and benchmarks for linear regression.
# {footcite:t}`chernozhukov2022` extend them to flexible models, and DoubleML {footcite:p}`bach2022`
# implements their bound, against which ours is tested. {footcite:t}`imai2010` give an older
# analysis for mediation, which varies the correlation between the errors of the mediator and the
# outcome. {footcite:t}`vanderweele2015` is a textbook on mediation and its assumptions.
#
# ```{footbibliography}
# ```
