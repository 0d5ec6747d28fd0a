"""A quantile, and the few quantiles around it that tell how precise it is."""

from dataclasses import dataclass
from math import exp, pi
from typing import Self

import numpy as np
from scipy import special

from measurement.stats.moments import Floats, StoredFloats

# Rungs stand at probabilities of p + FINEST × sinh(k / STEEPNESS): dense near p, and sparse far
# off.
FINEST, STEEPNESS, _RUNGS = 1e-6, 4, 59
_OFFSETS = FINEST * np.sinh(np.arange(-_RUNGS, _RUNGS + 1) / STEEPNESS)
# Sums that should be equal can differ by this share.
TOLERANCE = 1e-9


@dataclass(frozen=True)
class Ladder:
    probability: float
    count: float
    values: StoredFloats

    @classmethod
    def of(cls, probability: float, count: float, places: Floats, values: Floats) -> Self:
        """From sorted values with their places from 0 to 1. Those beside each rung suffice."""
        return cls(probability, count, np.interp(probability + _OFFSETS, places, values))

    @classmethod
    def of_sorted(cls, probability: float, values: Floats, weights: Floats | None = None) -> Self:
        """With equal weights, the quantiles are numpy's default ones."""
        if weights is not None and len(values) > 1:
            usual = weights.mean()
            places = (weights.cumsum() - (weights + usual) / 2) / (weights.sum() - usual)
            return cls.of(probability, len(values), places, values)
        last = len(values) - 1
        ranks = np.floor((probability + _OFFSETS) * last).astype(int)
        ranks = np.unique(np.clip([ranks, ranks + 1], 0, last))
        return cls.of(probability, len(values), ranks / max(last, 1), values[ranks])

    @property
    def quantile(self) -> float:
        return float(self.values[_RUNGS])

    @property
    def threshold(self) -> float:
        """Values up to this one are at most the quantile."""
        return self.quantile + TOLERANCE * abs(self.quantile)

    @property
    def in_the_tail(self) -> float:
        """The values beyond the quantile, on its thinner side."""
        return self.count * min(self.probability, 1 - self.probability)

    def at(self, offset: float) -> float:
        return float(np.interp(offset, _OFFSETS, self.values))

    @property
    def slope(self) -> float:
        """One over the density, with Hall and Sheather's bandwidth."""
        z = float(special.ndtri(self.probability))
        width = (1.96**2 * 1.5 * exp(-z * z) / (2 * pi) / (2 * z * z + 1) / self.count) ** (1 / 3)
        # On the scale of log odds, a long tail is nearly straight.
        spread = self.probability * (1 - self.probability)
        reach = min(width / spread, 1)
        ends = special.expit(special.logit(self.probability) + np.array([-reach, reach]))
        low, high = (self.at(each - self.probability) for each in ends)
        return float((high - low) / (2 * reach * spread))

    def reach(self, doubt: float) -> float:
        """How far the quantile moves if its probability is off by `doubt`, either way.

        Deep inside a run of equal values, it is that share of the way to the nearest other value.
        """
        gaps = np.abs(self.values - self.quantile)
        others = np.flatnonzero(gaps > TOLERANCE * abs(self.quantile))
        nearest = others[np.abs(_OFFSETS[others]).argmin()] if len(others) else _RUNGS
        if abs(_OFFSETS[nearest]) > doubt:
            return float(gaps[nearest] * doubt / abs(_OFFSETS[nearest]))
        return max(self.at(doubt) - self.quantile, self.quantile - self.at(-doubt))

    def is_lumpy(self, doubt: float) -> bool:
        """Whether so many values within that reach are equal that the quantile moves in jumps."""
        near = np.abs(_OFFSETS) <= 2 * doubt
        offsets, values = _OFFSETS[near], self.values[near]
        ends = np.searchsorted(values, values + TOLERANCE * np.abs(values), "right") - 1
        return bool((offsets[ends] - offsets).max() >= max(doubt / 4, 1 / self.count))
