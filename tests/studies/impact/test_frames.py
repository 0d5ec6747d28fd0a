import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from helpers import scenarios
from helpers.marks import simulation
from helpers.public_data import published_answers, shared
from helpers.rows import one, pick
from measurement import causal_impact, synthetic_control
from measurement.errors import InputError
from measurement.stats import state_space
from measurement.stats.structural import Forecast, Structure


def effect(frame, start, method=causal_impact, estimand="average", **options):
    return one(method(frame, start=start, **{"target": "y"} | options).estimates, estimand=estimand)


def dated(name):
    return pd.read_csv(shared(f"reference/{name}.csv"), index_col="date", parse_dates=True)


def test_each_draw_s_forecast_is_that_of_dense_generalised_least_squares():
    frame, _ = scenarios.series(0, 0.1, 0.5, before=60, controls=3)
    y = frame.y.to_numpy().copy()
    y[[5, 6, 59, 70]] = np.nan
    fit = Forecast.fit(y, frame.iloc[:, 1:].to_numpy(), 60, Structure(7, scale="linear"))
    times = np.arange(len(y))
    before, after = (np.flatnonzero(~np.isnan(y) & side) for side in (times < 60, times >= 60))
    for draw in (0, 200, 499):
        correlation, step = divmod(fit.settings[draw], len(state_space.STEPS))
        rho, step = state_space.CORRELATIONS[correlation], state_space.STEPS[step]
        errors = rho ** np.abs(times[:, None] - times) / (1 - rho**2)
        errors += step**2 * (np.minimum.outer(times, times) + 1)
        terms, own = fit.columns[:, :-1][:, fit.coefficients[draw] != 0], fit.columns[before, -1]
        precision = np.linalg.inv(errors[np.ix_(before, before)])
        doubt = np.linalg.inv(terms[before].T @ precision @ terms[before])
        slopes = doubt @ terms[before].T @ precision @ own
        left, link = own - terms[before] @ slopes, errors[np.ix_(after, before)].sum(0)
        lever = terms[after].sum(0) - link @ precision @ terms[before]
        variance = (
            errors[np.ix_(after, after)].sum() - link @ precision @ link + lever @ doubt @ lever
        )
        variance *= left @ precision @ left / (len(before) - len(slopes))
        mean = terms[after].sum(0) @ slopes + link @ precision @ left
        assert fit.paths[draw, 2:, -1] == pytest.approx([mean, variance])


@pytest.mark.parametrize("scenario", scenarios.SCENARIOS.values())
@simulation(150, quick=25)
def test_false_alarms_are_near_five_percent(scenario, runs):
    rows = [effect(*scenarios.series(seed, *scenario), placebos=0) for seed in runs.seeds]
    p_values = pd.Series([row.p_value for row in rows]).dropna()
    assert len(p_values) > runs.count - 5 / runs.noise
    assert (p_values < 0.05).mean() < 0.05 + 0.04 * runs.noise
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    assert all((row.p_value < 0.05) == (row.ci_lower * row.ci_upper > 0) for row in rows)


def test_page_views():
    windows = scenarios.page_windows(dated("wikipedia_views"))
    p_values = pd.Series([effect(own, start, target=page).p_value for own, page, start in windows])
    assert p_values.isna().mean() <= 0.1
    assert (p_values.dropna() < 0.05).mean() <= 0.08


@pytest.mark.parametrize(
    ("name", "target", "start"),
    [("impact_comparison", "changed", "2019-07-15"), ("impact_google", "y", "2020-03-02")],
)
def test_r_s_recorded_results(name, target, start):
    answer = published_answers(name)["average_effect_published"]
    row = effect(dated(name), start, target=target)
    assert answer["ci95"][0] < row.estimate < answer["ci95"][1]
    assert row.ci_lower < answer["value"] < row.ci_upper


def test_proposition_99():
    answer = published_answers("prop99")["outcome_only_att"]
    sales = pd.read_csv(shared("reference/prop99.csv")).pivot(
        index="year", columns="state", values="cigsale"
    )
    result = synthetic_control(sales, target="California", start=1989)
    assert one(result.estimates, estimand="average").estimate == pytest.approx(answer["value"])
    weights = result.details["controls"].set_index("control").weight
    assert weights[weights > 1e-9].to_dict() == pytest.approx(answer["weights"], abs=1e-5)


def test_google_s_geo_test():
    answers, geos = published_answers("google_geo"), dated("google_geo")
    groups = geos.pivot_table("sales", "date", "geo_group", "sum")
    options = {"target": 2, "end": "2015-03-15", "spend": 50_000, "estimand": "roas"}
    row = effect(groups, "2015-02-16", synthetic_control, **options)
    assert row.estimate == pytest.approx(answers["tbr_iroas"]["value"])
    assert row.ci_lower < row.estimate < row.ci_upper
    row = effect(groups, "2015-02-16", **options)
    assert row.estimate == pytest.approx(answers["tbr_iroas"]["value"], abs=row.std_error)


@pytest.mark.parametrize("donors", [5, 25])
def test_the_synthetic_control_covers_a_planted_effect(donors):
    covered = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        factors = rng.normal(size=(70, 2)).cumsum(0) @ rng.uniform(0.5, 1.5, (2, donors + 1))
        frame = pd.DataFrame(50 + factors + rng.normal(size=factors.shape)).rename(columns={0: "y"})
        row = effect(frame.assign(y=frame.y + 2 * (frame.index >= 60)), 60, synthetic_control)
        covered.append(row.ci_lower <= 2 <= row.ci_upper)
        assert (row.p_value <= 0.05) == (row.ci_lower * row.ci_upper > 0)
    assert np.mean(covered) > 0.86


@simulation(200, quick=50)
def test_the_synthetic_control_allows_for_a_drifting_gap_or_says_that_it_cannot(runs):
    rows = [effect(*scenarios.series(n, step=0.1), synthetic_control) for n in runs.seeds]
    assert np.mean([row.p_value <= 0.05 for row in rows]) <= 0.05 + 0.02 * runs.noise
    short = effect(*scenarios.series(0, before=70), synthetic_control)
    assert (short.status, "too short to backtest" in short.reason) == ("warning", True)


def test_it_picks_the_few_controls_that_matter_out_of_hundreds():
    frame, start = scenarios.series(1, controls=300)
    frame["y"] += 3 * (frame.index >= start)
    result = causal_impact(frame, target="y", start=start, placebos=0)
    chances = result.details["controls"].set_index("control").inclusion_probability
    assert set(chances.index[chances > 0.5]) == {"x0", "x1", "x2"}
    row = one(result.estimates, estimand="cumulative")
    assert row.ci_lower < 3 * 28 < row.ci_upper
    last = pick(result.details["series"], quantity="cumulative_effect").iloc[-1]
    assert (last.value, last.ci_lower) == pytest.approx((row.estimate, row.ci_lower))
    assert len(result.plot().to_dict()["vconcat"]) == 3


def test_gaps_are_not_zeros_and_weekdays_stay_aligned():
    frame, start = scenarios.series(2, before=59)
    frame["y"] += 30 * (frame.index.day_of_week == 5)
    whole = effect(frame, start)
    gappy = frame.drop(frame.index[56:59])
    gappy.loc[gappy.index[[20, 21, 70]], "x0"] = np.nan
    row = effect(gappy, start)
    assert row.estimate == pytest.approx(whole.estimate, abs=whole.std_error)
    assert row.std_error < 1.5 * whole.std_error


def test_late_controls_are_not_held_flat_and_the_spend_follows_the_days_counted():
    frame, start = scenarios.series(4)
    frame["y"] += 10 * (frame.index >= start)
    late = frame.copy()
    late.iloc[-4:, 1:] = np.nan
    assert effect(late, start).estimate == pytest.approx(
        effect(frame[:-4], start).estimate, rel=0.01
    )
    assert effect(late, start, estimand="roas", spend=140).estimate == pytest.approx(2, abs=0.15)
    assert "left out: x0" in effect(frame.assign(x0=frame.x0[:-2]), start).reason


def test_a_first_holiday_that_all_series_share_is_no_effect():
    alarms = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        common = 100 + rng.normal(size=140).cumsum() * 0.5
        common[120:123] *= 3
        frame = pd.DataFrame(common[:, None] + rng.normal(0, 3, (140, 6))).rename(columns={0: "y"})
        alarms.append(effect(frame, 112, placebos=0).p_value < 0.05)
    assert sum(alarms) <= 1


def test_a_month_in_which_the_start_or_the_end_falls_counts_whole():
    frame, _ = scenarios.series(0, before=60)
    assert effect(frame, "2025-03", end="2025-03").n_treated == 29
    frame = frame.set_axis(pd.date_range("2020-01-01", periods=88, freq="MS"))
    row = effect(frame, "2025-01-10")
    assert (row.n_control, row.n_treated) == (60, 28)


def test_a_treated_control_and_a_broken_relation_are_named():
    frame, start = scenarios.series(3)
    spilled = frame.assign(x0=frame.x0 + 15 * (frame.index >= start))
    assert "The control x0 itself moved" in effect(spilled, start).reason
    broken = frame.assign(y=frame.y + 3 * (frame.x0 - 100) * (np.arange(len(frame)) > 180))
    assert "stable_relation failed" in effect(broken, start).reason


@settings(max_examples=10)
@given(st.integers(0, 1000), st.floats(-6, 6))
def test_order_units_and_the_kind_of_index_change_nothing(seed, power):
    frame, start = scenarios.series(seed, before=60)
    other = (frame * 10**power).reset_index(drop=True).sample(frac=1, random_state=0).iloc[:, ::-1]
    first, second = effect(frame, start, placebos=0), effect(other, 60, placebos=0)
    assert second.ci_upper == pytest.approx(first.ci_upper * 10**power, rel=1e-5, nan_ok=True)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020-01-31", periods=88, freq="ME"),
        pd.period_range("2020-01", periods=88, freq="M"),
        pd.date_range("2026-02-01", periods=88, tz="America/New_York"),
        pd.date_range("2026-03-07", periods=88, freq="h", tz="America/New_York"),
        pd.period_range("2026-02-01", periods=88, freq="W"),
        pd.date_range("2020-01-01", periods=88, freq="BME"),
        pd.date_range("2026-02-01", periods=88, tz="America/New_York").tz_convert("UTC"),
        pd.bdate_range("2026-02-02", periods=88),
        pd.date_range("2026-02-01", periods=88).strftime("%Y%m%d").astype(int),
        pd.date_range("2020-01", periods=88, freq="MS").strftime("%Y%m").astype(int),
        pd.date_range("2025-01-06", periods=88, freq="7D").strftime("%G%V").astype(int),
        pd.date_range("2026-02-01", periods=88, freq="h").strftime("%Y%m%d%H").astype(int),
        pd.date_range("2026-02-01", periods=88, unit="s").astype(int),
        pd.date_range("2026-02-01", periods=88).strftime("%Y-%m-%d"),
    ],
)
def test_times_of_many_kinds(index):
    frame, _ = scenarios.series(0, before=60)
    row = effect(frame.set_axis(index), index[60], end=index[80], placebos=0)
    assert (row.n_control, row.n_treated) == (60, 21)


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (lambda x: x[55:], {}, "only 5 values before"),
        (lambda x: x[:60], {}, "No row is from start"),
        (lambda x: pd.concat([x, x]), {}, "each only once"),
        (lambda x: x.assign(note="a"), {}, "must hold numbers"),
        (lambda x: x.assign(y=-x.y), {"scale": "log"}, "zero or less"),
        (lambda x: x, {"season": 52}, "needs 104 steps"),
        (lambda x: x, {"spend": float("nan")}, "other than 0"),
        (lambda x: x, {"trend": "up"}, "True, False or None"),
        (lambda x: x, {"end": "soon"}, "not a time"),
        (lambda x: x.assign(y=x.y[:70]), {}, "only 10 of 28"),
    ],
)
def test_bad_frames_are_refused(edit, options, message):
    frame, start = scenarios.series(0, before=60)
    with pytest.raises(InputError, match=message):
        effect(edit(frame), start, **options)


@pytest.mark.parametrize(("step", "days"), [("15min", 5), ("30min", 5), ("h", 33), ("6h", 33)])
def test_the_cycles_of_the_day_and_of_the_week_are_no_effect(step, days):
    times = pd.date_range("2026-01-05", periods=days + 2, freq="D")
    times = pd.date_range(times[0], times[-1], freq=step, inclusive="left")
    hours = times.hour + times.minute / 60
    weekend = 20 * (times.day_of_week >= 5) * (days > 7)
    noise = np.random.default_rng(0).normal(size=len(times))
    frame = pd.DataFrame({"y": 100 + 10 * np.sin(hours * np.pi / 12) - weekend + noise}, times)
    start = times[-1].normalize()
    row = effect(frame, start, end=start + pd.Timedelta("11h"), placebos=0)
    assert -2.5 < row.ci_lower < 0.5
    assert -0.5 < row.ci_upper < 2.5
    with pytest.raises(InputError, match="two days of history"):
        effect(frame[start - pd.Timedelta("1D") :].resample("15min").ffill(), start)


@pytest.mark.parametrize("method", [causal_impact, synthetic_control])
@pytest.mark.parametrize("history", [0, 7])
def test_a_history_that_never_varies_gives_no_number(method, history):
    frame, start = scenarios.series(0, before=60, controls=3)
    row = effect(frame.assign(y=history + (np.arange(88) == 70)), start, method)
    assert (row.status, "history_varies failed" in row.reason) == ("blocked", True)


@pytest.mark.parametrize("method", [causal_impact, synthetic_control])
def test_several_targets_are_read_apart_or_summed_and_are_never_controls(method):
    frame, start = scenarios.series(0, before=100, controls=4)
    frame = frame.assign(z=frame.y + frame.x0 + 5 * (frame.index >= start))
    rows = method(frame, target=["y", "z"], start=start).estimates
    alone = effect(frame.drop(columns="y"), start, method, target="z")
    assert one(rows, metric="z", estimand="average").estimate == alone.estimate
    summed = effect(frame, start, method, target=["y", "z"], sum_targets=True)
    by_hand = effect(frame.eval("y = y + z").drop(columns="z"), start, method)
    assert (summed.metric, summed.estimate) == ("y + z", pytest.approx(by_hand.estimate))
