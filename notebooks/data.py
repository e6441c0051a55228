# %% [markdown]
# (ch-data)=
# # The students: data and causal graph
#
# A law school wants to know which applicants will do well, so it trains a model on its past
# students. One applicant has good undergraduate grades and a middling admission test. She is Black,
# and the model gives her a low score.
#
# *What would her score have been, had she been White?*
#
# That White applicant does not exist. We call her the real one's **twin**. This part builds twins
# in four ways, and uses them to judge the model. First come the data, and the assumptions without
# which the question has no answer.
#
# ```{admonition} Objectives
# :class: tip
# - Meet the Law School data, and three students whom we follow throughout.
# - Read a causal graph, and use it to define a twin.
# - Know what a counterfactual on race assumes, and what these data cannot show.
#
# You need to know what a mean and a histogram are, and other terms are explained as they come. Some
# pandas helps, but the text can be read without the code.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_applicants = 20000

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

from fairtwin.chapter import claim, record, show_figure, show_table
from fairtwin.datasets import load_law
from fairtwin.plots import PALETTE, plot_graph

# %% [markdown]
# ## The study
#
# In the 1990s the Law School Admission Council followed students through law schools across the
# United States {footcite:p}`wightman1998`. {footcite:t}`kusner2017` used an extract of that study
# to introduce counterfactual fairness. Like {footcite:t}`fernandesmachado2025`, whose analysis this
# part retraces, we keep the Black and the White students. Three numbers describe each of them:
#
# - `UGPA`, the undergraduate grade point average;
# - `LSAT`, the score on the admission test;
# - `ZFYA`, the average grade in the first year of law school, standardised: zero is a typical
#   grade, and a positive value is a better one.
#
# We call the first two a student's *marks*. They are known when she applies, so they are the
# model's inputs, or *features*. The third comes a year later, and gives the outcome to predict:
# `above_median` is 1 for a student whose first year was better than the median.

# %%
law = load_law()
by_race = law.frame.groupby("race")
means = by_race.mean()

# %% tags=["hide-input"]
show_table(
    by_race.size().to_frame("Students").join(means),
    "tab-data-groups",
    "The number of Black and of White students, and their mean undergraduate grade average (UGPA), "
    "admission test score (LSAT) and standardised first-year average (ZFYA). The last column is the "
    "share whose first year was better than the median.",
    dict.fromkeys(means, "{:.2f}") | {"above_median": "{:.1%}"},
)

# %% tags=["remove-input"]
record("students", len(law.frame))
record("black_students", by_race.size()["Black"])
record("black_share", by_race.size()["Black"] / len(law.frame))
record("black_above", means.loc["Black", "above_median"])
record("white_above", means.loc["White", "above_median"])
gaps = (means.loc["White"] - means.loc["Black"]) / by_race.std().loc[
    "White"
]
record("ugpa_gap", gaps["UGPA"])
record("lsat_gap", gaps["LSAT"])
claim(gaps["LSAT"] > gaps["UGPA"] > 0, "the groups differ most on the LSAT")

# %% [markdown]
# Two things in {numref}`tab-data-groups` shape all that follows. Only
# {glue:text}`black_students:,.0f` of the {glue:text}`students:,.0f` students are Black
# ({glue:text}`black_share:.1%`), so our estimates for them are less certain than those for White
# students. And the groups differ in every column. {glue:text}`white_above:.0%` of White students
# finish above the median, against {glue:text}`black_above:.0%` of Black students.
#
# {numref}`fig-data-distributions` shows the whole distributions.


# %% tags=["hide-input"]
def draw_marks(by_race):
    """Draw each group's histogram of the three Law School marks."""
    bins = {
        "UGPA": np.arange(1.45, 4.3, 0.2),
        "LSAT": np.arange(10.75, 49, 2),
        "ZFYA": np.arange(-3.505, 3.6, 0.35),
    }
    fig, panels = plt.subplots(1, 3, figsize=(6.8, 2.7))
    for ax, (column, edges) in zip(panels, bins.items(), strict=True):
        black, white = (
            np.histogram(rows[column], edges)[0] / len(rows)
            for _, rows in by_race
        )
        ax.stairs(
            black,
            edges,
            fill=True,
            color=PALETTE["moved"],
            alpha=0.6,
            label="Black",
        )
        ax.stairs(
            white, edges, color=PALETTE["reference"], lw=2, label="White"
        )
        ax.set_xlabel(column)
        ax.yaxis.set_major_formatter("{x:.0%}")
        ax.set(ylim=(0, 0.21), yticks=[0, 0.1, 0.2])
        ax.label_outer()
    panels[0].set_ylabel("Share of the group")
    fig.legend(
        *ax.get_legend_handles_labels(), loc="outside upper right", ncols=2
    )
    return fig


fig = draw_marks(by_race)
show_figure(
    fig,
    "fig-data-distributions",
    "The groups overlap on all three measures, and differ most on the admission test (LSAT). UGPA "
    "is the undergraduate grade average, and ZFYA the standardised average in the first year of law "
    "school.",
    alt="Three pairs of histograms, for UGPA, LSAT and ZFYA. In each, the "
    "Black students' histogram lies to the left of the White students' and overlaps it.",
)

# %% [markdown]
# Grades and test scores have different units. To compare the two gaps, we divide each by the White
# students' *standard deviation*, which is the typical distance of a student from the mean. The gap
# is then {glue:text}`ugpa_gap:.1f` standard deviations for grades, and {glue:text}`lsat_gap:.1f`
# for the test.
#
# A model reads the two marks together, so {numref}`fig-data-joint` draws them together. It shows
# each group's *density*: a smoothed histogram, which is high where students are common. The lines
# are contours of that density, like those of a hill on a map.

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(5.6, 3.9))
for race, role, line in [
    ("Black", "moved", "solid"),
    ("White", "reference", "dashed"),
]:
    sns.kdeplot(
        by_race.get_group(race),
        x="UGPA",
        y="LSAT",
        levels=[0.1, 0.5],  # the share left outside each contour
        bw_adjust=1.3,
        gridsize=100,
        color=PALETTE[role],
        linestyles=line,
        linewidths=[1.2, 2.4],
        ax=ax,
    )
    ax.plot([], color=PALETTE[role], linestyle=line, label=race)
ax.set(xlim=(1.7, 4.3), ylim=(12, 52))
ax.legend(loc="upper left")
show_figure(
    fig,
    "fig-data-joint",
    "The groups overlap, but at any grade average (UGPA) Black students tend to have lower test "
    "scores (LSAT). A group's thick line encloses about half of its students, and its thin line "
    "about 90%.",
    alt="Two pairs of nested contours of LSAT against UGPA. The Black students' "
    "lie below and to the left of the White students'. The outer contours overlap widely.",
)

# %% tags=["remove-input"]
correlation = by_race["UGPA"].corr(law.frame["LSAT"])
record("black_correlation", correlation["Black"])
record("white_correlation", correlation["White"])
claim(correlation.abs().max() < 0.3, "the marks are weakly related")

# %% [markdown]
# If good grades went with good test scores, the clouds would slope upwards, and they hardly do. The
# *correlation* measures this, from −1 to 1. It is 1 if the points lie on a rising line, and 0 if
# they show no linear trend. Between grades and the test it is only
# {glue:text}`black_correlation:.2f` among Black students and {glue:text}`white_correlation:.2f`
# among White students.
#
# The figures say that there is a gap. They say nothing of why: schooling, family income, the test
# itself and discrimination inside law school may all leave their traces in these columns, and none
# of them is in our table.
#
# ## Three students
#
# To judge a model on unseen people, we set aside 30% of the students as a **test set**, with the
# same mix of groups and outcomes as the rest. Every chapter in this part makes the same split,
# learns from `train` and reports on `test`.

# %%
train, test = law.split(random_state=seed)
students = test.frame[test.frame["race"] == "Black"].head(3)

# %% tags=["hide-input"]
show_table(
    students.rename_axis("Row"),
    "tab-data-students",
    "The first three Black students of the test set.",
    {"UGPA": "{:.1f}", "LSAT": "{:.1f}", "ZFYA": "{:.2f}"},
)

# %% tags=["remove-input"]
record("train_rows", len(train.frame))
record("test_rows", len(test.frame))
record("test_black", (test.frame["race"] == "Black").sum())
record("beats", (law.frame["ZFYA"] < law.frame.loc[501, "ZFYA"]).mean())
claim(
    list(students.index) == [351, 501, 505],
    "the students are rows 351, 501 and 505",
)

# %% [markdown]
# That leaves {glue:text}`train_rows:,.0f` students to learn from and {glue:text}`test_rows:,.0f` to
# test on, of whom {glue:text}`test_black:.0f` are Black. The three in {numref}`tab-data-students`
# are real people, all recorded as women.
#
# **Student 501** is the applicant with whom we began. Keep an eye on her: she went on to a better
# first year than {glue:text}`beats:.0%` of all the students.
#
# ## A graph of causes
#
# A **causal graph** says what depends on what, with arrows, each from a cause to its effect
# {footcite:p}`pearl2009`. The variables that point at a variable are its *parents*. Those that it
# can reach by following arrows are its *descendants*.

# %% tags=["hide-input"]
show_figure(
    plot_graph(law.graph, sensitive="race", outcome="above_median"),
    "fig-data-graph",
    "The causal graph that we assume. Each arrow runs from a cause to its effect. Race may affect "
    "the outcome directly, through grades (UGPA) and through the test (LSAT).",
    alt="Arrows run from race to UGPA, LSAT and the outcome, from UGPA to "
    "LSAT and the outcome, and from LSAT to the outcome.",
)

# %% [markdown]
# An arrow in {numref}`fig-data-graph` only *allows* an effect. The strong claims of a graph are the
# arrows that it leaves out, and the direction of those that it draws.
#
# Write $S$ for the **sensitive attribute**, with $S = 0$ for the group that we move (Black
# students) and $S = 1$ for the **reference group** (White students). Write $X_1$ for `UGPA` and
# $X_2$ for `LSAT`. The graph is shorthand for two equations. Each gives a mark as some function $f$
# of its parents, and together they make up a *structural causal model*:
#
# $$
# \begin{aligned}
# X_1 &= f_1(S, U_1), \\
# X_2 &= f_2(S, X_1, U_2).
# \end{aligned}
# $$ (eq-data-model)
#
# The terms $U_1$ and $U_2$ hold everything else that makes a person's marks what they are: talent,
# effort, a good teacher, a bad night's sleep. **A twin is the person with the same $U$ and the
# other $S$.** If a student's own terms are $u_1$ and $u_2$, her twin has
#
# $$
# \begin{aligned}
# x_1^\star &= f_1(1, u_1), \\
# x_2^\star &= f_2(1, x_1^\star, u_2).
# \end{aligned}
# $$ (eq-data-twin)
#
# A star marks the twin's values. Her test score is computed from the twin's grades, $x_1^\star$,
# and not from the student's own, so a change of group travels down the graph. We observe neither
# $f$ nor $U$. Each method in this part is a way to estimate the twin without knowing them.
#
# (sec-data-assumptions)=
# ## What "had she been White" assumes
#
# Nobody can run the experiment, so a twin rests on assumptions.
#
# 1. **Race is treated as a cause.** The arrows out of `race` do not stand for biology. They stand
#    for all that followed from living as a Black or a White person: neighbourhood, wealth, schools
#    and other people's conduct. {footcite:t}`kohlerhausmann2019` argues that race is made of such
#    things, so that it cannot be switched while the person stays the same. If you agree, read a
#    twin more modestly, as *the person who stands in the same place in the other group*. The
#    computations do not change.
# 2. **Everything else is alike in the two groups.** The terms $U$ are taken to be independent of
#    race and of each other. In other words, there is no *unmeasured confounder*: no common cause of
#    two of our variables is missing from the table. So the whole gap between the groups is credited
#    to race and its consequences. That is a premise of the analysis, and not its finding.
# 3. **People keep their place,** which is called *rank preservation*. A student who does better
#    than most of her peers has a twin who does better than most of hers. Since nobody is seen in
#    both groups, no data can confirm this. {ref}`ch-how_sure` shows which results depend on it.
# 4. **The graph is right.** It is a simplification at best: grades and the test surely share causes
#    that it omits. {ref}`ch-wrong_graph` measures the damage.
#
# The reference group is only a point of comparison, and not an ideal. We could as well move White
# students the other way, and in {ref}`ch-fairadapt` we do.
#
# ## What these data cannot show
#
# Everyone in the table was admitted to a law school. To see how much that can matter, simulate
# applicants whose two groups differ by exactly one standard deviation on a test, and admit the top
# third.

# %%
rng = np.random.default_rng(seed)
group = rng.integers(2, size=n_applicants)
mark = pd.Series(group + rng.normal(size=n_applicants))
admitted = mark > mark.quantile(2 / 3)


def gap(rows):
    return (
        mark[rows & (group == 1)].mean() - mark[rows & (group == 0)].mean()
    )


print(f"Gap among applicants:   {gap(True):.2f}")
print(f"Gap among the admitted: {gap(admitted):.2f}")

# %% tags=["remove-input"]
record("admitted_gap", gap(admitted))
claim(gap(admitted) < gap(True) / 3, "admission hides most of the gap")

# %% [markdown]
# Most of the gap has vanished, although nobody's mark changed. This is *selection bias*. Under
# another admission rule it could have grown. Our twins therefore compare admitted students with
# admitted students, and say nothing about applicants at large.
#
# The outcome is not a neutral measure of success either. First-year grades were given by the same
# institutions whose fairness is in question. And the study is decades old, with race recorded as
# one label.
#
# ```{admonition} In formal terms
# :class: note
# A twin is the *counterfactual* $X_{S \leftarrow 1}(u)$ of a structural causal model. A quantity is
# *identified* if unlimited data would determine it. The twin is identified if the graph is right,
# the terms $U$ are independent, the groups overlap, and each $f$ rises with its $U$.
# {ref}`causal-model` states this in full.
# ```
#
# ## Conclusions
#
# - Black and White students in this study differ in grades, test scores and first-year results. The
#   data do not say why.
# - A twin has the person's own $U$ and the other group. Every variable that the group affects
#   changes accordingly.
# - That takes assumptions which the data cannot check. Our results describe how a *model* treats
#   people. They do not measure anyone's ability, or prove that any school discriminated.
#
# ## Exercises
#
# **Exercise 1.** Student 501's test score is below the White students' mean. Where does it stand
# among Black students, and where among White students? Guess from {numref}`fig-data-distributions`,
# then compute the share of each group that scored less.

# %% tags=["solution", "hide-cell"]
lower = law.frame["LSAT"] < law.frame.loc[501, "LSAT"]
for race, share in lower.groupby(law.frame["race"]).mean().items():
    print(f"{share:.0%} of {race} students scored less.")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# The same score is a high rank among Black students and a low one among White students. So her twin
# cannot have both her score and her rank. {ref}`ch-naive` keeps the score, and {ref}`ch-fairadapt`
# the rank.
# ```
#
# **Exercise 2.** Look at the lowest grade averages. Which do you not believe, and how much do they
# move their group's mean?

# %% tags=["solution", "hide-cell"]
print("Lowest averages:", law.frame["UGPA"].nsmallest(5).tolist())
plausible = law.frame[law.frame["UGPA"] > 0].groupby("race")["UGPA"].mean()
shift = (plausible - means["UGPA"]).abs().max()
print(f"Without the zeros, a mean moves by {shift:.4f}.")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# An average of zero probably means "unknown". Such rows are too few to move a mean visibly, and we
# keep them, as the published analysis does.
# ```
#
# **Exercise 3.** A colleague removes the arrow from `race` to `LSAT`, "because the test is marked
# by a machine". What does the new graph claim, and do the data agree? Compare the two groups' test
# scores among students with the same grades.

# %% tags=["solution", "hide-cell"]
same_grades = law.frame[law.frame["UGPA"] == 3.3]
for race, mean in same_grades.groupby("race")["LSAT"].mean().items():
    print(f"Mean LSAT of {race} students with a UGPA of 3.3: {mean:.1f}")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# The new graph claims that the two means are equal, so the data refute it. The arrow covers all
# that precedes the test, and not just its marking.
# ```
#
# ## Further reading
#
# {footcite:t}`pearl2009` is the standard account of causal graphs and counterfactuals.
#
# ```{footbibliography}
# ```
