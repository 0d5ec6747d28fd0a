"""Quantiles, caps, segments, clusters and ramps, against references and simulated truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.oneway import anova_oneway

from helpers.experiment_worlds import WORLDS, people
from helpers.marks import simulation
from helpers.public_data import published_answers, shared
from helpers.rows import one, pick
from measurement import readout
from measurement.errors import InputError


def read(frame, metric="y", **options):
    return readout(frame, arm="arm", control=0, metrics={"y": metric}, **options)


def units(name, seed=0):
    return WORLDS[name].units(np.random.default_rng(seed))


@given(st.floats(0.05, 0.95), st.integers(0, 100), st.sampled_from([1e-6, 1, 1e6]))
def test_a_quantile_is_numpy_s_in_any_unit_of_measure(probability, seed, scale):
    frame, metric = units("segment", seed)[:300], {"column": "y", "quantile": probability}
    plain, scaled = (one(read(frame.assign(y=frame.y * n), metric).estimates) for n in (1, scale))
    control, treated = frame.groupby("arm").y.quantile(probability)
    assert (plain.estimate, plain.baseline) == pytest.approx((treated - control, control))
    assert scaled.p_value == pytest.approx(plain.p_value)


def test_a_quantile_s_error_is_that_of_a_bootstrap():
    frame, rng = units("99th percentile"), np.random.default_rng(0)
    arms = [own.to_numpy() for _, own in frame.groupby("arm").y]
    spreads = [np.quantile(rng.choice(y, (400, len(y))), 0.75, axis=1).std() for y in arms]
    row = one(read(frame, {"column": "y", "quantile": 0.75}).estimates)
    assert row.std_error == pytest.approx(np.hypot(*spreads), rel=0.15)


def test_a_quantile_on_the_edge_of_two_values_raises_no_false_alarm():
    rng, found = np.random.default_rng(0), []
    for _ in range(40):
        frame = pd.DataFrame({"arm": np.arange(4000) % 2, "y": rng.integers(0, 4, 4000)})
        found.append(one(read(frame, {"column": "y", "quantile": 0.5}).estimates))
    assert sum(abs(row.estimate) == 1 for row in found) > 10
    assert sum(row.p_value < 0.05 for row in found) <= 2
    assert "jumps" in found[0].reason


def test_a_quantile_with_nothing_beyond_it_is_withheld():
    row = one(read(units("segment")[:100], {"column": "y", "quantile": 0.99}).estimates)
    assert row.status == "immature"


def test_a_capped_ratio_of_equal_orders_is_unchanged():
    orders = np.r_[np.zeros(170), np.tile([1, 2, 3], 10)[:29], 60]
    frame = pd.DataFrame({"arm": np.arange(200) % 2, "orders": orders, "revenue": 7 * orders})
    for rule in ({"winsorise": 0.95}, {"cap": 20}, {"winsorise": 0.9, "per_unit": True}):
        result = read(frame, {"ratio": ["revenue", "orders"], **rule})
        assert one(result.estimates).baseline == pytest.approx(7)
        assert one(result.estimates).estimate == pytest.approx(0, abs=1e-12)
        assert result.details["caps"].cap.min() > 0


def test_winsorising_uses_one_cap_for_all_arms():
    frame = units("filtered sum, 80% zeros")
    result, cap = (
        read(frame, {"column": "y", "winsorise": 0.95}),
        frame.y[frame.y > 0].quantile(0.95),
    )
    expected = one(read(frame.assign(y=frame.y.clip(upper=cap))).estimates)
    assert one(result.details["caps"]).cap == pytest.approx(cap)
    assert one(result.estimates).p_value == pytest.approx(expected.p_value)


def test_clusters_match_statsmodels():
    frame = units("400 clusters")
    fit = smf.ols("y ~ arm", frame).fit(cov_type="cluster", cov_kwds={"groups": frame.draw})
    row = one(read(frame, cluster="draw").estimates)
    assert row.estimate == pytest.approx(fit.params["arm"])
    assert 1 < row.std_error / fit.bse["arm"] < 1.04
    assert row.n_treated == frame.arm.sum()
    with pytest.raises(InputError, match="more than one arm"):
        read(frame, cluster="group")


def test_a_ramp_matches_statsmodels_and_has_no_simpson_s_paradox():
    frame = units("ramp, median").eval("late = stage - stage.mean()")
    fit = smf.ols("y ~ arm * late", frame).fit(cov_type="HC2")
    row = one(read(frame, stage="stage").estimates)
    assert (row.estimate, row.std_error) == pytest.approx((fit.params["arm"], fit.bse["arm"]))
    assert one(read(frame).estimates).ci_upper < 0 < row.estimate
    stray = read(pd.concat([frame, frame[:1].assign(arm=2)]), stage="stage").estimates
    assert list(stray.status) == ["ok", "immature"]


def test_segments_of_hillstrom_match_the_published_interaction():
    frame, answers = (
        pd.read_csv(shared("reference/hillstrom.csv.gz")),
        published_answers("hillstrom"),
    )
    result = readout(frame, arm="segment", control="No E-Mail", metrics="visit", segments="womens")
    for arm, name in (("Mens E-Mail", "mens"), ("Womens E-Mail", "womens")):
        answer = answers[f"{name}_visit_by_past_womens"]
        for value in (0, 1):
            row = one(result.estimates, treatment=arm, segment=f"womens={value}")
            assert row.estimate == pytest.approx(answer[f"effect_if_womens_{value}"])
        test = one(result.details["heterogeneity"], treatment=arm)
        assert test.statistic == pytest.approx((answer["value"] / answer["se"]) ** 2)
        assert test.effects_differ == (name == "womens")


def test_the_test_of_equal_effects_is_welch_s():
    frame = units("segment")[:600].eval("y = y * arm")
    result = read(frame.assign(y=frame.y + 1e-9 * frame.before), segments="group")
    treated = pick(frame, arm=1)
    expected = anova_oneway(treated.y, treated.group, use_var="unequal")
    assert one(result.details["heterogeneity"]).p_value == pytest.approx(expected.pvalue, rel=1e-4)


def test_a_segment_that_the_treatment_moved_is_withheld_alone():
    frame = units("segment").eval("engaged = y * (1 + arm) > 1")
    rows = read(frame, segments=["group", "engaged"]).estimates.set_index("segment").status
    assert rows.to_dict() == dict.fromkeys(["all", "group=0", "group=1", "group=2"], "ok") | {
        "engaged=0": "blocked",
        "engaged=1": "blocked",
    }


def test_every_unit_is_in_one_segment_of_each_attribute():
    rng = np.random.default_rng(0)
    frame = people(rng, 5000).assign(arm=rng.integers(0, 2, 5000), y=lambda own: own.y0)
    frame["city"] = pd.Series(rng.zipf(1.5, 5000)).astype(str).where(frame.group > 0)
    frame["city"] = frame.city.replace({"1": "(none)", "2": "(others)"})
    frame["spent"] = frame.before.where(frame.orders > 4, 0).where(frame.draw > 500)
    rows = read(frame, segments=["city", "spent"]).estimates
    totals = rows.groupby(rows.segment.str.split("=").str[0]).n_treated.sum()
    assert set(totals) == {frame.arm.sum()}
    assert {"city=(none)", "city=(others)", "spent=(none)"} < set(rows.segment)


@pytest.mark.parametrize(
    "name", ["median, with triggers", "winsorised ratio", "60 clusters", "ramp, median"]
)
@simulation(250, quick=30)
def test_intervals_cover(name, runs):
    rows = pd.DataFrame([row for seed in runs.seeds for row in WORLDS[name].trial(seed)])
    # Three and a half standard errors of the simulation itself.
    covered = rows.groupby(["estimand", "method"]).covered.mean()
    assert covered.between(0.95 - 0.05 * runs.noise, 0.95 + 0.048 * runs.noise).all()
