# %% [markdown]
# (ch-explorer)=
# # Twin explorer
#
# Pick one person, and see their twins under each of the four methods, and where the change in score
# comes from.
#
# ```{admonition} Objectives
# :class: tip
# - Get a feel for what a twin looks like, on all three data sets.
# - Find people on whom the methods disagree, and see why they do.
#
# The methods are introduced in {ref}`ch-naive` and the chapters after it, but you can play first.
# ```

# %% tags=["parameters", "remove-cell"]
seed = 0
n_people = 100
n_adult = 4000

# %% tags=["hide-input"]
import json
from collections import Counter
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd
from IPython.display import HTML

from fairtwin import FairAdapt, Naive, OptimalTransport, SequentialTransport
from fairtwin.analysis import decompose
from fairtwin.chapter import COLUMN_NAMES, claim, record, show_table
from fairtwin.classifiers import fit_baselines, predict_scores
from fairtwin.datasets import load_adult, load_compas, load_law
from fairtwin.plots import METHOD_NAMES, PALETTE

studies = {
    "Law school": (load_law(), 501, ("refused", "accepted")),
    "Adult": (load_adult(), 8, ("rated low-income", "rated high-income")),
    "COMPAS": (load_compas(), 82, ("rated low-risk", "rated high-risk")),
}


# %% tags=["hide-input"]
def four_methods(data, random_state=0):
    """Fit the four twin methods on ``data.X``, under the keys of ``METHOD_NAMES``."""
    groups = {"sensitive": data.sensitive, "reference": data.reference}
    causal = {
        "graph": data.graph,
        "outcome": data.outcome,
        "random_state": random_state,
    }
    methods = {
        "naive": Naive(**groups),
        "optimal_transport": OptimalTransport(**groups),
        "fairadapt": FairAdapt(**groups, **causal),
        "sequential_transport": SequentialTransport(**groups, **causal),
    }
    return {name: method.fit(data.X) for name, method in methods.items()}


# %% tags=["hide-input", "definitions"]
CORRELATIONS = (0, 0.25, 0.5, 0.75, 0.9, 1)
N_DRAWS, N_BINS = 100, 20


def as_text(value):
    if not isinstance(value, float):
        return str(value)
    return np.format_float_positional(
        value, 2 if abs(value) >= 1 else 4, trim="-"
    )


def score_summaries(scores, threshold):
    """Give each person's mean twin score, the share accepted, and then a histogram."""
    edges = np.linspace(0, 1, N_BINS + 1)
    return [
        [
            round(row.mean(), 4),
            (row > threshold).mean(),
            *np.histogram(row.clip(0, 1), edges)[0].tolist(),
        ]
        for row in scores.to_numpy().reshape(-1, N_DRAWS)
    ]


def typical_values(twins):
    """Sum up each person's twins: the range of nine in ten, or the commonest label."""

    def describe(values):
        if values.dtype.kind in "iuf":
            ends = np.quantile(
                values, [0.05, 0.95], method="nearest"
            ).tolist()
            return " to ".join(dict.fromkeys(map(as_text, ends)))
        label, count = Counter(map(as_text, values)).most_common(1)[0]
        return (
            label
            if count == N_DRAWS
            else f"{label} ({count / N_DRAWS:.0%})"
        )

    columns = [
        map(describe, each.to_numpy().reshape(-1, N_DRAWS))
        for _, each in twins.items()
    ]
    return [list(row) for row in zip(*columns, strict=True)]


def describe_twins(
    methods,
    models,
    X,
    *,
    threshold=0.5,
    decisions=("refused", "accepted"),
    labels=None,
):
    """Draw each person's twins, and work out their scores and steps, for `explorer_html`.

    Parameters
    ----------
    methods : dict
        Fitted twin methods that share their groups. Keys of ``METHOD_NAMES`` get their usual name
        and colour.
    models : dict
        Fitted models whose scores lie between 0 and 1.
    X : DataFrame
        The people on offer; those of the reference group are left out. **All their values go into
        the page**, so pass only what its readers may see.
    threshold : float
        The score above which a decision is positive.
    decisions : pair of str
        What to call a negative and a positive decision.
    labels : dict, optional
        Text to show in place of a column's name.
    """
    if not methods or not models:
        raise ValueError(
            "The explorer needs at least one method and one model."
        )
    people = X[next(iter(methods.values())).moves(X).to_numpy()]
    if people.empty:
        raise ValueError(
            "Every row is in the reference group, so nobody has a twin to explore."
        )
    position = people.columns.get_loc
    copies = people.take(
        np.arange(len(people)).repeat(N_DRAWS)
    ).reset_index(drop=True)
    cards = []
    for key, method in methods.items():
        drawn = [
            method.sample(
                people, N_DRAWS, rank_correlation=correlation
            ).reset_index(drop=True)
            for correlation in CORRELATIONS
        ]
        levels, spreads = {}, {}
        for name, model in models.items():
            steps = decompose(method, model, copies, twins=drawn[-1])
            path = np.column_stack([steps.score, steps.terms]).cumsum(
                axis=1
            )
            if path.min() < -1e-9 or path.max() > 1 + 1e-9:
                raise ValueError(
                    f"Model {name!r} gives scores outside 0 to 1. Rescale them."
                )
            levels[name] = (
                path.reshape(len(people), N_DRAWS, -1)
                .mean(axis=1)
                .round(6)
                .tolist()
            )
            spreads[name] = [
                score_summaries(predict_scores(model, twins), threshold)
                for twins in drawn
            ]
        moves = [
            method.groups_.columns,
            *([name] for name in method.variables_),
        ]
        cards.append(
            {
                "name": METHOD_NAMES.get(key, key),
                "colour": PALETTE[key if key in METHOD_NAMES else "naive"],
                "steps": [
                    [position(name) for name in move] for move in moves
                ],
                "twins": typical_values(drawn[-1]),
                "levels": levels,
                "spreads": spreads,
            }
        )
    return {
        "columns": [
            str((labels or {}).get(name, name)) for name in people.columns
        ],
        "rows": [str(label) for label in people.index],
        "people": [
            list(map(as_text, row))
            for row in people.astype(object).to_numpy()
        ],
        "methods": cards,
        "threshold": threshold,
        "correlations": CORRELATIONS,
        "decisions": decisions,
    }


def explorer_html(cases):
    """Return the explorer for one or more results of `describe_twins`, by name."""
    style, form, script = (
        (files("fairtwin.chapter") / f"explorer/view.{ending}").read_text(
            encoding="utf-8"
        )
        for ending in ("css", "html", "js")
    )
    # With no "<" left, no value can close the element that holds it.
    data = json.dumps(list(cases.items()), separators=(",", ":")).replace(
        "<", r"\u003c"
    )
    return (
        f'<div class="twin-explorer"><style>{style}</style>{form}'
        f'<script type="application/json">{data}</script><script>{script}</script></div>'
    )


# %% tags=["hide-input"]
cases, twin_scores = {}, {}
for title, (data, first, decisions) in studies.items():
    train, test = data.split(random_state=seed)
    if title == "Adult":
        train = replace(
            train, frame=train.frame.sample(n_adult, random_state=seed)
        )
    models = fit_baselines(train.X, train.y, sensitive=data.sensitive)
    methods = four_methods(train, seed)
    moved = test.X[test.X[data.sensitive] != data.reference]
    # The person whom the chapter follows, and then the first held-out people.
    rows = pd.Index([first, *moved.index]).unique()[:n_people]
    cases[title] = describe_twins(
        methods,
        models,
        data.X.loc[rows],
        decisions=decisions,
        labels=COLUMN_NAMES,
    )
    twin_scores[title] = pd.DataFrame(
        {
            name: predict_scores(models["unaware"], method.transform(moved))
            for name, method in methods.items()
        }
    )

HTML(explorer_html(cases))

# %% [markdown]
# ## How to read it
#
# The shaded box is the real person, with their score under the *aware* model and the unaware one.
# Each card below it draws 100 twins by one method. Its histogram shows their scores under the
# chosen model. The slider sets how closely a twin's rank follows the person's. At 1 the rank is
# kept, and at 0 the twin gets a random rank, as {eq}`eq-sure-ranks` defines. The arrow keys move it
# too.
#
# Under the histogram come the steps of {eq}`eq-sequential-steps`, from the person's score to the
# twins', if ranks are kept. **They are means over the drawn twins, whereas the earlier chapters
# show one draw,** so the two can differ for the same person. For a numeric column, the card gives
# the range that holds nine twins in ten. For a label, it gives the commonest one. Each step is
# drawn on a scale of scores from 0 to 1, with a dotted line at the threshold of 0.5. A solid bar is
# a rise, and a hollow one a fall. For the causal methods the steps follow the graph; optimal
# transport has no order of its own, so its split is only a convention.
#
# The page's address holds your choices, so you can bookmark a person or send the link to someone.
#
# Everyone on offer was held out when the models and methods were fitted. Law school and COMPAS are
# set up as in their chapters. Adult is fitted on {glue:text}`n_adult:,.0f` training rows, so its
# twins differ from {ref}`its chapter's <ch-adult>`. On COMPAS, a charge of degree F is a felony,
# and M a misdemeanour.
#
# ## Three things to try
#
# 1. **Law school, row 501.** Switch to the unaware model. The step for race falls to zero, so the
#    naive twin's score is her own. The other twins still cross the line. Now lower the rank
#    correlation, and watch the share of accepted twins fall.
# 2. **Adult.** Press *Next on whom the methods disagree* a few times, and watch the histograms. A
#    histogram with two peaks usually means that some of the drawn twins are married and others are
#    not, and that marriage decides the model's answer.
# 3. **COMPAS.** Look for a line for age. Only optimal transport ever has one, because the other
#    methods never change a person's age.
#
# ## How far to trust one twin
#
# {numref}`tab-explorer-agreement` counts, over all the held-out people who move, how often another
# method's twin gets the same decision as the twin by sequential transport.

# %% tags=["hide-input"]
decided = {title: scores > 0.5 for title, scores in twin_scores.items()}
agreement = pd.DataFrame(
    {
        title: each.eq(each.pop("sequential_transport"), axis=0).mean()
        for title, each in decided.items()
    }
).rename(index=METHOD_NAMES)
show_table(
    agreement.rename_axis("Method"),
    "tab-explorer-agreement",
    "How often each method agrees with sequential transport: the share of people whose two twins, "
    "one from each method, get the same decision from the unaware model.",
    "{:.0%}",
)

# %% tags=["remove-input"]
record("n_adult", n_adult)
for title, share in agreement.loc["fairadapt"].items():
    record(f"agree_{title.split()[0].lower()}", share)
hers = [
    card["levels"]["unaware"][0][-1] > 0.5
    for card in cases["Law school"]["methods"]
]
claim(
    hers == [False, True, True, True],
    "all of student 501's twins but the naive one are accepted",
)
claim(
    agreement.loc["Optimal transport"].idxmin() == "Adult",
    "the methods agree least on Adult",
)

# %% [markdown]
# Optimal transport strays furthest on Adult, which has many columns of labels, such as occupation.
# Where few decisions change at all, even the naive twin mostly agrees.
#
# Even where all the cards agree, they rest on untested {ref}`assumptions <sec-data-assumptions>`. A
# twin shows how a model behaves, and not the life that a real person would have led.
#
# ```{admonition} In formal terms
# :class: note
# Each card samples one person's *counterfactual distribution*, which the data identify only once we
# assume a *coupling*, a rule for who becomes which twin ({ref}`causal-model`).
# ```
#
# The explorer works on any table. Copy the folded cell that defines `describe_twins` and
# `explorer_html`, with its imports. They make a piece of HTML that needs no server. It holds every
# value of the people on offer, so share it with care.
#
# ## Further reading
#
# {footcite:t}`black2020` also examine the people whose decision flips.
#
# ```{footbibliography}
# ```
