"""The checks of importance weights, and a bounded value as the columns of the results."""

from functools import partial

from measurement.stats.importance import Bounded, Value
from measurement.stats.intervals import Looks
from measurement.studies.common.findings import Diagnostic, Numbers

VALUE, WEIGHTS = "value", "weights"
PREFERENCE = {"ips": None, "clipped": None, "snips": 0, "replay": 1}
# The weights' mean may be so far from 1 before it matters.
_HARMLESS = 0.05

diagnostic = partial(Diagnostic, suite="auction_tuning")


def beyond(gap: Value, harmless: float, freedom: float) -> float:
    return Looks().p_value_beyond(gap.estimate, gap.error, harmless, freedom)


def mean_weight(mean: Value, freedom: float, advice: str, tests: int = 1) -> Diagnostic:
    p_value = beyond(Value(mean.estimate - 1, mean.pulls), _HARMLESS, freedom)
    return diagnostic(
        check="weights_average_one",
        observed=min(p_value * tests, 1),
        assumption=WEIGHTS,
        detail=f"The importance weights average {mean.estimate:.3g}, not 1. {advice}",
    )


def effective_size(size: float) -> Diagnostic:
    return diagnostic(
        check="effective_sample_size",
        observed=size,
        assumption=WEIGHTS,
        detail=f"Once weighted, the log counts as only {size:.0f} rows. Log more, or explore "
        "nearer to the target.",
    )


def explored(share: float, assumption: str = WEIGHTS) -> Diagnostic:
    return diagnostic(
        check="explored",
        observed=share,
        assumption=assumption,
        detail=f"The target is outside what was explored: {share:.0%} of its choices were all but "
        "never made.",
    )


def numbers_of(found: Bounded, critical: float) -> Numbers:
    """A value is a level, so it has no p-value."""
    lower, upper = found.interval(critical) if found.value.error else (None, None)
    return Numbers(
        estimate=found.value.estimate, std_error=found.value.error, ci_lower=lower, ci_upper=upper
    )
