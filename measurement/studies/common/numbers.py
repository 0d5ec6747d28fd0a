"""An estimate and its variance as the columns of the results."""

from dataclasses import replace
from math import inf, sqrt

from measurement.stats.intervals import Looks, ratio_interval
from measurement.studies.common.findings import Estimate, Numbers

# The assumption that costs are complete.
SPEND = "spend"


def with_interval(estimate: float, variance: float, looks: Looks, freedom: float = inf) -> Numbers:
    """Where nothing varies there is no interval."""
    estimate, error = float(estimate), sqrt(max(variance, 0))
    if not error:
        return Numbers(estimate=estimate, std_error=0.0)
    radius = looks.critical_value(freedom) * error
    return Numbers(
        estimate=estimate,
        std_error=error,
        ci_lower=estimate - radius,
        ci_upper=estimate + radius,
        p_value=looks.p_value(estimate / error, freedom),
    )


def with_lift(numbers: Numbers, baseline: float, variance: float, covariance: float) -> Numbers:
    """`variance` is the baseline's, and `covariance` that of the baseline with the estimate."""
    numbers = replace(numbers, baseline=float(baseline))
    if not baseline or numbers.estimate is None:
        return numbers
    numbers = replace(numbers, relative_lift=float(numbers.estimate / abs(baseline)))
    assert numbers.estimate is not None
    if not numbers.std_error or numbers.ci_upper is None:
        return numbers
    critical = (numbers.ci_upper - numbers.estimate) / numbers.std_error
    variances = numbers.std_error**2, variance
    signed = covariance if baseline > 0 else -covariance
    if ends := ratio_interval(numbers.estimate, abs(baseline), variances, signed, critical):
        return replace(numbers, relative_ci_lower=float(ends[0]), relative_ci_upper=float(ends[1]))
    return numbers


def scaled(numbers: Numbers, factor: float) -> Numbers:
    """In other units. The factor is taken as known."""
    names = ("estimate", "std_error", "ci_lower", "ci_upper", "baseline")
    cells = {k: v * float(factor) for k in names if (v := getattr(numbers, k)) is not None}
    found = replace(numbers, **cells)
    if factor > 0:
        return found
    error = found.std_error and abs(found.std_error)
    return replace(found, std_error=error, ci_lower=found.ci_upper, ci_upper=found.ci_lower)


def against_spend(total: Estimate, spend: float, *, is_money: bool) -> Estimate:
    """An incremental total of money as ROAS, or of conversions as the cost of each."""
    row = replace(total, estimand="roas" if is_money else "cost_per_incremental", spend=spend)
    own, blank = total.numbers, replace(row, status="blocked", numbers=Numbers())
    if not total.published:
        return row
    if spend <= 0:
        return replace(blank, reasons=("Nothing was spent.",))
    sizes = Numbers(p_value=own.p_value, n_treated=own.n_treated, n_control=own.n_control)
    if is_money:
        ends = {
            name: getattr(own, name) for name in ("estimate", "std_error", "ci_lower", "ci_upper")
        }
        return replace(row, numbers=scaled(replace(sizes, **ends), 1 / spend))
    if not own.estimate or not own.ci_upper or not own.ci_lower or own.ci_lower <= 0:
        return replace(blank, reasons=("There may be no gain at all, so its cost has no bound.",))
    numbers = replace(
        sizes,
        estimate=spend / own.estimate,
        std_error=spend * (own.std_error or 0) / own.estimate**2,
        ci_lower=spend / own.ci_upper,
        ci_upper=spend / own.ci_lower,
    )
    return replace(row, numbers=numbers)
