"""Reads a metric's statistics for each date, and for each day since assignment.

Most units do nothing on most days. So a day's moments are those of its units with no events, less
the same for the few that had some, plus what those few really did.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import product

from measurement.clock import DAY, day_number
from measurement.stats.cells import Cells
from measurement.studies.common.spec import Period
from measurement.studies.common.study import Study
from measurement.studies.experiment.comparison import Summary
from measurement.studies.experiment.features import constant, filled
from measurement.studies.experiment.inputs import Daily
from measurement.studies.experiment.layout import Layout
from measurement.studies.experiment.plan import spec_of
from measurement.studies.experiment.totals import Total, totals_of
from measurement.studies.experiment.warehouse_units import WarehouseUnits

MOST_DAYS = 366
_AXIS, _STEP, _COHORT = "axis", "step", "cohort_day"


@dataclass(frozen=True)
class _Axis:
    quantity: str
    step: str
    # By step, the first and the last day of assignment of the units that it describes.
    cohorts: dict[int, tuple[int, int]]
    origin: int | None = None


def _axes(study: Study, enrolled: Period, last_day: date) -> list[_Axis]:
    window = spec_of(study).window_days
    first, newest = day_number(enrolled.first), day_number(enrolled.last)
    last = day_number(last_day)
    # A roll-out cuts the windows, and a day after it would look like one with no effect.
    is_whole = window and last_day == spec_of(study).period("events", study.as_of).last
    ages = range(min(window or MOST_DAYS, MOST_DAYS if is_whole else last - first, MOST_DAYS))
    dates = range(max(first, last + 1 - MOST_DAYS), last + 1)
    return [
        _Axis(
            "effect_by_day",
            f"cast(floor(age_us / {DAY:e}) as bigint)",
            {age: (first, newest if is_whole else last - age - 1) for age in ages},
        ),
        _Axis(
            "effect_by_date", "day", {d: (d - window if window else first, d) for d in dates}, first
        ),
    ]


def read_series(
    study: Study,
    units: WarehouseUnits,
    layout: Layout,
    whole: Sequence[Summary],
    enrolled: Period,
    last_day: date,
) -> Iterator[Daily]:
    names = spec_of(study).daily_metrics(study.config)
    if not (designs := [each.design for each in whole if each.design.metric in names]):
        return
    parts = (part for name in names for part in study.config.parts(name).values())
    owns = (totals_of(study, part, units.warehouse) for part in parts)
    totals = sorted({total for own in owns for phase, total in own.items() if phase != "pre"})
    zeros = {total.name: constant(0) for total in totals}
    daily = {total.name: filled(f"daily_{total.name}") for total in totals}
    idle, busy = (
        [[feature.replacing(columns) for feature in design.features] for design in designs]
        for columns in (zeros, daily)
    )
    by_cohort = [] if units.cluster else units.cells(idle, [*layout.keys, _COHORT])
    axes = [each for each in _axes(study, enrolled, last_day) if each.cohorts]
    if not axes:
        return
    rows = _unit_days(study, units, axes, totals)
    by_step = rows.cells(busy + idle * (not units.cluster), [*layout.keys, _AXIS, _STEP])
    for (number, axis), (place, design) in product(enumerate(axes), enumerate(designs)):
        days = {}
        for step, (first, last) in axis.cohorts.items():
            cells = by_step[place].where(_AXIS, number).where(_STEP, step)
            if by_cohort:
                cohorts = by_cohort[place].keys[_COHORT]
                present = by_cohort[place][(first <= cohorts) & (cohorts <= last)]
                unmoved = -by_step[len(designs) + place].where(_AXIS, number).where(_STEP, step)
                cells = Cells.joined([present, unmoved, cells], layout.keys)
            days[str(step)] = layout.arms_of(cells, None)
        yield Daily(axis.quantity, Summary(design, days), axis.origin)


def _unit_days(
    study: Study, units: WarehouseUnits, axes: Sequence[_Axis], totals: Sequence[Total]
) -> WarehouseUnits:
    """One row for each unit and day with events. A cluster's sums need the other days too."""
    sums = "".join(f", {total.sql} as daily_{total.name}" for total in totals)
    named = "".join(f", days.daily_{total.name}" for total in totals)
    listed = (
        f"({n}, {step}, {a}, {b})" for n, e in enumerate(axes) for step, (a, b) in e.cohorts.items()
    )
    steps = f"(values {', '.join(listed)}) as steps ({_AXIS}, {_STEP}, first_cohort, last_cohort)"
    days = " union all ".join(
        f"""select unit_id, {axis.step} as {_STEP}, {number} as {_AXIS}{sums}
        from {units.warehouse.marts}.unit_events
        where study_key = {study.key} and phase > 0 group by 1, 2"""
        for number, axis in enumerate(axes)
    )
    same_unit = "days.unit_id = units.unit_id"
    same_step = f"days.{_STEP} = steps.{_STEP} and days.{_AXIS} = steps.{_AXIS}"
    joins = f"inner join ({days}) as days on {same_unit} inner join {steps} on {same_step}"
    if units.cluster:
        joins = f"cross join {steps} left join ({days}) as days on {same_unit} and {same_step}"
    return replace(
        units,
        select=f"""select units.*, steps.{_AXIS}, steps.{_STEP}{named} from {units.rows} {joins}
        where units.{_COHORT} between first_cohort and last_cohort""",
    )
