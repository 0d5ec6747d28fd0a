"""Looks for damage in each series that a study reads. The source's profile pools them."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from math import log
from typing import Self

import numpy as np

from measurement.checks.calendar import Calendar, spell
from measurement.checks.damage import LAST_DAY, NEXT_STEP, WAIT
from measurement.clock import day_number
from measurement.results.cells import number
from measurement.stats.moments import Floats
from measurement.stats.runs import Run, dips, middle, rises
from measurement.stats.series_faults import Series, common_movement
from measurement.studies.common.findings import NOTHING, Diagnostic
from measurement.studies.common.numbers import SPEND
from measurement.studies.impact.marts import Roster, Steps

_OUTAGE, _TWICE, _UNIT = "no_outage", "loaded_once", "same_unit"
_WORDS = {
    _OUTAGE: "has an outage",
    _TWICE: "seems to be loaded twice",
    _UNIT: "seems to change its unit, or to have an absurd value,",
    LAST_DAY: "is only partly loaded",
}
_LEFT_OUT = "Those days and their spend are left out, so the result covers the others."
_SERIES_SHOWN, _MOST_COMPARED, _BRIEF = 5, 50, 5
_SPEND_LEAP = log(50)
_SHARED_DIP = log(0.6)


@dataclass(frozen=True)
class Inspector:
    """It travels to Spark's executors."""

    # The first day of each step, and the day after the last.
    edges: list[int]
    days: list[int]
    start: int
    is_daily: bool
    homes: Mapping[str, str]
    calendars: Mapping[str, Calendar]
    # The source of a sum of targets.
    home: str
    common: Floats | None = None

    @classmethod
    def of(cls, roster: Roster, steps: Steps, controls: Mapping[str, Floats]) -> Self:
        is_daily, config = steps.timeline.season == 7, roster.study.config
        largest = sorted(controls.values(), key=lambda each: -np.nansum(np.abs(each)))
        return cls(
            steps.edges,
            steps.grid.days,
            steps.flight.first,
            is_daily,
            roster.homes,
            {name: Calendar.of(config, name) for name in set(roster.homes.values())},
            roster.homes[roster.targets[0]],
            common_movement([Series(each, is_daily) for each in largest[:_MOST_COMPARED]]),
        )

    def of_target(self, name: str, values: Floats, parts: Mapping[str, Floats]) -> list[Diagnostic]:
        """`parts` are the series that it is the sum of."""
        series = Series(values, self.is_daily)
        found = list(self._gross(name, series, self.start))
        for run in () if found else series.departures(self.common, self.start):
            found += self.worded(_OUTAGE if run.shift < 0 else _TWICE, name, values, run)
        for part, own in () if found or len(parts) < 2 else parts.items():
            found += self._gross(part, Series(own, self.is_daily), None)
        return [replace(each, metrics=(name,)) for each in self._with_passes(name, found)]

    def of_controls(self, controls: Mapping[str, Floats]) -> list[Diagnostic]:
        found = [
            each
            for name, values in sorted(controls.items())
            for each in self._gross(name, Series(values, self.is_daily), None)
        ]
        return self._with_passes("the controls", found) if controls else []

    def of_spend(self, name: str, spend: Floats) -> list[Diagnostic]:
        """A spend is raised on purpose, so it is judged only against the intervention's own."""
        own = Series(np.where(np.arange(len(spend)) < self.start, np.nan, spend), self.is_daily)
        logs = np.log(np.where(own.values > 0, own.values, np.nan))
        # A campaign may end early, or with a trickle.
        leaps = [*rises(logs, _SPEND_LEAP, 0), *dips(logs, _SPEND_LEAP, 0)]
        runs = [(_UNIT, run) for run in leaps if run.shift > 0 or run.length > 2 or not run.is_open]
        runs += [(_OUTAGE, run) for run in own.zeros() if not run.is_open]
        found = (each for check, run in runs for each in self.worded(check, name, own.values, run))
        return [replace(each, assumption=SPEND) for each in found]

    def _gross(self, name: str, series: Series, start: int | None) -> Iterator[Diagnostic]:
        for run in series.zeros():
            if not self._is_shared(run):
                yield from self.worded(_OUTAGE, name, series.values, run)
        for run in series.unit_changes(start):
            # A near closure is shared with the controls too, but does not last.
            if not (run.shift < 0 and run.length <= 2 and self._is_shared(run)):
                yield from self.worded(_UNIT, name, series.values, run)

    def _is_shared(self, run: Run) -> bool:
        if self.common is None or run.length > _BRIEF:
            return False
        before = self.common[max(run.first - 7, 0) : run.first]
        return middle(self.common[run.days]) - middle(before) < _SHARED_DIP

    def _with_passes(self, subject: str, found: Iterable[Diagnostic]) -> list[Diagnostic]:
        failed = list(found)[:_SERIES_SHOWN]
        sound = [check for check in (_OUTAGE, _UNIT) if all(e.check != check for e in failed)]
        return failed + [
            Diagnostic(
                suite="series",
                check=check,
                subject=subject,
                source=self.home,
                observed=1,
                detail="",
            )
            for check in sound
        ]

    def worded(self, check: str, name: str, values: Floats, run: Run) -> list[Diagnostic]:
        """Empty if a holiday or the owner accounts for the run."""
        source = self.homes.get(name, self.home)
        calendar, seen = self.calendars[source], float(np.nanmean(values[run.days]))
        # Any day of a week or month declares the whole step.
        real = (bisect_right(self.edges, day) - 1 for day in calendar.real)
        own = replace(calendar, real={self.days[n] for n in real if 0 <= n < len(self.days)})
        days = own.undeclared(self.days[run.days], is_open=run.is_open)
        ratio = run.ratio if seen else 0
        if not days or (run.shift < 0 and calendar.is_holiday_lull(days, [ratio] * len(days))):
            return []
        before = values[max(run.first - 7, 0) : run.first]
        usual = seen / ratio if ratio and (before != 0).all() else middle(before)
        detail = (
            f"In the source {source}, {name} {_WORDS[check]} on {spell(days)}: it is "
            f"{number(seen, 3)} where about {number(usual, 3)} is usual. "
            + (WAIT if check == LAST_DAY else NEXT_STEP)
        )
        found = Diagnostic(suite="series", check=check, observed=ratio, detail=detail, subject=name)
        return [replace(found, source=source, days=tuple(days))]


def last_step(roster: Roster, steps: Steps) -> Diagnostic | None:
    """Whether the feed's last step is whole. None if the study does not read it."""
    inspector, as_of = Inspector.of(roster, steps, {}), day_number(roster.study.as_of)
    last = steps.edges[-1] - 1
    if steps.flight.first >= len(steps.grid.days) or (last < as_of and roster.goes_past(last)):
        return None
    for label, names in (
        ("the targets' total", roster.targets),
        ("the controls' total", roster.controls),
    ):
        totals = roster.totals(names, steps) if names else np.zeros(0)
        run = Series(totals, inspector.is_daily).last_step() if names else None
        name = names[0] if len(names) == 1 else label
        for found in inspector.worded(LAST_DAY, name, totals, run) if run else ():
            return replace(found, assumption=NOTHING, days=(last,))
    return Diagnostic(
        suite="series",
        check=LAST_DAY,
        source=inspector.home,
        observed=1,
        detail="",
        assumption=NOTHING,
    )


def without_silence(roster: Roster, steps: Steps) -> tuple[Steps, list[Diagnostic]]:
    """Leaves out the steps on which every series is zero. They are a closure or an outage, and
    either way they hold no effect."""
    inspector, found = Inspector.of(roster, steps, {}), []
    totals = roster.totals([*roster.targets, *roster.controls], steps, "abs(value)")
    silent = set(steps.grid.excluded)
    for run in Series(totals, inspector.is_daily).zeros() if roster.controls else ():
        for each in inspector.worded(_OUTAGE, "every series", totals, run):
            if run.length <= _BRIEF:
                silent.update(map(inspector.days.index, each.days))
                detail = f"{each.detail.removesuffix(NEXT_STEP)}{_LEFT_OUT} {NEXT_STEP}"
                found.append(replace(each, detail=detail, assumption=NOTHING))
    return replace(steps, grid=replace(steps.grid, excluded=tuple(sorted(silent)))), found
