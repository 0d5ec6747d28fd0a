"""Compiled passes over many units' events, which are sorted by unit and then by time.

Times are integers, so no result depends on how the units were batched.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from measurement.stats.moments import Floats

type Integers = NDArray[np.int64]


@njit(cache=True, nogil=True)
def _count_up_to(units: Integers, times: Integers, at_units: Integers, at: Integers) -> Integers:
    counts, passed = np.empty(len(at), np.int64), 0
    for row in range(len(at)):
        unit, time = at_units[row], at[row]
        while passed < len(units) and (
            units[passed] < unit or (units[passed] == unit and times[passed] <= time)
        ):
            passed += 1
        counts[row] = passed
    return counts


@njit(cache=True, nogil=True)
def _accumulate(units: Integers, times: Integers, marks: Floats, rates: Floats) -> Floats:
    levels = np.empty((len(units), len(rates), marks.shape[1]))
    for row in range(len(units)):
        follows = row > 0 and units[row - 1] == units[row]
        for kernel, rate in enumerate(rates):
            left = np.exp(-rate * (times[row] - times[row - 1])) if follows and rate else 1.0
            for mark in range(marks.shape[1]):
                earlier = left * levels[row - 1, kernel, mark] if follows else 0.0
                levels[row, kernel, mark] = earlier + marks[row, mark]
    return levels


@njit(cache=True, nogil=True)
def _latest(units: Integers, times: Integers, at_units: Integers, at: Integers) -> Integers:
    """The unit's last event up to each instant, or -1."""
    found = _count_up_to(units, times, at_units, at)
    for row in range(len(at)):
        last = found[row] - 1
        found[row] = last if last >= 0 and units[last] == at_units[row] else -1
    return found


@njit(cache=True, nogil=True)
def _read(
    latest: Integers, times: Integers, levels: Floats, rates: Floats, at: Integers, found: Floats
) -> None:
    marks = levels.shape[2]
    for row in range(len(at)):
        last = latest[row]
        for kernel in range(len(rates) if last >= 0 else 0):
            left = np.exp(rates[kernel] * (times[last] - at[row])) if rates[kernel] else 1.0
            for mark in range(marks):
                found[row, kernel, mark] = left * levels[last, kernel, mark]


@njit(cache=True, nogil=True)
def _read_decayed(
    latest: Integers,
    times: Integers,
    levels: Floats,
    totals: Floats,
    rates: Floats,
    at: Integers,
    found: Floats,
    offset: int,
) -> None:
    marks = levels.shape[2]
    for row in range(len(at)):
        last = latest[row]
        for kernel in range(len(rates)):
            left = np.exp(rates[kernel] * (times[last] - at[row])) if last >= 0 else 0.0
            for mark in range(marks):
                gone = totals[last, 0, mark] - left * levels[last, kernel, mark] if last >= 0 else 0
                found[row, offset + kernel * marks + mark] = gone


@njit(cache=True, nogil=True, fastmath=True)
def add_products(totals: Floats, groups: Integers, left: Floats, right: Floats) -> None:
    """Adds each row's outer product to its group's total. Zeros on the left cost nothing."""
    for row in range(len(groups)):
        group = groups[row]
        for place in range(left.shape[1]):
            factor = left[row, place]
            if factor != 0:
                for column in range(right.shape[1]):
                    totals[group, place, column] += factor * right[row, column]


@njit(cache=True, nogil=True, fastmath=True)
def _add_overlaps(
    totals: Floats,
    groups: Integers,
    marks: Floats,
    own: Floats,
    level: Floats,
    other: Floats,
    spans: Floats,
) -> None:
    width = level.shape[2]
    for row in range(len(groups)):
        group = groups[row]
        for kernel in range(own.shape[1]):
            for second in range(other.shape[1]):
                span = (1 - own[row, kernel] * other[row, second]) * spans[kernel, second]
                for mark in range(marks.shape[1]):
                    factor, place = span * marks[row, mark], kernel * marks.shape[1] + mark
                    for column in range(width if factor != 0 else 0):
                        totals[group, place, second * width + column] += (
                            factor * level[row, second, column]
                        )


@njit(cache=True, nogil=True)
def order_in_time(units: Integers, times: Integers) -> Integers:
    """For rows that are already grouped by unit."""
    order, first = np.arange(len(units)), 0
    for row in range(1, len(units) + 1):
        if row == len(units) or units[row] != units[first]:
            order[first:row] = first + np.argsort(times[first:row], kind="mergesort")
            first = row
    return order


@dataclass(frozen=True)
class Instants:
    """Instants in the lives of some units."""

    units: Integers
    times: Integers

    def __len__(self) -> int:
        return len(self.units)

    def __getitem__(self, rows: NDArray[np.bool_] | Integers) -> Instants:
        return Instants(self.units[rows], self.times[rows])

    def at(self, times: Integers) -> Instants:
        return Instants(self.units, times)

    def spans(self, events: Instants, after: int, until: int) -> tuple[Integers, Integers]:
        """The first of the events in (time + after, time + until] of each, and their number."""
        first, last = (
            _count_up_to(events.units, events.times, self.units, self.times + shift)
            for shift in (after, until)
        )
        return first, last - first


def each_pair(first: Integers, counts: Integers) -> tuple[Integers, Integers]:
    """From spans, the row of each instant and of each of its events."""
    own = np.repeat(np.arange(len(counts)), counts)
    return own, np.arange(len(own)) + (first - np.cumsum(counts) + counts)[own]


@dataclass(frozen=True)
class Stock:
    """Events' marks, added up and decaying at each of some rates. A rate of 0 keeps the total."""

    events: Instants
    marks: Floats
    rates: Floats
    levels: Floats

    @classmethod
    def of(cls, events: Instants, marks: Floats, rates: Floats | None = None) -> Self:
        marks = np.ascontiguousarray(marks[:, None] if marks.ndim == 1 else marks, dtype=float)
        rates = np.zeros(1) if rates is None else rates
        return cls(events, marks, rates, _accumulate(events.units, events.times, marks, rates))

    def at(self, instants: Instants) -> Floats:
        """By instant, rate and mark. An event at that very time is included."""
        found = np.zeros((len(instants), *self.levels.shape[1:]))
        _read(
            self.latest(instants), self.events.times, self.levels, self.rates, instants.times, found
        )
        return found

    def before(self, instants: Instants) -> Floats:
        return self.at(instants.at(instants.times - 1))

    def latest(self, instants: Instants) -> Integers:
        return _latest(self.events.units, self.events.times, instants.units, instants.times)

    @cached_property
    def _totals(self) -> Floats:
        return _accumulate(self.events.units, self.events.times, self.marks, np.zeros(1))

    def write_decayed(self, instants: Instants, cells: Floats, offset: int) -> None:
        """Writes how much has decayed so far, by rate and mark, into columns from `offset` on."""
        latest, times = self.latest(instants), self.events.times
        _read_decayed(
            latest, times, self.levels, self._totals, self.rates, instants.times, cells, offset
        )


def overlap_from_later(
    later: Stock, earlier: Stock, groups: Integers, count: int, stop: int
) -> Floats:
    """Half of the integral of two stocks' product, up to `stop`: that from the pairs of events in
    which the first stock's came later. Pairs at one instant count half.

    Two decays that have both begun multiply to one, whose integral has a closed form. The result
    is by group of units, then by rate and mark of each stock.
    """
    events = later.events
    level = earlier.before(events)
    # Only events of the same instant make the two differ.
    tied = np.flatnonzero(events.spans(earlier.events, -1, 0)[1])
    level[tied] = (level[tied] + earlier.at(events[tied])) / 2
    own, other = (np.exp(np.outer(events.times - stop, each.rates)) for each in (later, earlier))
    totals = np.zeros((count, *(len(s.rates) * s.marks.shape[1] for s in (later, earlier))))
    spans = 1 / (later.rates[:, None] + earlier.rates)
    _add_overlaps(totals, groups[events.units], later.marks, own, level, other, spans)
    return totals
