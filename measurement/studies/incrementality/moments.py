"""One pass over a batch of units, for the sums that every estimator needs.

Each opportunity gives an instrument: whether its bid was submitted, less the chance of that, times
the chance of winning. It is set against the conversions and the ad stock in windows that follow.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numba import njit

from measurement.clock import DAY, HOUR
from measurement.stats.moments import Floats, Sums
from measurement.stats.streams import Instants, Integers, Stock, add_products
from measurement.studies.incrementality.ad_stock import ad_stock, gram_of_gaps
from measurement.studies.incrementality.design import Design
from measurement.studies.incrementality.spec import HISTORY_DAYS
from measurement.studies.incrementality.timeline import CLUSTERS, Timeline

_LONGER = 4


@dataclass(frozen=True)
class Moments(Sums):
    # By window, cluster and instrument: products with the outcomes, ad stocks and controls. The
    # instruments are one for each feature, and then one that ignores the chance of winning.
    instruments: Floats
    # The same for two that only test the model: a longer window, and the plain holdout comparison,
    # which runs to the study's end.
    spare: Floats
    # By window, those two last: the controls' products with the same columns.
    controls: Floats
    instrument_gram: Floats
    # By cluster: products of the ad stocks and baseline terms, with the outcomes and themselves.
    plain: Floats
    # By cluster, for the checks: the instruments, and the first of them times earlier conversions.
    imbalance: Floats
    earlier: Floats
    # Units; units in both arms; pairs of a unit's bids in different arms, and those expected.
    arms: Floats
    # By segment and then by day, the impressions' cost, features, and features still to deliver.
    impressions: Floats


class Windows:
    """What followed each opportunity, and what could foretell it."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline, self.ads, design = timeline, ad_stock(timeline), timeline.design
        self.conversions = [timeline.conversions(n)[:2] for n in range(len(design.outcomes))]
        self._totals = [Stock.of(*each) for each in self.conversions]
        width = len(design.outcomes) + len(design.features) * len(design.kernel_hours)
        self._begun = np.empty((len(timeline.bids), width))
        # Where clocks are coarse, a conversion at the very time of a bid may have followed it.
        self._write_so_far(timeline.bids.at(timeline.bids.times - 1), self._begun)
        self.held_out = 1 - timeline.of_bids("submit_probability")
        # Scaled so that each kind of bid counts by its wins, whatever share of it is held out.
        self.surprise = 1 - (1 - timeline.of_bids("submitted")) / self.held_out
        self.ghosts = timeline.ghost_features * timeline.chances[:, None]

        self._cells = np.empty((len(timeline.bids), width + self.controls.shape[1]))

    def _write_so_far(self, instants: Instants, cells: Floats) -> None:
        for place, total in enumerate(self._totals):
            cells[:, place] = total.at(instants)[:, 0, 0]
        self.ads.write_delivered(instants, cells, len(self._totals))
        # What ads deliver in a gap has no outcomes to go with it.
        for first, stop in self.timeline.design.gaps:
            lost = np.zeros((len(cells), self._begun.shape[1]))
            inside = instants.at(instants.times.clip(first, stop))
            self.ads.write_delivered(inside, lost, len(self._totals))
            cells[:, : lost.shape[1]] -= lost

    @cached_property
    def bids_before(self) -> Floats:
        bids = self.timeline.bids
        return bids.spans(bids, -self.timeline.design.stop, -1)[1].astype(float)

    @cached_property
    def history(self) -> Floats:
        """Each outcome's conversions, up to the last instant that the holdout cannot have moved."""
        bids, design = self.timeline.bids, self.timeline.design
        if design.by_unit:
            bids = bids.at(bids.times[np.searchsorted(bids.units, bids.units)])
        dawn = -design.stop - (HISTORY_DAYS + 1) * DAY
        counts = np.column_stack([bids.spans(own, dawn, -1)[1] for own, _ in self.conversions])
        return np.asarray(counts / (bids.times[:, None] / DAY + HISTORY_DAYS))

    @cached_property
    def controls(self) -> Floats:
        """Only the opportunities so far count. Later ones may have been lost to this very ad, if it
        brought a conversion that stopped the targeting."""
        bids = self.timeline.bids
        pace = self.bids_before / (bids.times / DAY + 1)
        activity = self.timeline.activity.before(bids)[:, :, 0]
        return np.column_stack([self.timeline.waves, activity, self.ghosts, pace, self.history])

    def following(self, window: int) -> tuple[Floats, Floats]:
        """Each window's hours; and, until the next call, its outcomes, ad stocks and controls."""
        bids = self.timeline.bids
        ends = np.minimum(bids.times + window, self.timeline.design.stop)
        lost = (ends.clip(*gap) - bids.times.clip(*gap) for gap in self.timeline.design.gaps)
        hours = (ends - bids.times - sum(lost)) / HOUR
        self._write_so_far(bids.at(ends), self._cells)
        _finish(self._cells, self._begun, self.controls, hours)
        return hours, self._cells


@njit(cache=True, nogil=True)
def _finish(cells: Floats, begun: Floats, controls: Floats, hours: Floats) -> None:
    """Takes off what came before each window. A control acts for as long as the window lasts."""
    width = begun.shape[1]
    for row in range(len(cells)):
        for column in range(width):
            cells[row, column] -= begun[row, column]
        for column in range(controls.shape[1]):
            cells[row, width + column] = controls[row, column] * hours[row]


def summarise(design: Design, rows: pa.Table) -> Moments:
    timeline = Timeline(rows, design)
    windows, bids = Windows(timeline), timeline.bids
    clusters, controls = timeline.clusters[bids.units], windows.controls

    def by_cluster(left: Floats, right: Floats, groups: Integers = clusters) -> Floats:
        sums = np.zeros((CLUSTERS, left.shape[1], right.shape[1]))
        add_products(sums, groups, np.ascontiguousarray(left), np.ascontiguousarray(right))
        return sums

    instruments = np.column_stack([windows.ghosts, np.ones(len(bids))]) * windows.surprise[:, None]
    products, fitted, grams = [], [], []
    for window in design.windows:
        hours, cells = windows.following(window)
        products.append(by_cluster(instruments, cells))
        fitted.append(controls.T @ cells)
        grams.append(instruments.T * hours @ instruments)
    _, cells = windows.following(_LONGER * design.windows[-1])
    longer = by_cluster(instruments[:, :1], cells)
    fitted.append(controls.T @ cells)
    # Where units are randomised, only their first opportunity is sure to be alike in both arms.
    draws = _first_share(bids) if design.by_unit else np.ones(len(bids))
    _, cells = windows.following(design.stop)
    odds = draws * windows.surprise
    fitted.append((controls.T * draws if design.by_unit else controls.T) @ cells)

    gram = windows.ads.gram() - gram_of_gaps(timeline, windows.ads)
    outcomes = []
    for instants, values in windows.conversions:
        inside = instants[instants.times >= 0]
        terms = np.hstack([windows.ads.rate(inside), timeline.baseline_terms(inside)])
        worth = values[instants.times >= 0, None]
        outcomes.append(by_cluster(terms, worth, timeline.clusters[inside.units]))
    recent = windows.history
    if not design.by_unit:
        spans = (bids.spans(own, -design.windows[-1], -1) for own, _ in windows.conversions)
        recent = np.column_stack([counts for _, counts in spans]).astype(float)
    unscaled = instruments * windows.held_out[:, None]
    weighted = np.column_stack([unscaled[:, 0], timeline.chances]) * draws[:, None]
    return Moments(
        instruments=np.array(products),
        spare=np.array([longer, by_cluster(odds[:, None], cells)]),
        controls=np.array(fitted),
        instrument_gram=np.array(grams),
        plain=np.concatenate([*outcomes, gram], axis=2),
        imbalance=by_cluster(draws[:, None], unscaled)[:, 0],
        earlier=by_cluster(weighted, np.column_stack([recent, np.ones(len(bids))])),
        arms=_arms(timeline),
        impressions=_impressions(timeline),
    )


def _first_share(bids: Instants) -> Floats:
    """One for each unit, shared among the opportunities at its first instant."""
    is_first = bids.times == bids.times[np.searchsorted(bids.units, bids.units)]
    return np.asarray(is_first / np.bincount(bids.units, is_first)[bids.units])


def _arms(timeline: Timeline) -> Floats:
    units, submitted = timeline.bids.units, timeline.of_bids("submitted").astype(float)
    chance = timeline.of_bids("submit_probability")
    sent, held, due, due_held = (
        np.bincount(units, each) for each in (submitted, 1 - submitted, chance, 1 - chance)
    )
    # Pairs of a unit's bids, each weighted so that a busy unit does not outweigh the rest.
    weight = 1 / np.maximum(sent + held, 1)
    expected = due * due_held - np.bincount(units, chance * (1 - chance))
    return np.array(
        [len(sent), np.count_nonzero(sent * held), sent * held @ weight, expected @ weight]
    )


def _impressions(timeline: Timeline) -> Floats:
    design, features = timeline.design, timeline.features[timeline.won]
    left = design.unobserved(timeline.impressions.times)
    to_come = (left[:, :, None] * features[:, None]).reshape(
        len(left), left.shape[1] * features.shape[1]
    )
    return timeline.by_segment_and_day(
        np.column_stack([timeline.of_bids("value")[timeline.won], features, to_come])
    )
