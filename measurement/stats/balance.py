"""Tests of randomisation whose p-values stay valid however often they are read."""

from collections.abc import Sequence
from math import exp, sqrt

import numpy as np
from scipy import special

from measurement.stats.delta import Linear, TwoArms
from measurement.stats.intervals import Looks

# The alternative's weight in units: it expects faults of a few points in an arm's share.
_PRIOR_UNITS = 300
_ANY_SIZE = {50: 1 / 3, 2_000: 1 / 3, 100_000: 1 / 3}


def sample_ratio_p_value(counts: Sequence[int], weights: Sequence[float]) -> float:
    """One over the Dirichlet-multinomial Bayes factor against the planned split."""
    seen = np.asarray(counts, dtype=float)
    planned = np.asarray(weights, dtype=float) / sum(weights)
    # A second, flat prior catches gross faults in small samples.
    priors = (_PRIOR_UNITS * planned, np.ones(len(seen)))
    evidence = [
        special.gammaln(prior + seen).sum()
        - special.gammaln(prior).sum()
        + special.gammaln(prior.sum())
        - special.gammaln(prior.sum() + seen.sum())
        for prior in priors
    ]
    log_factor = special.logsumexp(evidence, b=[0.8, 0.2]) - seen @ np.log(planned)
    return exp(min(0.0, -float(log_factor)))


def no_difference_test(arms: TwoArms, difference: Linear, *, is_final: bool) -> tuple[float, float]:
    """The p-value, and the difference in standard deviations of one unit.

    Half of the error rate goes on the daily looks, and half on a sharper one at the end.
    """
    sizes, pooled = arms.sizes, arms.pooled_variance(difference)
    # The variance when the arms are alike includes their difference.
    pooled += difference.value**2 / float(sizes.sum())
    if pooled == 0:
        return 1.0, 0.0
    # With skewed data and an uneven split, either variance alone is far too small in one tail.
    z = difference.value / sqrt(max(pooled, float(arms.variances(difference).sum())))
    p_value = Looks.continual(0.05, float(sizes.sum()), _ANY_SIZE).p_value(z)
    if is_final:
        p_value = min(p_value, Looks().p_value(z))
    return min(2 * p_value, 1.0), difference.value / sqrt(pooled / float((1 / sizes).sum()))
