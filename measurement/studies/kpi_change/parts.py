"""Splits a KPI's change into parts that add up, each with its noise from day to day."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from measurement.stats.intervals import Looks
from measurement.stats.moments import Floats
from measurement.studies.common.findings import Numbers
from measurement.studies.common.numbers import with_interval, with_lift
from measurement.studies.kpi_change.passes import Days, Layout

TOTAL, SUPPLY, UNEXPLAINED = "total_change", "supply", "unexplained"
TOGETHER, NEW, OTHER = "(features together)", "(new segments)", "(other)"
# With fewer days than this, a period is taken to be as noisy as the reference.
_DAYS_FOR_OWN_NOISE, _LEAST_FREEDOM = 5, 4
# Old traffic shows the common change only if there is this much of it.
_SOME = 0.01


def _levels(layout: Layout, totals: Floats, known: Floats, novelty: Floats) -> Floats:
    """Of some days together: a level for each feature, and for the cells, new segments and the
    rest.

    They add up to the KPI. A new supply segment counts at its own rate. A new level of a later
    feature is credited with what its traffic shows beyond the old traffic.
    """
    rate, predicted = known[1] / known[0], known[5:] / known[0]
    (old_volume, *volumes), (old_residual, *residuals) = novelty
    usual = old_residual / old_volume if old_volume >= _SOME * known[0] else 0
    later = slice(len(layout.features) - len(volumes), -1)
    predicted[later] += (np.array(residuals) - np.array(volumes) * usual) / known[0]
    overall, other = totals[1] / totals[0], rate - predicted.sum()
    # New segments are taken to share in the rest of the change, in proportion to their rate.
    reach = np.clip(overall / rate, 0, 2) if rate else 1
    predicted[later] *= reach
    return np.append(predicted, [overall - predicted.sum() - reach * other, reach * other])


@dataclass(frozen=True)
class Span:
    """A period's levels, and each day's pull on them times the number of days."""

    levels: Floats
    pulls: Floats
    days: list[date]

    @classmethod
    def of(cls, layout: Layout, sums: Days, days: list[date]) -> Span:
        present = np.flatnonzero(sums.known[:, 0] > 0)
        arrays = sums.totals, sums.known, sums.novelty
        levels = _levels(layout, *(each.sum(0) for each in arrays))
        pulls = np.zeros((len(present), len(levels)))
        if len(present) > 1:
            without = np.array(
                [_levels(layout, *(a.sum(0) - a[n] for a in arrays)) for n in present]
            )
            pulls = (len(present) - 1) * (without.mean(0) - without)
        return cls(levels, pulls, [days[n] for n in present])


def day_to_day(
    series: list[tuple[Floats, list[date]]], by_weekday: bool, sizes: Sequence[int]
) -> list[tuple[float, float]]:
    """From each series, the variance of a mean of so many days, and its degrees of freedom.

    A weekly pattern is no noise where the periods have the same weekdays. Autocorrelation, if the
    series together show any, adds to the variance of a mean and lowers the freedom.
    """
    residuals, freedoms = [], []
    for values, days in series:
        weekdays = np.array(
            [day.weekday() if by_weekday and len(days) >= 14 else 0 for day in days]
        )
        means = np.bincount(weekdays, values) / np.maximum(np.bincount(weekdays), 1)
        residuals.append(values - means[weekdays])
        freedoms.append(len(days) - len(set(weekdays)))
    # A series that stands in for another period has no more to say, nor have days a week apart.
    runs = {
        days[0]: n
        for n, (_, days) in enumerate(series)
        if (days[-1] - days[0]).days < 2 * len(days)
    }
    own, count = [residuals[n] for n in runs.values()], sum(freedoms[n] for n in runs.values())
    lagged = sum(each[1:] @ each[:-1] for each in own) / (sum(each @ each for each in own) or 1)
    # Its estimate is biased down, by about so much.
    lagged += (len(own) + 3 * lagged) / max(count, 1)
    correlation = float(min(lagged, 0.8)) if count >= 10 and lagged * count**0.5 > 1 else 0.0
    found = []
    for each, freedom, size in zip(residuals, freedoms, sizes, strict=True):
        lags = np.arange(1, size)
        inflation = 1 + 2 * float((1 - lags / size) @ correlation**lags)
        variance = float(each @ each) / max(freedom, 1) * inflation / size
        found.append((variance, max(freedom / inflation, min(freedom, _LEAST_FREEDOM))))
    return found


@dataclass(frozen=True)
class Split:
    layout: Layout
    reference: Span
    analysis: Span
    # Each reference day's pull on each part through the fitted rates, times the number of days.
    fitting: Floats
    looks: Looks
    # Whether to judge the analysis by the reference's noise, as a forecast does.
    is_watch: bool

    @cached_property
    def names(self) -> list[tuple[str, str]]:
        """Each part's group and name."""
        named = [(feature.group, feature.name) for feature in self.layout.features]
        return [*named, (SUPPLY, TOGETHER), (SUPPLY, NEW), (UNEXPLAINED, OTHER)]

    def choose(self, estimand: str) -> Floats:
        groups = np.array([group for group, _ in self.names])
        chosen = {TOTAL: groups != "", UNEXPLAINED: groups != SUPPLY}.get(
            estimand, groups == estimand
        )
        return np.asarray(chosen, float)

    def noise(self, parts: Floats) -> tuple[float, float, float]:
        """Of a sum of parts: the variance, its freedom, and the reference KPI's covariance with
        it."""
        reference, analysis = self.reference, self.analysis
        before = (self.fitting - reference.pulls) @ parts
        borrows = self.is_watch or len(analysis.days) < _DAYS_FOR_OWN_NOISE
        after = (
            (reference.pulls @ parts, reference.days)
            if borrows
            else (analysis.pulls @ parts, analysis.days)
        )
        sizes = len(reference.days), len(analysis.days)
        weekdays = [
            np.bincount([day.weekday() for day in each.days], minlength=7)
            for each in (reference, analysis)
        ]
        alike = bool((weekdays[0] * sizes[1] == weekdays[1] * sizes[0]).all())
        spreads = day_to_day([(before, reference.days), after], alike, sizes)
        variances = np.array([variance for variance, _ in spreads])
        freedoms = np.maximum([freedom for _, freedom in spreads], 1)
        total = float(variances.sum())
        freedom = (
            freedoms[0] if borrows or not total else 1 / ((variances / total) ** 2 / freedoms).sum()
        )
        slope = before @ reference.pulls.sum(1) / (before @ before or 1)
        return total, float(freedom), float(slope * variances[0])

    def numbers(self, parts: Floats) -> Numbers:
        effect = float((self.analysis.levels - self.reference.levels) @ parts)
        baseline = float(self.reference.levels.sum())
        variance, freedom, covariance = self.noise(parts)
        # What is left at this size is rounding.
        effect *= abs(effect) > 1e-13 * abs(baseline)
        variance *= variance > (1e-9 * baseline) ** 2 and len(self.reference.days) > 1
        numbers = with_interval(effect, variance, self.looks, freedom)
        return with_lift(numbers, baseline, -self.noise(self.choose(TOTAL))[2], covariance)
