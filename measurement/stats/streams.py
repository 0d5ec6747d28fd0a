"""Compiled passes over many units' events, which are sorted by unit and then by time.

Times are integers, so no result depends on how the units were batched.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from measurement.stats.moments import Floats

Integers = NDArray[np.int64]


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
def _read(
    units: Integers,
    times: Integers,
    levels: Floats,
    rates: Floats,
    at_units: Integers,
    at: Integers,
) -> Floats:
    counts = _count_up_to(units, times, at_units, at)
    found = np.zeros((len(at), levels.shape[1], levels.shape[2]))
    for row in range(len(at)):
        last = counts[row] - 1
        if last >= 0 and units[last] == at_units[row]:
            for kernel, rate in enumerate(rates):
                left = np.exp(-rate * (at[row] - times[last])) if rate else 1.0
                for mark in range(levels.shape[2]):
                    found[row, kernel, mark] = left * levels[last, kernel, mark]
    return found


@njit(cache=True, nogil=True)
def add_products(totals: Floats, groups: Integers, left: Floats, right: Floats) -> None:
    """Adds each row's outer product to its group's total. Zeros on the left cost nothing."""
    for row in range(len(groups)):
        for place in range(left.shape[1]):
            factor = left[row, place]
            if factor != 0:
                own = totals[groups[row], place]
                cells = right[row]
                for column in range(len(cells)):
                    own[column] += factor * cells[column]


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

    def __getitem__(self, rows: NDArray[np.bool_] | Integers) -> "Instants":
        return Instants(self.units[rows], self.times[rows])

    def at(self, times: Integers) -> "Instants":
        return Instants(self.units, times)

    def spans(self, events: "Instants", after: int, until: int) -> tuple[Integers, Integers]:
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
        events = self.events
        return _read(
            events.units, events.times, self.levels, self.rates, instants.units, instants.times
        )

    def before(self, instants: Instants) -> Floats:
        return self.at(instants.at(instants.times - 1))


def overlap_from_later(
    later: Stock, earlier: Stock, groups: Integers, count: int, stop: int
) -> Floats:
    """Half of the integral of two stocks' product, up to `stop`: that from the pairs of events in
    which the first stock's came later. Pairs at one instant count half.

    Two decays that have both begun multiply to one, whose integral has a closed form. The result
    is by group of units, then by rate and mark of each stock.
    """
    events, width = later.events, len(earlier.rates) * earlier.marks.shape[1]
    level = (earlier.at(events) + earlier.before(events)) / 2
    own, other = (np.exp(-np.outer(stop - events.times, each.rates)) for each in (later, earlier))
    totals = np.zeros((len(later.rates), count, later.marks.shape[1], width))
    for kernel, rate in enumerate(later.rates):
        span = (1 - own[:, [kernel]] * other) / (rate + earlier.rates)
        cells = (level * span[:, :, None]).reshape(len(events), width)
        add_products(totals[kernel], groups[events.units], later.marks, cells)
    return totals.transpose(1, 0, 2, 3).reshape(count, -1, width)
