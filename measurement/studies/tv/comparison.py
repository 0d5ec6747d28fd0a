"""Compares exposed units with weighted controls."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from measurement.stats.intervals import Looks
from measurement.stats.moments import Floats
from measurement.stats.weighting import (
    Calibration,
    Effect,
    Groups,
    Logit,
    balancing_weights,
    e_value,
    effective_size,
    weighted_difference,
)
from measurement.studies.common.findings import ALL, Diagnostic, Estimate, Numbers
from measurement.studies.common.numbers import with_interval, with_lift
from measurement.studies.tv.fairness import (
    FEWEST_CONTROLS,
    NO_CONFOUNDING,
    WEIGHTS,
    placebo_check,
    weight_checks,
)

EFFECT, HEADLINE = "effect_on_exposed", "calibrated"
METHODS = ("naive", "ipw", HEADLINE)
_BALANCED = 0.1
_CONTROLS_PER_COLUMN = 5
Columns = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Sample:
    """Exposed units and controls, one row each."""

    is_exposed: NDArray[np.bool_]
    outcomes: Columns
    # What the weights balance.
    covariates: Columns
    # Each unit's known chance of exposure. Without it, `ipw` fits a logit.
    propensity: Floats | None = None
    # By metric: outcomes from before exposure that the weights do not see.
    placebos: Columns = field(default_factory=dict)
    # Each exposed unit's share in each segment, and what else the regression needs to tell the
    # segments' audiences apart.
    segments: Mapping[str, Floats] = field(default_factory=dict)
    audiences: Columns = field(default_factory=dict)


@dataclass(frozen=True)
class Comparison:
    estimates: list[Estimate]
    diagnostics: list[Diagnostic]
    balance: pa.Table
    # The controls', by method.
    weights: dict[str, Floats]


def blank_estimates(metrics: list[str], treatment: str, **fields: Any) -> list[Estimate]:
    return [
        replace(_row(metric, treatment, method, Numbers()), **fields)
        for metric in metrics
        for method in METHODS
    ]


def compare(sample: Sample, treatment: str, looks: Looks) -> Comparison:
    exposed, balanced = sample.is_exposed, len(sample.covariates) + 1
    extras = [*sample.audiences.values(), *sample.placebos.values()]
    design = Groups.design([*sample.covariates.values(), *extras], exposed)
    logit = Logit.fit(design.first(balanced))
    weights = {"naive": np.ones(len(design.controls)), "ipw": logit.odds}
    notes: dict[str, list[str]] = {method: [] for method in METHODS}
    if sample.propensity is not None:
        weights["ipw"] = _odds(sample.propensity[~exposed], notes["ipw"])
    weights[HEADLINE] = balancing_weights(design.first(balanced))
    gaps = {
        method: -(own @ design.controls[:, 1:balanced]) / own.sum()
        for method, own in weights.items()
        if own.any()
    }
    segments, audiences = sample.segments, len(sample.audiences)
    if effective_size(weights[HEADLINE]) < _CONTROLS_PER_COLUMN * design.treated.shape[1]:
        if segments:
            notes[HEADLINE].append("There are too few controls for any breakdown.")
        columns = [*sample.covariates.values(), *sample.placebos.values()]
        design, segments, audiences = Groups.design(columns, exposed), {}, 0

    outcomes = _Outcomes(sample.outcomes, exposed, looks)
    calibration = Calibration.fit(design, outcomes.centred, weights[HEADLINE])
    shares: dict[str, Floats | None] = {ALL: None, **segments}
    effects = {(HEADLINE, name): calibration.effect(share) for name, share in shares.items()}
    effects["naive", ALL] = weighted_difference(outcomes.centred, weights["naive"])
    if "ipw" in gaps:
        fitted = logit if sample.propensity is None else None
        effects["ipw", ALL] = weighted_difference(outcomes.centred, weights["ipw"], fitted)
    names = list(sample.covariates)
    doubts = {
        method: list(_doubts(method, names, gaps.get(method), own))
        for method, own in weights.items()
    }

    rows = {}
    for (method, segment), effect in effects.items():
        share = shares[segment]
        seen = int(exposed.sum() if share is None else np.count_nonzero(share))
        for metric, numbers in outcomes.numbers(effect).items():
            numbers = replace(numbers, n_treated=seen, n_control=len(design.controls))
            row = _row(metric, treatment, method, numbers, segment)
            rows[metric, method, segment] = _noted(row, effect, doubts[method], notes[method])
    found = list(weight_checks(names, gaps[HEADLINE], weights[HEADLINE], logit))
    if sample.placebos:
        earlier = _Outcomes(sample.placebos, exposed, looks)
        unseen = Calibration.fit(
            design.first(balanced + audiences), earlier.centred, weights[HEADLINE]
        )
        for segment, share in shares.items():
            effect = unseen.effect(share)
            found += [
                placebo_check(numbers, freedom, row)
                for (metric, numbers), freedom in zip(
                    earlier.numbers(effect).items(), effect.freedom, strict=True
                )
                if (row := rows[metric, HEADLINE, segment]).published
            ]
    estimates = list(rows.values())
    if "ipw" not in gaps:
        reasons = ("No control has a propensity above 0 and below 1, so none has a weight.",)
        blanks = blank_estimates(
            list(sample.outcomes), treatment, status="blocked", reasons=reasons
        )
        estimates += [row for row in blanks if row.method == "ipw"]
    balance = pa.table(
        {
            "method": pa.array([method for method in gaps for _ in names], pa.string()),
            "covariate": pa.array(names * len(gaps), pa.string()),
            "standardised_difference": np.concatenate(list(gaps.values())),
        }
    )
    return Comparison(estimates, found, balance, weights)


class _Outcomes:
    def __init__(self, columns: Columns, exposed: NDArray[np.bool_], looks: Looks) -> None:
        values = np.column_stack(list(columns.values())).astype(float, copy=False)
        # So that an outcome that never varies has an effect of exactly zero.
        self._origin = values[0].copy()
        self._names, self._looks = list(columns), looks
        self.centred = Groups.split(values - self._origin, exposed)

    def numbers(self, effect: Effect) -> dict[str, Numbers]:
        return {
            name: with_lift(
                with_interval(
                    effect.estimate[n], effect.variance[n], self._looks, effect.freedom[n]
                ),
                effect.baseline[n] + self._origin[n],
                effect.baseline_variance[n],
                effect.covariance[n],
            )
            for n, name in enumerate(self._names)
        }


def _odds(propensity: Floats, notes: list[str]) -> Floats:
    certain = propensity > 1 - 1e-9
    if certain.any():
        notes.append(
            f"Controls with a propensity of 1 are trimmed: {certain.sum():,}, or "
            f"{certain.mean():.2%} of them."
        )
    return np.divide(propensity, 1 - propensity, out=np.zeros(len(propensity)), where=~certain)


def _row(
    metric: str, treatment: str, method: str, numbers: Numbers, segment: str = ALL
) -> Estimate:
    assumptions = {"naive": (), "ipw": (NO_CONFOUNDING,), HEADLINE: (WEIGHTS, NO_CONFOUNDING)}
    return Estimate(
        metric=metric,
        treatment=treatment,
        segment=segment,
        estimand=EFFECT,
        method=method,
        numbers=numbers,
        interval_kind="fixed",
        rests_on=(*assumptions[method], *([segment] if segment != ALL else [])),
        preference=0 if method == HEADLINE else None,
    )


def _doubts(method: str, names: list[str], gaps: Floats | None, weights: Floats) -> Iterator[str]:
    """For the methods that are never the headline, and so have no checks of their own."""
    if method == "naive":
        yield "For contrast only: it ignores how the exposed differ from the rest."
    elif method == "ipw" and gaps is not None:
        if names and np.abs(gaps).max() > _BALANCED:
            worst = int(np.abs(gaps).argmax())
            yield (
                f"Its weights leave {names[worst]} out of balance by {gaps[worst]:+.2f} standard "
                "deviations, so it may be biased."
            )
        if effective_size(weights) < FEWEST_CONTROLS:
            yield "It rests on very few controls."


def _noted(row: Estimate, effect: Effect, doubts: list[str], notes: list[str]) -> Estimate:
    size = effect.effective_controls
    if row.segment != ALL and min(size, row.numbers.n_treated or 0) < FEWEST_CONTROLS:
        reason = "Too few households saw this segment, or too few controls resemble them."
        return replace(row, status="blocked", numbers=Numbers(), reasons=(reason,))
    if (row.numbers.n_treated or 0) < FEWEST_CONTROLS:
        doubts = [*doubts, f"Fewer than {FEWEST_CONTROLS} are exposed, so the interval is rough."]
    if row.method == "ipw":
        notes = [*notes, f"Its controls count as {size:,.0f} equal ones."]
    strength = sensitivity(row.numbers) if (row.method, row.segment) == (HEADLINE, ALL) else None
    if strength and strength[1] > 1:
        erasure = "To erase it, a hidden confounder must raise both exposure and the outcome"
        notes = [*notes, f"{erasure} {strength[0]:.2f}-fold."]
    return replace(row, status="warning" if doubts else "ok", reasons=(*doubts, *notes))


def sensitivity(numbers: Numbers) -> tuple[float, float] | None:
    """The E-values of the lift and of its interval's nearer end. None unless both means are > 0."""
    lift, ends = numbers.relative_lift, (numbers.relative_ci_lower, numbers.relative_ci_upper)
    if lift is None or lift <= -1 or (numbers.baseline or 0) <= 0:
        return None
    nearer = ends[0] if lift > 0 else ends[1]
    return e_value(1 + lift), e_value(1 + nearer) if nearer and nearer * lift > 0 else 1.0
