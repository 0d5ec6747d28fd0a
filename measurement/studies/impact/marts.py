"""Finds a study's targets and controls among the series, and reads them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from fnmatch import fnmatchcase
from typing import Any, Self, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from measurement.clock import day_number
from measurement.config.project import key_of
from measurement.errors import InputError
from measurement.privacy import suggest_from_data
from measurement.sources.columns import words
from measurement.stats.moments import Floats
from measurement.studies.common.study import Study
from measurement.studies.impact.flight import Flight, step_edges
from measurement.studies.impact.spec import MOST_CONTROLS, MOST_TARGETS, Spec
from measurement.studies.impact.spend import Spend
from measurement.studies.impact.timeline import Timeline
from measurement.warehouse.base import Warehouse


def spec_of(study: Study) -> Spec:
    return study.settings(Spec)


def _matching(key: str, patterns: Sequence[str], known: set[str]) -> list[str]:
    found: set[str] = set()
    for pattern in patterns:
        own = (
            {pattern}
            if pattern in known
            else {name for name in known if fnmatchcase(name, pattern)}
        )
        if not own:
            raise InputError(
                f"`{key}`: no series is named {pattern!r}. {suggest_from_data(pattern, known)}"
            )
        found |= own
    return sorted(found)


def _ledgers(
    study: Study, homes: Sequence[Sequence[Any]], targets: list[str], spends: list[str]
) -> set[str]:
    """The series of sources that record spending and hold no target. An intervention moves them."""
    by_source = defaultdict(set)
    for name, key in homes:
        by_source[key].add(name)
    found: set[str] = set()
    for name, source in study.config.sources.items():
        own = by_source[key_of(name)]
        labels = words(f"{name} {source.columns.get('value', '')}").split()
        if own.isdisjoint(targets) and (own & {*spends} or {"spend", "cost"} & {*labels}):
            found |= own
    return found


@dataclass(frozen=True)
class Grid:
    """Lays series out on a timeline. It travels to Spark's executors."""

    days: list[int]
    # The steps over which an absent row is zero. A feed that has stalled says nothing.
    zeros: int
    # The steps that hold a day which is left out.
    excluded: tuple[int, ...] = ()

    def columns(self, rows: pa.Table) -> dict[str, Floats]:
        if not len(rows):
            return {}
        codes, names = pd.factorize(rows["unit_id"].to_pandas())
        cells = np.full((len(names), len(self.days)), np.nan)
        cells[:, : self.zeros] = 0
        values = rows["value"].to_numpy()
        steps = np.searchsorted(self.days, rows["day"].to_numpy())
        known = ~np.isnan(values) & (steps < len(self.days))
        cells[codes[known], steps[known]] = values[known]
        cells[:, self.excluded] = np.nan
        return dict(zip(map(str, names), cells, strict=True))


@dataclass(frozen=True)
class Steps:
    timeline: Timeline
    grid: Grid
    flight: Flight
    # As day numbers, the first day of each step, and the day after the last.
    edges: list[int]


@dataclass(frozen=True)
class Roster:
    study: Study
    warehouse: Warehouse
    targets: list[str]
    controls: list[str]
    spends: list[str]
    # The source of each series.
    homes: dict[str, str]

    @classmethod
    def of(cls, study: Study, warehouse: Warehouse) -> Self | None:
        """None if there are no series at all."""
        spec = spec_of(study)
        homes = warehouse.execute(
            f"select distinct series, source_key from {warehouse.marts}.impact_series"
        ).rows
        if not (known := {name for name, _ in homes}):
            return None
        targets = _matching("target", spec.target, known)
        spends = _matching("spend", spec.spend, known) if isinstance(spec.spend, list) else []
        for name in set(spec.controls or ()) & {*targets, *spends}:
            raise InputError(f"`controls`: the intervention moves {name!r}, so it cannot be one.")
        if spec.controls is None:
            pool = known - _ledgers(study, homes, targets, spends)
        else:
            pool = set(_matching("controls", spec.controls, known))
        controls = sorted(pool - {*targets, *spends})
        if len(targets) > MOST_TARGETS or len(controls) > MOST_CONTROLS:
            raise InputError(
                f"There are {len(targets):,} targets and {len(controls):,} controls, and at most "
                f"{MOST_TARGETS:,} and {MOST_CONTROLS} are allowed. Narrow `target` or `controls`."
            )
        if spec.spend is not None and len(targets) > 1 and not spec.sum_targets:
            raise InputError("`spend` is for one target. Set `sum_targets: true`, or remove it.")
        sources = {key_of(name): name for name in study.config.sources}
        own = {name: sources[key] for name, key in sorted(homes)}
        return cls(study, warehouse, targets, controls, spends, own)

    def rows_of(self, names: Sequence[str]) -> str:
        period = spec_of(self.study).period("series", self.study.as_of)
        listed = ", ".join(map(self.warehouse.literal, ["", *names]))
        return (
            f"from {self.warehouse.marts}.impact_series where series in ({listed}) "
            f"and day between {day_number(period.first)} and {day_number(period.last)}"
        )

    def select(self, names: Sequence[str]) -> str:
        return f"select series as unit_id, day, value {self.rows_of(names)} and value is not null"

    def steps(self) -> Steps | None:
        """It runs to the last step that is over, so a series that stops early has gaps there."""
        spec, as_of = spec_of(self.study), self.study.as_of
        rows = self.rows_of(self.targets + self.controls)
        days = sorted(day for (day,) in self.warehouse.execute(f"select distinct day {rows}").rows)
        if len(days) < 2:
            return None
        present, end = (
            Timeline.of(pd.to_datetime(days, unit="D"))[0],
            spec.end or max(as_of, spec.start),
        )
        flight, whole = Flight.of(present, spec.start, end), present.to(max(end, as_of))
        edges = [day_number(each.date()) for each in step_edges(whole)]
        over = bisect_right(edges, day_number(as_of) + 1) - 1
        if flight.is_ambiguous and spec.is_over(as_of) and pd.Timestamp(end) in whole.times:
            over = max(over, flight.stop)
        timeline = replace(whole, times=whole.times[: min(over, flight.stop)])
        if len(timeline.times) < 2:
            return None
        numbers = [day_number(cast(date, each.date())) for each in timeline.times]
        left_out = {bisect_right(edges, day_number(day)) - 1 for day in self.study.excluded_days()}
        zeros = bisect_right(numbers, days[-1]) if spec.missing else 0
        grid = Grid(numbers, zeros, tuple(sorted(left_out & set(range(len(numbers))))))
        return Steps(timeline, grid, flight, edges[: len(numbers) + 1])

    def spend(self, steps: Steps) -> Spend | None:
        spec, flight = spec_of(self.study), steps.flight
        if not isinstance(spec.spend, list):
            return Spend.of_amount(spec.spend, flight) if spec.spend else None
        amounts = self.totals(self.spends, steps, "total")
        cycle = 7 if steps.timeline.season == 7 else 1
        return Spend.of_series(
            amounts, flight, cycle, steps.grid.excluded, has_zeros=bool(spec.missing)
        )

    def goes_past(self, day: int) -> bool:
        """Whether any series has rows after that day, up to the as-of date."""
        later = f"day between {day + 1} and {day_number(self.study.as_of)}"
        table = f"{self.warehouse.marts}.impact_series"
        return bool(self.warehouse.execute(f"select 1 from {table} where {later} limit 1").rows)

    def totals(self, names: Sequence[str], steps: Steps, column: str = "value") -> Floats:
        """For each step, the sum of these series; NaN where they have no row, or it is left out."""
        rows = self.warehouse.execute(
            f"select day, sum({column}) {self.rows_of(names)} and {column} is not null "
            f"and day >= {steps.edges[0]} and day < {steps.edges[-1]} group by day order by day"
        ).rows
        amounts = np.full(len(steps.timeline.times), np.nan)
        for day, amount in rows:
            step = bisect_right(steps.edges, day) - 1
            amounts[step] = np.nan_to_num(amounts[step]) + amount
        amounts[list(steps.grid.excluded)] = np.nan
        return amounts
