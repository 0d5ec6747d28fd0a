"""The counterfactual of a time series, averaged over structures and over sets of controls."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from measurement.stats import state_space
from measurement.stats.moments import Floats
from measurement.stats.state_space import CHAINS, CORRELATIONS, STEPS

type Scale = Literal["auto", "linear", "log"]
_EXPECTED_CONTROLS, _MOST_HARMONICS, _CERTAIN = 3, 6, 200.0
# The log scale must earn its place by this much in log evidence.
_LOG_MARGIN = 5
# Chains that disagree by this much are run again, so many times longer.
_SLOW_MIXING, _LONGER = 1.03, 20
# Before the data speak, noise is likelier to be independent than to have any one correlation.
_PRIORS = np.log(np.outer(np.where(CORRELATIONS == 0, 4, 1), np.ones(len(STEPS)))).ravel()


@dataclass(frozen=True)
class Structure:
    season: int | None = None
    # None leaves it to the data.
    trend: bool | None = None
    scale: Scale = "auto"
    seed: int = 0
    # Where the season is a day: how many steps into its week the series begins.
    steps_into_week: int | None = None


@dataclass(frozen=True)
class Total:
    """The counterfactual's total: a mixture of t distributions, of the total or of its
    logarithm."""

    centres: Floats
    spreads: Floats
    freedom: float
    is_log: bool

    def widened(self, factor: float) -> Self:
        middle = self.centres.mean()
        return replace(
            self, centres=middle + factor * (self.centres - middle), spreads=factor * self.spreads
        )

    def _tail(self, at: float, side: int) -> float:
        return float(special.stdtr(self.freedom, side * (self.centres - at) / self.spreads).mean())

    def z_score(self, total: float) -> float:
        """The normal deviate with the same tail."""
        at = np.log(max(total, 1e-300)) if self.is_log else total
        side = 1 if at > self.centres.mean() else -1
        return -side * float(special.ndtri(max(self._tail(at, side), 1e-300)))

    def interval(self, alpha: float) -> tuple[float, float]:
        radius = -1.01 * special.stdtrit(self.freedom, alpha / 2) * self.spreads
        low, high = (self.centres - radius).min(), (self.centres + radius).max()

        def excess(share: float, side: int) -> float:
            tail = self._tail(low + share * (high - low), side)
            return float(special.ndtri(np.clip(tail, 1e-300, 1 - 1e-16)) - special.ndtri(alpha / 2))

        shares = np.array([optimize.brentq(excess, 0, 1, (side,)) for side in (-1, 1)])
        ends = low + shares * (high - low)
        lower, upper = np.exp(ends.clip(max=200)) if self.is_log else ends
        return float(lower), float(upper)

    @property
    def expected(self) -> float:
        """On the log scale it is the geometric mean, since the mean itself may be infinite."""
        return float(np.exp(self.centres.mean()) if self.is_log else self.centres.mean())

    @property
    def deviation(self) -> float:
        spread = np.sqrt(self.centres.var() + (self.spreads**2).mean())
        return float(spread * self.expected if self.is_log else spread)

    @property
    def scale_reduction(self) -> float:
        """Gelman and Rubin's ratio for the total, with each chain split in two."""
        halves = np.array_split(self.centres, 2 * CHAINS)
        within = np.mean([each.var() for each in halves]) + (self.spreads**2).mean()
        return float(np.sqrt(1 + np.var([each.mean() for each in halves], ddof=1) / within))


@dataclass(frozen=True)
class Forecast:
    """Works in standard units of the outcome before `start`, or of its logarithm."""

    columns: Floats
    start: int
    seen: NDArray[np.bool_]
    counted: NDArray[np.bool_]
    is_log: bool
    origin: float
    unit: float
    # The columns before the controls: the constant, the trend and the season.
    fixed: int
    control_units: Floats
    logged_controls: NDArray[np.bool_]
    settings: NDArray[np.int64]
    coefficients: Floats
    paths: Floats
    evidence: float

    @classmethod
    def fit(
        cls, outcome: Floats, controls: Floats, start: int, structure: Structure, stride: int = 1
    ) -> Forecast:
        """The outcome may have gaps, and from `start` on only its gaps are looked at."""
        before = outcome[:start][~np.isnan(outcome[:start])]
        if structure.scale == "auto":
            linear = cls.fit(outcome, controls, start, replace(structure, scale="linear"))
            # A series that keeps close to its level is the same on either scale.
            if before.min() <= 0 or before.max() < 1.5 * before.min():
                return linear
            logged = cls.fit(outcome, controls, start, replace(structure, scale="log"))
            return logged if logged.evidence > linear.evidence + _LOG_MARGIN else linear
        is_log, seen = structure.scale == "log", ~np.isnan(outcome[:start])
        given = controls
        positive = is_log & (controls.min(0, initial=np.inf) > 0)
        if is_log:
            controls = np.where(positive, np.log(np.where(positive, controls, 1)), controls)
            before = np.log(before)
        origin = float(before[0] + (before - before[0]).mean())
        unit = 1.0 if is_log else float(np.sqrt(((before - origin) ** 2).mean())) or 1.0
        own = np.zeros(len(outcome))
        own[:start][seen] = (before - origin) / unit
        fixed, odds = _time_columns(len(outcome), start, structure)
        controls = controls - controls[0]
        units = np.where(np.ptp(controls[:start], axis=0) > 0, controls[:start].std(0), 1)
        columns = np.column_stack([fixed, (controls - controls[:start].mean(0)) / units, own])
        count, counted = controls.shape[1], ~np.isnan(outcome[start:])
        # A beta-binomial prior, so that many controls do not buy more false inclusions.
        chosen = np.arange(count + 2)
        sizes = special.betaln(
            1 + chosen, max(count / _EXPECTED_CONTROLS, 1) + (count - chosen).clip(0)
        )
        future = np.ascontiguousarray(columns[start:, :-1])
        odds, rng = np.r_[odds, np.full(count, np.nan)], np.random.default_rng(structure.seed)
        settings, slopes, paths, scores = state_space.sample(
            columns[:start], seen, future, counted, odds, sizes, _PRIORS, is_log, stride, rng
        )
        jacobian = before.sum() - origin if is_log else (len(before) - 1) * np.log(unit)
        evidence = float(scores.mean() - jacobian)
        fit = cls(
            columns,
            start,
            seen,
            counted,
            is_log,
            origin,
            unit,
            fixed.shape[1],
            units,
            positive,
            settings,
            slopes,
            paths,
            evidence,
        )
        if stride == 1 and fit.total.scale_reduction > _SLOW_MIXING:
            return cls.fit(outcome, given, start, structure, _LONGER)
        return fit

    @cached_property
    def total(self) -> Total:
        means, variances = self.paths[:, 2, -1], self.paths[:, 3, -1]
        rows = np.count_nonzero(self.seen) - np.count_nonzero(self.coefficients, axis=1).mean()
        if self.is_log:
            spreads = np.sqrt(variances) / means
            centres = np.log(means) - spreads**2 / 2 + self.origin
        else:
            centres = means * self.unit + self.origin * self.counted.sum()
            spreads = np.sqrt(variances) * self.unit
        least = 1e-9 * (np.abs(centres).max() or 1)
        freedom = min(float(rows), self._freedom_of_tails)
        return Total(centres, np.maximum(spreads, least), freedom, self.is_log)

    @property
    def _freedom_of_tails(self) -> float:
        """That of the t distribution with the innovations' kurtosis: a series that has had spikes
        will have more."""
        squares = self.innovations[0][self.seen, 0][1:] ** 2
        kurtosis = (squares**2).mean() / (squares.mean() ** 2 or 1)
        excess = kurtosis - 3 - np.sqrt(24 / len(squares))
        return float(4 + 6 / excess) if excess > 0 else np.inf

    @property
    def inclusion(self) -> Floats:
        return np.asarray((self.coefficients[:, self.fixed :] != 0).mean(0))

    @cached_property
    def innovations(self) -> tuple[Floats, Floats]:
        """Of the residual and the controls' part, under the likeliest errors; and their
        variances."""
        correlation, step = divmod(int(np.bincount(self.settings).argmax()), len(STEPS))
        slopes, before = self.coefficients.mean(0), self.columns[: self.start]
        parts = (
            before[:, -1] - before[:, :-1] @ slopes,
            before[:, self.fixed : -1] @ slopes[self.fixed :],
        )
        found = state_space.whiten(
            np.column_stack(parts), self.seen, CORRELATIONS[correlation], STEPS[step]
        )
        return found[0], found[1]

    def describe(self, structure: Structure) -> dict[str, float]:
        """The structure that the posterior favours."""
        included, seasonal = self.coefficients != 0, 1 + (structure.trend is not False)
        correlation, step = np.divmod(self.settings, len(STEPS))
        return {
            "trend_probability": float(included[:, 1:seasonal].any(1).mean()),
            "season_probability": float(included[:, seasonal : self.fixed].any(1).mean()),
            "autocorrelation": float(CORRELATIONS[correlation].mean()),
            "level_step": float(np.median(STEPS[step])),
        }

    def effect_of_control(self, place: int, shift: float, total: float) -> float:
        """To first order, what a shift in a control's total adds to the counterfactual's."""
        slope = (
            self.coefficients[:, self.fixed + place].mean() * self.unit / self.control_units[place]
        )
        if not self.is_log:
            return float(slope * shift)
        each_step = shift / (total if self.logged_controls[place] else len(self.counted))
        return float(slope * each_step * self.total.expected)

    def change_of_relation(self) -> tuple[float, float]:
        """How much the controls' pull changed from the first half to the second, and its error."""
        residual, pull = self.innovations[0][self.seen][1:].T
        slopes, variance = [], 0.0
        for own, left in zip(np.array_split(pull, 2), np.array_split(residual, 2), strict=True):
            if own @ own <= 1e-12 * (residual @ residual):
                return 0.0, 1.0
            slopes.append(slope := own @ left / (own @ own))
            leverage = (own**2 / (own @ own)).clip(max=0.9)
            variance += ((own * (left - slope * own) / (1 - leverage)) ** 2).sum() / (
                own @ own
            ) ** 2
        return float(slopes[1] - slopes[0]), float(np.sqrt(variance))

    def in_units(self, cells: Floats) -> Floats:
        cells = cells * self.unit + self.origin
        return np.exp(cells.clip(max=200)) if self.is_log else cells

    def pointwise(self) -> tuple[Floats, Floats]:
        """Means and deviations in standard units. Before `start` they look one step ahead."""
        innovations, variances = self.innovations
        errors = innovations[:, 0] * np.sqrt(variances)
        before = np.where(self.seen, self.columns[: self.start, -1] - errors, np.nan)
        noise = (innovations[self.seen, 0] ** 2).mean() * variances
        after = self.paths[:, 0].var(0) + self.paths[:, 1].mean(0)
        return np.r_[before, self.paths[:, 0].mean(0)], np.sqrt(np.r_[noise, after])

    def growth_of_doubt(self) -> Floats:
        """The deviation of the total so far, as a share of the last."""
        variances = self.paths[:, 2].var(0) + self.paths[:, 3].mean(0)
        return np.asarray(np.sqrt(variances / (variances[-1] or 1)))


def _time_columns(length: int, start: int, structure: Structure) -> tuple[Floats, Floats]:
    """With each one's log prior odds."""
    times, season = np.arange(length), structure.season or 0
    columns, odds = [np.ones(length)], [0.0]
    if structure.trend is not False:
        columns.append(times / start - 0.5)
        odds.append(_CERTAIN if structure.trend else 0)
    for harmonic in range(1, min(season // 2, _MOST_HARMONICS) + 1 if start >= 2 * season else 0):
        angles = 2 * np.pi * harmonic * (times % season) / season
        columns += [np.cos(angles), np.sin(angles)][: 1 if 2 * harmonic == season else 2]
    if structure.steps_into_week is not None and season and start >= 7 * season:
        weekdays = (times + structure.steps_into_week) // season % 7
        columns += [(weekdays == day) - 1 / 7 for day in range(7)][1:]
    return np.column_stack(columns), np.pad(odds, (0, len(columns) - len(odds)))
