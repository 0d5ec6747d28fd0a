"""A batch of units' opportunities and events, as arrays in order of time."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from measurement.clock import HOUR
from measurement.errors import InputError
from measurement.privacy import private
from measurement.stats.moments import Floats
from measurement.stats.streams import (
    Instants,
    Integers,
    Stock,
    add_products,
    each_pair,
    order_in_time,
)
from measurement.studies.incrementality.design import Design
from measurement.studies.incrementality.wins import predict_wins

# Units are pooled at random into this many clusters, whose moments are small enough to keep.
CLUSTERS = 1024
OPPORTUNITY = -1
MOST_PAIRS = 30_000_000
# The daily and the weekly terms, in radians an hour.
FREQUENCIES = 2 * np.pi / np.array([24, 168])


def waves(times: Integers | Floats) -> Floats:
    """A constant, and the cosine and sine of each frequency."""
    angles = np.outer(times / HOUR, FREQUENCIES)
    return np.column_stack([np.ones(len(times)), np.cos(angles), np.sin(angles)])


class Timeline:
    def __init__(self, rows: pa.Table, design: Design) -> None:
        self.design, self._rows = design, rows
        runs = pc.run_end_encode(rows["unit_id"].combine_chunks())
        self.unit_ids: pa.Array = runs.values
        units = np.repeat(np.arange(len(runs.values)), np.diff(runs.run_ends, prepend=0))
        times = self.column("time_us").astype(np.int64)
        order = order_in_time(units, times)
        is_bid = self.column("slot")[order] == OPPORTUNITY
        self.bid_rows, self._event_rows = order[is_bid], order[~is_bid]
        self._all = Instants(units, times)
        self.bids = self._all[self.bid_rows]
        self.won = self.of_bids("won") > 0
        self.impressions = self.bids[self.won]

    def column(self, name: str) -> NDArray[Any]:
        return np.asarray(self._rows[name].to_numpy())

    def of_bids(self, name: str) -> NDArray[Any]:
        return np.asarray(self.column(name)[self.bid_rows])

    def texts(self, name: str, rows: Integers) -> pa.ChunkedArray:
        return self._rows[name].take(rows)

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        """Of each unit's id, and the same on every engine."""
        ids = self.unit_ids.to_numpy(zero_copy_only=False)
        return np.asarray(pd.util.hash_array(ids, categorize=False), dtype=np.uint64)

    @cached_property
    def clusters(self) -> Integers:
        return (self.hashes % CLUSTERS).astype(np.int64)

    def events(self, slot: int) -> tuple[Instants, Integers]:
        rows = self._event_rows[self.column("slot")[self._event_rows] == slot]
        return self._all[rows], rows

    def conversions(self, number: int) -> tuple[Instants, Floats, Integers]:
        """One outcome's, with their values and rows. A refund is not counted, but is summed."""
        outcome = self.design.outcomes[number]
        _, rows = self.events(outcome.slot)
        for first, stop in self.design.gaps:
            rows = rows[(self._all.times[rows] < first) | (self._all.times[rows] >= stop)]
        rows = rows if outcome.is_money else rows[self.column("value")[rows] >= 0]
        values = self.column("value")[rows] if outcome.is_money else np.ones(len(rows))
        return self._all[rows], values, rows

    @cached_property
    def chances(self) -> Floats:
        """Of winning, had the bid been submitted."""
        if not self.design.win_models:
            return self.of_bids("win_probability")
        names = ["fold", "bid_step", *(f"level_{n}" for n in range(len(self.design.logged)))]
        return predict_wins(self.design, [self.of_bids(name) for name in names])

    @cached_property
    def levels(self) -> list[NDArray[Any]]:
        """For each of the design's attributes, each bid's level."""
        design = self.design
        found = [self.of_bids(f"level_{number}") for number in range(len(design.logged))]
        if design.repeat:
            found.append(self.bids.spans(self.impressions, -design.repeat - 1, -1)[1] > 0)
        if design.retargeting:
            slot, lasts = design.retargeting
            found.append(self.bids.spans(self.events(slot)[0], -lasts, 0)[1] > 0)
        return found

    @cached_property
    def features(self) -> Floats:
        cells = np.ones((len(self.bids), len(self.design.features)))
        attributes = zip(self.design.attributes, self.levels, strict=True)
        flags = (own == level for each, own in attributes for level in each.modelled)
        for place, flag in enumerate(flags, 1):
            cells[:, place] = flag
        return cells

    @cached_property
    def ghost_features(self) -> Floats:
        """A unit that is held out never sees an ad, so its repeats are those that it would have."""
        if not (self.design.by_unit and self.design.repeat):
            return self.features
        misses = Stock.of(self.bids, np.log1p(-self.chances.clip(max=1 - 1e-9)))
        earlier = self.bids.at(self.bids.times - self.design.repeat)
        cells, place = self.features.copy(), self.design.features.index("repeat=yes")
        cells[:, place] = -np.expm1(misses.before(self.bids) - misses.before(earlier))[:, 0, 0]
        return cells

    def by_segment_and_day(self, cells: Floats) -> Floats:
        """Adds up rows of the impressions: for each segment, and then for each day."""
        design, ones = self.design, np.ones((len(cells), 1))
        attributes = zip(design.attributes, self.levels, strict=True)
        flags = (own[self.won, None] == np.arange(len(each.labels)) for each, own in attributes)
        days = np.searchsorted(design.day_starts, self.impressions.times, side="right") - 1
        by_day = np.zeros((len(design.day_starts), 1, cells.shape[1]))
        add_products(by_day, days, ones, np.ascontiguousarray(cells))
        return np.vstack([np.hstack([ones, *flags]).T @ cells, by_day[:, 0]])

    @cached_property
    def waves(self) -> Floats:
        return waves(self.bids.times)

    @cached_property
    def activity(self) -> Stock:
        """The stock of opportunities, which fades within hours and within days."""
        return Stock.of(self.bids, np.ones(len(self.bids)), 1 / (HOUR * np.array([1.0, 48.0])))

    def baseline_terms(self, instants: Instants) -> Floats:
        return np.hstack([waves(instants.times), self.activity.before(instants)[:, :, 0]])

    def pairs(self, instants: Instants, after: int, until: int) -> tuple[Integers, Integers]:
        """Each instant with each of its unit's impressions in (time + after, time + until]."""
        first, counts = instants.spans(self.impressions, after, until)
        if counts.sum() > MOST_PAIRS:
            busiest = self.unit_ids[int(np.bincount(instants.units, counts).argmax())].as_py()
            rest = f"makes over {MOST_PAIRS:,} pairs of an impression and an event close together."
            raise InputError(
                private(f"One unit {rest}", f"The unit {busiest!r} {rest}")
                + " Remove it if it is a robot or a placeholder id."
            )
        return each_pair(first, counts)
