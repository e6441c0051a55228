"""Each heuristic of the estimator, on a table with a known answer that needs it.

A case returns an error. It must be small, and must exceed its limit once the heuristic is off.
"""

from itertools import combinations
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fairtwin import SequentialTransport
from fairtwin.conditionals import Forest, Sample, candidates, location_scale
from fairtwin.conditionals.candidates import fit_line
from fairtwin.conditionals.support import Support
from fairtwin.datasets import make_population

CASES = {}
NEVER = 10**9


def needs(limit, **switches):
    """Register a case. A switch is named ``module__attribute``, and is set to turn it off."""

    def register(case):
        CASES[case.__name__] = case, limit, switches
        return case

    return register


def moved(frame, graph=None, new=None, **settings):
    """Return the people outside the reference group, and their twins."""
    frame = pd.DataFrame(frame)
    people = (frame if new is None else new).query("s == 0")
    graph = graph or list(combinations(frame, 2))
    method = SequentialTransport(graph=graph, sensitive="s", reference=1, **settings)
    return people, method.fit(frame).transform(people)


def error(equations, size, seeds=1, **settings):
    """Return the mean error of the last variable, for unseen people."""
    errors, name = [], list(equations)[-1]
    for seed in range(seeds):
        seen, new = (make_population(equations, size, each) for each in (seed, seed + 100))
        twins = moved(seen.frame, seen.graph, new.frame, **settings)[1]
        errors.append((twins[name] - new.twins[name]).abs().mean())
    return np.mean(errors)


def start(size):
    return np.random.default_rng(0), np.arange(size) % 2


def normal(u):
    return stats.norm.ppf(u)


def spenders(size):
    rng, s = start(size)
    income = rng.normal(50 + 5 * s, 10)
    return pd.DataFrame({"s": s, "income": income, "spend": rng.normal(income, 5)})


ROOTS = {"a": normal, "b": normal, "c": normal}


# The candidates


@needs(0.1, candidates___DECISIVE_GAIN=-NEVER)
def the_line_keeps_a_short_wide_table_still():
    rng, s = start(100)
    table = 0.5 * rng.normal(size=(100, 1)) + rng.normal(size=(100, 12)) + 0.4 * s[:, None]
    people, twins = moved({"s": s, **dict(zip("abcdefghijkl", table.T, strict=True))})
    return (twins - people).std().mean()


@needs(6, candidates___NEGLIGIBLE_GAIN=2)
def the_line_mostly_stands_alone_on_linear_data():
    with patch.object(candidates, "stack", wraps=candidates.stack) as stack:
        error(ROOTS | {"y": lambda u, s, a, b, c: a + b - c + s + normal(u)}, 800, seeds=20)
    return stack.call_count


@needs(0.1, candidates___MOST_INPUTS=0)
def the_network_follows_a_ridge():
    def y(u, s, a, b, c):
        return 2 * np.tanh(1.5 * (a + b - c) + s) + 0.5 * normal(u)

    return error(ROOTS | {"y": y}, 1500)


@needs(0.1, candidates___STEP_MISFIT=NEVER, candidates___FOR_MIXTURE=NEVER)
def the_trees_follow_a_rule():
    def y(u, s, x, b):
        return 2.0 * ((x > 0) & (b > -0.3)) + 0.5 * s + 0.5 * normal(u)

    return error({"b": normal, "x": lambda u, s: s + normal(u), "y": y}, 3000)


@needs(0.4, candidates___FOR_MIXTURE=NEVER)
def the_mixture_follows_humps():
    def y(u, s, a):
        return normal(u) + 6 * (u > stats.logistic.cdf(2 * a - s))

    return error({"a": normal, "y": y}, 3000)


@needs(0.2, estimators___FOR_A_FOREST=0)
def a_forest_of_few_rows_yields_to_the_line():
    equations = {"a": normal, "y": lambda u, s, a: a + s + normal(u)}
    return error(equations, 150, seeds=3, conditional=Forest(n_estimators=20))


@needs(0.13, candidates___LOG_HEAD_START=-NEVER)
def the_line_of_an_amount_is_a_ratio():
    return error({"y": lambda u, s: np.exp(0.2 * s + 0.8 * normal(u))}, 1000, seeds=12)


# The regressions


@needs(0.14, transformation___COST=NEVER, transformation___COST_OF_A_KNOT=NEVER)
def a_logarithm_suits_money():
    def y(u, s, a, b, c):
        return np.exp(0.5 * (a + b + c) + 0.5 * s + 0.4 * normal(u))

    return error(ROOTS | {"y": y}, 1000, conditional="additive")


@needs(55, transformation___KNOTS=(10,))
def fine_normal_scores_resolve_a_spike():
    changed = []
    for rng in map(np.random.default_rng, range(8)):
        s, size = np.arange(2000) % 2, np.abs(rng.normal(size=2000))
        ratio = np.divide(*rng.gamma(0.1, size=(2, 2000)))
        u = np.where(rng.random(2000) < 0.5, size, -size * np.sqrt(ratio))
        people, twins = moved({"s": s, "y": (1 + s) * u})
        changed.append((np.sign(twins["y"]) != np.sign(people["y"])).sum())
    return np.mean(changed)


@needs(0.12, additive__SPREAD=None)
def the_spread_varies_with_the_parents():
    equations = {"x": lambda u, s: s + normal(u), "y": lambda u, s, x: np.exp(x / 2) * normal(u)}
    return error(equations, 3000, conditional="additive")


@needs(0.2, location_scale___FEWEST_ROWS=NEVER)
def the_noise_has_a_shape_in_each_group():
    def y(u, s):
        return np.where(s, -np.log1p(-u), np.log(u))

    return error({"y": y}, 3000, conditional="linear")


@needs(0.018, location_scale___ROWS_FOR_TWO=NEVER, location_scale___ROWS_FOR_THREE=NEVER)
def the_score_adapts_to_skewed_noise():
    return error({"y": lambda u, s: s - np.log1p(-u)}, 1000, seeds=12)


@needs(0.02, location_scale___HUBER=0.3)
def the_line_matches_the_means_of_a_discrete_variable():
    rng, s = start(2000)
    ages = 20 + 5 * s + rng.gamma(2, 5 + s / 2).round()
    sample = Sample(np.r_[ages[1::2], ages[::2]], np.empty((2000, 0)), np.sort(s), 2, 0, ())
    line = fit_line(sample, Support(ages))
    medians = [line.law(np.empty((1, 0)), group).centre for group in (0, 1)]
    shift = np.subtract(*map(line._scale.inverse, medians)).item()
    return abs(shift - (ages[1::2].mean() - ages[::2].mean())) / ages.std()


@needs(0.12, basis___LEAST_GAIN=NEVER)
def a_skewed_parent_is_bent():
    def y(u, s, x):
        return np.sin(np.log(x)) + 0.2 * normal(u)

    return error(
        {"x": lambda u, s: np.exp(s + 2 * normal(u)), "y": y}, 2000, conditional="additive"
    )


@needs(0.15, basis___HEAP_SHARE=2)
def a_heap_in_a_parent_has_its_own_effect():
    rng, s = start(3000)
    hours = np.where(rng.random(3000) < 0.3 + 0.3 * s, 40, rng.normal(40, 8, 3000).round())
    pay = rng.normal(2.0 * (hours == 40), 0.3)
    people, twins = moved({"s": s, "hours": hours, "pay": pay}, conditional="additive")
    truth = people["pay"] + 2.0 * (twins["hours"] == 40) - 2.0 * (people["hours"] == 40)
    return (twins["pay"] - truth).abs().mean()


@needs(0, additive___NEVER=0.0)
def no_twin_gets_a_label_that_the_reference_group_lacks():
    rng, s = start(400)
    leave = np.where((s == 0) & (rng.random(400) < 0.06), "maternity", rng.choice(["a", "b"], 400))
    frame = pd.DataFrame({"s": s, "leave": leave})
    return (
        moved(frame, new=pd.concat([frame] * 10, ignore_index=True))[1]["leave"] == "maternity"
    ).sum()


# The values


@needs(0, support___MOST_DECIMALS=-1)
def twins_are_rounded_as_people_are():
    rng, s = start(100)
    pay = 250 * rng.normal(4000 + 200 * s, 900).round()
    return (moved({"s": s, "pay": pay})[1]["pay"] % 250).max()


@needs(0, support___CROWDED=-1)
def twins_stop_where_people_crowd_against_a_limit():
    rng, s = start(600)
    hours = 20 + 45 * rng.beta(1 + 0.3 * s, 0.6)
    return (moved({"s": s, "hours": hours})[1]["hours"] > hours.max()).sum()


@needs(0.01, support___CROWDED=NEVER)
def twins_pass_the_last_value_where_people_thin_out():
    rng, s = start(60)
    people, twins = moved({"s": s, "x": np.r_[3.0, rng.normal(s[1:])]})
    return np.ptp(twins["x"] - people["x"])


@needs(0, support___NATURAL_LIMITS=np.zeros(0))
def twins_stay_below_a_hundred():
    rng, s = start(60)
    return (
        moved({"s": s, "mark": np.r_[95, rng.normal(50 + 15 * s[1:], 8)]})[1]["mark"] >= 100
    ).sum()


@needs(0, support___HOLE=NEVER)
def no_twin_lands_between_distant_humps():
    rng, s = start(300)
    x = rng.random(300) + 10 * (rng.random(300) < 0.4 + 0.2 * s)
    return moved({"s": s, "x": x})[1]["x"].between(1.5, 9.5).sum()


def round_sums(rng, amounts):
    steps = rng.choice([10_000, 5000, 1000, 1], len(amounts), p=[0.4, 0.2, 0.2, 0.2])
    return np.maximum((amounts / steps).round(), 1) * steps


@needs(0.05, support___cell_edges=lambda values, _: (values[1:] + values[:-1]) / 2)
def heaps_keep_their_share():
    rng, s = start(2000)
    pay = round_sums(rng, rng.lognormal(11.5 + 0.2 * s, 0.5))
    twins = moved({"s": s, "pay": pay}, conditional="additive")[1]
    return abs(np.mean(twins["pay"] % 10_000 == 0) - np.mean(pay[s == 1] % 10_000 == 0))


@needs(0, support___HEAPED_SHARE=NEVER)
def values_that_repeat_without_rounding_are_the_only_ones():
    rng, s = start(600)
    ratio = rng.poisson(8 + 2 * s) / (1 + rng.poisson(6, 600))
    return (~moved({"s": s, "ratio": ratio})[1]["ratio"].isin(ratio)).sum()


@needs(0.015, support___SMALL_ROWS=NEVER, support___HEAPED_SHARE=NEVER)
def a_small_point_mass_keeps_its_share():
    rng, s = start(3000)
    x = np.where(rng.random(3000) < 0.03, 0.25, rng.normal(s))
    return abs(np.mean(moved({"s": s, "x": x}, conditional="additive")[1]["x"] == 0.25) - 0.03)


@needs(0, nesting___FEWEST_VALUES=NEVER)
def heaps_stay_with_their_label():
    rng, s = start(2000)
    country = rng.integers(8, size=2000)
    pay = (
        round_sums(rng, rng.lognormal(11, 0.4, 2000)) * rng.lognormal(0, 0.2, 8)[country]
    ).round()
    frame = pd.DataFrame({"s": s, "country": country.astype(str), "pay": pay})
    twins = moved(frame, conditional="additive")[1]
    return len(twins) - len(twins.merge(frame[["country", "pay"]].drop_duplicates()))


@needs(0.05, mixture___ATOM_ROWS=NEVER, support___HEAVY_SHARE=1)
def a_heap_may_depend_on_the_parents():
    rng, s = start(4000)
    x = rng.normal(size=4000)
    heaped = rng.random(4000) < 0.12 * (x > 0)
    hours = np.where(heaped, 40, rng.normal(40 + 2 * s, 8).round())
    twins = moved({"s": s, "x": x, "hours": hours}, [("s", "hours"), ("x", "hours")])[1]
    shares = (twins["hours"] == 40).groupby(twins["x"] > 0).mean()
    return abs(shares.diff().iloc[-1] - 0.12)


# Relations with the parents


@needs(1e-9, formulas___FEWEST_HELD_OUT=NEVER)
def an_identity_holds():
    frame = spenders(200).eval("share = spend / income")
    return moved(frame)[1].eval("abs(share - spend / income)").max()


@needs(0, formulas___TABLE_ERROR=0)
def a_band_follows_its_number():
    frame = spenders(600).assign(band=lambda rows: (rows["income"] // 20).astype(str))
    twins = moved(frame)[1]
    return max((twins["band"] != (twins["income"] // 20).astype(str)).sum() - 1, 0)


def calls(size):
    rng, s = start(size)
    made = 1.7e9 + rng.uniform(0, 35 * 86_400, size)
    answered = made + rng.gamma(8, np.where(s, 60, 100) / 8)
    return pd.DataFrame({"s": s, "made": made.round(), "answered": answered.round()})


def error_in_waits(frame, **settings):
    people, twins = moved(frame, [("s", "answered"), ("made", "answered")], **settings)
    return (twins.eval("answered - made") - 0.6 * people.eval("answered - made")).abs().mean()


@needs(15, formulas___TABLE_ERROR=NEVER)
def a_column_that_only_rises_with_its_parent_is_no_table():
    return error_in_waits(calls(100))


@needs(8, estimators__find_trend=lambda *_: None)
def a_close_trend_is_taken_off():
    return error_in_waits(calls(1000), conditional=Forest(n_estimators=20))


@needs(60, estimators__find_trend=lambda *_: None)
def pay_bands_are_taken_off():
    rng, s = start(2000)
    grade = rng.integers(6, size=2000) + 2 * (1 - s)
    pay = rng.normal(30_000 + 10_000 * grade + 1500 * s, 500).round(-2)
    people, twins = moved(
        {"s": s, "grade": grade.astype(str), "pay": pay}, [("s", "pay"), ("grade", "pay")]
    )
    return (twins["pay"] - people["pay"] - 1500).abs().mean()


@needs(0, estimators__find_trend=lambda *_: None)
def a_point_mass_does_not_hide_a_trend():
    frame = calls(1000)
    frame.loc[frame.index % 10 < 2, "answered"] = 0
    twins = moved(frame, [("s", "answered"), ("made", "answered")])[1].query("answered > 0")
    return (~twins.eval("answered - made").between(0, 300)).sum()


@needs(1.5, relations___CLEAR_DIFFERENCE=NEVER)
def someone_who_lacks_a_trends_parent_moves_as_the_means_differ():
    frame = spenders(2000).eval("spend = income + (spend - income) / 10")
    people, twins = moved(frame, new=frame.assign(income=np.nan))
    return abs((twins["spend"] - people["spend"]).mean() - 5)


@needs(0.011, formulas___FINE=0)
def a_rounded_product_holds_however_halves_were_rounded():
    rng, s = start(1000)
    hours, wage = rng.normal(140 + 15 * s, 20).round() / 4, rng.lognormal(3 + s / 5, 0.4).round(2)
    frame = {"s": s, "hours": hours, "wage": wage, "pay": np.floor(100 * hours * wage + 0.5) / 100}
    return moved(frame)[1].eval("abs(pay - hours * wage)").max()


@needs(0, formulas___RATIO_SHARE=2)
def a_loan_stays_within_its_share_of_the_house():
    rng, s = start(1000)
    house = rng.lognormal(12.3 + 0.3 * s, 0.4).round(-3)
    loan = (house * rng.normal(0.72 + 0.05 * s, 0.1).clip(None, 0.8)).round()
    return moved({"s": s, "house": house, "loan": loan})[1].eval("loan > 0.8 * house + 0.5").sum()


@needs(0.011, formulas__product=lambda *_: [])
def a_rate_for_each_grade_holds():
    rng, s = start(800)
    grade, rates = rng.integers(4, size=800), np.array([0.05, 0.1, 0.15, 0.25])
    pay = rng.lognormal(11 + s / 5, 0.3).round()
    frame = {"s": s, "grade": grade.astype(str), "pay": pay, "bonus": (pay * rates[grade]).round(2)}
    twins = moved(frame)[1]
    return (twins["bonus"] - twins["pay"] * rates[twins["grade"].astype(int)]).abs().max()


@needs(0.02, formulas___SMOOTH=0)
def a_kinked_function_is_interpolated():
    rng, s = start(400)
    pay = rng.normal(38 + 4 * s, 6)
    twins = moved({"s": s, "pay": pay, "tax": np.interp(pay, [0, 35, 45, 99], [0, 0, 2, 24])})[1]
    return (twins["tax"] - np.interp(twins["pay"], [0, 35, 45, 99], [0, 0, 2, 24])).abs().max()


@needs(0, estimators___RARE_ROWS=0)
def an_outlier_is_handed_to_nobody():
    rng, s = start(400)
    x = np.r_[rng.normal(s[:-1]), 99_999]
    frame = pd.DataFrame({"s": s, "x": x})
    twins = moved(frame, new=frame.assign(x=x + 2), conditional="forest")[1]
    return (twins["x"] > 100).sum()


def bills(size):
    rng, s = start(size)
    bill, way = rng.lognormal(7 + 0.5 * s).round(2), rng.integers(3, size=size)
    paid = np.choose(way, [bill * rng.random(size), bill, bill + rng.exponential(20, size)])
    return pd.DataFrame({"s": s, "bill": bill, "paid": paid.round(2)})


@needs(0.06, formulas___EQUAL_ROWS=NEVER)
def bills_are_still_paid_in_full():
    twins = moved(bills(900), conditional="additive")[1]
    return abs(twins.eval("paid == bill").mean() - 1 / 3)


@needs(8, relations___FEWEST_EXCEEDING=NEVER)
def a_small_excess_stays_small():
    twins = moved(bills(1500), conditional="additive")[1]
    return abs(twins.query("paid > bill").eval("paid - bill").mean() - 20)


@needs(0, formulas___CROSSINGS=NEVER)
def a_part_stays_within_its_whole():
    rng, s = start(1000)
    whole = rng.poisson(6 - 3 * s)
    frame = {"s": s, "whole": whole, "part": rng.binomial(whole, 0.5 + 0.3 * s)}
    return moved(frame, conditional="additive")[1].eval("part > whole").sum()


@needs(0, compositions___ROUNDING=0)
def shares_leave_room_for_the_last():
    rng, s = start(600)
    parts = rng.gamma(np.c_[1 + 3 * s, np.full(600, 2), 1.2 - 0.6 * s])
    shares = 24 * parts / parts.sum(axis=1, keepdims=True)
    twins = moved({"s": s, **dict(zip("abc", shares.T, strict=True))})[1]
    return (twins["c"] < -1e-9).sum()


def departments(size, count, strays):
    rng, s = start(size)
    department = (count * rng.beta(1 + s / 2, 1.5 - s / 2)).astype(int)
    owner = np.where(rng.random(size) < strays, rng.integers(count, size=size), department)
    job = 3 * owner + rng.integers(3, size=size)
    twins = moved({"s": s, "department": department.astype(str), "job": job.astype(str)})[1]
    return np.mean(twins["job"].astype(int) // 3 != twins["department"].astype(int))


@needs(0, nesting___FEWEST_EXPECTED=NEVER)
def a_job_stays_in_its_department():
    return departments(800, 60, strays=0)


@needs(0.18, nesting___PRIOR_COUNTS=(1e30,))
def a_job_is_mostly_in_its_department():
    return departments(2000, 100, strays=0.1)


# Parents


@needs(0.045, parents___SLOPES=location_scale.LINE)
def many_labels_have_effects_of_the_group_of_their_own():
    rng, s = start(4000)
    job, effects = rng.integers(40, size=4000), rng.normal(0.1, 0.1, 40)
    pay = rng.normal(rng.normal(0, 0.3, 40)[job] + effects[job] * s, 0.2)
    people, twins = moved(
        {"s": s, "job": job.astype(str), "pay": pay}, [("s", "pay"), ("job", "pay")]
    )
    return (twins["pay"] - people["pay"] - effects[job[s == 0]]).abs().mean()


@needs(0.3, parents__bounds=lambda values: (values.min(), values.max()))
def an_outlier_in_a_parent_is_clipped():
    rng, s = start(400)
    x = rng.normal(s)
    frame = {"s": s, "x": np.r_[x[:-1], 999_999], "y": rng.normal(x)}
    people, twins = moved(frame, [("s", "x"), ("x", "y")], conditional="linear")
    return (twins["y"] - people["y"] - 1).abs().median()


@needs(0.15, parents___WITHIN=-1)
def a_parent_that_one_group_lacks_has_no_flag():
    rng, s = start(2000)
    frame = {"s": s, "z": np.where(s, rng.normal(size=2000), np.nan), "y": rng.normal(s)}
    people, twins = moved(frame, [("s", "y"), ("z", "y")])
    return abs((twins["y"] - people["y"]).mean() - 1)


@needs(0.15, parents___unshared=lambda *_: [])
def a_label_that_marks_a_whole_group_leaves_its_effect():
    rng, s = start(2000)
    frame = {"s": s, "z": np.where(s, "none", rng.choice(["u", "v"], 2000)), "y": rng.normal(s)}
    people, twins = moved(frame, [("s", "y"), ("z", "y")])
    return abs((twins["y"] - people["y"]).mean() - 1)


# Copies


@needs(0.2, copies___FEWEST_PERSONS=0, copies___LONGEST_PANEL=NEVER)
def a_pay_scale_for_each_group_is_no_panel():
    rng, s = start(3000)
    pay = rng.choice(np.arange(30.0, 90, 5), 3000) + 2 * s
    people, twins = moved({"s": s, "pay": pay, "pension": pay / 20})
    return abs((twins["pay"] - people["pay"]).mean() - (pay[1::2].mean() - pay[::2].mean()))


@needs(1.5, parents___LARGEST_DESIGN_EFFECT=1)
def near_copies_count_as_their_person():
    errors = []
    for rng in map(np.random.default_rng, range(3)):
        frame = spenders(100)
        frame["spend"] = rng.normal(frame["income"], 5)
        noise = rng.normal(0, 0.2, (1000, 3)) * [0, 1, 1]
        panel = pd.concat([frame] * 10) + noise
        method = SequentialTransport(
            graph=list(combinations(frame, 2)), sensitive="s", reference=1, conditional="additive"
        )
        moves = method.fit(panel, clusters=panel.index).transform(frame) - frame
        errors.append(moves["spend"][frame["s"] == 0].std())
    return np.mean(errors)


def change_by_copies(copies):
    frame = spenders(500)
    twins = [moved(each, new=frame)[1] for each in (frame, pd.concat([frame, *copies(frame)]))]
    return (twins[0] - twins[1]).abs().mean().max()


@needs(0, copies___BY_CHANCE=0, copies__ties_stay_within=lambda *_: False)
def a_table_twice_over_gives_the_same_twins():
    return change_by_copies(lambda frame: [frame])


@needs(0.5, copies___OWN_VALUES=NEVER, copies__ties_stay_within=lambda *_: False)
def one_row_many_times_is_no_point_mass():
    return change_by_copies(lambda frame: [frame[:1]] * 100)


@needs(2.5, copies__ties_stay_within=lambda *_: False)
def a_panel_is_recognised_without_its_identifier():
    rng, frame = np.random.default_rng(1), spenders(400)
    panel = pd.concat([frame.assign(hours=rng.normal(size=400)) for _ in range(6)])
    people, twins = moved(panel)
    return (twins["spend"] - people["spend"] - 5).abs().mean()


@needs(0, copies___MISTAKEN=-1)
def a_column_that_never_changes_counts_each_person_once():
    rng, frame = np.random.default_rng(1), spenders(400)
    panel = pd.concat([frame.assign(hours=rng.normal(size=400)) for _ in range(3)])
    return moved(panel)[1]["income"].isin(frame["income"]).sum()


@needs(0.3, parents___CONFOUNDED=(1, 1))
def the_effect_of_many_small_firms_is_not_taken_for_the_groups():
    """Firms that pay more employ more of the reference group, which has no effect itself."""
    moves = []
    for seed in range(4):
        rng = np.random.default_rng(10 + seed)
        firm = rng.integers(400, size=2000)
        level = rng.normal(size=400)[firm]
        s, pay = rng.logistic(1.5 * level) > 0, rng.normal(50 + 6 * level, 3)
        people, twins = moved({"firm": firm.astype(str), "s": 1 * s, "pay": pay})
        moves.append((twins["pay"] - people["pay"]).mean())
    return abs(np.mean(moves))


@needs(0, formulas___POINTS_ON_A_LINE=NEVER)
def a_cap_may_be_a_parent_less_a_constant():
    rng, s = start(2000)
    years = rng.integers(18, 70 - 30 * s)
    _, twins = moved({"s": s, "years": years, "tenure": rng.integers(0, years - 17)})
    return (twins["tenure"] > twins["years"] - 18).sum()


@pytest.mark.parametrize("name", CASES)
def test_the_heuristic_is_needed(name, monkeypatch):
    case, limit, switches = CASES[name]
    with_it = case()
    for switch, value in switches.items():
        module, attribute = switch.split("__", 1)
        package = "counterfactuals" if module in ("copies", "compositions") else "conditionals"
        monkeypatch.setattr(f"fairtwin.{package}.{module}.{attribute}", value)
    without = case()
    assert with_it <= limit < without
