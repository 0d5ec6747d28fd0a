"""Synthetic controls: weights, and intervals from placebos, or conformal shifts and backtests."""

from dataclasses import dataclass
from math import floor
from typing import Self

import numpy as np
from scipy import optimize

from measurement.stats.intervals import Looks
from measurement.stats.moments import Floats

# Weights that need not add up to one are used if their held-out error is this much smaller.
_FAR_BETTER = 2.5
_MOST_PLACEBOS, _BACKTESTS = 99, 16


def _fit(outcome: Floats, donors: Floats, *, is_free: bool) -> tuple[Floats, float]:
    """Non-negative weights and an intercept. Unless free, they add up to one and it is zero."""
    size, steps = np.abs(donors).max() or 1, 50 * donors.shape[1]
    if is_free:
        centred = (donors - donors.mean(0)) / size, (outcome - outcome.mean()) / size
        weights = optimize.nnls(*centred, maxiter=steps)[0]
        return weights, float(outcome.mean() - donors.mean(0) @ weights)
    # The gaps' shortest convex combination lies in the direction of this problem's solution.
    gaps = donors - outcome[:, None]
    rows = np.vstack([gaps / (np.abs(gaps).max() or 1), np.ones(donors.shape[1])])
    weights = optimize.nnls(rows, np.r_[np.zeros(len(gaps)), 1], maxiter=steps)[0]
    return weights / weights.sum(), 0.0


def _gaps(outcome: Floats, donors: Floats, fitted: int, *, is_free: bool) -> Floats:
    weights, intercept = _fit(outcome[:fitted], donors[:fitted], is_free=is_free)
    return outcome - intercept - donors @ weights


def _held_out_error(outcome: Floats, donors: Floats, start: int, *, is_free: bool) -> float:
    cut = 2 * start // 3
    gaps = _gaps(outcome[:start], donors[:start], cut, is_free=is_free)[cut:]
    return float(np.sqrt((gaps**2).mean()))


def _needs_freedom(outcome: Floats, donors: Floats, start: int) -> bool:
    convex, free = (_held_out_error(outcome, donors, start, is_free=each) for each in (False, True))
    # One donor leaves no average to choose.
    return donors.shape[1] == 1 or convex > _FAR_BETTER * free


@dataclass(frozen=True)
class Inference:
    p_value: float
    # None if no effect, however large, could be ruled out.
    interval: tuple[float, float] | None
    allows_for_drift: bool


@dataclass(frozen=True)
class Synthetic:
    """The rows have no gaps, and the first `start` of them come before the treatment."""

    outcome: Floats
    donors: Floats
    start: int
    is_free: bool
    weights: Floats
    intercept: float

    @classmethod
    def fit(cls, outcome: Floats, donors: Floats, start: int) -> Self:
        is_free = _needs_freedom(outcome, donors, start)
        fitted = _fit(outcome[:start], donors[:start], is_free=is_free)
        return cls(outcome, donors, start, is_free, *fitted)

    @property
    def gaps(self) -> Floats:
        return self.outcome - self.intercept - self.donors @ self.weights

    @property
    def effect(self) -> float:
        return float(self.gaps[self.start :].mean())

    def infer(self, alpha: float) -> Inference:
        """For the average effect."""
        enough = alpha * (min(self.donors.shape[1], _MOST_PLACEBOS) + 1) >= 1 - 1e-9
        if enough:
            return self._by_placebos(alpha)
        return self._with_backtests(self._by_shifts(alpha), alpha)

    def _with_backtests(self, shifts: Inference, alpha: float) -> Inference:
        """Shifts miss a gap that drifts. Forecasts from pretended starts in the history show it."""
        window, first = len(self.outcome) - self.start, self.start // 4
        windows = (self.start - first) / window
        if windows < 2 or not shifts.interval:
            return shifts
        cuts = np.unique(np.linspace(first, self.start - window, _BACKTESTS).astype(int))
        misses = [
            _gaps(self.outcome, self.donors, cut, is_free=self.is_free)[cut : cut + window].mean()
            for cut in cuts
        ]
        error = float(np.sqrt(np.mean(np.square(misses)))) or 1e-300
        # Overlapping windows are worth half as many again as those that fit end to end.
        freedom = 1 + 1.5 * (windows - 1)
        radius = Looks(alpha).critical_value(freedom) * error
        p_value = Looks(alpha).p_value(self.effect / error, freedom)
        lower, upper = shifts.interval
        interval = min(lower, self.effect - radius), max(upper, self.effect + radius)
        return Inference(max(shifts.p_value, p_value), interval, True)

    def _by_placebos(self, alpha: float) -> Inference:
        """Each donor in turn is taken as treated, and its gap is scaled by its own held-out
        error."""
        donors, start = self.donors, self.start
        nearest = np.argsort(np.abs(donors[:start].mean(0) - self.outcome[:start].mean()))
        ratios = []
        for place in nearest[:_MOST_PLACEBOS]:
            own, others = donors[:, place], np.delete(donors, place, axis=1)
            is_free = _needs_freedom(own, others, start)
            gap = abs(_gaps(own, others, start, is_free=is_free)[start:].mean())
            ratios.append(gap / (_held_out_error(own, others, start, is_free=is_free) or 1e-300))
        gaps = np.sort(ratios) * _held_out_error(self.outcome, donors, start, is_free=self.is_free)
        radius = float(gaps[-floor(alpha * (len(gaps) + 1) + 1e-9)])
        p_value = (1 + np.count_nonzero(gaps >= abs(self.effect))) / (len(gaps) + 1)
        return Inference(float(p_value), (self.effect - radius, self.effect + radius), True)

    def _p_value(self, effect: float) -> float:
        """Chernozhukov, Wüthrich and Zhu's: refit on all rows without the supposed effect, and rank
        the last window's gap among those of all cyclic shifts."""
        length, window = len(self.outcome), len(self.outcome) - self.start
        untreated = self.outcome - effect * (np.arange(length) >= self.start)
        gaps = _gaps(untreated, self.donors, length, is_free=self.is_free)
        running = np.r_[0, np.cumsum(np.r_[gaps, gaps[:window]])]
        sums = np.abs(running[window:] - running[:-window])[:length]
        return float((sums >= sums[self.start] * (1 - 1e-9)).mean())

    def _by_shifts(self, alpha: float) -> Inference:
        p_value, ends = self._p_value(0), []
        step = float(self.gaps[: self.start].std()) or 1e-9 * abs(self.effect) or 1.0
        for side in (-1, 1):
            inside = self.effect
            beyond = (self.effect + side * step * 2.0**power for power in range(-2, 12))
            outside = next((each for each in beyond if self._p_value(each) <= alpha), None)
            if outside is None or self._p_value(inside) <= alpha:
                return Inference(p_value, None, False)
            # So that the interval agrees with the p-value, even where the test is not monotone.
            if side * inside < 0:
                if p_value > alpha:
                    inside, outside = 0.0, side * max(side * outside, step)
                elif side * outside > 0:
                    outside = 0.0
            for _ in range(24):
                middle = (inside + outside) / 2
                inside, outside = (
                    (middle, outside) if self._p_value(middle) > alpha else (inside, middle)
                )
            ends.append((inside + outside) / 2)
        return Inference(p_value, (ends[0], ends[1]), False)
