import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from measurement.stats import counts
from measurement.stats.series_faults import Series, common_movement
from measurement.studies.common.spec import FALSE_ALARM_BUDGET

DAYS = np.arange(19_999.0, 20_069)  # From a Thursday.
WEEK = np.resize([1, 1, 0.5, 0.4, 1.1, 1, 1], len(DAYS))
seeds = st.integers(0, 10_000)


def dips(rows):
    abrupt, gradual, _ = counts.count_dips(rows, DAYS, 1)
    return [(run.first, run.last, run.is_open) for run in abrupt + gradual]


def steady(seed, level=2000):
    rng = np.random.default_rng(seed)
    return rng.poisson(level * WEEK * rng.lognormal(0, 0.04, len(DAYS))).astype(float)


@given(seeds, st.integers(10, 60), st.integers(1, 5), st.sampled_from([0, 0.1, 0.5]))
def test_an_outage_is_found_with_its_own_days(seed, first, length, share):
    rows = steady(seed)
    rows[first : first + length] *= share
    assert (first, first + length - 1, False) in dips(rows)


@given(seeds, st.integers(20, 69))
def test_a_fall_that_lasts_is_open(seed, first):
    rows = steady(seed)
    rows[first:] *= 0.02
    # A day before it that is low by chance may be named as lost in part.
    assert dips(rows)[-1] in [(first, 69, True), (first - 1, 69, True)]


@given(seeds, st.integers(25, 45), st.integers(3, 12))
def test_a_feed_that_fades_to_a_trickle_stays_suspect(seed, first, days):
    rows = steady(seed) * np.interp(range(70), [first, first + days], [1, 0.02])
    assert any(
        a <= first + days // 2 + 1 and (b, is_open) == (69, True) for a, b, is_open in dips(rows)
    )


@pytest.mark.parametrize(
    "shape",
    [
        np.exp(0.03 * np.arange(70)),
        np.linspace(1, 0.3, 70),
        np.where(np.arange(70) // 5 == 12, 3, 1),
        np.r_[np.ones(50), 1 + 9 * 0.6 ** np.arange(20)],
        np.resize([1, 1, 0, 0, 1, 1, 1], 70),
    ],
    ids=["growth", "decline", "sale", "launch", "closed at weekends"],
)
def test_real_changes_are_no_outage_on_any_day_of_reading(shape):
    rows = steady(3) * shape
    for day in range(1, 71):
        abrupt, gradual, _ = counts.count_dips(rows[:day], DAYS[:day], 1)
        found = abrupt + gradual
        assert [run for run in found if run.ratio < (0.6 if run.is_open else 0.75)] == []


def test_the_empty_days_of_a_sparse_feed_are_chance():
    assert sum(bool(dips(steady(seed, level=3))) for seed in range(200)) <= 200 * FALSE_ALARM_BUDGET


def test_the_largest_values_of_a_heavy_tail_are_not_absurd():
    rng = np.random.default_rng(0)
    maxima = rng.pareto(1.2, (200, 60, 100)).max(2)
    assert np.mean([(counts.improbable_maxima(each) > 5).any() for each in maxima]) < 0.04
    maxima[0, 7] = 1e9
    assert list(np.flatnonzero(counts.improbable_maxima(maxima[0]) > 1)) == [7]


@pytest.mark.parametrize(
    ("arm", "factor", "days", "found"),
    [(0, 0.5, [40], [40]), (1, 3, [40], []), (1, 2, range(30, 70), []), ([0, 1], 0.3, [40], [])],
    ids=["control lost", "the other arm's sale", "a true effect", "a holiday"],
)
def test_only_an_arm_that_fell_alone_has_an_outage(arm, factor, days, found):
    rows = np.array([steady(1), steady(2)])
    rows[np.ix_(np.atleast_1d(arm), days)] *= factor
    phases = np.array([DAYS[30] > DAYS, DAYS[30] <= DAYS])[:, None] * np.ones((2, 1))
    assert [run.first for run in counts.arm_dips(rows * phases, phases, 0, DAYS)] == found


@given(seeds, st.sampled_from([1e-6, 1, 1e9]))
def test_a_series_faults_do_not_depend_on_its_unit(seed, unit):
    values = steady(seed) * unit
    values[50:] *= 100
    values[20:22] = 0
    series = Series(values, is_daily=True)
    assert [(run.first, run.last) for run in series.zeros()] == [(20, 21)]
    assert [(run.first, run.last) for run in series.unit_changes()] == [(50, 69)]


def test_a_dip_that_the_controls_share_is_real():
    dip = np.where(np.arange(70) == 62, 0.4, 1)
    target = Series(steady(0) * dip, is_daily=True)
    for shape, found in ((dip, []), (1, [62])):
        common = common_movement([Series(steady(n) * shape, is_daily=True) for n in (1, 2, 3)])
        assert [run.first for run in target.departures(common, 56)] == found
