# %% [markdown]
# (ch-benchmark)=
# # A benchmark of interventions
#
# A Black applicant is turned down by a hiring model. The firm replies that the model has been
# repaired, and now hires Black and White applicants at the same rate. Which repair should the firm
# have chosen, and what did it cost? And does the reply answer her? Her complaint was that *she*
# would have been hired, had she been White.
#
# ```{admonition} Objectives
# :class: tip
# - Compare all the interventions on the same rows, with settings chosen before the test.
# - Set our results beside each of the 39 published ones.
# - Find out whether a model that is fair between groups treats a person and their twin alike.
#
# The methods are explained in {ref}`ch-preprocessing`, {ref}`ch-inprocessing` and
# {ref}`ch-postprocessing`, and twins in {ref}`ch-sequential_transport`.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0

# %% tags=["hide-input"]
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from fairtwin import SequentialTransport
from fairtwin import mitigation as mit
from fairtwin.chapter import (
    NOTIONS,
    Experiment,
    claim,
    record,
    show_figure,
    show_table,
    small_booster,
)
from fairtwin.datasets import (
    load_measured,
    load_published,
    make_population,
    make_recruiting,
)
from fairtwin.plots import PALETTE
from fairtwin.replication import (
    published_network,
    published_pipeline,
    published_study,
)

# %% tags=["hide-input", "definitions"]
PRE, DURING, POST = "#5B4B8A", "#8C510A", "#2F8FC7"

# Each intervention's name, colour and marker. The colour tells at which stage it acts.
INTERVENTIONS = {
    "unawareness": ("Unawareness", PRE, "o"),
    "feldman": ("Feature repair", PRE, "s"),
    "kamiran_calders_reweighing": ("Reweighing", PRE, "^"),
    "zemel": ("Fair representation", PRE, "D"),
    "twins": ("Twin classifier", PALETTE["sequential_transport"], "*"),
    "kamishima": ("Prejudice remover", DURING, "v"),
    "zhang": ("Adversarial debiasing", DURING, "P"),
    "agarwal": ("Reductions", DURING, "h"),
    "hardt": ("Group thresholds", POST, "x"),
    "kamiran_reject_option": ("Reject option", POST, "+"),
    "feldman_scores": ("Score repair", POST, "<"),
    "pleiss": ("Calibrated odds", POST, ">"),
}
# How far a gap, and an accuracy, may fall short of a printed one and still count as reaching it.
ALLOWANCES = {"adult": (0.01, 0.005), "recruiting": (0.02, 0.015)}

# %% tags=["hide-input"]
NAMES = {key: name for key, (name, _, _) in INTERVENTIONS.items()}
PARITY, CONDITIONAL, ODDS, OPPORTUNITY = NOTIONS
MAIN = [("adult", "sex"), ("recruiting", "race")]

# %% [markdown]
# ## The rules
#
# We follow *Machine Learning Bias Mitigation* {footcite:p}`cdei2020`, the *source* below. For Adult
# we use the same rows as it does. The recruiting data come from its equations, but are a new
# sample. Every method learns from the training rows, except that post-processors learn from the
# baseline network's scores of the validation rows. Most published results concern sex in Adult and
# race in recruiting; a few concern the other attribute, so there are four experiments: two data
# sets, each with two attributes.

# %%
benches = {}
for data, attribute, other in [
    ("adult", "sex", "race"),
    ("recruiting", "race", "sex"),
]:
    bench = Experiment(
        published_study(data, attribute, seed), random_state=seed
    )
    benches[data, attribute] = bench
    benches[data, other] = Experiment(
        published_study(data, other, seed), bench.baseline
    )

# %% [markdown]
# Each method is tried at the few settings in the folded cell. Methods that wrap a model get the
# baseline network. The exception is reductions, which refits its model some tens of times: it gets
# a small boosted model, where the source gives it a forest.


# %% tags=["hide-input", "definitions"]
def sweep(name, model, **grid):
    """Yield candidates for `try_all`, one for each value of one setting."""
    ((setting, values),) = grid.items()
    for value in values:
        mixed = ", mixed" if getattr(model, "randomized", False) else ""
        label = f"{setting} {value:g}{mixed}"
        yield name, label, clone(model).set_params(**{setting: value})


def try_all(bench, candidates):
    """Fit each (intervention, setting, estimator), and measure it on the validation rows.

    A candidate whose tolerance is out of its reach is left out.
    """
    found = []
    for name, setting, candidate in candidates:
        try:
            model = bench.fit(candidate)
        except mit.UnreachableToleranceError:
            continue
        notion = getattr(model, "constraint", "any")
        about = {
            "intervention": name,
            "notion": notion,
            "setting": setting,
            "model": model,
        }
        found.append(
            about | bench.measure(model, bench.study.validation).to_dict()
        )
    return pd.DataFrame(found)


def published_aims():
    """Add to the published rows the ``gap`` to aim for, and the ``loss`` of accuracy to accept.

    They are the printed ones where the method ``helped``. Elsewhere, and where no figure was
    printed, they are 0.02 and three points, which is how the source describes the method of
    Hardt et al. The losses of Zemel et al. and Kamishima et al. are halved.
    """
    rows = load_published("interventions")
    rows["helped"] = rows["after"] < rows["before"]
    rows["gap"] = rows["after"].where(rows["helped"], 0.02)
    loss = (rows["accuracy_before"] - rows["accuracy_after"]).fillna(0.03)
    rows["loss"] = loss.mask(
        rows["intervention"].isin(["zemel", "kamishima"]), loss / 2
    )
    return rows


def choose_trial(aim, trials, baseline_accuracy):
    """Pick the trial of a method that has most room to spare on the nearer of its two aims.

    Room is counted in the data set's allowances. ``trials`` and ``baseline_accuracy`` come from
    the validation rows, and ``aim`` is a row of `published_aims`.
    """
    own = trials[
        (trials["intervention"] == aim["intervention"])
        & trials["notion"].isin([aim["notion"], "any"])
    ]
    for_gap, for_accuracy = ALLOWANCES[aim["dataset"]]
    room = np.minimum(
        (aim["gap"] - own[aim["notion"]]) / for_gap,
        (aim["loss"] - (baseline_accuracy - own["accuracy"]))
        / for_accuracy,
    )
    return room.idxmax()


# %% tags=["hide-input"]
def transport(study, random_state):
    return SequentialTransport(
        graph=study.graph,
        sensitive=study.sensitive,
        reference=study.reference,
        outcome=study.train.y.name,
        random_state=random_state,
    )


def prototypes(strengths):
    model = mit.FairRepresentation(random_state=seed)
    return sweep("zemel", model, strength=strengths)


def adversaries():
    for notion in (PARITY, CONDITIONAL, ODDS):
        model = mit.AdversarialDebiasing(notion, random_state=seed)
        yield from sweep("zhang", model, strength=[1, 4, 15])


# %% tags=["hide-input"]
def retrained(study):
    network = published_network(seed)
    blind, repair = mit.Unawareness(network), mit.FeatureRepair(network)
    yield from sweep("unawareness", blind, tolerance=[1, 0.3])
    yield from sweep("feldman", repair, strength=[0.15, 0.5, 1])
    yield from sweep(
        "kamiran_calders_reweighing",
        mit.Reweighing(network),
        strength=[1, 1.25, 1.5],
    )
    yield from prototypes([0.1, 0.3, 2])
    twins = mit.TwinClassifier(network, transport(study, seed))
    yield from sweep("twins", twins, strength=[1])
    remover = mit.PrejudiceRemover()
    yield from sweep("kamishima", remover, strength=[1, 3, 10, 25, 100])
    yield from adversaries()
    for notion in (PARITY, ODDS, OPPORTUNITY):
        game = mit.Reductions(small_booster(seed), notion)
        yield from sweep("agarwal", game, tolerance=[0.01])


# %% tags=["hide-input"]
def adjusted(scores="precomputed"):
    repair, withhold = mit.ScoreRepair(scores), mit.CalibratedOdds(scores)
    yield from sweep("feldman_scores", repair, strength=[0.5, 1])
    gaps = [0.005, 0.01, 0.02, 0.04, 0.05, 0.07, 0.12]
    for notion in (PARITY, ODDS, OPPORTUNITY):
        band = mit.RejectOption(scores, notion)
        yield from sweep("kamiran_reject_option", band, tolerance=gaps)
        cuts = mit.GroupThresholds(
            scores, notion, randomized=notion == ODDS
        )
        yield from sweep("hardt", cuts, tolerance=gaps)
    costs = [0, 0.1, 0.25, 0.5, 1]
    yield from sweep("pleiss", withhold, false_positive_cost=costs)


def candidates(study):
    return [*retrained(study), *adjusted()]


# %% tags=["hide-input"]

trials = {
    key: try_all(benches[key], candidates(benches[key].study))
    for key in MAIN
}
trials["adult", "race"] = try_all(
    benches["adult", "race"], prototypes([0.3, 2])
)
trials["recruiting", "sex"] = try_all(
    benches["recruiting", "sex"], adversaries()
)

# %% [markdown]
# Each published result, or *row*, gives a method, a notion, and usually the gap and accuracy that
# the source *printed*. For each we now choose one setting, **on the validation data alone**. We set
# two targets: a gap no larger than the printed one, and a loss of accuracy against the baseline no
# larger than the printed loss. Each setting is judged by the target on which it does worse, and we
# take the best setting by that measure. For fair representation and the prejudice remover, which
# lose most in the source, the aim is half the printed loss. Where the source prints no gap, or the
# method did not help there, the aim is a gap of 0.02.

# %%
aims = published_aims()
chosen = []
for aim in aims.to_dict("records"):
    key = aim["dataset"], aim["attribute"]
    baseline = benches[key].measure(None, benches[key].study.validation)
    chosen.append(
        (key, choose_trial(aim, trials[key], baseline["accuracy"]))
    )

# %% [markdown]
# Only now do we open the test rows.

# %%
decisions, tested = {}, {}
for key, bench in benches.items():
    decisions[key] = [
        bench.decide(model, bench.study.test)
        for model in trials[key]["model"]
    ]
    measures = pd.DataFrame(map(bench.study.test.measure, decisions[key]))
    tested[key] = trials[key].assign(**measures)

# %% tags=["hide-input"]
printed = aims.pivot_table(
    "before", ["dataset", "attribute"], "notion", "first"
)
printed["accuracy"] = aims.groupby(["dataset", "attribute"])[
    "accuracy_before"
].first()
baselines = {key: bench.measure(None) for key, bench in benches.items()}
table = pd.DataFrame(
    {
        (f"{key[0].capitalize()}, {key[1]}", whose): figures
        for key in benches
        for whose, figures in [
            ("printed", printed.loc[key]),
            ("ours", baselines[key]),
        ]
    }
).T[["accuracy", *NOTIONS]]
show_table(
    table.rename(columns=NOTIONS).rename_axis(["Data", "Source"]),
    "tab-benchmark-baseline",
    "The baseline network on the test rows, as the source printed it and in our run: its accuracy, "
    "and its gap between the groups under each of four notions of fairness.",
)

# %% [markdown]
# Our baselines are like the source's ({numref}`tab-benchmark-baseline`).
#
# ## Beside the published results
#
# A row is *reached* if both our gap and our accuracy are as good as the printed ones, with an
# allowance. In Adult it is 0.01 for the gap and 0.005 for accuracy; in the smaller recruiting
# sample, 0.02 and 0.015. Rows in which the source found that the method did not help, or printed no
# gap, get no verdict. {ref}`The guide <guide-interventions>` links each method to its class.


# %% tags=["hide-input", "definitions"]
def gap_intervals(rows, decisions, notion):
    """Return 95% limits of the accuracy and of one gap.

    A gap made of several, as a maximum or a mean, takes the maximum or mean of their limits.
    """
    frame = rows.frame(
        decisions, conditional=notion == "conditional_demographic_parity"
    )
    rates = {"equalized_odds": ["tpr", "fpr"], "equal_opportunity": ["tpr"]}
    limits = frame.intervals("difference").loc[
        rates.get(notion, ["selected"]), ["low", "high"]
    ]
    gap = limits.max() if notion == "equalized_odds" else limits.mean()
    right = binomtest(
        int((decisions == rows.y).sum()), len(rows.y)
    ).proportion_ci()
    return pd.Series(
        [*gap, *right],
        ["gap_low", "gap_high", "accuracy_low", "accuracy_high"],
    )


# %% tags=["hide-input"]
rows = []
for aim, (key, trial) in zip(aims.itertuples(), chosen, strict=True):
    found = tested[key].loc[trial]
    limits = gap_intervals(
        benches[key].study.test, decisions[key][trial], aim.notion
    )
    rows.append(
        {
            "our_gap": found[aim.notion],
            **found[["accuracy", "setting", "model"]],
            **limits,
        }
    )
results = aims.join(pd.DataFrame(rows))


# %% tags=["hide-input"]
def reaches(rows):
    narrow = rows["our_gap"] <= rows["most_gap"]
    return narrow & (rows["accuracy"] >= rows["least_accuracy"])


for_gap, for_accuracy = np.transpose(
    [ALLOWANCES[data] for data in results["dataset"]]
)
results["most_gap"] = results["after"] + for_gap
results["least_accuracy"] = (
    results["accuracy_after"] - for_accuracy
).fillna(0)
results["reached"] = reaches(results)
results["verdict"] = (
    results["reached"]
    .map({True: "reached", False: "missed"})
    .where(results["helped"])
)
results["method"] = results["intervention"].map(NAMES) + np.where(
    [key in MAIN for key, _ in chosen],
    "",
    " (" + results["attribute"] + ")",
)
results["aim"] = results["notion"].map(NOTIONS)


# %% tags=["hide-input"]
def beside(rows):
    def span(value, low, high):
        return [
            f"{v:.3f} ({a:.3f}–{b:.3f})"
            for v, a, b in rows[[value, low, high]].to_numpy()
        ]

    columns = {
        "printed gap": rows["after"],
        "our gap": span("our_gap", "gap_low", "gap_high"),
        "printed accuracy": rows["accuracy_after"],
        "our accuracy": span("accuracy", "accuracy_low", "accuracy_high"),
        "verdict": rows["verdict"],
    }
    setting = rows["setting"].str.replace("_", " ")
    aim = (rows["aim"] + " (" + setting + ")").rename("aim (setting)")
    return pd.DataFrame(columns).set_index([rows["method"], aim])


# %% tags=["hide-input"]
PRINTED = {"after": "printed_gap", "accuracy_after": "printed_accuracy"}
NUMBERS = ["method", "aim", "setting", *PRINTED.values(), "verdict"]
NUMBERS += ["our_gap", "gap_low", "gap_high"]
NUMBERS += ["accuracy", "accuracy_low", "accuracy_high"]
for data, rows in results.groupby("dataset"):
    show_table(
        beside(rows),
        f"tab-benchmark-{data}",
        f"{data.capitalize()}: each method's gap and accuracy as published (printed) and in our run, "
        "with 95% confidence intervals. The aim is the notion of fairness whose gap is shown. A result "
        "is reached if both our figures are as good as the printed ones, within an allowance. A bracket "
        "after a method names its sensitive attribute, where that is not the usual one.",
        data=rows.rename(columns=PRINTED)[NUMBERS].reset_index(drop=True),
    )

# %% tags=["remove-input"]
helped = results[results["helped"]]
missed = helped[~helped["reached"]]
record("benchmark-helped", len(helped))
record("benchmark-reached", helped["reached"].sum())
for row in results.itertuples():
    name = f"benchmark-{row.dataset}-{row.intervention}-{row.attribute}-{row.notion}"
    record(f"{name}-gap", row.our_gap)
    record(f"{name}-accuracy", row.accuracy)
claim(
    len(results) == 39 and helped["reached"].mean() > 0.75,
    "most published rows are reached",
)
claim(
    (
        (missed["gap_low"] <= missed["most_gap"])
        & (missed["accuracy_high"] >= missed["least_accuracy"])
    ).all(),
    "every miss is within sampling error",
)


# %% [markdown]
# With tuning, we reach {glue:text}`benchmark-reached:.0f` of the {glue:text}`benchmark-helped:.0f`
# rows in which the method helped ({numref}`tab-benchmark-adult` and
# {numref}`tab-benchmark-recruiting`). We chose our own settings to get there, so this shows what
# the methods can do, and does not replicate the source's runs. A row near its allowance may fall
# either way with another seed. {numref}`tab-benchmark-misses` measures the misses.

# %% tags=["hide-input"]
by_gap = missed["our_gap"] > missed["most_gap"]
gaps_in_validation = pd.Series(
    [
        trials[key].loc[trial, notion]
        for (key, trial), notion in zip(chosen, aims["notion"], strict=True)
    ]
)
shortfalls = {
    "short on": np.where(by_gap, "gap", "accuracy"),
    "by": (missed["our_gap"] - missed["most_gap"]).where(
        by_gap, missed["least_accuracy"] - missed["accuracy"]
    ),
    "margin of error": (missed["gap_high"] - missed["our_gap"]).where(
        by_gap, missed["accuracy_high"] - missed["accuracy"]
    ),
    "gap in validation": gaps_in_validation[missed.index],
}

# %% tags=["hide-input"]
show_table(
    pd.DataFrame(shortfalls).set_index(
        [
            missed["dataset"].str.capitalize(),
            missed["method"],
            missed["aim"],
        ]
    ),
    "tab-benchmark-misses",
    "The published results that we do not reach: whether we fall short on the gap or on accuracy, "
    "and by how much beyond the allowance. The margin of error is that of our figure, at 95%. The "
    "last column is our gap on the validation rows, where the setting was chosen.",
    "{:.4f}",
)

# %% tags=["remove-input"]
women = benches["adult", "sex"].study.test
record("benchmark-positives", women.y[women.groups == "Female"].sum())

# %% [markdown]
# Every miss is smaller than its own margin of error. That margin is widest for true positive rates:
# Adult's test rows hold only {glue:text}`benchmark-positives:.0f` women with a high income. The
# printed figures carry the same uncertainty, and so do the rows that we reach.
#
# ### Without tuning
#
# We also ran each method at the source's own settings: its strengths, tolerances, networks and
# forest. `make bench ONLY=^accuracy-settings` repeats that long run.

# %% tags=["hide-input"]
untuned = load_measured("settings").rename(
    columns={"method": "intervention"}
)
untuned = helped.drop(columns=["our_gap", "accuracy"]).merge(untuned)
untuned["as published"] = reaches(untuned)
show_table(
    untuned.groupby(
        untuned["intervention"].map(NAMES).rename("Method"), sort=False
    ).agg(
        Rows=("reached", "size"),
        Untuned=("as published", "sum"),
        Tuned=("reached", "sum"),
    ),
    "tab-benchmark-untuned",
    "For each method, the number of published results in which it narrowed the gap (Rows), and how "
    "many of them we reach with the source's settings (Untuned) and with our own (Tuned).",
)

# %% tags=["remove-input"]
record("benchmark-untuned", untuned["as published"].sum())
claim(len(untuned) == len(helped), "every row has been run as published")
repair = untuned[untuned["intervention"] == "feldman"]
claim(
    (repair["our_gap"] < repair["after"] / 2).all(),
    "our full repair narrows the gap far more than the source's",
)

# %% [markdown]
# That reaches {glue:text}`benchmark-untuned:.0f` rows ({numref}`tab-benchmark-untuned`). The code
# is still ours, so equal settings need not give equal models. Our full feature repair, for one,
# narrows the gap far more than the source's, and loses more accuracy.
#
# ### The two costly methods
#
# The source judges fair representation and the prejudice remover probably impractical, unless
# tuning helps. {numref}`tab-benchmark-losses` gives the accuracy that each method loses in our
# hands *at the printed gap*, interpolated between the settings that we tried. For comparison, it
# also gives the least loss that any pair of group thresholds could achieve on the baseline's
# scores, even if they were chosen with the test outcomes known.


# %% tags=["hide-input"]
def least_loss(key, notion, gap):
    bench, rows = benches[key], benches[key].study.test
    given = {
        "X": bench.scores(rows),
        "y": rows.y,
        "sensitive_features": rows.groups,
    }
    oracle = mit.GroupThresholds("precomputed", notion, gap).fit(**given)
    return baselines[key]["accuracy"] - oracle.score(**given)


# %% tags=["hide-input"]
losses = {}
for row in results[
    results["intervention"].isin(["zemel", "kamishima"])
].itertuples():
    key = row.dataset, row.attribute
    curve = tested[key][
        tested[key]["intervention"] == row.intervention
    ].sort_values(PARITY)
    losses[NAMES[row.intervention], f"{key[0].capitalize()}, {key[1]}"] = {
        "printed gap": row.after,
        "printed loss": row.accuracy_before - row.accuracy_after,
        "our loss": baselines[key]["accuracy"]
        - np.interp(row.after, curve[PARITY], curve["accuracy"]),
        "best thresholds": least_loss(key, PARITY, row.after),
    }
losses = pd.DataFrame(losses).T
show_table(
    losses.rename_axis(["Method", "Data"]),
    "tab-benchmark-losses",
    "The accuracy that is lost, against the baseline, in reaching the published gap: in the source, "
    "in our run, and with the best possible pair of group thresholds. A negative loss is a gain. "
    "Where none of our settings reaches that gap, the nearest one is used.",
)

# %% tags=["remove-input"]
kept = (losses["our loss"] / losses["printed loss"]).max()
record("benchmark-loss-share", kept)
claim(
    kept < 0.65
    and (losses["our loss"] < losses["best thresholds"] + 0.02).all(),
    "the two methods lose little more than thresholds",
)

# %% [markdown]
# At worst we lose {glue:text}`benchmark-loss-share:.0%` of what the source lost, and little more
# than the best thresholds do. So, as the source suspected, the large loss is not inherent in either
# method.
#
# ## Accuracy against gap
#
# {numref}`fig-benchmark-frontier` shows the settings that we tried. Up and to the left is better.
# The grey *frontier* is the best accuracy that any of them reached at each gap.


# %% tags=["hide-input", "definitions"]
def plot_frontier(trials, gap, ax):
    """Draw many models' accuracy against a gap, with the best accuracy at each gap."""
    ordered = trials.sort_values(gap)
    ax.step(
        ordered[gap],
        ordered["accuracy"].cummax(),
        where="post",
        color="#999999",
        lw=1.2,
        label="Frontier",
    )
    for key, rows in trials.groupby(
        "intervention", sort=False, observed=True
    ):
        name, colour, marker = INTERVENTIONS.get(
            key, (key, PALETTE["ink"], "X")
        )
        size = 10 if marker in "*X" else 5.5
        ax.plot(
            rows[gap],
            rows["accuracy"],
            marker,
            color=colour,
            markersize=size,
            alpha=0.8,
            label=name,
        )
    ax.set(xlabel="Gap", ylabel="Accuracy")
    ax.set_xlim(left=0)
    ax.grid()
    return ax


# %% tags=["hide-input"]
def draw_frontiers(tested, baselines):
    """Draw accuracy against each gap, with a column for each data set."""
    parity, conditional, *_ = NOTIONS
    fig, panels = plt.subplots(4, 2, figsize=(6.8, 9.4), sharey="col")
    for column, key in zip(panels.T, tested, strict=True):
        for ax, notion in zip(column, NOTIONS, strict=True):
            aimed = [
                "any",
                notion,
                parity if notion == conditional else notion,
            ]
            baseline = (
                baselines[key].to_frame().T.assign(intervention="Baseline")
            )
            plot_frontier(
                pd.concat(
                    [
                        tested[key][tested[key]["notion"].isin(aimed)],
                        baseline,
                    ]
                ),
                notion,
                ax,
            )
            ax.set(
                title=f"{key[0].capitalize()}: {NOTIONS[notion]}",
                xlim=(0, 1.25 * baselines[key][notion]),
                ylim=(0.81 if key[0] == "adult" else 0.785, 0.875),
            )
    fig.legend(
        *panels[0, 0].get_legend_handles_labels(),
        loc="outside upper center",
        ncols=4,
        handletextpad=0.2,
        columnspacing=1,
    )
    return fig


fig = draw_frontiers({key: tested[key] for key in MAIN}, baselines)
show_figure(
    fig,
    "fig-benchmark-frontier",
    "Closing the gap in demographic parity costs accuracy with every method, and closing that in "
    "equal opportunity costs almost none. Each mark is one method at one setting, and up and to the "
    "left is better. The grey frontier is the best accuracy reached at each gap. Pre-processing is "
    "purple or pink, in-processing brown and post-processing blue. Settings beyond the axes are "
    "left out.",
    alt="Eight scatter plots of accuracy against gap. For parity the points follow one rising curve; "
    "for equal opportunity the best of them lie on a flat line.",
)

# %% tags=["remove-input"]
for key in MAIN:
    for notion in (PARITY, OPPORTUNITY):
        record(
            f"benchmark-price-{key[0]}-{notion}",
            least_loss(key, notion, 0.01),
        )
    claim(
        least_loss(key, PARITY, 0.01)
        > least_loss(key, OPPORTUNITY, 0.01) + 0.01,
        f"parity costs more in {key[0]}",
    )

# %% [markdown]
# For parity, most methods lie close to one curve: **the notion and the data set the price, far more
# than the method does**. With the best thresholds, a parity gap of 0.01 costs
# {glue:text}`benchmark-price-adult-demographic_parity:.3f` of accuracy in Adult and
# {glue:text}`benchmark-price-recruiting-demographic_parity:.3f` in recruiting, while equal
# opportunity is nearly free.
#
# Reductions stand out on Adult, but they alone were given boosted trees. Is it the method or the
# model? Give thresholds a boosted model too.

# %%
study = benches["adult", "sex"].study
trees = published_pipeline(
    HistGradientBoostingClassifier(random_state=seed)
)
boosted = Experiment(study, trees.fit(study.train.X, study.train.y))
found = {
    notion: boosted.measure(
        boosted.fit(mit.GroupThresholds("precomputed", notion, tolerance))
    )
    for notion, tolerance in [(PARITY, 0.02), (ODDS, 0.03)]
}

# %% tags=["remove-input"]
for notion, measures in found.items():
    record(f"benchmark-boosted-{notion}-accuracy", measures["accuracy"])
    record(f"benchmark-boosted-{notion}-gap", measures[notion])
claim(
    found[PARITY]["accuracy"] >= 0.845 and found[ODDS]["accuracy"] >= 0.863,
    "boosted thresholds keep their accuracy",
)

# %% [markdown]
# It is the model. These thresholds have an accuracy of
# {glue:text}`benchmark-boosted-demographic_parity-accuracy:.3f` at a parity gap of
# {glue:text}`benchmark-boosted-demographic_parity-gap:.3f`, and of
# {glue:text}`benchmark-boosted-equalized_odds-accuracy:.3f` at an equalised odds gap of
# {glue:text}`benchmark-boosted-equalized_odds-gap:.3f`.
#
# ## Does the twin get the same decision?
#
# For each method we take the setting with the smallest parity gap on the validation rows, and ask
# it about every Black applicant in the test rows twice: as they are, and as their White twin. In
# the simulation we know the *true* twins, who share all the applicant's random noise. For Adult's
# women we must estimate them, from the graph that we assumed.

# %%
twins = {
    "recruiting": make_recruiting(10_000, seed).twins,
    "adult": transport(study, seed + 1)
    .fit(study.train.X)
    .transform(study.test.X),
}


# %% tags=["hide-input", "definitions"]
def flip_shares(bench, model, rows, twins):
    """Find the shares of the moved group whose twin gets the other decision, each way."""
    moved = rows.take(np.flatnonzero(rows.groups != bench.study.reference))
    others = twins.loc[moved.X.index, moved.X.columns].astype(
        moved.X.dtypes
    )
    as_twins = replace(
        moved, X=others, groups=others[bench.study.sensitive]
    )
    change = bench.decide(model, as_twins) - bench.decide(model, moved)
    return pd.Series(
        {
            "twin_only": np.mean(change > 0),
            "person_only": np.mean(change < 0),
        }
    )


# %% tags=["hide-input"]
audits, audited = {}, {}
for key in MAIN:
    bench, tried = benches[key], trials[key]
    picks = (
        tried[tried["notion"].isin(["any", PARITY])]
        .groupby("intervention")[PARITY]
        .idxmin()
    )
    picks = picks[list(NAMES)].rename(NAMES)
    picks["Thresholds, for odds"] = tried.query(
        "intervention == 'hardt' and notion == @ODDS"
    )[ODDS].idxmin()
    audited[key[0]] = {"Baseline": None} | tried["model"][picks].set_axis(
        picks.index
    ).to_dict()
    flips = {
        name: flip_shares(bench, model, bench.study.test, twins[key[0]])
        for name, model in audited[key[0]].items()
    }
    audits[key[0]] = pd.DataFrame(flips).T.assign(
        gap=[baselines[key][PARITY], *tested[key][PARITY][picks]]
    )


# %% tags=["hide-input"]
def draw_flips(audits):
    """Draw the shares of people and of twins whom each model alone selects."""
    fig, panels = plt.subplots(1, 2, figsize=(6.8, 4.8), sharey=True)
    for ax, (data, audit) in zip(panels, audits.items(), strict=True):
        ax.barh(
            audit.index,
            audit["twin_only"],
            color=PALETTE["reference"],
            label="Only the twin is selected",
        )
        ax.barh(
            audit.index,
            -audit["person_only"],
            color=PALETTE["moved"],
            label="Only the person is selected",
        )
        ax.axvline(0, color=PALETTE["ink"], linewidth=0.8)
        ax.xaxis.set_major_formatter(lambda share, _: f"{abs(share):.0%}")
        ax.set(
            title=data.capitalize(),
            xlabel="Share of women"
            if data == "adult"
            else "Share of Black applicants",
        )
        ax.grid(axis="x")
    panels[0].invert_yaxis()
    fig.legend(
        *ax.get_legend_handles_labels(),
        loc="outside upper center",
        ncols=2,
        reverse=True,
    )
    return fig


fig = draw_flips(audits)
show_figure(
    fig,
    "fig-benchmark-twins",
    "The share of people who get a different decision from their twin, under each method. Under the "
    "baseline it is nearly always the twin who is selected. Methods that come near demographic "
    "parity make the two directions more even, but many decisions still differ.",
    alt="Bars to the left and right for each method. The baseline has one long bar to the right; methods "
    "that reach parity have shorter bars, on both sides.",
)

# %% tags=["remove-input"]
for data, audit in audits.items():
    differ = audit["twin_only"] + audit["person_only"]
    fair = differ[audit["gap"] < 0.05]
    for name, value in [
        ("baseline", differ["Baseline"]),
        ("least", fair.min()),
        ("most", fair.max()),
        ("odds", differ["Thresholds, for odds"]),
        ("twin-only", audit["twin_only"][fair.index].mean()),
        ("person-only", audit["person_only"][fair.index].mean()),
        ("twins", differ["Twin classifier"]),
    ]:
        record(f"benchmark-flips-{data}-{name}", value)
    claim(
        fair.min() > 0.05,
        f"every model with parity treats many twins differently in {data}",
    )

# %% tags=["remove-input"]
audit = audits["recruiting"]
claim(
    audit.loc["Thresholds, for odds", "twin_only"]
    > 0.12
    > 0.04
    > audit.loc["Thresholds, for odds", "person_only"],
    "equalised odds leaves twins favoured",
)

# %% [markdown]
# Under the baseline, {glue:text}`benchmark-flips-recruiting-baseline:.0%` of Black applicants get a
# different decision from their twin, and it is nearly always the twin who is hired
# ({numref}`fig-benchmark-twins`). Under the models whose parity gap is below 0.05, the differences
# no longer favour the twin so consistently. Yet between
# {glue:text}`benchmark-flips-recruiting-least:.0%` and
# {glue:text}`benchmark-flips-recruiting-most:.0%` of applicants still differ from their twin. In
# Adult the range is {glue:text}`benchmark-flips-adult-least:.0%` to
# {glue:text}`benchmark-flips-adult-most:.0%`. In recruiting, the flips in the two directions offset
# each other only in part: on average the twin alone is hired for
# {glue:text}`benchmark-flips-recruiting-twin-only:.0%`, and the applicant alone for
# {glue:text}`benchmark-flips-recruiting-person-only:.0%`.
#
# Under equalised odds the twin is still favoured: {glue:text}`benchmark-flips-recruiting-odds:.0%`
# of applicants get a different decision, mostly to the twin's benefit. That is because this
# criterion compares people with the same outcome, and race has already affected the outcome.
#
# Even the twin classifier differs for {glue:text}`benchmark-flips-recruiting-twins:.0%`, because
# grades and referrals are discrete. A CV tells us that she was not referred, and not whether she
# would have been had she been White, so the model must guess. Some flips therefore remain under
# every one of these repairs. We call that unavoidable share the **floor**.
#
# Adult has a floor too, because its estimated twins are partly random. The twin classifier averages
# the scores of several drawn twins, and our audit draws one more. The decision on that twin differs
# for {glue:text}`benchmark-flips-adult-twins:.0%` of women. Read the other Adult bars against that
# figure, and not against zero.
#
# ### Without the floor
#
# We repeat the audit on a population in which everything is continuous.

# %%
past, new = (make_population("linear", 20_000, seed + k) for k in (0, 1))
luck = np.random.default_rng([1, seed]).logistic(size=len(past.frame))
hired = past.frame["grade"] + past.frame["test"] + luck > 1
walk = SequentialTransport(graph=past.graph, sensitive="s", reference=1)
logit = LogisticRegression()
smooth = {
    "Baseline": logit,
    "Reweighing": mit.Reweighing(logit, sensitive="s"),
    "Feature repair": mit.FeatureRepair(logit, sensitive="s"),
    "Group thresholds": mit.GroupThresholds(logit, sensitive="s"),
    "Twin classifier": mit.TwinClassifier(logit, walk),
}
differing = {}
for name, model in smooth.items():
    own = model.fit(past.frame, hired).predict(
        new.frame.loc[new.twins.index]
    )
    differing[name] = np.mean(own != model.predict(new.twins))

# %% tags=["hide-input"]
show_table(
    pd.Series(differing)
    .rename_axis("Model")
    .to_frame("Decisions that differ"),
    "tab-benchmark-continuous",
    "The share of new people whose true twin gets another decision, under each method, in a "
    "simulated population whose variables are all continuous.",
    "{:.1%}",
)

# %% tags=["remove-input"]
for name, share in differing.items():
    record(f"benchmark-smooth-{name.split()[0].lower()}", share, 0.002)
claim(
    differing["Twin classifier"] < 0.015
    and differing["Group thresholds"] < differing["Baseline"] / 4,
    "without draws, the twin classifier is nearly fair, and parity goes most of the way",
)

# %% [markdown]
# Now the twin classifier differs for only {glue:text}`benchmark-smooth-twin:.1%` of people, and
# group thresholds for {glue:text}`benchmark-smooth-group:.1%`, against the baseline's
# {glue:text}`benchmark-smooth-baseline:.0%` ({numref}`tab-benchmark-continuous`). Where people
# roughly keep their order of scores, parity goes most of the way. {ref}`ch-counterfactual_fairness`
# shows where it does not.
#
# ## Choosing a method
#
# Choose the notion first, and then the best model that you can train. After that:
#
# | If you | Use |
# |:--|:--|
# | may use the group when deciding | {class}`~fairtwin.mitigation.GroupThresholds`: exact, and the cheapest to fit |
# | may use it only in training | {class}`~fairtwin.mitigation.Reductions` or {class}`~fairtwin.mitigation.Reweighing`, with the group left out of `X` |
# | pass on a score rather than a decision | {class}`~fairtwin.mitigation.ScoreRepair` |
# | hand over data rather than a model | {class}`~fairtwin.mitigation.FeatureRepair` or {class}`~fairtwin.mitigation.FairRepresentation` |
# | need parity within legitimate strata | {class}`~fairtwin.mitigation.AdversarialDebiasing` |
# | need a model that can be read | {class}`~fairtwin.mitigation.PrejudiceRemover` |
# | must keep scores calibrated | {class}`~fairtwin.mitigation.CalibratedOdds`, and check what it does to decisions |
# | trust a graph, and accept some paths but not others | {class}`~fairtwin.mitigation.TwinClassifier` |
#
# ```{admonition} In formal terms
# :class: note
# Each point estimates one place on a method's trade-off between accuracy and a gap. The frontier is
# the *Pareto front* of the points tried: those that no other point beats on both counts. Settings
# are chosen on validation rows, so each point's test figures are unbiased. The front is optimistic,
# because it picks the points that did best on the test rows.
# ```
#
# ## Conclusions
#
# - Very different methods, once tuned, buy parity at much the same price.
# - Differences of a hundredth between methods are mostly noise, above all in true positive rates.
# - Equalised odds leaves people at a disadvantage to their twins. Here, demographic parity removes
#   most of that disadvantage.
#
# - These are two data sets, one of them simulated, and one seed. The intervals cover the draw of
#   the test rows, and not the luck of training. The Adult twins are only as good as our graph.
#
# ## Exercises
#
# **Exercise 1.** Post-processors are chosen on the rows that they learnt from. Compare the
# equalised odds gap of thresholds in Adult on the validation and the test rows. Which tolerances
# can be believed?

# %% tags=["solution", "hide-cell"]
key = "adult", "sex"
own = trials[key].query("intervention == 'hardt' and notion == @ODDS")
for trial, setting in own["setting"].items():
    print(
        f"{setting}: {own[ODDS][trial]:.3f}, then {tested[key][ODDS][trial]:.3f}"
    )

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# A mixed rule meets its tolerance on average over its draws. The draws add noise, and new rows add
# more. With so few women on a high income, tolerances that differ by a hundredth cannot be told
# apart.
# ```
#
# **Exercise 2.** Is there a model that always treats an applicant and their true twin alike? Build
# one, and find what it costs.

# %% tags=["solution", "hide-cell"]
study = benches["recruiting", "race"].study
reached = ["race", *study.graph.descendants("race")]
safe = study.train.X.columns.difference(reached)
model = published_pipeline(HistGradientBoostingClassifier(max_iter=20))
model.fit(study.train.X[safe], study.train.y)
print("Race cannot reach:", ", ".join(safe))
print(f"Accuracy: {model.score(study.test.X[safe], study.test.y):.3f}")

# %% [markdown]
# ```{admonition} Solution
# :class: dropdown
# Yes: use only the features that race cannot reach, which a person and their twin share. But
# grades, referrals and experience must all go, and much of the accuracy goes with them.
# ```
#
# **Exercise 3.** The firm says that, for every applicant refused while her twin is hired, another
# is hired while his twin is refused. Is that a defence?
#
# ```{admonition} Solution
# :class: dropdown
# It shows that Black applicants as a group no longer lose, and that being White brings no gain on
# average. It does not show that race played no part in her case. Whether that matters depends on
# whether the duty is owed to groups or to persons.
# ```
#
# ## Further reading
#
# {footcite:t}`cdei2020` discusses each of these results. {footcite:t}`friedler2019` compare
# interventions over more data sets and splits.
#
# ```{footbibliography}
# ```
