import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import ttest_ind

from helpers.experiment_worlds import many_comparisons
from helpers.marks import simulation
from helpers.rows import one
from measurement import readout
from measurement.errors import InputError
from measurement.stats.multiplicity import corrected

METHODS = {"bonferroni": "bonferroni", "holm": "holm", "benjamini_hochberg": "fdr_bh"}
METRICS = {"revenue": "revenue", "clicks": "clicks", "wait": {"column": "wait", "good": "down"}}


def units(**effects):
    """Each metric has a mean of 10, exactly the given effect, and an error of 0.02."""
    noise, arm = np.random.default_rng(0).normal(10, 1, 5000), np.repeat([0, 1], 5000)
    columns = {name: np.tile(noise, 2) + arm * effects.get(name, 0) for name in METRICS}
    return pd.DataFrame(columns).assign(arm=arm)


def read(frame, **options):
    options = {"primary": "revenue", "guardrails": "wait", **options}
    return readout(frame, arm="arm", control=0, metrics=METRICS, **options)


@pytest.mark.parametrize("method", METHODS)
@given(p_values=st.lists(st.floats(1e-6, 0.2), min_size=1, max_size=12))
def test_corrections_match_statsmodels_and_their_intervals_agree(method, p_values):
    adjusted, levels = corrected(p_values, method, 0.0501)
    assert adjusted == pytest.approx(multipletests(p_values, method=METHODS[method])[1])
    assert list(p_values <= levels) == list(adjusted <= 0.0501)


MARGIN = {"margins": {"wait": "1%"}}


@pytest.mark.parametrize(
    ("effects", "options", "decision", "words"),
    [
        ({"revenue": 0.2}, {}, "ship", "revenue rose by 2.0%"),
        ({"revenue": 0.2, "clicks": -1}, {}, "ship", "revenue rose"),
        ({"clicks": 1}, {}, "stop", "no primary metric"),
        ({"revenue": 0.05}, {"running": True}, "keep running", "no primary metric"),
        ({"revenue": -0.2}, {"running": True}, "stop", "revenue fell"),
        ({"revenue": 0.2, "wait": 0.05}, {}, "stop", "wait rose"),
        ({"revenue": 0.2, "wait": -0.2}, {}, "ship", "no primary or guardrail metric shows harm"),
        ({"revenue": 0.2, "wait": 0.05}, MARGIN, "ship", "wait is within its margin"),
        ({"revenue": 0.2, "wait": 0.09}, MARGIN | {"running": True}, "keep running", "its margin"),
        ({"revenue": 0.2, "wait": 0.2}, MARGIN | {"running": True}, "stop", "wait rose"),
        ({}, {"margins": {"revenue": 0.1}}, "ship", "revenue is within its margin"),
        ({"revenue": 0.2}, {"allocation": {0: 9, 1: 1}}, None, "failed check"),
    ],
)
def test_the_decision(effects, options, decision, words):
    row = one(read(units(**effects), **options).details["decisions"])
    assert (row.decision if decision else None, pd.isna(row.decision)) == (decision, not decision)
    assert words in row.reason


def test_a_margin_s_test_is_the_t_test_against_that_margin():
    frame = units(revenue=-0.05)
    row = one(read(frame, margins={"revenue": 0.1}).details["findings"], metric="revenue")
    control, treated = (own for _, own in frame.groupby("arm").revenue)
    assert row.margin_p_value == pytest.approx(
        ttest_ind(treated, control, "two-sided", "unequal", value=-0.1)[1]
    )


def test_each_headline_states_its_correction_and_its_adjusted_interval_agrees():
    rows = read(units(revenue=0.042), primary=["revenue", "clicks"]).estimates
    row = one(rows, metric="revenue")
    assert row.correction == "bonferroni over 2 primary overall comparisons"
    assert row.adjusted_p_value == pytest.approx(2 * row.p_value)
    assert row.p_value < 0.05 < row.adjusted_p_value
    assert row.adjusted_ci_lower < 0 < row.ci_lower


@simulation(60, quick=15)
def test_five_arms_and_twenty_metrics_seldom_raise_any_alarm(runs):
    rates = pd.DataFrame([many_comparisons(seed, count=2000) for seed in runs.seeds]).mean()
    assert rates["any significant"] > 0.8
    assert rates["any significant once adjusted"] < 0.05 + 0.07 * runs.noise


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"primary": "revenu"}, "Did you mean 'revenue'"),
        ({"guardrails": "revenue"}, "both"),
        ({"margins": {"clicks": "1%"}}, "decides nothing"),
        ({"margins": {"wait": "-1%"}}, "such as 2%"),
        ({"correction": "tukey"}, "holm"),
    ],
)
def test_rules_that_cannot_take_effect_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        read(units(), **options)


def test_a_guardrail_that_jumps_for_certain_stops_the_arm():
    frame, rng = units(revenue=0.2), np.random.default_rng(0)
    frame = frame.assign(errors=rng.poisson(2.2 + 2 * frame.arm), broken=frame.arm)
    for guardrail in ({"column": "errors", "quantile": 0.5}, {"column": "broken"}):
        metrics = {"revenue": "revenue", "guard": guardrail | {"good": "down"}}
        result = readout(frame, arm="arm", control=0, metrics=metrics, guardrails="guard")
        assert one(result.details["decisions"]).decision == "stop"
