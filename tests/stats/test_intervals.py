import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from measurement.stats import balance
from measurement.stats.intervals import Looks, ratio_interval


def sample_ratio_p_value(counts, weights):
    return balance.sample_ratio_p_value(np.array([counts], float), np.array([weights], float))[0]


@given(st.floats(0.001, 0.5), st.none() | st.floats(4, 1e9), st.floats(1, 1e6))
def test_the_p_value_at_the_critical_value_is_alpha(alpha, units, freedom):
    looks = Looks.continual(alpha, units, {200: 0.1, 20_000: 0.9}) if units else Looks(alpha)
    assert looks.p_value(looks.critical_value(freedom), freedom) == pytest.approx(alpha, rel=1e-6)


def test_the_sequential_p_value_is_one_over_the_mixture_likelihood_ratio():
    def weighted_ratio(mean):
        return np.exp(3.5 * mean - mean**2 / 2) * stats.norm.pdf(mean, scale=np.sqrt(8.2 * 2))

    ratio, _ = integrate.quad(weighted_ratio, -40, 40)
    assert Looks.continual(0.05, 200, {100: 1}).p_value(3.5) == pytest.approx(1 / ratio)


@pytest.mark.parametrize("daily_units", [10, 2000, 200_000])
def test_a_year_of_daily_looks_stays_within_alpha(daily_units):
    days = np.arange(1, 366)
    z = np.random.default_rng(0).normal(size=(4000, 365)).cumsum(axis=1) / np.sqrt(days)
    bounds = [
        Looks.continual(0.05, daily_units * day, {200: 0.1, 20_000: 0.9}).critical_value()
        for day in days
    ]
    assert 0.002 < (np.abs(z) > bounds).any(axis=1).mean() <= 0.05


def test_the_ends_of_a_ratio_interval_are_just_rejected():
    for end in ratio_interval(2, 10, (0.5, 1.5), -0.4, 1.96):
        assert abs(2 - 10 * end) / np.sqrt(0.5 + 0.8 * end + 1.5 * end**2) == pytest.approx(1.96)
    assert ratio_interval(2, 1, (0.5, 1.5), 0, 1.96) is None


def test_the_sample_ratio_matches_beta_binomial_likelihoods():
    mixture = 0.8 * stats.betabinom.pmf(1100, 10_000, 30, 270) + 0.2 / 10_001
    expected = stats.binom.pmf(1100, 10_000, 0.1) / mixture
    assert sample_ratio_p_value([1100, 8900], [1, 9]) == pytest.approx(expected)


def test_a_fair_split_rarely_alarms_and_an_unfair_one_does():
    rng = np.random.default_rng(0)
    lives = rng.multinomial(500, [0.2, 0.3, 0.5], (300, 28)).cumsum(axis=1)
    alarms = [min(sample_ratio_p_value(day, [2, 3, 5]) for day in life) < 0.004 for life in lives]
    assert np.mean(alarms) <= 0.01
    assert sample_ratio_p_value([51_000, 49_000], [1, 1]) < 0.004


@pytest.mark.parametrize(("counts", "weights"), [([5100, 4900], [1, 1]), ([3, 97], [1, 9])])
def test_the_last_look_at_the_sample_ratio_is_the_exact_binomial_test(counts, weights):
    total, share = sum(counts), weights[0] / sum(weights)
    tails = (stats.binomtest(counts[0], total, share, side).pvalue for side in ("less", "greater"))
    found = balance.final_ratio_p_value(np.array(counts, float), np.array(weights, float))
    assert found == pytest.approx(2 * min(tails))


def test_the_last_look_has_its_size_with_several_arms():
    weights = np.array([0.7, 0.2, 0.1])
    draws = np.random.default_rng(0).multinomial(3000, weights, 4000)
    assert 0.02 < np.mean([balance.final_ratio_p_value(n, weights) < 0.05 for n in draws]) < 0.055
