"""Tests of randomisation whose p-values stay valid however often they are read."""

from collections.abc import Sequence
from math import exp, sqrt

import numpy as np
from scipy import special

from measurement.stats.delta import Linear, TwoArms
from measurement.stats.intervals import Looks

# The alternative's weight in units: it expects faults of a few points in an arm's share.
_PRIOR_UNITS = 300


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


def no_difference_test(arms: TwoArms, difference: Linear, looks: Looks) -> tuple[float, float]:
    """The p-value, and the difference in standard deviations of one unit.

    It takes the larger of the pooled and the unpooled variance. With skewed data and an uneven
    split, either one alone is far too small in one tail.
    """
    sizes, variances = arms.sizes, arms.variances(difference)
    shares = sizes / sizes.sum()
    per_unit = float(shares @ (variances * sizes) + difference.value**2 * shares.prod())
    if per_unit == 0:
        return 1.0, 0.0
    variance = max(per_unit * float((1 / sizes).sum()), float(variances.sum()))
    return looks.p_value(difference.value / sqrt(variance)), difference.value / sqrt(per_unit)
