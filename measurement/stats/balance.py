"""Tests of randomisation whose p-values stay valid however often they are read."""

from math import exp, log, sqrt

import numpy as np
from scipy import special

from measurement.stats.delta import Linear, TwoArms
from measurement.stats.intervals import Looks, daily_and_last
from measurement.stats.moments import Floats

# The alternative's weight in units: it expects faults of a few points in an arm's share.
_PRIOR_UNITS = 300
_PERIODS_AT_FAULT = 0.03
_ANY_SIZE = {50: 1 / 3, 2_000: 1 / 3, 100_000: 1 / 3}


def _log_evidence(counts: Floats, weights: Floats) -> Floats:
    """For each row of counts, the Dirichlet-multinomial Bayes factor against its planned split."""
    planned = weights / weights.sum(1, keepdims=True)
    # A second, flat prior catches gross faults in small samples.
    priors = (_PRIOR_UNITS * planned, np.ones(planned.shape))
    evidence = [
        (special.gammaln(prior + counts) - special.gammaln(prior)).sum(1)
        + special.gammaln(prior.sum(1))
        - special.gammaln(prior.sum(1) + counts.sum(1))
        for prior in priors
    ]
    mixed = special.logsumexp(evidence, axis=0, b=[[0.8], [0.2]])
    return np.asarray(mixed - (counts * np.log(planned)).sum(1))


def sample_ratio_p_value(counts: Floats, weights: Floats) -> tuple[float, int]:
    """With a row for each period, of which any may be at fault. Also gives the worst of them."""
    evidence, doubt = _log_evidence(counts, weights), 1 if len(counts) == 1 else _PERIODS_AT_FAULT
    total = evidence if doubt == 1 else np.logaddexp(log(1 - doubt), log(doubt) + evidence)
    return exp(min(0.0, -float(total.sum()))), int(evidence.argmax())


def final_ratio_p_value(counts: Floats, weights: Floats) -> float:
    """Exact for each arm against the rest, and valid at one look only."""
    total, shares = counts.sum(), weights / weights.sum()
    # The chances of so few in an arm, and of so few outside it.
    few, chances = np.r_[counts, total - counts], np.r_[shares, 1 - shares]
    tails = special.bdtr(few.astype(int), int(total), chances)
    return float(min(tails.min() * (2 if len(counts) == 2 else len(tails)), 1))


def no_difference_test(arms: TwoArms, difference: Linear, *, is_final: bool) -> tuple[float, float]:
    """The p-value, and the difference in standard deviations of one unit."""
    sizes, pooled = arms.sizes, arms.pooled_variance(difference)
    # The variance when the arms are alike includes their difference.
    pooled += difference.value**2 / float(sizes.sum())
    if pooled == 0:
        return 1.0, 0.0
    # With skewed data and an uneven split, either variance alone is far too small in one tail.
    z = difference.value / sqrt(max(pooled, float(arms.variances(difference).sum())))
    daily = Looks.continual(0.05, float(sizes.sum()), _ANY_SIZE).p_value(z)
    p_value = daily_and_last(daily, Looks().p_value(z), is_final=is_final)
    return p_value, difference.value / sqrt(pooled / float((1 / sizes).sum()))
