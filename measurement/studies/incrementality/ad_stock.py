"""The ad stock of each kernel and feature, and its integrals: in closed form, or by sampling."""

import numpy as np

from measurement.clock import HOUR
from measurement.stats.moments import Floats
from measurement.stats.streams import Instants, Stock, add_products, overlap_from_later
from measurement.studies.incrementality.timeline import CLUSTERS, FREQUENCIES, Timeline, waves

_GAP_SPACING = 3 * HOUR


def _flat(cells: Floats) -> Floats:
    return cells.reshape(len(cells), cells.shape[1] * cells.shape[2])


class ClosedForm:
    """For exponential kernels, whose stock at any time follows from that at the last impression."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline, marks = timeline, timeline.features[timeline.won]
        self._stock = Stock.of(timeline.impressions, marks, 1 / timeline.design.scales)
        self._hourly = np.repeat(self._stock.rates * HOUR, marks.shape[1])

    def rate(self, instants: Instants) -> Floats:
        """The share of the impressions' effect that comes in an hour, by kernel and feature."""
        return _flat(self._stock.before(instants)) * self._hourly

    def write_delivered(self, instants: Instants, cells: Floats, offset: int) -> None:
        """Writes the integral of the rate so far into columns from `offset` on."""
        self._stock.write_decayed(instants, cells, offset)

    def gram(self) -> Floats:
        """By cluster, the integrals over hours of the products of the rates and baseline terms."""
        timeline, stop = self._timeline, self._timeline.design.stop
        ads, activity = self._stock, timeline.activity

        def half(later: Stock, earlier: Stock) -> Floats:
            return overlap_from_later(later, earlier, timeline.clusters, CLUSTERS, stop) / HOUR

        units = np.bincount(timeline.clusters, minlength=CLUSTERS)[:, None, None]
        with_ads = self._with_waves(ads, timeline.waves[timeline.won])
        with_activity = self._with_waves(activity, timeline.waves)
        none = [np.zeros((CLUSTERS, 5, each.shape[1])) for each in (with_ads, with_activity)]
        halves = np.block(
            [
                [half(ads, ads), with_ads, half(ads, activity)],
                [none[0], units * _wave_gram(stop) / 2, none[1]],
                [half(activity, ads), with_activity, half(activity, activity)],
            ]
        )
        scale = np.r_[self._hourly, np.ones(halves.shape[1] - len(self._hourly))]
        return np.asarray((halves + halves.transpose(0, 2, 1)) * np.outer(scale, scale))

    def _with_waves(self, stock: Stock, cycles: Floats) -> Floats:
        timeline, events, stop = self._timeline, stock.events, self._timeline.design.stop
        own = np.hstack([cycles, np.exp(-np.outer(stop - events.times, stock.rates))])
        sums = np.zeros((CLUSTERS, stock.marks.shape[1], own.shape[1]))
        add_products(sums, timeline.clusters[events.units], stock.marks, own)
        turns = 1j * np.r_[0, FREQUENCIES]
        begun = sums[..., :3] + 1j * np.pad(sums[..., 3:5], ((0, 0), (0, 0), (1, 0)))
        integrals = np.hstack(
            [
                (begun - sums[..., [5 + kernel]] * np.exp(turns * stop / HOUR)) / (rate - turns)
                for kernel, rate in enumerate(stock.rates * HOUR)
            ]
        )
        return np.concatenate([integrals.real, integrals.imag[..., 1:]], axis=2)


def _wave_gram(stop: int) -> Floats:
    """Gauss's rule is exact to rounding on waves of a day, with eight points in every six hours."""
    points, weights = np.polynomial.legendre.leggauss(8)
    parts = stop // (6 * HOUR) + 1
    terms = waves((np.arange(parts)[:, None] + (points + 1) / 2).ravel() * stop / parts)
    return np.asarray(terms.T * np.tile(weights, parts) @ terms * stop / HOUR / parts / 2)


class Sampled:
    """For any kernels, by Lewis and Wong's sample of instants.

    Negatives are spread evenly over units and time, and each is weighted by the time that it stands
    for. Positives are the conversions, with weight 1, and double-negatives are the same instants
    with no outcome and weight -1. Those two cancel in every product of regressors, which leaves
    the negatives there, and the positives alone in the products with the outcome.
    """

    def __init__(self, timeline: Timeline, spacing: int) -> None:
        self._timeline, stop = timeline, timeline.design.stop
        phases = (timeline.hashes // CLUSTERS % spacing).astype(np.int64)
        times = phases[:, None] + np.arange(0, stop, spacing)
        self._negatives = Instants(np.nonzero(times < stop)[0], times[times < stop])
        self._hours, self._rates = spacing / HOUR, self.rate(self._negatives)
        self._delivered = Stock.of(self._negatives, self._rates * self._hours)

    def rate(self, instants: Instants) -> Floats:
        timeline, design = self._timeline, self._timeline.design
        own, seen = timeline.pairs(instants, -design.reach, -1)
        rates = np.zeros((len(instants), len(design.scales), len(design.features)))
        densities = design.density(instants.times[own] - timeline.impressions.times[seen])
        add_products(rates, own, densities, timeline.features[timeline.won][seen])
        return _flat(rates)

    def write_delivered(self, instants: Instants, cells: Floats, offset: int) -> None:
        cells[:, offset : offset + self._rates.shape[1]] = _flat(self._delivered.at(instants))

    def gram(self) -> Floats:
        return _products(self._timeline, self._negatives, self._rates) * self._hours


def _products(timeline: Timeline, instants: Instants, rates: Floats) -> Floats:
    terms = np.hstack([rates, timeline.baseline_terms(instants)])
    sums = np.zeros((CLUSTERS, terms.shape[1], terms.shape[1]))
    add_products(sums, timeline.clusters[instants.units], terms, terms)
    return sums


def gram_of_gaps(timeline: Timeline, ads: ClosedForm | Sampled) -> Floats | float:
    """The part of `gram` that lies in the design's gaps, from an instant in every few hours."""
    total: Floats | float = 0.0
    phases = (timeline.hashes // CLUSTERS % _GAP_SPACING).astype(np.int64)
    for first, stop in timeline.design.gaps:
        for times in (phases + start for start in range(first, stop, _GAP_SPACING)):
            instants = Instants(np.flatnonzero(times < stop), times[times < stop])
            total += _products(timeline, instants, ads.rate(instants)) * _GAP_SPACING / HOUR
    return total


def ad_stock(timeline: Timeline) -> ClosedForm | Sampled:
    spacing = timeline.design.spacing
    return Sampled(timeline, spacing) if spacing else ClosedForm(timeline)
