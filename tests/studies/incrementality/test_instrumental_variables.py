import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from helpers.marks import simulation
from helpers.public_data import published_answers, shared
from measurement import instrumental_variables
from measurement.errors import InputError

CARD = "exper expersq black smsa south smsa66".split() + [f"reg66{n}" for n in range(2, 10)]


def fit(frame, **options):
    options = {"outcome": "y", "endogenous": "x", "instruments": ["z", "v"]} | options
    result = instrumental_variables(frame, **options)
    return result.estimates.set_index(["treatment", "method"]), result.details["tests"]


def assert_matches(row, answer, tolerance=1e-6):
    assert row.estimate == pytest.approx(answer["value"])
    assert row.std_error == pytest.approx(answer["se"], rel=tolerance)


def statistic(tests, name):
    return tests.set_index("test").statistic[name]


def endogenous(seed, size=1000, strength=0.5, bias=0.6):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(size, 3)), columns=["z", "v", "hidden"])
    frame["x"] = strength * (frame.z + frame.v) + frame.hidden
    noise = rng.normal(size=size) * (0.5 + frame.z.abs())
    return frame.assign(y=frame.x + bias * frame.hidden + noise)


def test_card():
    answers, men = published_answers("card"), pd.read_csv(shared("reference/card.csv"))
    rows, _ = fit(men, outcome="lwage", endogenous="educ", instruments="nearc4", controls=CARD)
    assert rows.estimate["educ", "ols"] == pytest.approx(answers["ols"]["value"])
    row = rows.loc["educ", "2sls"]
    assert_matches(row, answers["tsls_robust"])
    # The published interval takes the variance as constant, so ours is set against its own test.
    published = answers["anderson_rubin_ci"]["value"]
    assert (row.ci_lower, row.ci_upper) == pytest.approx(tuple(published.values()), abs=0.005)
    for end in (row.ci_lower, row.ci_upper):
        reduced = sm.OLS(men.lwage - end * men.educ, sm.add_constant(men[["nearc4", *CARD]]))
        t = reduced.fit(cov_type="HC1").tvalues["nearc4"]
        assert abs(t) == pytest.approx(stats.t.isf(0.025, 2994))


def test_card_with_three_endogenous_regressors():
    answers, men = published_answers("card"), pd.read_csv(shared("reference/card.csv"))
    rows, tests = fit(
        men.assign(age2=men.age**2),
        outcome="lwage",
        endogenous=["educ", "exper", "expersq"],
        instruments=["nearc4", "nearc2", "age", "age2"],
        controls=["black", "smsa", "south"],
    )
    for name, answer in answers["three_endogenous_gmm"]["endogenous"].items():
        assert_matches(rows.loc[name, "gmm"], answer)
        two_stage = answers["three_endogenous"]["endogenous"][name]["value"]
        assert rows.estimate[name, "2sls"] == pytest.approx(two_stage)
    hansen = answers["three_endogenous_gmm"]["hansen_j"]["stat"]
    assert statistic(tests, "hansen_j") == pytest.approx(hansen)


def test_housing():
    answers, states = published_answers("housing"), pd.read_csv(shared("reference/housing.csv"))
    options = {"outcome": "rent", "endogenous": "hsngval", "controls": "pcturban"}
    options["instruments"] = ["faminc", "region"]
    rows, tests = fit(states.astype({"region": str}), **options)
    assert_matches(rows.loc["hsngval", "2sls"], answers["2sls_robust"])
    assert_matches(rows.loc["hsngval", "gmm"], answers["gmm_robust"])
    assert statistic(tests, "hansen_j") == pytest.approx(answers["gmm_robust"]["hansen_j"]["stat"])
    rows, _ = fit(states.astype({"region": str}), cluster="division", **options)
    assert_matches(rows.loc["hsngval", "2sls"], answers["2sls_cluster"])
    assert rows.is_headline["hsngval", "2sls"]
    assert "too few clusters" in rows.reason["hsngval", "gmm"]


def test_401k():
    people = pd.read_csv(shared("reference/pension_401k.csv.gz"))
    controls = "age inc educ fsize marr twoearn db pira hown".split()
    rows, _ = fit(
        people, outcome="net_tfa", endogenous="p401", instruments="e401", controls=controls
    )
    assert_matches(rows.loc["p401", "gmm"], published_answers("pension_401k")["tsls"])


def test_two_regressors_that_are_moved_alike_give_only_their_sum():
    frame = endogenous(0, 20_000, strength=1)
    frame["twin"] = frame.z + frame.v + np.random.default_rng(1).normal(size=len(frame))
    rows, _ = fit(frame.assign(y=frame.y + 2 * frame.twin), endogenous=["x", "twin"])
    assert rows.estimate[["x", "twin"]].isna().all()
    assert rows.ci_lower["x + twin", "gmm"] < 3 < rows.ci_upper["x + twin", "gmm"]


def test_what_the_instruments_cannot_tell_is_withheld():
    frame = endogenous(0)
    assert fit(frame.assign(x=frame.hidden))[0].status["x", "gmm"] == "blocked"
    rows, _ = fit(
        frame.assign(other=3 * frame.z + frame.hidden**2),
        endogenous=["x", "other"],
        instruments="z",
    )
    assert set(rows.status[rows.is_headline]) == {"blocked"}
    rows, _ = fit(frame.assign(y=frame.y + frame.v))
    assert "over_identification failed" in rows.reason["x", "gmm"]


def test_a_lone_category_an_exact_fit_and_an_instrument_in_one_cluster():
    frame = endogenous(0).assign(region=lambda x: np.where(x.index == 0, "z", x.index % 2))
    rows = fit(frame, controls="region")[0].loc["x"]
    assert rows.std_error["gmm"] == pytest.approx(rows.std_error["2sls"], rel=0.2)
    assert fit(frame.assign(y=2 * frame.x + 1))[0].estimate["x", "gmm"] == pytest.approx(2)
    frame = frame.assign(unit=frame.index % 50, flag=frame.index % 50 == 0)
    rows, _ = fit(frame.assign(x=frame.x + 5 * frame.flag), instruments="flag", cluster="unit")
    assert "hardly more than one cluster" in rows.reason["x", "2sls"]


@simulation(300, quick=45)
def test_intervals_cover_with_weak_instruments_and_the_hausman_test_has_its_size(runs):
    weak = pd.concat(fit(endogenous(seed, strength=0.1, bias=2))[0] for seed in runs.seeds)
    weak = weak.dropna(subset="estimate").xs("gmm", level="method")
    assert len(weak) > runs.count * 5 / 6
    covered = ((weak.ci_lower < 1) & (weak.ci_upper > 1)).mean()
    assert -0.03 < (covered - 0.95) / runs.noise < 0.04
    assert ((weak.p_value < 0.05) == (weak.ci_lower * weak.ci_upper > 0)).all()
    seeds = range(runs.count * 2 // 3)
    sound = [statistic(fit(endogenous(seed, bias=0))[1], "hausman") for seed in seeds]
    assert -0.03 < (np.mean(np.array(sound) > 3.84) - 0.05) / runs.noise < 0.04
    assert statistic(fit(endogenous(0))[1], "hausman") > 15


@simulation(200, quick=50)
def test_the_penalty_helps_while_the_noise_outweighs_the_bias_and_then_fades(runs):
    found = [fit(endogenous(seed, 150, bias=0.1))[0].estimate["x"] for seed in runs.seeds]
    errors = (pd.DataFrame(found) - 1).pow(2).mean()
    assert errors["hausman"] < 0.9 * errors["2sls"]
    large = fit(endogenous(0, 1_000_000, bias=0.1))[0].loc["x"]
    assert abs(large.estimate["hausman"] - large.estimate["2sls"]) < 0.1 * large.std_error["2sls"]


@given(st.integers(0, 1000), st.floats(-6, 6), st.floats(-1e5, 1e5))
def test_order_units_and_redundant_columns_change_nothing(seed, power, shift):
    frame = endogenous(seed).assign(unit=lambda x: x.index % 100)
    other = frame.sample(frac=1, random_state=0).assign(z=lambda x: (x.z + shift) * 10**power)
    first = fit(frame, cluster="unit")[0]
    more = {"instruments": ["z", "v", "twice"], "controls": "flat", "cluster": "unit"}
    second = fit(other.assign(twice=2 * other.v, flat=0.1), **more)[0]
    pd.testing.assert_frame_equal(*(each.select_dtypes("number") for each in (first, second)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"instruments": "x"}, "two roles"),
        ({"instruments": []}, "at least one"),
        ({"controls": "gappy"}, "empty for 1 rows"),
        ({"cluster": "gappy"}, "a cluster for each row"),
        ({"outcome": "why"}, "no column 'why'"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        fit(endogenous(0).assign(gappy=lambda x: x.v.shift()), **options)
