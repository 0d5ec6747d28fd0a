"""Shares each conversion among the impressions that came before it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import optimize

from measurement.stats.linear import inverse
from measurement.stats.moments import Floats, Sums
from measurement.studies.incrementality.design import Design
from measurement.studies.incrementality.model import Model
from measurement.studies.incrementality.timeline import Timeline

# The least that the baseline may be, as a share of the average rate.
_FLOOR = 0.1
# How far the baseline may be scaled, either way, to calibrate the prediction.
_MOST_SCALING = 20


@dataclass(frozen=True)
class Rule:
    """An impression's value comes from its features, and arrives by one mix of the kernels."""

    number: int
    values: list[float]
    mix: list[float]
    # The conversion rate without ads, from a timeline's baseline terms.
    baseline: list[float]
    floor: float
    scaling: float = 1.0

    @classmethod
    def of(cls, model: Model) -> Self:
        design, width = model.design, model.width
        by_kernel = model.fit.coefficients.reshape(len(design.kernel_hours), -1)
        # Neighbouring kernels trade noise, and a negative one would make credit swing with age.
        parts = by_kernel @ model.impressions[1][0]
        mix = (parts * np.sign(parts.sum())).clip(0) if parts.sum() else np.ones(len(parts))
        values, mix = by_kernel.sum(0), mix / mix.sum()
        sums = model.moments.plain.sum(0)[width:]
        observed, gram = sums[:, model.number], sums[:, len(design.outcomes) :]
        rest = observed - gram[:, :width] @ np.outer(mix, values).ravel()
        floor = _FLOOR * abs(observed[0]) / gram[0, width] or 1.0
        baseline = inverse(gram[:, width:]) @ rest
        return cls(model.number, values.tolist(), mix.tolist(), baseline.tolist(), float(floor))

    def expected(self, model: Model) -> tuple[Floats, Floats]:
        """By segment and day: the impressions' whole value, and the part that is still to come."""
        _, features, to_come = model.impressions
        return features @ self.values, to_come @ self.values @ self.mix


class Credit:
    """One outcome's shares in a batch. A pair is a conversion and an earlier impression."""

    def __init__(self, timeline: Timeline, rule: Rule) -> None:
        self.timeline, design = timeline, timeline.design
        instants, values, rows = timeline.conversions(rule.number)
        inside = instants.times >= 0
        self.conversions, self.values, self.rows = instants[inside], values[inside], rows[inside]
        self.worth = timeline.features[timeline.won] @ rule.values
        self.to_come = design.unobserved(timeline.impressions.times) @ rule.mix
        self.conversion, self.impression = timeline.pairs(self.conversions, -design.reach, 0)
        ages = self.conversions.times[self.conversion] - timeline.impressions.times[self.impression]
        self.lifts = self.worth[self.impression] * (design.density(ages) @ rule.mix)
        usual = timeline.baseline_terms(self.conversions) @ rule.baseline
        self.baseline = rule.scaling * np.maximum(usual, rule.floor)

    def by_conversion(self, of_pairs: Floats) -> Floats:
        return np.bincount(self.conversion, of_pairs, len(self.conversions)).astype(float)

    @cached_property
    def shares(self) -> Floats:
        """An impression that is estimated to harm gets a negative share, never below -1."""
        predicted = self.by_conversion(np.abs(self.lifts)) + self.baseline
        return np.asarray(self.lifts / predicted[self.conversion])

    @property
    def realised(self) -> Floats:
        credits = self.shares * self.values[self.conversion]
        return np.bincount(self.impression, credits, len(self.worth)).astype(float)

    @cached_property
    def is_last_touch(self) -> Floats:
        """For each pair, its share by the last-touch rule. Impressions at one instant split it."""
        times = self.timeline.impressions.times[self.impression]
        last = np.searchsorted(self.conversion, self.conversion, side="right") - 1
        is_last = (times == times[last]).astype(float)
        return np.asarray(is_last / self.by_conversion(is_last)[self.conversion])

    @property
    def last_touch(self) -> Floats:
        credits = self.is_last_touch * self.values[self.conversion]
        return np.bincount(self.impression, credits, len(self.worth)).astype(float)


@dataclass(frozen=True)
class Rates(Sums):
    """For each batch and rule, its conversions' value × lift, absolute lift, and baseline."""

    batches: list[list[Floats]]


def rates(design: Design, rules: list[Rule], rows: pa.Table) -> Rates:
    timeline, found = Timeline(rows, design), []
    for own in (Credit(timeline, rule) for rule in rules):
        lift, gross = own.by_conversion(own.lifts), own.by_conversion(np.abs(own.lifts))
        found.append(np.array([own.values * lift, gross, own.baseline])[:, lift != 0])
    return Rates([found])


def calibrated(rule: Rule, model: Model, conversions: Floats) -> Rule:
    """Scales the baseline until the predicted rate is right where the ads act.

    Then conversions over predictions add up to the time exposed, and the shares to the model's
    total. A baseline that is fitted to all hours alike is not right there.
    """
    gains, lifts, baselines = conversions
    whole, to_come = rule.expected(model)

    def surplus(log_scaling: float) -> float:
        credit = (gains / (lifts + np.exp(log_scaling) * baselines)).sum()
        return float(credit - (whole[0] - to_come[0]))

    ends = -np.log(_MOST_SCALING), np.log(_MOST_SCALING)
    if surplus(ends[0]) * surplus(ends[1]) >= 0:
        return rule
    return replace(rule, scaling=float(np.exp(optimize.brentq(surplus, *ends))))


@dataclass(frozen=True)
class Totals(Sums):
    # By rule, then by segment and day: the realised credit, and the last-touch credit.
    credits: Floats


def totals(design: Design, rules: list[Rule], rows: pa.Table) -> Totals:
    timeline = Timeline(rows, design)
    credits = (Credit(timeline, rule) for rule in rules)
    cells = (np.column_stack([each.realised, each.last_touch]) for each in credits)
    return Totals(np.array([timeline.by_segment_and_day(each) for each in cells]))
