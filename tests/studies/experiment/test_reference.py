"""The readout against published answers, statsmodels and the method's worked example."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from helpers.public_data import published_answers, shared
from helpers.rows import one
from measurement import readout
from measurement.stats.adjustment import Adjustment
from measurement.stats.delta import CONTROL, TREATED, TwoArms
from measurement.stats.moments import grouped_moments


def assert_matches(row, answer, tolerance=1e-8):
    found = [row.estimate, row.std_error, row.ci_lower, row.ci_upper]
    expected = [answer["value"], answer["se"], *answer["ci95"]]
    assert found == pytest.approx(expected, abs=tolerance * answer["se"] * 10)


def test_cookie_cats():
    players, answers = (
        pd.read_csv(shared("reference/cookie_cats.csv.gz")),
        published_answers("cookie_cats"),
    )
    metrics = ["retention_1", "retention_7", "sum_gamerounds"]
    rows = readout(players, arm="version", control="gate_30", metrics=metrics).estimates
    for metric in metrics:
        row, answer = one(rows, metric=metric), answers[metric]
        assert_matches(row, answer)
        assert [row.p_value, row.baseline] == pytest.approx([answer["p"], answer["control_mean"]])
        assert (row.n_treated, row.n_control) == (answer["n_treated"], answer["n_control"])
    row, answer = one(rows, metric="retention_7"), answers["retention_7_relative"]
    assert row.relative_lift == pytest.approx(answer["relative"])
    interval = [row.relative_ci_lower, row.relative_ci_upper]
    assert interval == pytest.approx(answer["relative_ci95_log_delta_method"], abs=1e-4)


def test_cookie_cats_with_a_stand_in_trigger():
    players = pd.read_csv(shared("reference/cookie_cats.csv.gz")).eval("far = sum_gamerounds >= 30")
    rows = readout(
        players, arm="version", control="gate_30", metrics="retention_7", triggered="far"
    ).estimates
    answer = published_answers("cookie_cats")["triggered_retention_7"]
    assert_matches(one(rows, estimand="triggered"), answer)
    assert one(rows, method="dilution").estimate == pytest.approx(
        answer["diluted_by_pooled_trigger_rate"]
    )


def test_electric_company():
    classes, answers = (
        pd.read_csv(shared("reference/electric_company.csv")),
        published_answers("electric_company"),
    )
    rows = readout(
        classes, arm="treatment", control=0, metrics="post_test", covariates="pre_test"
    ).estimates
    assert_matches(one(rows, method="unadjusted"), answers["unadjusted"])
    cuped = one(rows, method="cuped")
    # The two references fit θ in other ways, and differ from each other by as much.
    assert_matches(cuped, answers["cuped"], tolerance=1e-3)
    assert cuped.estimate == pytest.approx(answers["lin"]["value"], abs=1e-3)
    assert answers["cuped"]["se"] < cuped.std_error < answers["lin"]["se"]


def test_cuped_agrees_with_an_interacted_regression_at_an_uneven_split():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"w": rng.random(40_000) < 0.1, "x": rng.gamma(2, size=40_000)})
    frame["place"] = rng.choice(list("abc"), len(frame))
    frame["y"] = frame.x * (1 + frame.w) + (frame.place == "b") + rng.normal(size=len(frame))
    centred = frame.assign(b=frame.place == "b", c=frame.place == "c")[["x", "b", "c"]]
    data = (centred - centred.mean()).assign(y=frame.y, w=frame.w * 1)
    fit = smf.ols("y ~ w * (x + b + c)", data).fit(cov_type="HC2")
    rows = readout(frame, arm="w", control=False, metrics="y", covariates=["x", "place"]).estimates
    row = one(rows, method="cuped")
    assert row.estimate == pytest.approx(fit.params["w"], abs=0.02 * fit.bse["w"])
    # The regression holds the covariates' mean fixed, so it omits their share of the variance.
    assert row.std_error**2 == pytest.approx(
        fit.bse["w"] ** 2 + frame.x.var() / len(frame), rel=0.02
    )


EXAMPLE = pd.DataFrame(
    {
        "arm": list("TTTTCCCC"),
        "sessions": [5, 4, 3, 3, 5, 3, 3, 4],
        "successes": [2, 3, 1, 0, 3, 3, 1, 1],
        "shown": [1, 4, 1, 0, 1, 3, 0, 1],
        "shown_successes": [0, 3, 1, 0, 0, 3, 0, 1],
    }
)


def test_the_worked_example_of_deng_and_hu():
    rows = readout(
        EXAMPLE.eval("triggered = shown > 0"),
        arm="arm",
        control="C",
        metrics={"rate": {"ratio": ["successes", "sessions"], "per_unit": True}},
        triggered="triggered",
        triggered_parts={"successes": "shown_successes", "sessions": "shown"},
        theta="control",
    ).estimates
    assert one(rows, method="unadjusted").std_error ** 2 == pytest.approx(0.0521, abs=5e-5)
    row = one(rows, method="trigger_vr")
    assert row.estimate == pytest.approx(-0.11047, abs=5e-6)
    assert row.status == "warning"
    assert row.std_error**2 > 0.004347


def test_the_worked_example_has_the_stated_plug_in_variance():
    rate = EXAMPLE.shown / EXAMPLE.sessions
    rest = (EXAMPLE.successes - EXAMPLE.shown_successes) / (EXAMPLE.sessions - EXAMPLE.shown)
    values = np.array([EXAMPLE.successes / EXAMPLE.sessions, rest.fillna(0), rate, rate == 1])
    group = (EXAMPLE.arm == "T").to_numpy(dtype=int)
    arms = TwoArms(*grouped_moments(lambda rows: list(values[:, rows]), 4, group, 2))
    effect, *others = (arms.mean(TREATED, place) - arms.mean(CONTROL, place) for place in range(4))
    adjustment = Adjustment.fit(arms, dict(zip("abc", others, strict=True)), control_only=True)
    adjusted = effect - adjustment.correction(effect)
    assert arms.variances(adjusted).sum() == pytest.approx(0.004347, abs=5e-7)
