"""How precise an experiment would be after each number of days."""

from collections.abc import Iterator
from datetime import date, timedelta
from math import log, sqrt

import numpy as np

from measurement.clock import day_number
from measurement.stats.moments import Floats
from measurement.studies.common.kind import Bench, Tables
from measurement.studies.common.power import MOST_DAYS, Precision, outlook
from measurement.studies.experiment.calibration import Deck, stage_chances
from measurement.studies.experiment.census import Census
from measurement.studies.experiment.history import planned_days, units_to_try
from measurement.studies.experiment.spec import Spec

_DEALS = 12


def forecast(bench: Bench) -> Tables:
    return outlook(_precisions(bench), bench.request)


def _arrivals(census: Census, last: int) -> tuple[dict[int | None, float], int | None]:
    """By days of enrolment, the units or clusters so far; and the days that were seen."""
    if not census.enrolled:
        return {None: sum(each.total() for each in census.draws.values())}, None
    first = day_number(census.enrolled.first)
    seen = np.zeros(day_number(census.enrolled.last) - first + 1)
    for (_, day), own in census.draws.items():
        seen[day - first] += own.total()
    if len(seen) == 1:
        # Units that were assigned in one batch say nothing of any that might follow.
        return {1: seen[0]}, 1
    # Newcomers grow scarcer as regular users run out: by a power of time, as they did lately.
    size, ahead = min(max(len(seen) // 2, 1), 7), np.arange(len(seen), max(last, len(seen))) + 0.5
    middle = len(seen) - size / 2
    recent = seen[-size:].mean()
    earlier = seen[-2 * size :][:size].mean()
    decay = min(log(recent / earlier) / log(middle / max(middle - size, 0.25)), 0) if earlier else 0
    later = recent * (ahead / middle) ** decay
    return dict(enumerate(np.r_[seen, later].cumsum(), 1)), len(seen)


def _costs_of_ramp(spec: Spec, census: Census, arrivals: Floats, as_of: date) -> Floats:
    """For each length, the variance over what it would be had the last stage run throughout."""
    start = spec.start or min([as_of + timedelta(1), *(day - timedelta(1) for day in spec.ramp)])
    stages = np.searchsorted(
        [(day - start).days for day in spec.ramp], range(len(arrivals)), "right"
    )
    costs = (1 / stage_chances(spec, census)).sum(1)
    return np.asarray(
        (np.diff(arrivals, prepend=0) * costs[stages]).cumsum() / arrivals / costs[-1]
    )


def _precisions(bench: Bench) -> Iterator[Precision]:
    spec, (marts, census) = bench.settings(Spec), units_to_try(bench)
    arrivals, seen = _arrivals(census, max(MOST_DAYS, planned_days(bench)))
    arms = max(len(spec.allocation or census.arms) - 1, 1)
    costs = _costs_of_ramp(spec, census, np.array(list(arrivals.values())), bench.as_of)
    for metric in spec.metrics:
        deck = Deck.of(spec, marts, census, metric, with_ramp=False)
        rehearsal, is_rate = deck.rehearsal(), deck.is_rate
        typical = rehearsal.typical(rehearsal.run(_DEALS, 0, marts.study.seed), 1 - spec.confidence)
        family = arms * sum(spec.role(name) == spec.role(metric) for name in spec.metrics)
        reach = rehearsal.effect_of_dose(marts.study.seed) / abs(typical.baseline or 1)
        for (days, count), cost in zip(arrivals.items(), costs, strict=True):
            yield Precision(
                metric,
                days,
                round(count),
                typical.baseline or 0,
                (typical.std_error or 0) * sqrt(rehearsal.units / count * cost),
                (1 - spec.confidence) / (1 if spec.correction == "none" else family),
                is_measured=days == seen,
                is_planned=days == planned_days(bench),
                variance_reduction=typical.variance_reduction,
                treated_share=float(deck.chances[-1, 0] / deck.chances[-1].sum()),
                is_rate=is_rate,
                reach=min(abs(reach), 1) if spec.trigger and reach else 1,
            )
