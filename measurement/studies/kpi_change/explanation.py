"""Runs the passes over a study's traffic, and measures whether its periods can be compared."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from measurement.checks.suites import judge_directly
from measurement.clock import day_number
from measurement.stats.intervals import Looks
from measurement.stats.moments import Floats
from measurement.studies.common.findings import ALL, DESIGN, Diagnostic, Estimate
from measurement.studies.kpi_change.model import Rates
from measurement.studies.kpi_change.parts import (
    SUPPLY,
    TOTAL,
    UNEXPLAINED,
    Span,
    Split,
    day_to_day,
)
from measurement.studies.kpi_change.passes import Days, Layout, Reading, read_days, read_reference
from measurement.studies.kpi_change.spec import Spec

METHOD, WEIGHTS = "reweighted", "weights"
_DAYS_FOR_A_BACKTEST = 8
# Sums over some days' rows, by a function of each batch.
type Read = Callable[[list[date], Callable[[pa.Table], Any]], Any]

diagnostic = partial(Diagnostic, suite="kpi_change")


@dataclass(frozen=True)
class Explanation:
    spec: Spec
    rates: Rates
    before: Days
    after: Days
    weights: Floats
    split: Split

    @classmethod
    def of(cls, spec: Spec, as_of: date, layout: Layout, read: Read) -> Self | None:
        """None if all of the analysis period is new."""
        reference, analysis = spec.days(as_of)
        middle = len(reference) // 2
        halves = read(
            reference, partial(read_reference, layout, day_number(reference[middle]), None)
        )
        rates = Rates(layout, halves.earlier + halves.later, len(reference))
        earlier = Rates(layout, halves.earlier, middle)
        backtest = (earlier if earlier.volume else rates).by_supply

        def by_day(days: list[date], weights: Floats, residual_of: list[int]) -> Days:
            predictors = np.column_stack([rates.by_supply, rates.by_all, backtest, rates.parts])
            numbers = [day_number(day) for day in days]
            reading = Reading(numbers, predictors, rates.shares <= 0, weights, residual_of)
            found: Days = read(days, partial(read_days, layout, reading))
            return found

        after = by_day(analysis, np.empty((layout.width, 0)), [])
        if not (known := after.known[:, 0].sum()):
            return None
        weights = rates.weights(after.flags[:, 0] / known)
        if len(spec.groups) > 1:
            tilted = read(
                reference, partial(read_reference, layout, 0, rates.supply_terms(weights))
            )
            rates = replace(rates, reweighted=Rates(layout, tilted.later, len(reference)))
            after = by_day(analysis, np.empty((layout.width, 0)), [])
        is_later = [int(feature.group != SUPPLY) for feature in layout.features]
        before = by_day(reference, weights, [*is_later, 0])
        present = before.known[:, 0] > 0
        errors = before.errors[present] * present.sum() / rates.volume
        old, *new = after.novelty.sum(0)[0] / known
        if old < 0.01:
            # With no old traffic to compare, a new level is judged against the reference itself.
            residuals = before.novelty[present, 1, 0] * present.sum() / rates.volume
            errors[:, is_later.count(0) : -1] -= np.outer(residuals, new)
        fitting = np.column_stack([errors, np.zeros(len(errors)), -errors.sum(1)])
        spans = Span.of(layout, before, reference), Span.of(layout, after, analysis)
        split = Split(layout, *spans, fitting, Looks(1 - spec.confidence), spec.rolling is not None)
        return cls(spec, rates, before, after, weights, split)

    @cached_property
    def new_share(self) -> float:
        return float(max(1 - self.after.known[:, 0].sum() / self.after.totals[:, 0].sum(), 0))

    @cached_property
    def shares(self) -> Floats:
        return np.asarray(self.after.flags[:, 0] / self.after.known[:, 0].sum())

    @cached_property
    def supply_weights(self) -> Floats:
        return self.rates.supply_terms(self.weights)

    def overlap_checks(self) -> Iterator[Diagnostic]:
        rates, moved = self.rates, self.rates.gram @ self.supply_weights
        yield new_segments(self.new_share)
        gaps = [
            np.abs(self.shares - rates.shares - moved)[at].sum() / 2 for at in rates.supply_blocks
        ]
        yield diagnostic(
            check="balance",
            observed=float(max(gaps)),
            assumption=WEIGHTS,
            detail=f"No weights give the reference the new mix of "
            f"{rates.layout.features[int(np.argmax(gaps))].name}: it comes in combinations that "
            "the reference never had. Choose a closer reference, or fewer features.",
        )
        share = 1 / (1 + self.supply_weights @ moved)
        yield diagnostic(
            check="effective_share",
            observed=float(share),
            assumption=WEIGHTS,
            detail=f"Once reweighted, only {share:.2%} of the reference's volume counts. Choose a "
            "closer reference, or fewer features.",
        )

    @cached_property
    def is_sound(self) -> bool:
        return all(verdict.passed for verdict in judge_directly(self.overlap_checks()))

    def backtest(self) -> Iterator[Diagnostic]:
        """The reference's second half, explained from its first, should leave nothing."""
        days, known = self.split.reference.days, self.before.known
        if len(days) < _DAYS_FOR_A_BACKTEST or len(days) < len(known) or self.spec.rolling:
            return
        left, middle = (known[:, 1] - known[:, 4]) / known[:, 0], len(days) // 2
        halves = [(left[:middle], days[:middle]), (left[middle:], days[middle:])]
        spreads = day_to_day(halves, len(days) % 14 == 0, (middle, len(days) - middle))
        error = float(np.sqrt(sum(variance for variance, _ in spreads)))
        gap, split = float(left[middle:].mean() - left[:middle].mean()), self.split
        # A drift matters once it is a fair part of what is said to be unexplained.
        harmless = 0.1 * abs(
            (split.analysis.levels - split.reference.levels) @ split.choose(UNEXPLAINED)
        )
        excess = max(float(abs(gap) - harmless - 1e-6 * abs(split.reference.levels.sum())), 0)
        yield diagnostic(
            check="backtest",
            observed=Looks().p_value(
                excess / (error or 1e-300), max(sum(f for _, f in spreads), 1)
            ),
            assumption="steady reference",
            detail=f"Within the reference itself the KPI moved by {gap:+.3g} that supply does not "
            "explain, so the intervals may be too narrow. Choose a steadier reference.",
        )


def blank_rows(spec: Spec, **fields: Any) -> list[Estimate]:
    estimands = [TOTAL, SUPPLY, UNEXPLAINED, *list(spec.groups)[1:]]
    like = Estimate(metric=spec.kpi, treatment=ALL, estimand=TOTAL, method=METHOD, **fields)
    return [
        replace(like, estimand=name, rests_on=(WEIGHTS,) * (name != TOTAL)) for name in estimands
    ]


def new_segments(share: float) -> Diagnostic:
    return diagnostic(
        check="overlap",
        observed=share,
        assumption=WEIGHTS if share < 1 else DESIGN,
        detail=f"{share:.0%} of the volume has a value of a supply feature that the reference "
        "never had, so there is too little overlap. Look for renamed values, or choose a closer "
        "reference.",
    )
