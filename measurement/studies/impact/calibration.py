"""Pretends that the intervention began earlier, while nothing was being done."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from measurement.errors import InputError
from measurement.stats.moments import Floats
from measurement.studies.common.findings import Estimate
from measurement.studies.common.kind import Bench, Tables
from measurement.studies.common.power import DAYS_SHOWN, Precision, outlook
from measurement.studies.common.study import Study
from measurement.studies.common.trials import Rehearsal, headline
from measurement.studies.impact.flight import Flight
from measurement.studies.impact.many import fit_one
from measurement.studies.impact.marts import Roster
from measurement.studies.impact.setting import AVERAGE, FEWEST_STEPS, STRUCTURAL, Setting
from measurement.studies.impact.spec import Spec
from measurement.studies.impact.timeline import Timeline

_TRIALS, _DEALS, _USUAL_DAYS, _MOST_TARGETS = 200, 24, 28, 10
_PLACEBO = "The start is moved to days in the later half of the history. These windows overlap."


@dataclass(frozen=True)
class _History:
    study: Study
    timeline: Timeline
    # The steps before the start.
    days: list[int]
    targets: dict[str, Floats]
    controls: dict[str, Floats]

    @classmethod
    def of(cls, bench: Bench) -> _History:
        spec, study = bench.settings(Spec), bench.study()
        roster = Roster.of(study, bench.warehouse)
        if not roster or not (steps := roster.steps()):
            raise InputError("The study's series have no history. Check its dates, and --as-of.")
        timeline, grid = steps.timeline, steps.grid
        # Of many targets, a few that are spread over the list.
        step = 1 if spec.sum_targets else -(-len(roster.targets) // _MOST_TARGETS)
        targets, controls = (
            grid.columns(bench.warehouse.table(roster.select(names)))
            for names in (roster.targets[::step], roster.controls)
        )
        if spec.sum_targets:
            targets = {spec.outcomes[0]: np.sum(list(targets.values()), axis=0)}
        days = grid.days[: steps.flight.first]
        return cls(
            study, timeline, days, dict(sorted(targets.items())), dict(sorted(controls.items()))
        )

    def rehearsal(self, name: str, days: int, trials: int) -> Rehearsal | None:
        """None if the history is too short."""
        spec, outcome = self.study.settings(Spec), self.targets[name]
        present = np.flatnonzero(~np.isnan(outcome[: len(self.days)]))
        if len(present) < 2 * FEWEST_STEPS:
            return None
        steps = max(round(days * (len(self.days) - 1) / (self.days[-1] - self.days[0])), 1)
        earliest, latest = present[len(present) // 2], present[-1] + 1 - steps
        if latest < earliest:
            return None
        starts = np.unique(np.linspace(earliest, latest, trials).round().astype(int))[::-1]

        def trial(number: int, _: np.random.Generator, dose: float) -> tuple[Estimate, float]:
            start, stop = starts[number], starts[number] + steps
            setting = Setting.of(
                replace(self.timeline, times=self.timeline.times[:stop]),
                Flight(start, np.ones(steps)),
                {label: values[:stop] for label, values in self.controls.items()},
                structure=self.timeline.structure(spec.season, spec.trend, spec.scale),
                placebos=spec.placebos,
                alpha=1 - spec.confidence,
                treatment=self.study.name,
            )
            real = setting.counted(outcome[:stop])
            fitted = fit_one(setting, name, np.r_[real[:start], real[start:] * (1 + dose)])
            if not fitted.impact:
                return setting.blanks(name, STRUCTURAL, status="blocked")[0], 0
            rows, _series = fitted.impact.report(setting, setting.alpha, fitted.p_value)
            row = headline(spec, rows, fitted.diagnostics, AVERAGE)
            return row, dose * float(np.nanmean(real[start:]))

        independent = (latest - earliest) / steps + 1
        return Rehearsal(name, _PLACEBO, steps, trial, trials, len(starts), independent)


def _planned_days(bench: Bench) -> int:
    spec = bench.settings(Spec)
    return bench.request.days_for(spec.start, spec.end, _USUAL_DAYS)


def _too_short(name: str, days: int) -> InputError:
    return InputError(f"{name} has too little history for {days} days. Give fewer with --days.")


def calibrate(bench: Bench) -> Iterator[Rehearsal]:
    history, days = _History.of(bench), _planned_days(bench)
    for name in history.targets:
        if not (found := history.rehearsal(name, days, bench.request.trials or _TRIALS)):
            raise _too_short(name, days)
        yield found


def forecast(bench: Bench) -> Tables:
    history, planned, found = _History.of(bench), _planned_days(bench), []
    alpha = 1 - bench.settings(Spec).confidence
    for name in history.targets:
        for days in sorted({*DAYS_SHOWN, 21, 42, 84, planned}):
            if rehearsal := history.rehearsal(name, days, _DEALS):
                typical = rehearsal.typical(rehearsal.run(_DEALS, 0, history.study.seed), alpha)
                numbers = typical.baseline or 0, typical.std_error or 0
                found.append(Precision(name, days, rehearsal.units, *numbers, alpha))
            elif days == planned:
                raise _too_short(name, days)
    return outlook(found, bench.request)
