"""The tables of a mediation analysis, and its sensitivity to unmeasured confounding."""

from dataclasses import replace
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from fairtwin._core.checks import as_list, listing, require_choice
from fairtwin._core.types import Names
from fairtwin._core.undefined import warn_undefined
from fairtwin._core.wording import number
from fairtwin.analysis.adequacy import Adequacy
from fairtwin.analysis.mediation import latex
from fairtwin.analysis.mediation.effects import Groups, Mediation
from fairtwin.analysis.mediation.influence import Linearised
from fairtwin.analysis.mediation.nuisance import Learners
from fairtwin.analysis.mediation.roles import PLACES
from fairtwin.analysis.mediation.sample import OUTCOME, SCORE

#: The share of a group without a counterpart at which overlap is poor.
_POOR_OVERLAP = 0.05
#: The largest shares that a benchmark gives, and that the search for a robustness value tries.
_LARGEST_BENCHMARK, _LARGEST_SHARE = 0.99, 1 - 1e-12
_ROBUSTNESS = ["robustness_value", "robustness_value_interval", "robustness_value_mediators"]


class GapDecomposition:
    """What :func:`decompose_gap` found. Effects are in the units of the outcome.

    Where the data cannot support an interval, its limits and standard error are NaN, and
    :attr:`notes` says why. Tables pool the groups by their weight, unless they end in ``by_group``.

    Attributes
    ----------
    effects : pandas.DataFrame
        ``total``, which is the reference group's mean less the others', and its three parts
        ``direct``, ``indirect`` and ``spurious``. Each has an ``estimate``, the confidence limits
        ``low`` and ``high``, and a ``standard_error``.
    paths : pandas.DataFrame
        The same for the part of ``indirect`` that leaves the group through each block of mediators.
        ``if_first`` and ``if_last`` are its estimates if it came first, or last, in its tier.
    effects_by_group, paths_by_group : pandas.DataFrame
        Both for each other group.
    overlap : pandas.DataFrame
        For each other group: the share who are ``unmatched`` in the reference group, the
        ``effective_rows`` of the reweighted reference group, and whether overlap is ``poor``.
    notes : list of str
        Which intervals are withheld, and why.
    confidence : float
        The level of the intervals.
    """

    def __init__(self, fit: Mediation, labels: pd.Index, measure: str, confidence: float) -> None:
        self._fit, self._labels, self.confidence = fit, labels, confidence
        self._groups, self._measure = range(1, len(labels)), measure
        self._effects, self._adequacies = fit.effects(self._groups), fit.adequacies(self._groups)
        overlap = [fit.adjusted(fit.roles.columns, group)[1:3] for group in self._groups]
        self.overlap = pd.DataFrame(overlap, labels[1:], ["unmatched", "effective_rows"])
        self.overlap["poor"] = self.overlap["unmatched"] > _POOR_OVERLAP
        effects, paths, notes = zip(*(self._tables([group]) for group in self._groups), strict=True)
        pooled = self._tables(self._groups)[:2] if len(labels) > 2 else (effects[0], paths[0])
        self.effects, self.paths = pooled
        self.effects_by_group = pd.concat(effects, keys=labels[1:], names=[*labels.names, "effect"])
        self.paths_by_group = pd.concat(paths, keys=labels[1:], names=[*labels.names, "path"])
        self.notes = [note for each in notes for note in each]

    @cached_property
    def shares(self) -> pd.DataFrame:
        """Each effect and path as a share of the total, with Fieller's confidence limits.

        The limits are NaN if the total cannot be told from zero, since a share then has none.
        """
        paths, rows = self._fit.paths(self._groups), {}
        parts = self._effects | {f"through {name}": path for name, path in paths.items()}
        total = parts.pop("total")
        for name, part in parts.items():
            adequacy = self._adequacies.get(name, self._adequacies["indirect"])
            limits = part.ratio_limits(total, adequacy, self.confidence)
            rows[name] = [part.value / (total.value or np.nan), *limits]
        return _table(rows, ["estimate", "low", "high"])

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """How strong an unmeasured confounder would have to be to explain each effect away.

        ``robustness_value`` is the common value of the two shares of :meth:`bounds` at which the
        bound reaches zero, and ``robustness_value_interval`` that at which its confidence limit
        does. ``robustness_value_mediators`` is the first again, for a confounder of the mediators
        and the outcome alone. ``bias_scale`` is the scale in the formula of :meth:`bounds`.
        """
        scales, of_mediators = (self._fit.bias_scales(self._groups, each) for each in (True, False))
        rows = {}
        for name in ("direct", "indirect"):
            effect, scale = self._effects[name], scales[name]
            robustness = _robustness_value(effect.value, scale.value)
            of_limit = _robustness_of_limit(effect, scale, self._adequacies[name], self.confidence)
            mediators = _robustness_value(effect.value, of_mediators[name].value)
            rows[name] = [effect.value, robustness, of_limit, mediators, scale.value]
        return _table(rows, ["estimate", *_ROBUSTNESS, "bias_scale"])

    def bounds(
        self, outcome_r2: float, group_r2: float, *, causes_group: bool = True
    ) -> pd.DataFrame:
        r"""Bound the effects, allowing for an unmeasured confounder of a stated strength.

        With :math:`c_y` and :math:`c_d` for the two shares, an effect's bias is at most
        :math:`\sqrt{c_y c_d / (1 - c_d)}` times its ``bias_scale`` (Chernozhukov et al., *Long
        Story Short*).

        Parameters
        ----------
        outcome_r2 : float
            The share of the outcome's residual variance that the confounder would explain.
        group_r2 : float
            The share that it would explain of the mean square of the inverse probability weights.
            It grows with how well the confounder tells the groups apart.
        causes_group : bool
            Whether it may also differ between the groups among people alike in the recorded
            confounders. If not, the direct and indirect effects keep their sum.

        Returns
        -------
        pandas.DataFrame
            The rows of :attr:`effects`. ``least`` and ``most`` bound the true effect, and ``low``
            and ``high`` are their confidence limits.
        """
        factor, rows = _bias_factor(outcome_r2, group_r2), {}
        for name, scale in self._fit.bias_scales(self._groups, causes_group).items():
            effect, adequacy = self._effects[name], self._adequacies[name]
            least, most = effect - scale * factor, effect + scale * factor
            low, high = (each.limits(adequacy, self.confidence) for each in (least, most))
            rows[name] = [effect.value, low[0], high[1], least.value, most.value]
        return _table(rows, ["estimate", "low", "high", "least", "most"])

    def benchmark(
        self, columns: Names, times: float = 1.0, *, direct_only: bool = False
    ) -> pd.Series:
        """Give the strength of a confounder that is ``times`` as strong as recorded ``columns``.

        The models are fitted without the columns. ``outcome_r2`` is the relative rise in residual
        variance, but no less than in a linear regression. ``group_r2`` is the relative gain in the
        weights' mean square from putting the columns back. Each is multiplied by ``times``, and
        capped at 0.99. :meth:`bounds` takes them: ``bounds(**benchmark("age"))``. For a model that
        reads only the graph, the columns must be confounders.

        Both are measured with and without the mediators in the models, and the larger is kept, so
        that it suits every effect. ``direct_only=True`` measures them only with the mediators, as
        DoubleML does. That can be zero for a strong confounder, and suits only the direct effect.
        """
        fit, roles, dropped = self._fit, self._fit.roles, as_list(columns)
        fullest = roles.confounders if fit.is_known(roles.columns) else roles.columns
        for name in dropped:
            require_choice("The benchmark", name, fullest)
        if not dropped or not times > 0:
            raise ValueError("A benchmark needs one or more columns, and times above 0.")
        dropped += [name for each in roles.dummies if {*each} & {*dropped} for name in each]

        # Chance in the selection of terms can hide a small rise, which a linear model still shows.
        linear, gains = replace(fit, learners=Learners(linear=True), n_repeats=1, seed=0), []
        for names in [fullest] if direct_only else [fullest, roles.confounders]:
            outcome, group = fit.gains(dropped, names, self._groups)
            gains.append([max(outcome, linear.gains(dropped, names, self._groups)[0]), group])
        shares = (times * np.max(gains, axis=0)).clip(0, _LARGEST_BENCHMARK)
        return pd.Series(shares, ["outcome_r2", "group_r2"])

    @cached_property
    def added_by_model(self) -> pd.DataFrame:
        """The effects on the ``outcome`` and on the ``score``, and the score's less the outcome's.

        Both are split on the same rows, so the interval of each difference is a paired one.
        """
        if not {OUTCOME, SCORE} <= set(self._fit.rows.targets):
            raise ValueError(
                "To see what a model adds, pass decompose_gap both model and outcome. The outcome "
                "may have no missing value, and needs pos_label if it is not a number."
            )
        fit = replace(self._fit, target=OUTCOME)
        outcome, score = fit.effects(self._groups), self._effects
        added = {name: score[name] - outcome[name] for name in score}
        adequacies = fit.adequacies(self._groups)
        if problem := adequacies["indirect"].problem:
            warn_undefined(f"What the model adds lacks intervals: {problem}.")
        table = self._tabulate(added, adequacies, "effect")
        for name, effects in {SCORE: score, OUTCOME: outcome}.items():
            table.insert(0, name, [effect.value for effect in effects.values()])
        return table

    def to_latex(
        self, *, caption: str | None = None, label: str | None = None, decimals: int | None = None
    ) -> str:
        """Write the effects, paths, shares and robustness values as a table that needs booktabs.

        Names and the ``caption`` are printed as text. By default, ``decimals`` gives the smallest
        effect's standard error two digits.
        """
        if decimals is None:
            errors = self.effects["standard_error"].fillna(self.effects["estimate"].abs() / 10)
            smallest = errors[errors > 1e-9 * errors.max()].min() if errors.any() else 1
            decimals = max(0, 1 - int(np.floor(np.log10(smallest))))

        def with_limits(row: pd.Series, decimals: int) -> list[str]:
            value, low, high = (latex.number(row[n], decimals) for n in ("estimate", "low", "high"))
            return [value, "--" if np.isnan(row["low"]) else f"[{low}, {high}]"]

        level = rf"{100 * self.confidence:g}\% CI"
        rows = [["Effect", "Estimate", level, "SE", r"Share, \%", level, r"RV, \%"]]
        paths = self.paths.rename(lambda name: f"through {name}")
        for name, row in pd.concat([self.effects[:3], paths, self.effects[3:]]).iterrows():
            title = name.capitalize() if name in self.effects.index else name
            share = with_limits(100 * self.shares.loc[name], 0) if name != "total" else ["", ""]
            robustness = self.sensitivity["robustness_value"].get(name)
            cells = [latex.escape(title), *with_limits(row, decimals)]
            cells += [latex.number(row["standard_error"], decimals), *share]
            rows.append([*cells, "" if robustness is None else latex.number(100 * robustness, 1)])
        key = "CI: confidence interval. SE: standard error. RV: robustness value."
        return latex.table(rows, " ".join([self._title(), key, *self.notes]), caption, label)

    def __repr__(self) -> str:
        paths = self.paths
        if paths["if_first"].equals(paths["if_last"]):
            paths = paths.drop(columns=["if_first", "if_last"])
        robustness = self.sensitivity[_ROBUSTNESS[:2]]
        tables = [self.effects, paths, robustness, self.overlap[self.overlap["poor"]]]
        shown = [table.to_string(float_format="%.4g") for table in tables if len(table)]
        return "\n\n".join([self._title(), *shown, *self.notes])

    def _title(self) -> str:
        """Say which gap is split. Pooling can hide gaps of opposite sign, so give each group's."""
        reference, *others = self._labels.tolist()
        title = f"The gap in the {self._measure}: {reference} less {' and '.join(map(str, others))}"
        if len(others) > 1:
            totals = self.effects_by_group.xs("total", level="effect")["estimate"]
            each = (f"{number(total)} for {name}" for name, total in totals.items())
            title += f", pooled. Taken singly, it is {', and '.join(each)}"
        return f"{title}."

    def _tables(self, groups: Groups) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
        """Give some groups' effects and paths, and say which intervals are withheld."""
        fit, adequacies = self._fit, self._fit.adequacies(groups)
        effects = self._tabulate(fit.effects(groups), adequacies, "effect")
        paths = self._tabulate(fit.paths(groups), adequacies, "path")
        for position, place in enumerate(PLACES[1:], start=3):
            found = [path.value for path in fit.paths(groups, place).values()]
            paths.insert(position, place, np.array(found))
        problems = pd.Series({name: each.problem for name, each in adequacies.items()})
        notes = [
            f"{self._labels.tolist()[groups[0]]!r} has no interval for the effects "
            f"{listing(each.index)}: {problem}."
            for problem, each in problems.groupby(problems, sort=False)
        ]
        return effects, paths, notes

    def _tabulate(self, found: dict, adequacies: dict, name: str) -> pd.DataFrame:
        """Tabulate effects or paths. A path has an interval if the indirect effect does."""
        rows = {}
        for key, each in found.items():
            adequacy = adequacies[key if name == "effect" else "indirect"]
            error = np.nan if adequacy.problem else each.standard_error
            rows[key] = [each.value, *each.limits(adequacy, self.confidence), error]
        return _table(rows, ["estimate", "low", "high", "standard_error"], name)


def _table(rows: dict, columns: list[str], name: str = "effect") -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name=name), columns, dtype=float)


def _bias_factor(outcome_r2: float, group_r2: float) -> float:
    """Combine a confounder's two shares into the multiple of the scale that bounds the bias."""
    for name, share in {"outcome_r2": outcome_r2, "group_r2": group_r2}.items():
        if not isinstance(share, Real) or not 0 <= float(share) <= 1:
            raise ValueError(f"{name} must be a share from 0 to 1, such as 0.04, not {share!r}.")
    if group_r2 == 1:
        raise ValueError("group_r2 must be below 1: a cause that fixes the group has no bound.")
    return float(np.sqrt(outcome_r2 * group_r2 / (1 - group_r2)))


def _robustness_value(effect: float, scale: float) -> float:
    """Give the common value of the two shares at which the bound on ``effect`` reaches zero."""
    return float(2 / (1 + np.hypot(1, 2 * scale / effect))) if effect else 0.0


def _robustness_of_limit(
    effect: Linearised, scale: Linearised, adequacy: Adequacy, confidence: float
) -> float:
    """Give the common share at which the confidence limit of the bound reaches zero."""
    positive = effect * np.sign(effect.value)

    def limit(share: float) -> float:
        return (positive - scale * _bias_factor(share, share)).limits(adequacy, confidence)[0]

    if not limit(0) > 0:
        return np.nan if adequacy.problem else 0.0
    return 1.0 if limit(_LARGEST_SHARE) > 0 else brentq(limit, 0, _LARGEST_SHARE, xtol=1e-9)
