# %% [markdown]
# (ch-counterfactual_fairness)=
# # Counterfactual fairness
#
# So far twins have judged models. Can we build a model that gives every person and her twin the
# same score? {footcite:t}`kusner2017` named that property *counterfactual fairness*, and gave three
# recipes for it. We follow them on their own data, and then ask whether the criterion is anything
# more than equal rates for the groups.
#
# ```{admonition} Objectives
# :class: tip
# - State the definition, and build predictors at each of its three levels of assumption.
# - See how much unfairness each recipe leaves when a hidden cause drives both marks.
# - Know when counterfactual fairness implies demographic parity, and why the reverse fails.
#
# This chapter builds on {ref}`ch-sequential_transport` and {ref}`ch-preprocessing`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_splits = 10
n_rows = 20000

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.special import ndtri as z
from sklearn.compose import make_column_transformer
from sklearn.decomposition import FactorAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from fairtwin import SequentialTransport
from fairtwin.chapter import claim, record, show_figure, show_table
from fairtwin.datasets import load_published, load_table, make_population
from fairtwin.mitigation import ScoreRepair, TwinRegressor
from fairtwin.plots import PALETTE, plot_graph

# %% [markdown]
# ## The definition
#
# ```{admonition} In formal terms
# :class: note
# In a {ref}`structural causal model <causal-model>` with background variables $U$, write
# $\hat Y_{S \leftarrow s}(U)$ for the prediction that a person would get were their group set to
# $s$. The predictor is counterfactually fair if, for all $x$, $s$, $s'$ and $y$,
#
# $$
# \begin{aligned}
# &P\big(\hat Y_{S \leftarrow s}(U) = y \mid x, s\big) \\
# &= P\big(\hat Y_{S \leftarrow s'}(U) = y \mid x, s\big),
# \end{aligned}
# $$ (eq-cf-definition)
#
# given that $X = x$ and $S = s$. It is a property of a predictor *and* a causal model. The data
# alone cannot verify it.
# ```
#
# One way to meet it is to use only things that the group does not cause. The three levels differ in
# what they are willing to assume in order to find such things.
#
# | Level | Predicts from | Assumes |
# |:--|:--|:--|
# | 1 | Columns that the group does not affect | Only the graph |
# | 2 | An unobserved, or *latent*, variable called "knowledge", inferred from the marks | A model with a hidden cause of the marks |
# | 3 | Each mark's residual, after regression on the group | That the group only adds a constant to each mark |
#
# ## Three levels on Law
#
# The task is to predict the first-year average from grades and test score. As in the paper, we use
# all {glue:text}`cf_students:,.0f` students, and both race and sex are sensitive.

# %% tags=["hide-input"]
marks, groups = ["UGPA", "LSAT"], ["race", "sex"]
causes = [*groups, "knowledge"]
arrows = [(cause, mark) for cause in causes for mark in [*marks, "ZFYA"]]
show_figure(
    plot_graph(
        arrows, sensitive=groups, outcome="ZFYA", hidden="knowledge"
    ),
    "fig-cf-graph",
    "The causal model behind level 2. Race, sex and unobserved knowledge each affect the test score "
    "(LSAT), the grades (UGPA) and the first-year average (ZFYA). The one arrow stands for all "
    "nine.",
    alt="Race, sex and a hidden node, knowledge, each point to UGPA, LSAT and ZFYA.",
)

# %% [markdown]
# Every column here descends from race, so level 1 can only predict the mean. For level 3 we regress
# each mark on race and sex, and keep its *residual*: how far the student lies above or below what
# her race and sex predict.
#
# For level 2, the authors fit a Bayesian model by simulation, and treat the test score as a count.
# We simplify by taking all three measures as normal. The model is then a *factor analysis*: each
# residual $r_j$ is knowledge $k$ times a weight $w_j$, called its *loading*, plus noise of variance
# $\psi_j$. The best estimate of a student's knowledge is a weighted sum of the residuals of her two
# marks:
#
# $$
# E(k \mid r) = \frac{\sum_j w_j r_j / \psi_j}{1 + \sum_j w_j^2 / \psi_j}.
# $$ (eq-cf-knowledge)
#
# The training students' outcomes help to estimate the loadings. A student's own $k$ is then
# computed from her marks alone, since her outcome is not yet known.


# %%
def kusner_inputs(train, dummies):
    measures = [*marks, "ZFYA"]
    fit = LinearRegression().fit(dummies.loc[train.index], train[measures])
    residuals = law[measures] - fit.predict(dummies)
    scaled = residuals / residuals.loc[train.index].std()
    factor = FactorAnalysis(1, tol=1e-6, svd_method="lapack")
    factor.fit(scaled.loc[train.index])
    w, psi = factor.components_[0, :2], factor.noise_variance_[:2]
    knowledge = scaled[marks] @ (w / psi) / (1 + w @ (w / psi))
    return {
        "Full": law[marks].join(dummies),
        "Unaware": law[marks],
        "Level 1": law[[]].assign(nothing=0),
        "Fair K": knowledge.to_frame(),
        "Fair Add": residuals[marks],
    }


# %% [markdown]
# Our own recipe is like level 3, but assumes less. `TwinRegressor` predicts from the marks of each
# student's White male twin. Those are a function of her ranks, so the group may change the shape of
# a mark's distribution as well as its mean.


# %%
def on_twins(graph, sensitive, reference, columns):
    method = SequentialTransport(
        graph=graph, sensitive=sensitive, reference=reference
    )
    chosen = make_column_transformer(("passthrough", columns))
    return TwinRegressor(make_pipeline(chosen, LinearRegression()), method)


def errors_of(train, test):
    predictions = {
        name: LinearRegression()
        .fit(inputs.loc[train.index], train["ZFYA"])
        .predict(inputs.loc[test.index])
        for name, inputs in kusner_inputs(train, dummies).items()
    }
    model = on_twins(graph, groups, ("White", "Male"), marks)
    model.fit(train[groups + marks], train["ZFYA"])
    predictions["Twins"] = model.predict(test[groups + marks])
    return {
        name: root_mean_squared_error(test["ZFYA"], each)
        for name, each in predictions.items()
    }


# %%
law = load_table("law")
dummies = pd.get_dummies(law[groups], dtype=float)
graph = [("UGPA", "LSAT"), *((g, mark) for g in groups for mark in marks)]
errors = pd.DataFrame(
    errors_of(*train_test_split(law, test_size=0.2, random_state=seed + n))
    for n in range(n_splits)
)

# %% tags=["hide-input"]
printed = load_published("kusner").set_index("model")["rmse"]
table = errors.agg(["mean", "min", "max"]).T
table.columns = ["Ours: mean", "Lowest", "Highest"]
levels = {
    "Fair K": "Level 2 (Fair K)",
    "Fair Add": "Level 3 (Fair Add)",
    "Twins": "Trained on twins",
}
show_table(
    table.assign(Published=printed)
    .rename(index=levels)
    .rename_axis("Model"),
    "tab-cf-levels",
    "The root mean squared error in predicting held-out students' first-year average; lower is "
    f"better. We give the mean, lowest and highest over {n_splits} random splits, beside Table 1 of "
    "Kusner et al. The full and unaware models are not counterfactually fair, and the others aim to "
    "be.",
)

# %% tags=["remove-input"]
mean = errors.mean()
record("cf_students", len(law))
record("cf_price", mean["Twins"] / mean["Full"] - 1)
record("cf_price_level_1", mean["Level 1"] / mean["Full"] - 1)
for name in ("Full", "Twins"):
    record(f"cf_r2_{name.lower()}", 1 - (mean[name] / mean["Level 1"]) ** 2)
record("cf_apart", (mean - printed).abs().max())
claim(
    mean["Full"] < mean["Unaware"] < mean["Fair Add"] < mean["Level 1"],
    "the published order holds",
)
claim(
    np.ptp(mean[["Fair K", "Fair Add", "Twins"]]) < 0.003,
    "the three fair predictors are level",
)

# %% [markdown]
# Our means lie within {glue:text}`cf_apart:.3f` of the published errors, which come from one split
# ({numref}`tab-cf-levels`). Levels 2 and 3 and the twins each raise the error by about
# {glue:text}`cf_price:.0%`, and level 1 by {glue:text}`cf_price_level_1:.0%`. That sounds small only
# because little can be predicted at all: the share of variance explained, $R^2$, falls from
# {glue:text}`cf_r2_full:.2f` to {glue:text}`cf_r2_twins:.2f`, and at level 1 to nothing.
#
# The paper's level 2 does a little worse than its level 3. Ours does not: with Gaussian marks,
# knowledge is just a weighted sum of the two residuals.
#
# ## A hidden cause of both marks
#
# These errors measure accuracy, and say nothing of fairness. For that we need true twins, so we
# simulate. Knowledge is hidden, and drives both marks. The reference group gains a constant on its
# grades, and its test rewards knowledge more steeply. Every variable is continuous, so there are no
# ties, and no twin depends on a random draw.

# %%
equations = {
    "knowledge": lambda u: z(u),
    "grades": lambda u, s, knowledge: s + knowledge + 0.7 * z(u),
    "test": lambda u, s, knowledge: s + (0.6 + s) * knowledge + 0.7 * z(u),
    "result": lambda u, knowledge: knowledge + 0.5 * z(u),
}
past = make_population(equations, n_rows, seed).frame
world = make_population(equations, n_rows, seed + 1)
seen, both = ["s", "grades", "test"], ["grades", "test"]

# %% [markdown]
# We fit five predictors. Level 2 estimates knowledge as on Law, with one set of loadings for both
# groups. The last predictor takes the first and repairs its scores, so that both groups have the
# same distribution of them, without any causal model.

# %%
measures = [*both, "result"]
centres = past.groupby("s")[measures].mean()
factor = FactorAnalysis(1, tol=1e-6, svd_method="lapack")
factor.fit(past[measures] - centres.loc[past["s"]].to_numpy())
w, psi = factor.components_[0], factor.noise_variance_


def level_2(rows):
    residuals = rows[both] - centres.loc[rows["s"], both].to_numpy()
    knowledge = residuals @ (w / psi)[:2] / (1 + (w**2 / psi)[:2].sum())
    return past["result"].mean() + w[2] * knowledge.to_numpy()


# %%
chain = [("s", "grades"), ("s", "test"), ("grades", "test")]
unaware = LinearRegression().fit(past[both], past["result"])
shift = past.groupby("s")[both].mean().diff().iloc[1]
additive = LinearRegression().fit(
    past[both] - np.outer(past["s"], shift), past["result"]
)
twinned = on_twins(chain, "s", 1, both).fit(past[seen], past["result"])
repair = ScoreRepair(LinearRegression(), sensitive="s")
repair.fit(past[seen], past["result"])
predictors = {
    "Unaware": lambda rows: unaware.predict(rows[both]),
    "Level 2": level_2,
    "Level 3": lambda rows: additive.predict(
        rows[both] - np.outer(rows["s"], shift)
    ),
    "Trained on twins": lambda rows: twinned.predict(rows[seen]),
    "Repaired scores": lambda rows: repair.predict(rows[seen]),
}


# %% tags=["hide-input"]
def judge(predict, world):
    scores = pd.Series(predict(world.frame))
    change = predict(world.twins) - scores[world.twins.index]
    by_group = scores.groupby(world.frame["s"]).mean()
    return {
        "Gap between groups": by_group[1] - by_group[0],
        "Mean change to the true twin": change.mean(),
        "Mean size of that change": change.abs().mean(),
    }


verdicts = pd.DataFrame(
    {name: judge(each, world) for name, each in predictors.items()}
).T
show_table(
    verdicts.rename_axis("Predictor"),
    "tab-cf-hidden",
    "Five predictors in a simulation where a hidden cause drives both marks, judged on new people. "
    "The last two columns compare a person's score with her true twin's: the mean difference, and "
    "the mean absolute difference. A counterfactually fair predictor would have zero in the last "
    "column.",
    "{:.2f}",
)

# %% tags=["remove-input"]
size = verdicts["Mean size of that change"]
for name, value in size.items():
    record(f"cf_size_{name.lower().replace(' ', '_')}", value)
claim(
    verdicts.iloc[1:, :2].abs().max(axis=None) < 0.05,
    "all four remedies close the gap",
)
claim(
    0.05 < size["Trained on twins"] < size[["Level 2", "Level 3"]].min(),
    "twins come nearer than levels 2 and 3, and not all the way",
)
claim(
    abs(size["Repaired scores"] - size["Trained on twins"]) < 0.05,
    "repaired scores do about as well",
)

# %% [markdown]
# All four remedies close the gap between the groups, and none is exactly fair to each person
# ({numref}`tab-cf-hidden`). Level 2 leaves a change of {glue:text}`cf_size_level_2:.2f`, and level
# 3 of {glue:text}`cf_size_level_3:.2f`, because both suppose that the group only adds a constant.
# Training on twins leaves {glue:text}`cf_size_trained_on_twins:.2f`. Some change has to remain in
# any predictor that uses the test score. The true twin's gain depends on how much of that score was
# knowledge and how much was luck, and two marks cannot reveal that exactly. The residual of the
# grades alone would be exactly fair here, but would predict less well.
#
# The repaired scores do about as well, at {glue:text}`cf_size_repaired_scores:.2f`, with no graph
# at all. So does counterfactual fairness ask for anything more than equal distributions of scores,
# which is *demographic parity*?
#
# ## Is it just demographic parity?
#
# {footcite:t}`rosenblatt2023` argue that it basically is. {footcite:t}`silva2024` replies that it
# is not. Two small cases show where each has a point.
#
# If the group is independent of the background variables, as when it has no causes, $U$ has the
# same distribution in every group. A fair predictor depends on $U$ alone, so its scores do too:
# **counterfactual fairness then implies demographic parity.** If, besides, people keep their order
# of scores when they change group, matching the groups' distributions matches each person with her
# twin. Our simulation is close to that.
#
# Now break each of those two conditions in turn. In the first world below, the groups differ in
# age, which the group does not cause, and we predict from age. In the second, each of two marks
# reflects a different talent, and the groups' opportunities reward different ones. We predict from
# the sum of the marks.

# %%
older = make_population(
    {
        "age": lambda u: z(u),
        "s": lambda u, age: (u < expit(1.5 * age)).astype(int),
    },
    n_rows,
    seed,
)
talents = make_population(
    {
        "words": lambda u, s: (1.5 - s) * z(u),
        "figures": lambda u, s: (0.5 + s) * z(u),
    },
    n_rows,
    seed,
)
cases = {
    "Fair, without parity": (lambda rows: rows["age"], older),
    "Parity, without fairness": (
        lambda rows: rows["words"] + rows["figures"],
        talents,
    ),
}

# %% tags=["hide-input"]
fig, panels = plt.subplots(2, 2, figsize=(6.8, 5))
for (top, bottom), (name, (predict, case)) in zip(
    panels.T, cases.items(), strict=True
):
    for group, label in enumerate(["moved", "reference"]):
        scores = predict(case.frame[case.frame["s"] == group])
        look = {"color": PALETTE[label], "label": f"{label.title()} group"}
        top.hist(
            scores, 40, range=(-5, 5), density=True, histtype="step", **look
        )
    twins = case.twins[:800]
    own = predict(case.frame.loc[twins.index])
    bottom.scatter(own, predict(twins), s=4, c=PALETTE["moved"], alpha=0.5)
    top.set(title=name, xlabel="Score", ylabel="Density")
    bottom.set(xlabel="Own score", ylabel="True twin's score")
fig.legend(
    *top.get_legend_handles_labels(), loc="outside upper center", ncols=2
)
show_figure(
    fig,
    "fig-cf-parity",
    "Neither counterfactual fairness nor demographic parity implies the other. Left: the groups' "
    "scores differ, yet everyone has the same score as her twin. Right: the groups' scores have the "
    "same distribution, yet hardly anyone has the same score as her twin.",
    alt="Left: two shifted distributions, above points on a diagonal. Right: two identical distributions, above a wide cloud of points.",
)

# %% tags=["remove-input"]
first, second = (judge(*case) for case in cases.values())
record("cf_age_gap", first["Gap between groups"])
record("cf_talent_change", second["Mean size of that change"])
levelled = ScoreRepair(LinearRegression(), sensitive="s")
levelled.fit(older.frame, older.frame["age"])
repaired = judge(
    lambda rows: levelled.predict(rows[list(older.frame)]), older
)
record("cf_age_repaired", repaired["Mean size of that change"])
claim(abs(repaired["Gap between groups"]) < 0.05, "repair gives parity")
claim(first["Mean size of that change"] == 0, "age is fair")
claim(abs(second["Gap between groups"]) < 0.08, "the sum has parity")

# %% [markdown]
# The first predictor is exactly fair, and the groups' mean scores differ by
# {glue:text}`cf_age_gap:.2f` ({numref}`fig-cf-parity`). Repairing those scores gives parity and keeps
# everyone's order, yet makes the predictor unfair: a person and her twin, who are the same age, now
# differ by {glue:text}`cf_age_repaired:.2f`. The second predictor has exact parity, so repairing its
# scores would change nothing, and yet a person's score differs from her twin's by
# {glue:text}`cf_talent_change:.2f` on average.
#
# ## Conclusions
#
# - A predictor is counterfactually fair only relative to a causal model.
# - On Law, it raises the error only a little. But the outcome is hard to predict at all, and the
#   fair models lose most of the predictive power that there was.
# - It implies demographic parity if the group is independent of the background variables. Parity in
#   all scores implies it if, besides that, people keep their order of scores.
# - A hidden cause of the marks can leave some unfairness to individuals, which no group metric shows.
#
# ## Exercises
#
# **Exercise 1.** In the simulation of hidden knowledge, let the test reward knowledge equally in
# both groups. Which predictors become fair?
#
# ```{admonition} Solution
# :class: dropdown
# All but the unaware one, up to sampling error. The group then only adds a constant to each mark.
# The residuals are the same for a person and her twin, whatever hidden cause they share, and so are
# her ranks and her place in the order of scores.
# ```
#
# **Exercise 2.** Is a predictor that ignores everyone and tosses a coin counterfactually fair?
#
# ```{admonition} Solution
# :class: dropdown
# Yes, and it has demographic parity too. Neither criterion asks a model to be useful, so always
# report its error beside them.
# ```
#
# ## Further reading
#
# {footcite:t}`kilbertus2017` allow some paths from the group and forbid others.
# {footcite:t}`kohlerhausmann2019` questions whether race can be treated as a cause at all.
#
# ```{footbibliography}
# ```
