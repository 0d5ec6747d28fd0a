"""How precise an experiment would be after each number of days."""

from collections.abc import Iterator
from math import log, sqrt

import numpy as np

from measurement.clock import day_number
from measurement.studies.experiment.calibration import Deck
from measurement.studies.experiment.census import Census
from measurement.studies.experiment.history import planned_days, units_to_try
from measurement.studies.experiment.spec import Spec
from measurement.studies.kind import Bench, Tables
from measurement.studies.power import MOST_DAYS, Precision, outlook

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
    # Newcomers grow scarcer as regular users run out: by a power of time, as they did lately.
    size, ahead = min(max(len(seen) // 2, 1), 7), np.arange(len(seen), max(last, len(seen))) + 0.5
    middle, recent, earlier = (
        len(seen) - size / 2,
        seen[-size:].mean(),
        seen[-2 * size :][:size].mean(),
    )
    decay = min(log(recent / earlier) / log(middle / max(middle - size, 0.25)), 0) if earlier else 0
    later = recent * (ahead / middle) ** decay
    return dict(enumerate(np.r_[seen, later].cumsum(), 1)), len(seen)


def _precisions(bench: Bench) -> Iterator[Precision]:
    spec, (marts, census) = bench.settings(Spec), units_to_try(bench)
    arrivals, seen = _arrivals(census, max(MOST_DAYS, planned_days(bench)))
    arms = max(len(spec.allocation or census.arms) - 1, 1)
    for metric in spec.metrics:
        deck = Deck.of(spec, marts, census, metric)
        rehearsal, is_rate = deck.rehearsal(), deck.is_rate
        typical = rehearsal.typical(rehearsal.run(_DEALS, 0, marts.study.seed), 1 - spec.confidence)
        family = arms * sum(spec.role(name) == spec.role(metric) for name in spec.metrics)
        for days, count in arrivals.items():
            yield Precision(
                metric,
                days,
                round(count),
                typical.baseline or 0,
                (typical.std_error or 0) * sqrt(rehearsal.units / count),
                (1 - spec.confidence) / (1 if spec.correction == "none" else family),
                is_measured=days == seen,
                is_planned=days == planned_days(bench),
                variance_reduction=typical.variance_reduction,
                treated_share=float(deck.chances[-1, 0] / deck.chances[-1].sum()),
                is_rate=is_rate,
            )
