"""The experiment's methods, each with the assumptions that it rests on."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import sqrt

import numpy as np

from measurement.stats.adjustment import Adjustment
from measurement.stats.delta import CONTROL
from measurement.stats.intervals import Looks
from measurement.stats.moments import PLENTY, Floats
from measurement.studies.common.findings import ALL, Estimate, Numbers
from measurement.studies.common.numbers import with_interval, with_lift
from measurement.studies.experiment.comparison import Comparison, Sample
from measurement.studies.experiment.design import Level
from measurement.studies.experiment.inputs import Inputs

# Assumptions: the treatment does not move the covariates, who or what triggers, the untriggered
# complement, or a ratio's denominator.
COVARIATES, TRIGGER, COMPLEMENT, DENOMINATOR = "covariates", "trigger", "complement", "denominator"

OVERALL = "overall"
PREFERENCE = {"unadjusted": 0, "cuped": 1, "dilution": None, "trigger_vr": 2, "diluted_vr": 3}
FEW_UNITS, FEW_ACTIVE_UNITS, FEW_CLUSTERS = 30, 10, 10
RARE = 5
# Beyond this skewness of a difference, Welch's 95% interval covers less than about 94%.
SKEWED = 0.25
_IN_JUMPS = (
    "Many values near the quantile are equal, so it moves in jumps. The interval allows for a "
    "whole jump, and uses no covariates."
)


@dataclass(frozen=True)
class Method:
    """The effect is Δ`response` × the pooled `rate`, less θ · Δ`covariates`."""

    estimand: str
    name: str
    sample: Sample
    metric: Level
    response: Level
    rate: Level | None = None
    covariates: dict[str, Level] = field(default_factory=dict)
    rests_on: tuple[str, ...] = ()
    # Fewer units inform a triggered method than the sample holds.
    informed_by: Floats | None = None
    # What varies once the covariates have taken the rest, if not the whole response.
    signal: Level | None = None


@dataclass(frozen=True)
class Noise:
    """What an interval was made from, so that it can be made again at another level."""

    variance: float
    freedom: float
    looks: Looks
    baseline_variance: float
    covariance: float


@dataclass(frozen=True, kw_only=True)
class Effect(Estimate):
    noise: Noise | None = None

    def at_level(self, alpha: float) -> Numbers:
        noise, own = self.noise, self.numbers
        assert noise is not None
        looks = replace(noise.looks, alpha=alpha)
        numbers = with_interval(own.estimate or 0, noise.variance, looks, noise.freedom)
        return with_lift(numbers, own.baseline or 0, noise.baseline_variance, noise.covariance)


def segment_assumption(attribute: str) -> str:
    return f"segments by {attribute}"


def one_estimate(comparison: Comparison, inputs: Inputs, name: str) -> Effect:
    method = next(each for each in _methods(comparison) if each.name == name)
    return _apply(method, comparison, inputs, inputs.looks(comparison.everyone))


def estimate(inputs: Inputs) -> list[Effect]:
    rows = []
    for comparison in inputs.comparisons(with_segments=True):
        looks, segment = inputs.looks(comparison.everyone), comparison.segment
        own = (segment_assumption(inputs.attributes[segment]),) if segment != ALL else ()
        plain_error: dict[str, float | None] = {}
        for method in _methods(comparison):
            row = _apply(replace(method, rests_on=method.rests_on + own), comparison, inputs, looks)
            reference = plain_error.setdefault(method.estimand, row.numbers.std_error)
            rows.append(_against_unadjusted(row, reference))
    return rows


def _methods(comparison: Comparison) -> Iterator[Method]:
    design, trigger = comparison.design, comparison.design.trigger
    adjusted = (COVARIATES,) if design.covariates else ()

    def with_and_without_cuped(plain: Method) -> Iterator[Method]:
        yield plain
        if adjusted:
            rests_on = plain.rests_on + adjusted
            yield replace(plain, name="cuped", covariates=design.covariates, rests_on=rests_on)

    overall = Method(OVERALL, "unadjusted", comparison.everyone, design.response, design.response)
    yield from with_and_without_cuped(overall)
    if not trigger:
        return
    reached = replace(
        overall,
        rests_on=(TRIGGER, COMPLEMENT),
        informed_by=comparison.triggered.arms.sizes,
        signal=trigger.reachable,
    )
    diluted = (*reached.rests_on, DENOMINATOR)
    joined = {"untriggered": trigger.untriggered} | trigger.rates | design.covariates
    # A quantile is not a sum of a triggered part and the rest.
    is_sum = not design.response.is_quantile
    if is_sum:
        yield replace(
            reached, name="dilution", response=trigger.formula, rate=trigger.rate, rests_on=diluted
        )
    reached = replace(reached, covariates=joined)
    yield replace(reached, name="trigger_vr", rests_on=reached.rests_on + adjusted)
    if is_sum:
        yield replace(
            reached, name="diluted_vr", response=trigger.reachable, rests_on=diluted + adjusted
        )
    inside = trigger.on_triggered
    yield from with_and_without_cuped(
        Method("triggered", "unadjusted", comparison.triggered, inside, inside, rests_on=(TRIGGER,))
    )


def _apply(method: Method, comparison: Comparison, inputs: Inputs, looks: Looks) -> Effect:
    sample = method.sample
    row = Effect(
        metric=comparison.design.metric,
        treatment=comparison.treatment,
        segment=comparison.segment,
        estimand=method.estimand,
        method=method.name,
        interval_kind=looks.interval_kind,
        reasons=comparison.design.notes,
        rests_on=method.rests_on,
        preference=PREFERENCE[method.name],
    )

    def too_few(reason: str) -> Effect:
        return replace(row, status="immature", reasons=(reason,))

    if comparison.everyone.arms.sizes.min() < 2:
        return too_few(inputs.waiting_for)
    if TRIGGER in method.rests_on and comparison.triggered.arms.sizes.min() < 2:
        return too_few("Fewer than two units have triggered in an arm.")
    unread = "Fewer than two units in an arm have a value for the metric."
    if not (sample.defines(method.metric) and sample.defines(method.response)):
        return too_few(unread)
    support = sample.support(method.response)
    if method.informed_by is not None:
        support = np.minimum(support, method.informed_by)
    if support.min() < 2 - 1e-9:
        return too_few(unread)
    if method.metric.is_quantile and sample.active(method.metric).min() < 3:
        return too_few("An arm has fewer than three values beyond the quantile.")
    notes = []
    if (jumps := sample.variance_in_jumps(method.metric, looks.critical_value())) is not None:
        method = replace(method, covariates={})
        notes.append(_IN_JUMPS)
    if left_out := sum(each.left_out for each in sample.sides):
        notes.append(f"{left_out:,.0f} units are left out, in a stage where an arm has under two.")

    effect = sample.difference(method.response)
    if method.rate:
        effect *= sample.level(method.rate, None)
    rare = _rare_covariates(method)
    differences = sample.differences({k: v for k, v in method.covariates.items() if k not in rare})
    adjustment = Adjustment.fit(sample.arms, differences, control_only=inputs.control_theta)
    effect -= adjustment.correction(effect)
    inflation, sizes = sample.inflation(method.response), sample.arms.sizes
    effect = replace(effect, gradient=effect.gradient * np.sqrt(inflation)[:, None])
    if not (noise := adjustment.variance_and_freedom(effect, support)):
        return too_few(f"There are too few units to fit {len(adjustment.differences)} covariates.")

    # What both arms together would have shown under control.
    treated_share = float(sizes[1] / sizes.sum())
    imbalance = adjustment.correction(sample.difference(method.metric))
    baseline = sample.level(method.metric, CONTROL) + imbalance * treated_share
    n_control, n_treated = map(int, sample.units(method.metric))
    variance, freedom = noise
    variance = plain = variance if jumps is None else jumps
    signal = method.signal or method.response
    notes += _dropped(method, adjustment, rare)
    pooled = sample.pooled_variance(effect)
    if pooled > variance and _may_understate_variance(method, signal, adjustment):
        # Halfway covers best in simulation, unless the small arm has missed the tail altogether.
        # A ramp's smallest stage often has.
        is_halfway = variance > pooled / 5 and not sample.sides[CONTROL].borrowed
        variance = sqrt(variance * pooled) if is_halfway else pooled
        notes.append("The smaller arm may lack extreme units, so the interval pools the arms.")
    joint = sample.arms.covariances([effect, baseline]).sum(axis=0)
    spread = Noise(variance, freedom, looks, float(joint[1, 1]), float(joint[0, 1]))
    numbers = with_interval(effect.value, variance, looks, freedom)
    numbers = with_lift(numbers, baseline.value, spread.baseline_variance, spread.covariance)
    variances = sample.arms.variances(effect) if jumps is None else np.full(2, jumps)
    warnings = tuple(_warnings(sample, support, sample.active(signal), variances))
    return replace(
        row,
        numbers=replace(numbers, std_error=sqrt(plain), n_treated=n_treated, n_control=n_control),
        noise=spread if variance else None,
        status="warning" if warnings else "ok",
        reasons=(*warnings, *notes, *row.reasons),
    )


def _may_understate_variance(method: Method, signal: Level, adjustment: Adjustment) -> bool:
    """At an uneven split, the small arm can miss a long tail, or θ can fit its few odd units."""
    sample, dropped = method.sample, adjustment.constant + adjustment.redundant
    if not sample.design.uneven_split:
        return False
    fitted = (level for name, level in method.covariates.items() if name not in dropped)
    thin = any(sample.active(level).min() < FEW_ACTIVE_UNITS for level in fitted)
    is_ramped = sample.sides[CONTROL].borrowed is not None
    return thin or is_ramped or abs(sample.skewness(signal)) > SKEWED


def _rare_covariates(method: Method) -> list[str]:
    """θ would fit their few units exactly, and so hide how much such units vary."""
    sample = method.sample
    if sample.arms.sizes.min() < PLENTY:
        return []
    counts = {
        name: sample.active(level)
        for name, level in sample.design.covariates.items()
        if name in method.covariates
    }
    return [name for name, active in counts.items() if active.any() and active.min() < RARE]


def _warnings(sample: Sample, support: Floats, active: Floats, variances: Floats) -> Iterator[str]:
    if sample.design.member and support.min() < FEW_CLUSTERS:
        worth = f"an arm's are worth {support.min():.0f} equal ones"
        yield f"Few clusters: {worth}, so the interval is approximate."
    elif not sample.design.member and support.min() < FEW_UNITS:
        yield f"Small sample: an arm has {support.min():.0f} units, so the interval is approximate."
    elif active.min() < FEW_ACTIVE_UNITS:
        yield (
            f"Rare outcome: only {active.min():.0f} units of an arm differ from the rest, "
            "so the interval is approximate."
        )
    if not variances.any():
        yield "Nothing varies between units, so there is no interval or p-value."
    elif (
        not variances.all() and min(support.min() - FEW_UNITS, active.min() - FEW_ACTIVE_UNITS) >= 0
    ):
        yield "Nothing varies between the units of one arm, so the interval may be too narrow."


def _dropped(method: Method, adjustment: Adjustment, rare: list[str]) -> Iterator[str]:
    empty = [name for name, level in method.covariates.items() if not method.sample.defines(level)]
    if constant := empty + adjustment.constant:
        yield f"Dropped covariates that are empty or constant: {', '.join(constant)}."
    if rare:
        yield f"Dropped covariates that mark under {RARE} units of an arm: {', '.join(rare)}."
    if adjustment.redundant:
        yield f"Dropped redundant covariates: {', '.join(adjustment.redundant)}."
    if method.covariates and not adjustment.differences and method.response == method.metric:
        yield "No covariate is left, so this is the unadjusted result."


def _against_unadjusted(row: Effect, plain_error: float | None) -> Effect:
    numbers = row.numbers
    if not plain_error or numbers.std_error is None:
        return row
    reach_only = COMPLEMENT in row.rests_on
    if reach_only and not numbers.std_error and abs(numbers.estimate or 0) < 1e-9 * plain_error:
        reason = "The trigger fixes this metric, so the method would assume its own answer."
        return replace(row, numbers=Numbers(), status="immature", reasons=(reason,))
    reduction = 1 - (numbers.std_error / plain_error) ** 2
    return replace(row, numbers=replace(numbers, variance_reduction=reduction))
