"""Finds steps of a series that look like a fault of its feed, and not like an event in the world.

Real spikes fade, real effects set in with the intervention, and holidays move the controls too.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from measurement.stats.counts import Z
from measurement.stats.moments import Floats
from measurement.stats.runs import (
    GROSS,
    Run,
    dips,
    middle,
    noise_of,
    rises,
    row_quantile,
    same_weekdays,
    weekday_effects,
)

# The least change of unit, and a spike that is larger than any real one.
_UNIT, _ABSURD = np.log(5), np.log(50)
# A departure is unlike any other if it is this many times the series' largest change.
_UNPRECEDENTED = 1.3
# That already rules out most of chance.
_Z_OF_A_TARGET = 3.5
_DIP, _DOUBLE, _LONGEST_DOUBLING, _STEADY = -np.log(0.75), np.log(2), 7, 0.13
_PLATEAU, _ORDERS_DUE = 3, 16


@dataclass(frozen=True)
class Series:
    values: Floats
    is_daily: bool

    @cached_property
    def logs(self) -> Floats:
        """Less any weekly rhythm. A zero counts as half of the least that the series has been."""
        sizes = np.abs(self.values)
        if not (sizes > 0).any() or np.nanmin(self.values) < -0.2 * np.nanmax(self.values):
            # A series that swings about zero has no scale to keep.
            return np.full(len(sizes), np.nan)
        logs = np.log(np.maximum(sizes, sizes[sizes > 0].min() / 2))
        if not self.is_daily:
            return np.asarray(logs)
        logs[row_quantile(same_weekdays(sizes), 0.8) == 0] = np.nan
        return np.asarray(logs - weekday_effects(logs))

    def zeros(self) -> Iterator[Run]:
        """Runs of zeros, where the series is too steady to have had none by chance.

        Sales are sums of so many orders that their noise would be as it is.
        """
        if not (is_zero := self.values == 0).any():
            return
        others = np.where(is_zero, np.nan, self.logs)
        rhythm = np.exp(np.log(np.abs(self.values).clip(1e-300)) - others)
        rhythm = np.nan_to_num(row_quantile(same_weekdays(rhythm), 0.5), nan=1) ** self.is_daily
        orders = rhythm / noise_of(others[~np.isnan(others)]) ** 2
        for run in dips(np.where(is_zero, self.logs - 2 * GROSS, self.logs), GROSS, 0):
            if orders[run.days][is_zero[run.days]].sum() >= _ORDERS_DUE:
                yield run

    def unit_changes(self, start: int | None = None) -> Iterator[Run]:
        """With a `start` it is a target, in which even one step counts from then on."""
        logs = np.where(self.values == 0, np.nan, self.logs)
        if not np.nanmax(logs, initial=-np.inf) - np.nanmin(logs, initial=np.inf) > _UNIT:
            return
        for run in (*dips(logs, _UNIT, Z), *rises(logs, _UNIT, Z)):
            size, is_read = abs(run.shift), start is not None and run.first > start
            is_long = run.length >= _PLATEAU or is_read
            is_new = size > _UNPRECEDENTED * np.abs(_other_changes(logs, run)).max(initial=0)
            is_new |= size > GROSS and run.length >= 2 * _PLATEAU
            is_shaped = self._is_flat(run) and self._ends_at_once(run, logs)
            # A launch fades, or else is smaller.
            is_shaped &= run.first != start or run.length >= 2 * _PLATEAU
            if size > _ABSURD or (is_long and is_new and is_shaped):
                yield run

    def _is_flat(self, run: Run) -> bool:
        own = self.logs[run.days]
        return abs(middle(own[: len(own) // 2 + 1][:7]) - middle(own[len(own) // 2 :][:7])) < max(
            2 * run.noise, 0.1 * abs(run.shift)
        ) and abs(own[0] - middle(own[:7])) < max(3 * run.noise, 0.15 * abs(run.shift))

    @staticmethod
    def _ends_at_once(run: Run, logs: Floats) -> bool:
        gap = np.abs(logs[run.last + 1 : run.last + 2] - run.usual)
        return run.is_open or not (gap > max(3 * run.noise, 0.2 * abs(run.shift))).any()

    def departures(self, common: Floats | None, start: int) -> Iterator[Run]:
        """A target's dips and doublings that the controls, whose logarithm is `common`, lack."""
        own = self.logs
        views = [own, own if common is None else own - common]
        views.sort(key=lambda each: noise_of(each[~np.isnan(each)]))
        falls = [(run, views[0], views[1]) for run in dips(views[0], _DIP, _Z_OF_A_TARGET)]
        doublings: list[tuple[Run, Floats, Floats]] = [
            (run, view, other)
            for view, other in (views, views[::-1])
            for run in rises(view, _DIP, _Z_OF_A_TARGET)
            if run.noise < _STEADY and run.length <= _LONGEST_DOUBLING
            if run.first > start and self._ends_at_once(run, view)
            # A rise is measured from the higher of its two sides, and so falls a little short.
            if abs(run.shift + run.noise - _DOUBLE) < 1.5 * run.noise + _DOUBLE / 10
        ]
        for run, view, other in {each[0].first: each for each in (*doublings, *falls)}.values():
            shift = middle(other[run.days]) - middle(other[max(run.first - 7, 0) : run.first])
            is_read = run.first > start or (run.first >= start - _PLATEAU and run.last < start)
            # Otherwise it is the tail of something that began the step before.
            is_read &= not abs(view[run.first - 1] - run.usual) > abs(run.shift)
            if is_read and shift / run.shift > 0.5 and _is_unprecedented(view, run):
                yield run

    def last_step(self) -> Run | None:
        """If it alone is low."""
        found = dips(self.logs, _DIP, Z)
        last = (run for run in found if run.first == len(self.values) - 1)
        return next((run for run in last if _is_unprecedented(self.logs, run, 1)), None)


def _other_changes(logs: Floats, run: Run) -> Floats:
    """From step to step, but for those into and out of the run."""
    changes = np.diff(logs, prepend=np.nan)
    edges = [run.first, run.first + 1, run.last, run.last + 1]
    changes[[edge for edge in edges if edge < len(changes)]] = np.nan
    return np.asarray(changes[~np.isnan(changes)])


def _is_unprecedented(logs: Floats, run: Run, margin: float = _UNPRECEDENTED) -> bool:
    """Against the second largest change in its direction, as the largest may be another fault."""
    changes = np.sort(np.r_[0, 0, np.sign(run.shift) * _other_changes(logs, run)])
    return bool(abs(run.shift) > margin * changes[-2])


def common_movement(controls: list[Series]) -> Floats | None:
    """The controls' median logarithm, each about its own usual level."""
    cells = [each.logs - middle(each.logs) for each in controls if not np.isnan(each.logs).all()]
    if not cells:
        return None
    ordered = np.column_stack(cells)
    return (row_quantile(ordered, 0.5) - row_quantile(-ordered, 0.5)) / 2
