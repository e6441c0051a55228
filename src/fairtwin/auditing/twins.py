"""Twins by the name of their method: how a model treats them, and a file that holds them."""

import warnings
from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from fairtwin import analysis, counterfactuals
from fairtwin._core.checks import as_list, listing, plain, require_choice
from fairtwin._core.wording import quoted
from fairtwin.auditing.causes import Causes
from fairtwin.auditing.comparisons import CONFIDENCE, SAME_DECISION, Comparison
from fairtwin.auditing.description import Description, Question
from fairtwin.auditing.scoring import Scoring
from fairtwin.auditing.words import names
from fairtwin.counterfactuals import TwinMethod
from fairtwin.files import Table
from fairtwin.metrics import counterfactual_metrics

#: From the method that assumes least to the one that the book trusts most.
METHODS = ("naive", "optimal_transport", "fairadapt", "sequential_transport")
CAUSAL = METHODS[2:]
#: The fewest people from whom a group's distribution can be learnt at all.
MIN_GROUP = 10
#: The most rows of each group on which an audit fits a method whose cost grows too fast for all.
FIT_ROWS = {"optimal_transport": 4_000, "fairadapt": 50_000}
#: The most rows of each group on which twins are checked.
CHECKED_ROWS = 10_000
#: The least probability of another decision for which a person is listed.
LISTED_FROM = 0.05
#: Each person gets several twins, up to this many in all, so that the luck of a draw averages out.
_TWINS_IN_ALL, _MOST_EACH = 20_000, 100
#: The twins' mean change may be off by this many standard deviations, even if that is significant.
_SMALL_ERROR = 0.05
#: The label under which the moved groups are pooled. No group has it.
EVERYONE = ""

#: What each failed check means.
_CHECKS = {
    "outside support": "many twins are unlike anyone in the reference group",
    "resemblance": "twins can be told apart from real members of the reference group",
    "mean": "the twins' mean of {names} is not the reference group's",
    "tails": "twins have too many extreme values of {names}, or too few",
    "uniform ranks": "the distribution of {names} is fitted poorly",
    "placebo moves": "the method moves people even between groups that are drawn at random",
    "ranks and parents": "the dependence of {names} on its causes is fitted poorly",
    "ranks and non-parents": "the graph may lack an arrow {arrows}",
}


class Twins:
    """Twins by each method, and what the model makes of them. The last method is the main one.

    Attributes
    ----------
    methods : dict
        The fitted methods.
    people : pandas.DataFrame
        Those who have a twin.
    metrics : pandas.DataFrame
        The counterfactual metrics by method, group and metric, with any limits.
    decomposition : pandas.DataFrame
        Each group's mean change of score, by the input of the model that carries it.
    diagnostics : Diagnostics or None
        The checks on the main method.
    caution : str
        Why its twins cannot be trusted, if so.
    """

    def __init__(
        self, study: Description, scoring: Scoring, causes: Causes, chosen: list[str], refits: dict
    ) -> None:
        assert scoring.model is not None
        self._study, self._scoring, self._model = study, scoring, scoring.model
        self._seed, self.name = refits["random_state"], chosen[-1]
        self._rows = rows = usable_rows(study)
        self.people = scoring.frame.loc[rows[study.groups[rows] != study.reference_group]]
        self._groups = list(study.groups[self.people.index].drop_duplicates().sort_values())
        n_each = np.clip(_TWINS_IN_ALL // len(self.people), 1, _MOST_EACH)
        self._origin = self.people.index.repeat(n_each)
        copies = self.people.loc[self._origin].reset_index(drop=True)
        self.notes: list[str] = []
        self.methods, metrics = {name: self._fit(name) for name in chosen}, {}
        for name, method in self.methods.items():
            drawn = method.transform(copies)
            metrics[name] = self._measure(self._model(drawn).set_axis(self._origin))
        self.method, self.decomposition = method, self._decompose(method, copies, drawn)
        self.diagnostics, self.caution, self._placebos = None, "", None
        if method.variables_:
            self.diagnostics, failures = check_twins(method, study, rows, self._seed)
            self.caution = failures and f"the twins failed a check: {failures}"
        if self.name in CAUSAL and causes.omitted:
            self.caution = f"the model reads {names(causes.omitted)}, which the graph leaves out"
        elif self.name in CAUSAL and not study.resolving and not self.caution:
            self.caution = self._disagreement(metrics[self.name]["estimate"], causes)
        if refits["n_resamples"] and self.name != "naive":
            metrics[self.name] = self._with_limits(refits)
        self.metrics = pd.concat(metrics, names=["method"])
        if scoring.threshold is None:  # Amounts below 1 would be taken for probabilities.
            flips = self.metrics.index.get_level_values("metric").str.contains("flip")
            self.metrics = self.metrics[~flips]

    def _fit(self, name: str) -> TwinMethod:
        most = FIT_ROWS.get(name, len(self._rows))
        learnt = sample_rows(self._study, self._rows, most, self._seed)
        if len(learnt) < len(self._rows):
            self.notes.append(
                f"To save time, {name} was fitted on a random {most:,} rows of each larger group. "
                "Everyone still has a twin."
            )
        return fit_method(name, self._study, learnt, self._seed)

    def _decompose(
        self, method: TwinMethod, copies: pd.DataFrame, twins: pd.DataFrame
    ) -> pd.DataFrame:
        steps = analysis.decompose(
            method,
            self._model,
            copies,
            twins=twins,
            split="shapley",
            n_orders=2,
            sample_weight=self._study.weights_of(self._origin),
        )
        groups = self._study.groups[self._origin].reset_index(drop=True)
        return replace(steps, groups=groups.to_frame()).by_group()

    def _measure(self, twin_scores: pd.Series) -> pd.DataFrame:
        study, scoring, found = self._study, self._scoring, {}
        twin_scores = twin_scores.where(scoring.changed(twin_scores), scoring.scores[self._origin])
        by_group = twin_scores.groupby(study.groups[self._origin].array, observed=True)
        for group, scores in [(EVERYONE, twin_scores), *by_group]:
            truth, own = self._truth(scores.index), scoring.scores[scores.index]
            found[group] = each = counterfactual_metrics(
                truth, own, scores, scoring.threshold, sample_weight=study.weights_of(scores.index)
            )
            if scoring.threshold is not None:
                each["net_flips"] = each["flipped_to_positive"] - each["flipped_to_negative"]
        table = pd.concat(found, names=["group", "metric"]).to_frame("estimate")
        return table.assign(low=np.nan, high=np.nan)

    def _disagreement(self, metrics: pd.Series, causes: Causes) -> str:
        """Check each group's change against a doubly robust estimate, which needs no twins."""
        metric = "demographic_parity" if self._scoring.threshold is None else "net_flips"
        small = _SMALL_ERROR * self._scoring.audited().std()
        for group in self._groups:
            effect = causes.total_effect(group)
            if effect is not None:
                error = abs(metrics[group, metric] - effect["estimate"])
                if error > small and error > effect["high"] - effect["estimate"]:
                    return (
                        f"the twins of “{group}” do not fare as comparable members of the "
                        "reference group do. Twins keep missing values, and smooth over sharp steps"
                    )
        return ""

    def _truth(self, rows: pd.Index) -> pd.Series | None:
        truth = self._scoring.truth
        return None if truth is None or truth.hasnans else truth[rows]

    def _with_limits(self, refits: dict[str, Any]) -> pd.DataFrame:
        frame, threshold = self._scoring.frame.loc[self._rows], self._scoring.threshold
        table = analysis.counterfactual_intervals(
            self.method,
            self._model,
            frame,
            self._truth(self._rows),
            threshold=threshold,
            by_group=True,
            confidence=CONFIDENCE ** (1 / len(self._groups)),  # Šidák's rule: all hold together.
            **self._study.design(self._rows),
            **refits,
        )
        if threshold is not None:
            self._placebos = analysis.placebo_flips(
                self.method, self._model, frame, threshold=threshold, random_state=self._seed
            )
        levels = [[EVERYONE, *self._groups], table.index.unique("metric")]
        index = pd.MultiIndex.from_product(levels, names=["group", "metric"])
        return table[["estimate", "low", "high"]].set_axis(index)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Each group less its twins by the main method."""
        measures = {"twin_score": "demographic_parity"}
        if self._scoring.threshold is not None:
            measures["net_flips"] = "net_flips"
        found = []
        for (measure, metric), group in product(measures.items(), self._study.group_names[1:]):
            pair, caution = Comparison(measure, group, self._study.reference_group), self.caution
            if group not in self._groups:
                found.append(pair.too_small(group, MIN_GROUP))
                continue
            if measure == "net_flips" and self._scoring.decides_alike:
                caution = SAME_DECISION
            change, low, high = self.metrics.xs(self.name).xs(group).loc[metric]
            pair = pair._replace(difference=0 - change, low=-high, high=-low)
            found.append(pair._replace(reason=caution) if caution else pair.judged())
        return found

    @cached_property
    def flip_shares(self) -> pd.DataFrame:
        """Each group's share of flips, with its bounds, and with a placebo if there were refits."""
        table = analysis.flip_bounds(
            self.method,
            self._model,
            self.people,
            threshold=self._scoring.threshold,
            sample_weight=self._study.weights_of(self.people.index),
            n_resamples=0,
        )
        table[["placebo", "placebo_high"]] = np.nan if self._placebos is None else self._placebos
        return table.set_axis(pd.Index(self._groups, name="group"))

    def of(self, name: str) -> pd.DataFrame:
        """Give one twin of each person, in the order and under the labels of the user's table."""
        twins = self.methods[name].transform(self.people)
        return self._study.as_in_table(self._study.restored(twins))

    def list_flips(self) -> pd.DataFrame:
        """List the people who might get another decision, each beside a twin who does get it."""
        study, threshold = self._study, self._scoring.threshold
        table = analysis.flip_probabilities(
            self.method, self._model, self.people, threshold=threshold, n_draws=_MOST_EACH
        )
        table = table[table["flip_probability"] >= LISTED_FROM]
        table.insert(0, "group", study.groups[table.index])
        people, typical = self.people.loc[table.index], []
        for batch in np.array_split(people.index, len(people) * _MOST_EACH // _TWINS_IN_ALL + 1):
            drawn = self.method.sample(people.loc[batch], _MOST_EACH)
            if len(batch):
                scores = self._model(drawn.reset_index(drop=True)).to_numpy()
                drawn = drawn[(scores > threshold) != (table["score"][drawn.index] > threshold)]
            typical.append(drawn[~drawn.index.duplicated()])
        own, twins = study.restored(people), study.restored(pd.concat(typical))
        for name in [*(each.name for each in study.bands), *self.method.variables_]:
            table[f"own {name}"], table[f"twin's {name}"] = own[name], twins[name]
        size = (table["twin_score"] - table["score"]).abs().round(9)
        table = table.iloc[np.lexsort([-size, -table["flip_probability"]])]
        return table.set_axis(study.labels[table.index].to_flat_index().rename("row"))

    def explain(self, row: Hashable, n_resamples: int) -> analysis.Explanation:
        """Explain the person whom the user calls ``row``."""
        study, frame = self._study, self._scoring.frame
        if len(found := frame.index[study.labels.isin([row])]) != 1:
            raise ValueError(
                f"{len(found):,} of the rows that were used are called {row!r}, not one."
            )
        if found[0] not in self.people.index:
            group = plain(study.groups[found[0]])
            raise ValueError(f"Row {row!r} is in the group {group!r}, which has no twins.")
        explained = analysis.explain(
            self.method,
            self._model,
            frame,
            found[0],
            threshold=self._scoring.threshold,
            n_resamples=n_resamples,
            random_state=self._seed,
        )
        person = study.restored(frame.loc[found]).iloc[0].rename(row)
        return replace(explained, person=person, twins=study.restored(explained.twins))


def usable_rows(study: Description) -> pd.Index:
    """Give the rows of the groups that can have twins: none, unless two can, with the reference."""
    sizes = study.count_people()
    large = sizes.index[sizes >= MIN_GROUP]
    enough = study.reference_group in large and len(large) > 1
    return study.frame.index[study.groups.isin(large) & enough]


def choose_methods(names: Iterable[str] | None, has_graph: bool) -> list[str]:
    """Check the names, or pick the defaults. Naive twins come first, and the most trusted last.

    Examples
    --------
    >>> choose_methods(None, has_graph=True)
    ['naive', 'sequential_transport']
    """
    if names is None:
        names = ["sequential_transport"] if has_graph else []
    names = [str(name).strip().lower().replace("-", "_") for name in as_list(names)]
    for name in names:
        require_choice("The method", name, METHODS)
        if name in CAUSAL and not has_graph:
            raise ValueError(
                f"{name} needs a causal graph. Set `graph`, or use optimal_transport, which "
                "needs none."
            )
    return [name for name in METHODS if name in ["naive", *names]]


def fit_method(name: str, study: Description, rows: pd.Index, random_state: int) -> TwinMethod:
    """Fit the method called ``name`` to some of the rows."""
    asked: dict[str, Any] = {"sensitive": study.sensitive, "reference": study.reference}
    if name != "naive":
        asked |= {"kinds": study.kinds, "random_state": random_state}
    if name == "optimal_transport":
        moving = [name for name in study.features if name not in study.resolving]
        study.columns.require_no_missing_codes(study.frame[moving])
        # A matched real person is one that the user's model is sure to accept.
        asked |= {"columns": moving, "twin": "match"}
    elif name in CAUSAL:
        outcome = study.outcome if study.graph and study.outcome in study.graph else None
        asked |= {"graph": study.graph, "outcome": outcome, "resolving": study.resolving}
    classes = ["Naive", "OptimalTransport", "FairAdapt", "SequentialTransport"]
    method = getattr(counterfactuals, classes[METHODS.index(name)])(**asked)
    return method.fit(study.frame.loc[rows], **study.design(rows))


def sample_rows(study: Description, rows: pd.Index, most: int, random_state: int) -> pd.Index:
    """Draw ``most`` rows of each group, and one with each label: twins need to have seen them."""
    shuffled = study.groups[rows].sample(frac=1, random_state=random_state)
    drawn = shuffled.groupby(shuffled, observed=True).head(most).index
    for name in study.described if len(drawn) < len(rows) else ():
        values = study.frame[name][rows]
        if values.dtype.kind in "iuf" and study.kinds.get(name) != "nominal":
            values = values.isna()
        drawn = drawn.union(values[~values.isin(values[drawn])].drop_duplicates().index)
    return drawn.sort_values()


def check_twins(
    method: TwinMethod, study: Description, rows: pd.Index, random_state: int
) -> tuple[analysis.Diagnostics, str]:
    """Run :func:`diagnose`, and say in words what the failed checks mean, if any failed."""
    rows = sample_rows(study, rows, CHECKED_ROWS, random_state)
    weights = study.weights_of(rows)
    found = analysis.diagnose(
        method, study.frame.loc[rows], sample_weight=weights, random_state=random_state
    )
    reasons = []
    for check, failed in found.table[~found.table["passed"]].groupby("check", sort=False):
        ends = failed["against"].droplevel("check")
        arrows = ", ".join(f"from {quoted(a)} to {quoted(b)}" for b, a in ends.items())
        names = ", ".join(map(quoted, ends.index))
        reasons.append(_CHECKS[str(check)].format(names=names, arrows=arrows))
    return found, "; ".join(reasons)


def twin_table(
    table: Table, question: Question, method: str | None = None, random_state: int = 0
) -> tuple[Table, list[str]]:
    """Replace each person outside the reference group by their twin, as ``fairtwin twins`` does.

    Parameters
    ----------
    table : Table
        What :func:`fairtwin.files.read_table` returns.
    question : Question
        Which column is which.
    method : str, optional
        One of those that :func:`audit` takes. With a graph, the default is sequential transport.
    random_state : int
        The seed of every random choice.

    Returns
    -------
    twins : Table
        The same rows and columns. Columns that cannot move are exactly as they came.
    notes : list of str
        What was done. A failed check of the twins is a warning.
    """
    if method is None and question.graph is None:
        raise ValueError(
            "Twins need to know what the group can affect. Give `tiers` or `graph`. To move every "
            "feature, even one such as age, set `method` to optimal_transport."
        )
    name = choose_methods(method, question.graph is not None)[-1]
    study = Description(
        table, question if name == "optimal_transport" else replace(question, features=[])
    )
    fitted = fit_method(name, study, study.frame.index, random_state)
    changed = [*study.sensitive, *fitted.mirrors_, *fitted.variables_]
    after, before = (
        study.restored(each).set_axis(study.positions).sort_index()
        for each in (fitted.transform(study.frame), study.frame)
    )
    sizes: pd.Series = study.groups.value_counts(sort=False)
    notes = list(study.notes)
    if name != "naive":
        notes += [
            f"The group {group!r} has only {size} row(s), too few for twins that can be trusted."
            for group, size in sizes[sizes < MIN_GROUP].items()
        ]
    if name != "naive" and min(sizes.iloc[0], sizes.iloc[1:].sum()) >= MIN_GROUP:
        checks, failures = check_twins(fitted, study, study.frame.index, random_state)
        if failures:
            warnings.warn(f"The twins failed a check: {failures}.", stacklevel=2)
        else:
            notes.append(f"The twins passed all {len(checks.table)} checks.")
    notes.append(
        f"Moved {sizes.iloc[1:].sum():,} of {sizes.sum():,} people into {sizes.index[0]!r} by "
        f"{name}. The columns that can change are {listing(changed, 20)}."
    )
    return table.with_values(after[changed], before), notes
