import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special

from helpers.marks import simulation
from helpers.public_data import published_answers, shared
from helpers.rows import assert_same_estimates, pick
from measurement import weighted_effect
from measurement.errors import InputError

BASIC = "age education black hispanic married nodegree re74 re75".split()


def by_method(frame, **options):
    options = {"treatment": "treated", "outcome": "y", "covariates": ["a", "b"]} | options
    return weighted_effect(frame, **options).estimates.set_index("method")


def confounded(seed, size=2000, effect=1.0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.normal(size=size), "b": rng.gamma(2, size=size)})
    frame["treated"] = rng.random(size) < special.expit(0.7 * frame.a + 0.3 * frame.b - 1.5)
    usual = np.exp(frame.a / 2) + frame.b
    return frame.assign(y=usual + effect * frame.treated + rng.normal(size=size))


@pytest.mark.parametrize("controls", ["cps", "psid"])
@pytest.mark.parametrize("terms", ["linear", "rich"])
def test_lalonde(controls, terms):
    answers, people = published_answers("lalonde"), pd.read_csv(shared("reference/lalonde.csv.gz"))
    people = people[(people.treat == 1) | (people["sample"] == controls)]
    more = {"age2": people.age**2, "school2": people.education**2}
    more |= {"idle74": people.re74 == 0, "idle75": people.re75 == 0}
    names = BASIC + list(more) * (terms == "rich")
    rows = by_method(people.assign(**more), treatment="treat", outcome="re78", covariates=names)
    naive, ipw = answers[f"{controls}_naive"], answers[f"{controls}_att_{terms}"]
    assert rows.estimate["naive"] == pytest.approx(naive["value"])
    assert rows.std_error["naive"] == pytest.approx(naive["se"], rel=1e-3)
    assert rows.estimate["ipw"] == pytest.approx(ipw["value"])
    assert rows.std_error["ipw"] == pytest.approx(ipw["se_stacked"])
    if ipw["control_effective_n"] > 30:
        assert abs(rows.estimate["calibrated"] - 1794) < rows.std_error["calibrated"]
    else:
        assert "effective_sample_size failed" in rows.reason["calibrated"]


def test_401k():
    answer = published_answers("pension_401k")["ipw_att"]
    people = pd.read_csv(shared("reference/pension_401k.csv.gz")).eval("inc2 = inc ** 2.0")
    names = "age inc educ fsize marr twoearn db pira hown inc2 age2".split()
    rows = by_method(
        people.assign(age2=people.age**2), treatment="e401", outcome="net_tfa", covariates=names
    )
    assert rows.estimate["ipw"] == pytest.approx(answer["value"])
    assert rows.std_error["ipw"] == pytest.approx(answer["se_stacked"])


def test_the_headline_is_entropy_balancing_with_the_jackknife_s_error():
    frame = confounded(0, 400)

    def balanced(rows):
        treated, controls = rows[rows.treated], rows[~rows.treated]
        gaps = (controls[["a", "b"]] - treated[["a", "b"]].mean()).to_numpy()
        tilt = optimize.root(lambda each: special.softmax(gaps @ each) @ gaps, [0, 0]).x
        return treated.y.mean() - special.softmax(gaps @ tilt) @ controls.y

    left_out = [balanced(frame.drop(row)) for row in frame.index]
    row = by_method(frame).loc["calibrated"]
    assert row.estimate == pytest.approx(balanced(frame))
    assert row.std_error == pytest.approx(np.std(left_out) * np.sqrt(len(frame) - 1), rel=0.02)


def test_a_large_frame_s_warm_start_reaches_the_same_logit():
    frame = confounded(0, 200_000)
    odds = np.exp(sm.Logit(frame.treated, sm.add_constant(frame[["a", "b"]])).fit().fittedvalues)
    baseline = np.average(frame.y[~frame.treated], weights=odds[~frame.treated])
    assert by_method(frame).baseline["ipw"] == pytest.approx(baseline, rel=1e-9)


@simulation(300, quick=75)
def test_intervals_cover_where_only_the_weights_model_is_right(runs):
    rows = pd.concat(by_method(confounded(seed)) for seed in runs.seeds)
    covered = ((rows.ci_lower < 1) & (rows.ci_upper > 1)).groupby("method").mean()
    assert covered["naive"] == 0
    assert ((covered[["ipw", "calibrated"]] - 0.95) / runs.noise).between(-0.025, 0.03).all()


@simulation(300, quick=75)
def test_rare_conversions_give_no_false_lift(runs):
    def upper_tail(seed):
        frame = confounded(seed)
        frame["y"] = np.random.default_rng(seed + 1000).random(len(frame)) < 0.004 * frame.b
        return by_method(frame).ci_lower["calibrated"] > 0

    assert np.mean([upper_tail(seed) for seed in runs.seeds]) < 0.025 + 0.015 * runs.noise


@given(st.integers(0, 1000), st.floats(-6, 6), st.floats(-1e6, 1e6))
def test_order_units_and_redundant_columns_change_nothing(seed, power, shift):
    frame = confounded(seed, 600)
    other = frame.sample(frac=1, random_state=0).assign(a=lambda x: (x.a + shift) * 10**power)
    other = other.assign(twice=other.b * 2, flat=0.1)
    first, second = by_method(frame), by_method(other, covariates=["a", "b", "twice", "flat"])
    pd.testing.assert_frame_equal(*(each.select_dtypes("number") for each in (first, second)))


def test_equal_spending_has_no_effect_whatever_the_weights():
    rows = by_method(confounded(0).assign(y=10.1))
    assert list(rows.estimate) == [0, 0, 0]
    assert rows.p_value.isna().all()


def test_groups_with_nothing_in_common_are_refused():
    rows = by_method(confounded(0).assign(treated=lambda frame: frame.a > 0))
    assert rows.estimate.isna().all()
    assert rows.reason.str.contains("overlap").all()


def test_categories_gaps_known_propensities_and_a_placebo():
    frame = confounded(1).assign(kind=lambda x: pd.cut(x.b, [0, 1, 2, 5]), p=0.25)
    frame.loc[::7, "a"] = np.nan
    result = weighted_effect(
        frame, treatment="treated", outcome="y", covariates=["a", "kind"], propensity="p"
    )
    balance = pick(result.details["balance"], method="calibrated")
    assert {"a is missing", "kind is missing"} < set(balance.covariate)
    assert balance.standardised_difference.abs().max() < 1e-5
    naive, ipw = (pick(result.estimates, method=name) for name in ("naive", "ipw"))
    assert_same_estimates(naive, ipw.assign(method="naive"), ["run_id", "reason"])
    rows = by_method(confounded(1).assign(before=lambda x: x.treated + x.b), placebo="before")
    assert list(rows.status[["ipw", "calibrated"]]) == ["blocked"] * 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"treated": 2}, "true or false"),
        ({"treated": True}, "at least two"),
        ({"y": np.nan}, "is empty for 2,000 rows"),
        ({"y": "many"}, "must hold numbers"),
        ({"a": np.inf}, "infinite"),
        ({"a": lambda frame: frame.a.astype(str)}, "2,000 categories"),
    ],
)
def test_bad_frames_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        by_method(confounded(0).assign(**change))
