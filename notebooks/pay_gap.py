# %% [markdown]
# (ch-pay_gap)=
# # The pay gap: direct, indirect and spurious effects
#
# In a national survey, women report lower earnings than men. One reader says that women work fewer
# hours, in other jobs. A second says that they are paid less for the same work. A third wonders
# whether the women surveyed are simply younger. *How much of the gap does each account for?*
#
# ```{admonition} Objectives
# :class: tip
# - Split a gap in an amount with the Oaxaca-Blinder decomposition, and see what that assumes.
# - Run a causal mediation analysis: direct, indirect and spurious effects, and the paths.
# - Check the result with twins, and measure the accuracy that a fair predictor gives up.
#
# It helps to have read {ref}`ch-adult`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0

# %% tags=["hide-input"]
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import clone

from fairtwin import SequentialTransport
from fairtwin.analysis import decompose_gap
from fairtwin.chapter import (
    COLUMN_NAMES,
    claim,
    record,
    show_figure,
    show_table,
)
from fairtwin.classifiers import fit_baselines
from fairtwin.datasets import load_gss
from fairtwin.mitigation import ScoreRepair, TwinRegressor
from fairtwin.plots import plot_gap, plot_graph

# %% [markdown]
# ## The people
#
# The General Social Survey {footcite:p}`gss2018` asks adults in the United States what they earned
# last year. We take the {glue:text}`pay_people:,.0f` who named an income from 2010 to 2018. Incomes
# were reported in bands, and are in dollars of 1986. A few people left a question unanswered. The
# analysis makes up for them by giving more weight to similar people who answered everything.

# %%
gss = load_gss()
means = gss.y.groupby(gss.X["sex"]).mean()

# %% tags=["hide-input"]
show_figure(
    plot_graph(
        gss.graph, sensitive="sex", outcome="income", labels=COLUMN_NAMES
    ),
    "fig-pay-graph",
    "The order of causes that we assume, in five tiers from earliest to latest. Variables in one "
    "frame share a tier, and we do not say which of them causes which.",
    alt="Five tiers: age, year and sex; education; marital status and children; occupation, prestige and work status; income.",
)

# %% tags=["remove-input"]
record("pay_people", len(gss.frame))
for sex, mean in means.items():
    record(f"pay_{sex.lower()}", mean)
top = gss.y == gss.y.max()
without = gss.y[~top].groupby(gss.X["sex"]).mean()
record("pay_top", top.sum())
record("pay_top_share", 1 - np.ptp(without) / np.ptp(means))

# %% [markdown]
# Men report {glue:text}`pay_male:,.0f` dollars on average, and women {glue:text}`pay_female:,.0f`.
# A mean is sensitive to the highest incomes, and those are the least certain. The top band has no
# upper limit, so the incomes in it are *imputed*: estimated, and not reported. Without the
# {glue:text}`pay_top:.0f` people at the very highest value, the gap is
# {glue:text}`pay_top_share:.0%` smaller.
#
# {numref}`fig-pay-graph` sorts the other columns into two kinds. Sex cannot change a person's age
# or the year of the survey, though the sexes may differ in them: these act as *confounders*.
# Education, family and job come later, and may carry an effect of sex on to income: these are
# *mediators*.
#
# ## Oaxaca-Blinder
#
# The economists' classic answer {footcite:p}`oaxaca1973,blinder1973` fits a linear regression of
# income among men, and asks what it predicts for the women. The men's mean less that prediction is
# the *explained* part of the gap. The prediction less the women's real mean is *unexplained*.

# %%
job = ["occupation", "prestige", "work"]
split = partial(
    decompose_gap,
    graph=gss.graph,
    sensitive="sex",
    reference="Male",
    outcome="income",
    random_state=seed,
)
linear = split(gss.frame, linear=True)

# %% tags=["remove-input"]
plain = linear.effects["estimate"]
record("pay_gap", plain["total"])
record("pay_unexplained", plain["direct"])
record("pay_explained", plain["total"] - plain["direct"])

# %% [markdown]
# Of the gap of {glue:text}`pay_gap:,.0f` dollars, {glue:text}`pay_explained:,.0f` are explained and
# {glue:text}`pay_unexplained:,.0f` are not. That leaves two things unsaid.
#
# "Explained" lumps together what sex causes, such as the job, and what merely goes with it, such as
# age. And a linear model takes a degree to be worth the same number of dollars at 25 as at 55, in
# part-time work as in full-time. If that is wrong, its prediction of what the women would earn as
# men is wrong too.
#
# ## Three parts
#
# Turn the women into the men in three moves, and watch mean income.
#
# 1. Pay each woman as a man of her age, with her education, family and job, is paid. The rise is the
#    **direct effect**.
# 2. Give her also the education, family and job of men of her age. That is the **indirect effect**.
# 3. Give her the men's ages too. This last difference is **spurious**: sex did not cause it.
#
# The three add up to the gap exactly.
#
# ```{admonition} In formal terms
# :class: note
# With confounders $Z$, mediators $W$ and $S = 1$ for men, let
# $t_W = E[E(Y \mid S{=}1, Z, W) \mid S{=}0]$ and $t_0 = E[E(Y \mid S{=}1, Z) \mid S{=}0]$. The
# direct effect is $t_W - E(Y \mid S{=}0)$, the indirect effect $t_0 - t_W$, and the spurious effect
# $E(Y \mid S{=}1) - t_0$. These are the effects of {footcite:t}`plecko2024` among women, with signs
# turned so that they add. They are identified if nothing unmeasured drives two of $S$, $W$ and $Y$,
# and if there are men with the women's own $Z$ and $W$ (*overlap*). No assumption about ranks is needed.
# ```
#
# Each move needs an answer to one kind of question: what do men earn who are like these women?
# There are two ways to estimate that. One fits a flexible regression of income among men, and
# applies it to the women. The other takes a weighted mean of men's incomes, with most weight on the
# men who most resemble the women.
#
# Without `linear=True`, `decompose_gap` combines the two, so that the result is right if either
# model is. Such an estimator is called *doubly robust*. It also uses *cross-fitting*, in which the
# models are fitted on some of the rows and evaluated on the others {footcite:p}`chernozhukov2018`.
# Oaxaca-Blinder is the case in which both models are linear {footcite:p}`kline2011`.
# {ref}`intervals` has the details.

# %%
blocks = {"family": ["marital_status", "children"], "job": job}
gap = split(gss.frame, blocks=blocks)

# %% tags=["hide-input"]
both = {"Linear": linear.effects, "Flexible": gap.effects}
show_table(
    pd.concat(both, names=["Model", "Effect"]).rename(
        columns={"standard_error": "standard error"}
    ),
    "tab-pay-effects",
    "Men's mean income less women's, in dollars of 1986, by a linear and by a flexible model. The "
    "total is split into a direct part, an indirect part that passes through education, family and "
    "job, and a spurious part that comes from age and year. Low and high are the ends of 95% "
    "confidence intervals.",
    "{:,.0f}",
)

# %% tags=["remove-input"]
parts = gap.effects["estimate"]
for name in ("direct", "indirect"):
    record(f"pay_{name}_share", parts[name] / parts["total"])
for end in ("low", "high"):
    record(f"pay_direct_{end}", round(gap.effects.at["direct", end], -2))
record("pay_moved", round(plain["direct"] - parts["direct"], -2))
for name, value in gap.sensitivity["robustness_value"].items():
    record(f"pay_{name}_robustness", value)
claim(
    gap.effects.at["spurious", "low"]
    < 0
    < gap.effects.at["spurious", "high"],
    "the spurious part may be zero",
)
claim(
    0 < plain["direct"] - parts["direct"] < parts["direct"] / 3,
    "the linear model puts somewhat more into the direct effect",
)
claim(not gap.overlap["poor"].any(), "there are men like the women")

# %% [markdown]
# The third reader is answered: the spurious part cannot be told from zero
# ({numref}`tab-pay-effects`). The mediators carry {glue:text}`pay_indirect_share:.0%` of the gap,
# and {glue:text}`pay_direct_share:.0%` is direct. The confidence interval of the direct effect runs
# from {glue:text}`pay_direct_low:,.0f` to {glue:text}`pay_direct_high:,.0f` dollars. The linear
# model's estimate of it is about {glue:text}`pay_moved:,.0f` dollars higher than the flexible
# model's, so the form of the model matters to the figure, though not to the conclusion.
#
# The intervals suppose that no confounder is missing. The *robustness value* says how strong one
# would have to be to explain an effect away: {glue:text}`pay_direct_robustness:.1%` for the direct
# effect, and only {glue:text}`pay_indirect_robustness:.1%` for the indirect. {ref}`ch-hidden_cause`
# explains these figures.
#
# ## The paths
#
# The indirect effect splits further, by the first mediator through which it passes. These are
# *path-specific effects* {footcite:p}`avin2005`. The path through education includes what education
# does to the job. A *tier* of {numref}`fig-pay-graph` is a set of variables that are settled at the
# same stage of life. The graph does not say which of them causes which, so we treat each tier as
# one path.

# %% tags=["hide-input"]
show_figure(
    plot_gap(
        gap, unit="Men less women, dollars of 1986", labels=COLUMN_NAMES
    ),
    "fig-pay-paths",
    "Most of the gap in income is direct: it passes through none of the recorded variables. The "
    "indirect part passes mainly through the job. The spurious part comes from age and the year of "
    "the survey. Lines are 95% confidence intervals.",
    alt="Bars for the total, direct, indirect and spurious effects, and for three paths. The direct bar is about two thirds of the total. The job is the longest path. Family and education are short.",
)

# %% tags=["remove-input"]
paths = gap.paths
record("pay_job", round(paths.at["job", "estimate"], -2))
for end in ("low", "high"):
    record(f"pay_education_{end}", round(paths.at["education", end], -2))
claim(
    paths.at["job", "low"] > paths["high"].drop("job").max(),
    "the job is clearly the largest",
)
claim(
    paths.at["education", "estimate"] < 0
    and paths.at["education", "high"] > -400,
    "education leans the other way, and may be next to nothing",
)

# %% [markdown]
# The job carries about {glue:text}`pay_job:,.0f` dollars ({numref}`fig-pay-paths`). It is made of
# occupation, prestige and work status, which tells full-time work from part-time. The estimate for
# education is negative, which would mean that education narrows the gap. But its interval runs from
# {glue:text}`pay_education_low:,.0f` to {glue:text}`pay_education_high:,.0f`, so it may carry next
# to nothing.
#
# One caution concerns time. The survey asks about work status now, and about income last year. So
# part of the job's path may run backwards, from a low income to a change of work.
#
# ## Twins as a check
#
# Twins give a second, quite different way to estimate the effect of sex. Let sequential transport
# move income along with the rest. A twin keeps her age, so the mean rise should equal the direct
# and indirect effects together.

# %%
method = SequentialTransport(
    graph=gss.graph, sensitive="sex", reference="Male", random_state=seed
)
women = gss.frame[gss.frame["sex"] == "Female"]
twins = method.fit(gss.frame).sample(women, 20)
rise = twins["income"].mean() - women["income"].mean()

# %% tags=["remove-input"]
caused = parts["direct"] + parts["indirect"]
record("pay_rise", round(rise, -2))
record("pay_caused", round(caused, -2))
claim(abs(rise / caused - 1) < 0.2, "the two roads lead to similar figures")
claim(rise < caused, "the twins fall short")

# %% [markdown]
# The twins earn about {glue:text}`pay_rise:,.0f` dollars more, and the two effects come to
# {glue:text}`pay_caused:,.0f`. So the twins fall short. Both figures come from the same people, so
# the difference is mostly the error of the estimators, and not sampling error. The twins have the
# harder task: they need the whole distribution of income, with its few very high values. For a
# mean, prefer `decompose_gap`. Both figures rest on one graph, so this checks the estimators and
# not the assumptions.
#
# ## A fair predictor, and its price
#
# Suppose that someone must predict income, to set a credit limit. We compare two ordinary
# regressions with two repairs, on the rows that are complete. `TwinRegressor` learns from, and
# predicts for, everyone's male twin. `ScoreRepair` adjusts the predictions so that both sexes have
# the same distribution of them, which is *demographic parity*. That common distribution is a kind
# of average of the two, their *Wasserstein barycentre*, and no other choice changes the predictions
# less {footcite:p}`chzhen2020`.

# %%
complete = replace(gss, frame=gss.frame.dropna())
train, test = complete.split(random_state=seed)
models = fit_baselines(train.X, train.y, sensitive="sex")
on_features = clone(method).set_params(outcome="income")
models["trained on twins"] = TwinRegressor(
    clone(models["unaware"]), on_features
).fit(train.X, train.y)
models["repaired scores"] = ScoreRepair(
    clone(models["aware"]), sensitive="sex"
).fit(train.X, train.y)

# %% tags=["hide-input"]
predicted = pd.DataFrame(
    {name: model.predict(test.X) for name, model in models.items()},
    test.X.index,
)
by_sex = predicted.groupby(test.X["sex"]).mean()
price = pd.DataFrame(
    {
        "Gap in predictions": by_sex.loc["Male"] - by_sex.loc["Female"],
        "Root mean squared error": np.sqrt(
            predicted.sub(test.y, axis=0).pow(2).mean()
        ),
    }
)
show_table(
    price.rename_axis("Model"),
    "tab-pay-price",
    "Four models that predict income, on held-out people, in dollars of 1986. The gap is men's mean "
    "prediction less women's. Leaving out sex (unaware) narrows it, and the two repairs narrow it "
    "further, with little more error.",
    "{:,.0f}",
)

# %% tags=["remove-input"]
gaps, errors = (price[column] for column in price)
record("pay_price", errors.iloc[2:].max() / errors["aware"] - 1)
claim(gaps["unaware"] < gaps["aware"] / 2, "hiding sex removes most")
claim(
    gaps.iloc[2:].abs().max() < gaps["unaware"],
    "both repairs narrow the gap further",
)

# %% [markdown]
# Most of this gap is direct, so hiding sex removes most of it from the predictions
# ({numref}`tab-pay-price`). Hiding the sensitive attribute removed about half of the gap for the
# law students, and little of it in Adult. The repairs narrow what is left. The error is at most
# {glue:text}`pay_price:.1%` above the aware model's, because income is hard to predict in any
# case. That error is measured against incomes as they are, with the gap in them.
#
# ## What "direct" cannot mean
#
# It is tempting to call the direct effect discrimination. But it also includes any effect that
# passes through a mediator that we did not measure. We can watch that happen, by hiding the job.

# %%
kept = [edge for edge in gss.graph.edges if not set(edge) & set(job)]
jobless = split(gss.frame, graph=kept)

# %% tags=["remove-input"]
share = jobless.effects.at["direct", "estimate"] / parts["total"]
record("pay_jobless_share", share)
claim(share > parts["direct"] / parts["total"] + 0.1, "direct grows")

# %% [markdown]
# The direct share rises from {glue:text}`pay_direct_share:.0%` to
# {glue:text}`pay_jobless_share:.0%`, and nobody has been treated differently. Our table has no
# hours, years of experience, industry or employer, and with those it would change again.
#
# Nor is the indirect effect necessarily fair. If women are steered away from some jobs, that is
# discrimination too, and it is counted in the path through the job. And the table holds only people
# with earnings, who are a selected part of each sex. We have no survey weights, so the figures
# describe these respondents.
#
# ## Conclusions
#
# - A gap splits exactly into direct, indirect and spurious parts. Oaxaca-Blinder is the linear
#   case.
# - Here most of the gap is direct, and the job is the largest measured path.
# - "Direct" means "through nothing that we measured".
#
# ## Exercises
#
# **Exercise 1.** Give each mediator a path of its own. Can you tell whether occupation or work
# status matters more?

# %% tags=["solution", "hide-cell"]
apart = split(gss.frame, split_tiers=True).paths
apart.round(-2).astype(int)

# %% tags=["remove-input"]
pair = apart.loc[["occupation", "work"]]
claim(pair["low"].max() < pair["high"].min(), "their intervals overlap")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# No. Their intervals overlap, and each figure depends on an order that the graph does not give. The
# columns `if_first` and `if_last` show a mediator's effect if it came first in its tier, and if it
# came last. The split also supposes that the two share no unrecorded cause. The effect of the job
# as a whole needs neither assumption.
# ```
#
# **Exercise 2.** Make women the reference group. Do the parts only change sign?

# %% tags=["solution", "hide-cell"]
with warnings.catch_warnings(record=True) as caught:
    reverse = split(gss.frame, reference="Female")
print(*(each.message for each in caught))
reverse.effects.round(-2).astype(int)

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# The total does, but not the parts. We now ask what the men would earn if they were paid as women
# are, and a job need not pay off equally for both. Overlap is also worse, since some men have few
# women like them. Say which direction you report.
# ```
#
# ## Further reading
#
# {footcite:t}`plecko2024` is the full account of causal fairness analysis, and
# {footcite:t}`pearl2009` of the direct and indirect effects on which it builds. Those go back to
# {footcite:t}`robins1992`, and {footcite:t}`tchetgen2012` give robust estimators of them.
# {footcite:t}`nabi2018` and {footcite:t}`chiappa2019` build predictors that are fair along chosen
# paths.
#
# ```{footbibliography}
# ```
