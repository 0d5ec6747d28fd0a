import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from helpers.marks import simulation
from helpers.rows import assert_same_estimates, one, pick
from measurement import readout
from measurement.errors import InputError
from measurement.results import tables


def units(seed=0, count=2000, effect=0.3):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"arm": rng.choice(["old", "new"], count), "x": rng.gamma(4, size=count)})
    frame["fired"] = rng.random(count) < 0.4
    frame["orders"] = rng.poisson(frame.x / 2)
    frame["y"] = frame.x + rng.normal(size=count) + effect * (frame.arm == "new") * frame.fired
    return frame


def read(frame, metrics="y", **options):
    return readout(frame, arm="arm", control="old", metrics=metrics, **options).estimates


RATIOS = {
    "y": "y",
    "total": {"ratio": ["y", "orders"]},
    "each": {"ratio": ["y", "orders"], "per_unit": True},
}


def test_the_columns_are_those_of_the_result_table():
    assert list(read(units())) == [column.name for column in tables.estimates.columns]


@given(st.integers(0, 999), st.floats(1e-6, 1e6), st.floats(1e-6, 1e6))
def test_row_order_and_units_of_measure_do_not_matter(seed, outcome_scale, covariate_scale):
    frame, options = units(seed, 300), {"metrics": RATIOS, "covariates": "x", "triggered": "fired"}
    other = frame.sample(frac=1, random_state=seed)
    other = other.assign(y=other.y * outcome_scale, x=other.x * covariate_scale)
    first, second = read(frame, **options), read(other, **options)
    np.testing.assert_allclose(second.estimate / outcome_scale, first.estimate, rtol=1e-6)
    np.testing.assert_allclose(second.p_value, first.p_value, rtol=1e-6)


@given(st.integers(0, 999), st.floats(0, 1), st.booleans())
def test_the_p_value_and_both_intervals_agree(seed, effect, running):
    rows = read(
        units(seed, 400, effect), RATIOS, covariates="x", triggered="fired", running=running
    )
    significant = rows.p_value < 0.05
    assert significant.equals((rows.ci_lower > 0) | (rows.ci_upper < 0))
    assert significant.equals((rows.relative_ci_lower > 0) | (rows.relative_ci_upper < 0))
    assert (rows.groupby(["metric", "estimand"]).is_headline.sum() == 1).all()


def test_each_arm_is_compared_with_control_alone():
    frame = pd.concat([units(), units(1).assign(arm="third")])
    rows, alone = (read(each, covariates="x", correction="none") for each in (frame, units()))
    assert_same_estimates(pick(rows, treatment="new"), alone)


def test_a_per_unit_ratio_is_a_welch_test_on_the_units_that_have_one():
    frame = units(count=120)
    ratios = frame[frame.orders > 0].eval("ratio = y / orders").groupby("arm").ratio
    expected = stats.ttest_ind(ratios.get_group("new"), ratios.get_group("old"), equal_var=False)
    row = one(read(frame, RATIOS), metric="each")
    assert (row.ci_lower, row.ci_upper) == pytest.approx(expected.confidence_interval())
    assert row.n_control == ratios.size()["old"]


def test_missing_outcomes_are_left_out_and_not_taken_for_zero():
    frame = units()
    frame.loc[:99, "y"] = np.nan
    row, expected = one(read(frame)), one(read(frame.dropna()))
    assert (row.estimate, row.std_error) == pytest.approx((expected.estimate, expected.std_error))
    assert "100 units with no y" in row.reason


def test_a_covariate_with_gaps_keeps_every_unit():
    frame = units()
    frame.loc[:499, "x"] = np.nan
    row = one(read(frame, covariates="x"), method="cuped")
    assert row.n_treated + row.n_control == len(frame)
    assert 0.5 < row.variance_reduction < 0.7


def test_a_constant_ratio_has_no_variance_and_claims_no_significance():
    row = one(read(units().eval("y = 0.1 * orders"), RATIOS), metric="total")
    assert (row.estimate, row.std_error, row.status) == (0, 0, "warning")
    assert np.isnan(row.p_value)


def test_a_large_offset_leaves_the_variance_intact():
    frame = pd.DataFrame({"arm": ["old"] * 3 + ["new"] * 3, "y": 1e9 + np.array([1, 2, 3] * 2)})
    assert one(read(frame)).std_error ** 2 == pytest.approx(2 / 3)


def test_an_empty_covariate_gives_the_unadjusted_result_with_the_reason():
    rows = read(units().assign(x=0.1), covariates="x")
    cuped, plain = one(rows, method="cuped"), one(rows, method="unadjusted")
    assert (cuped.estimate, cuped.ci_lower) == (plain.estimate, plain.ci_lower)
    assert "constant: x" in cuped.reason


def test_a_redundant_covariate_is_dropped_and_named():
    row = one(read(units(), RATIOS, triggered="fired"), metric="each", method="diluted_vr")
    assert "redundant covariates: always_triggered" in row.reason
    assert row.status == "ok"


def test_a_moved_covariate_withholds_only_the_methods_that_use_it():
    frame = units()
    rows = read(frame.assign(x=frame.x + (frame.arm == "new")), covariates="x")
    assert one(rows, method="cuped").status == "blocked"
    headline = one(rows, is_headline=True)
    assert (headline.method, headline.status) == ("unadjusted", "warning")
    assert "covariate_balance" in headline.reason


def test_a_metric_that_the_trigger_fixes_is_not_declared_unchanged():
    rows = read(units().eval("y = fired * 1"), triggered="fired")
    assert one(rows, is_headline=True).method == "unadjusted"


def test_a_broken_split_blocks_everything_if_the_plan_is_given():
    assert set(read(units(), allocation={"old": 2, "new": 1}).status) == {"blocked"}


def test_the_options_take_effect():
    plain = one(read(units()))
    assert one(read(units(), confidence=0.8)).ci_lower > plain.ci_lower
    running = one(read(units(), running=True))
    assert (
        running.ci_lower
        < one(read(units(), running=True, planned_units=2000)).ci_lower
        < plain.ci_lower
    )
    assert (plain.interval_kind, running.interval_kind) == ("fixed", "sequential")


@simulation(1000, quick=120)
def test_the_relative_interval_covers_a_true_lift_with_a_strong_covariate(runs):
    covered = []
    for seed in runs.seeds:
        rng = np.random.default_rng(seed)
        treated, before = rng.random(400) < 0.5, rng.gamma(2, size=400)
        after = (before + rng.normal(0, 0.1, 400)) * (1 + 0.1 * treated)
        frame = pd.DataFrame({"arm": np.where(treated, "new", "old"), "x": before, "y": after})
        row = one(read(frame, covariates="x"), method="cuped")
        covered.append(row.relative_ci_lower < 0.1 < row.relative_ci_upper)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.015 * runs.noise)


@pytest.mark.parametrize("running", [False, True])
def test_a_gross_fault_is_caught_in_a_small_sample(running):
    frame = units(count=300)
    frame["fired"] = np.random.default_rng(0).random(300) < np.where(frame.arm == "new", 0.7, 0.1)
    assert (
        one(read(frame, triggered="fired", running=running), is_headline=True).method
        == "unadjusted"
    )


def test_a_slightly_moved_covariate_cannot_erase_an_effect():
    frame = units(count=1_000_000, effect=0)
    shift = 0.03 * (frame.arm == "new")
    rows = read(frame.assign(x=frame.x + shift, y=frame.y + shift), covariates="x")
    assert one(rows, is_headline=True).estimate == pytest.approx(0.03, abs=0.01)


def test_selection_on_the_outcome_is_caught():
    frame = units()
    lost = (frame.arm == "new") & (frame.y < 3)
    assert "attrition" in one(read(frame.assign(y=frame.y.mask(lost))), status="blocked").reason
    rows = read(frame.assign(orders=frame.orders.mask(lost, 0)), RATIOS)
    assert "ratio_population" in one(rows, metric="each", status="warning").reason


@pytest.mark.parametrize("shape", ["long tail", "nearly always", "few whales"])
@simulation(400, quick=60)
def test_skewed_outcomes_are_covered_at_an_uneven_split(shape, runs):
    covered = []
    for seed in runs.seeds:
        rng = np.random.default_rng(seed)
        whale = rng.random(5000) < 0.003
        outcome = {
            "long tail": (rng.random(5000) < 0.1) * rng.lognormal(0, 1.5, 5000),
            "nearly always": rng.random(5000) < 0.995,
            "few whales": np.where(whale, rng.normal(1000, 300, 5000), rng.normal(10, 3, 5000)),
        }[shape]
        arm = np.where(rng.random(5000) < 0.1, "new", "old")
        rows = read(pd.DataFrame({"arm": arm, "y": outcome, "x": whale}), covariates="x")
        covered.append(one(rows, is_headline=True).p_value > 0.05)
    assert np.mean(covered) >= 0.95 - 0.015 * runs.noise


@pytest.mark.parametrize("count", [4, 6, 11])
def test_a_tiny_running_sample_has_a_wide_interval_the_right_way_round(count):
    frame = pd.DataFrame({"arm": np.resize(["old", "new"], count), "y": np.arange(count) ** 2})
    row = one(read(frame, running=True))
    assert -np.inf < row.ci_lower < 0 < row.ci_upper < np.inf
    assert row.status == "warning"


def test_a_gain_on_a_negative_baseline_is_a_positive_lift():
    row = one(read(units(effect=3).eval("y = y - 20")))
    assert row.baseline < 0 < row.relative_ci_lower < row.relative_lift < row.relative_ci_upper


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"metrics": "why"}, "no column 'why'"),
        ({"y": "text"}, {}, "must hold numbers"),
        ({"orders": np.inf}, {"metrics": {"each": RATIOS["each"]}}, "infinite"),
        ({}, {"triggered": "fired", "triggered_parts": {"y": "y"}}, "must be zero"),
        ({"y": np.inf}, {}, "infinite"),
        ({"arm": "old"}, {}, "needs 2 to 100 arms"),
        ({"arm": None}, {}, "is empty for"),
        ({}, {"covariates": "y"}, "cannot be a covariate"),
        ({}, {"covariates": {"z": ["x"]}}, "no metric"),
        ({}, {"triggered": "x"}, "true or false"),
        ({"id": [f"u{n}" for n in range(2000)]}, {"covariates": "id"}, "Group the values of 'id'"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(InputError, match=message):
        read(units().assign(**change), **options)


def test_a_notebook_shows_a_table_and_a_chart_with_names_as_text():
    result = readout(units(), arm="arm", control="old", metrics={"</script><b>": "y"})
    html = result._repr_mimebundle_()["text/html"]
    assert "<table" in html
    assert "vega" in html
    assert "</script><b>" not in html


@pytest.mark.parametrize(("fault", "headline"), [("leak", "unadjusted"), ("orders", "diluted_vr")])
def test_one_metric_s_leak_counts_against_all_but_a_ratio_s_denominator_does_not(fault, headline):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"arm": rng.integers(0, 2, 20_000), "seen": rng.random(20_000) < 0.3})
    reached = frame.arm * (~frame.seen if fault == "leak" else frame.seen)
    frame["orders"] = rng.poisson(2 + 0.5 * reached)
    frame["revenue"] = rng.exponential(size=len(frame))
    metrics = {"revenue": {"column": "revenue"}}
    metrics["other"] = {"column": "orders"} if fault == "leak" else {"ratio": ["revenue", "orders"]}
    result = readout(frame, arm="arm", control=0, metrics=metrics, triggered="seen")
    assert "failed" in set(result.checks.status)
    assert one(result.estimates, metric="revenue", is_headline=True).method == headline


def test_a_fault_in_one_arm_withholds_nothing_of_another():
    frame = pd.concat([units(), units(1).assign(arm="third", x=lambda own: own.x + 1)])
    headlines = pick(read(frame, covariates="x"), is_headline=True).set_index("treatment")
    assert headlines.method.to_dict() == {"new": "cuped", "third": "unadjusted"}


def test_a_rare_category_is_not_named():
    frame = units().assign(contact=lambda own: np.where(own.index, "post", "someone@example.com"))
    result = readout(frame, arm="arm", control="old", metrics="y", covariates="contact")
    assert "(rare value 1)" in one(result.estimates, method="cuped").reason
    assert "@" not in result.estimates.to_csv() + result.checks.to_csv()
