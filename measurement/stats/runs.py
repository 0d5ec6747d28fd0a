"""Finds runs of days on which a series abruptly left its usual level.

A dip must begin with a jump and stay away, so growth, seasons and fading spikes are not runs.
Series are in logarithms, with NaN on days that say nothing.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from measurement.stats.moments import Floats

# After so many days a new level is the usual one, unless it is eight times the old one or more.
LONGEST, _LONGEST_IF_GROSS, GROSS = 28, 180, float(np.log(8))
_FEWEST_BEFORE, _SPAN_AFTER = 3, 7
_WEEKS_AROUND, _LEAST_NOISE = 8, 0.01
_FADED, _STEADY = np.log(4), 0.5
# Of a run's depth: the jump into it, and how far each of most of its days must be away.
_JUMP, _AWAY, _MOST_DAYS = 0.7, 0.5, 0.85


@dataclass(frozen=True)
class Run:
    first: int
    last: int
    # The level around it, and its own less that.
    usual: float
    shift: float
    # The standard deviation of an ordinary day, and the shift in its own standard errors.
    noise: float
    z: float
    # Whether the series has not come back.
    is_open: bool

    @property
    def days(self) -> slice:
        return slice(self.first, self.last + 1)

    @property
    def length(self) -> int:
        return self.last + 1 - self.first

    @property
    def ratio(self) -> float:
        return float(np.exp(self.shift))


def row_quantile(cells: Floats, share: float) -> Floats:
    """Of each row's known cells, rounding toward the lower. np.nanquantile loops in Python."""
    known = (~np.isnan(cells)).sum(1)
    places = ((known - 1).clip(0) * share).astype(int)
    return np.asarray(np.take_along_axis(np.sort(cells, 1), places[:, None], 1)[:, 0])


def middle(cells: Floats) -> float:
    """The median of the known cells, or NaN."""
    return float(row_quantile(np.r_[cells, np.nan][None, :], 0.5)[0])


def _around(series: Floats, reach: int) -> Floats:
    return sliding_window_view(np.pad(series, reach, constant_values=np.nan), 2 * reach + 1)


def local_level(series: Floats, reach: int = 7) -> Floats:
    return row_quantile(_around(series, reach), 0.5)


def same_weekdays(series: Floats) -> Floats:
    """For each day, the values on its weekday in the weeks around it, but for its own."""
    return np.delete(_around(series, 7 * _WEEKS_AROUND)[:, ::7], _WEEKS_AROUND, 1)


def weekday_effects(series: Floats) -> Floats:
    """With few weeks, one busy or damaged day must not set its weekday's level."""
    others = same_weekdays(series - local_level(series))
    known = (~np.isnan(others)).sum(1)
    effects = row_quantile(np.c_[others, np.where(known == 2, 0, np.nan)], 0.5)
    return np.where((known > 1) | ((effects < 0) & (effects > -GROSS)), effects, 0)


def noise_of(series: Floats) -> float:
    """From the changes between days, without the few that are far larger than the rest."""
    changes = np.abs(np.diff(series))
    if len(changes) < 2:
        return np.inf
    ordinary = changes[changes <= 5 * np.median(changes)]
    # A few days can look steadier than the series is.
    return max(float(np.sqrt(np.mean(ordinary**2) / 2)) * (1 + 3 / len(changes)), _LEAST_NOISE)


def dips(
    series: Floats,
    least: float,
    z: float,
    deep: tuple[float, float] = (np.inf, 0),
    fewest: int = _FEWEST_BEFORE,
) -> list[Run]:
    """Runs that are lower by at least `least` and `z` standard errors, or by the pair `deep`.

    Each has at least `fewest` days before it.
    """
    places = np.flatnonzero(~np.isnan(series))
    values, found = series[places], list[Run]()
    if len(values) <= fewest:
        return found
    jumps = np.maximum(values[:-1], np.r_[values[0], values[:-2]]) - values[1:]
    is_usual, resume = np.ones(len(values), bool), fewest
    for first in 1 + np.flatnonzero(jumps > max(least / 2, np.median(np.abs(jumps)))):
        before = values[:first][is_usual[:first]]
        is_free = first >= resume and len(before) >= fewest
        run = _dip_from(values, int(first), before, least) if is_free else None
        if run and run.z >= (deep[1] if -run.shift >= deep[0] else z):
            run = _with_partial_days(values, run, resume)
            # A new level may have faults of its own.
            resume = int(first) + _FEWEST_BEFORE if run.is_open else run.last + 1
            is_usual[run.days] = run.is_open
            found.append(replace(run, first=int(places[run.first]), last=int(places[run.last])))
    return found


def rises(series: Floats, least: float, z: float, fewest: int = _FEWEST_BEFORE) -> list[Run]:
    found = dips(-series, least, z, fewest=fewest)
    return [replace(run, usual=-run.usual, shift=-run.shift) for run in found]


def fades(series: Floats) -> list[Run]:
    """Falls to under a quarter of a steady level, however gradual, that last three days."""
    places = np.flatnonzero(~np.isnan(series))
    values, found, resume = series[places], list[Run](), 2 * _FEWEST_BEFORE + 1
    for day in map(int, np.flatnonzero(values < np.maximum.accumulate(values) - _FADED)):
        if day < resume:
            continue
        steady = values[max(day - 35, 0) : max(day - 7, 5)]
        low, usual, high = np.quantile(steady, [0.25, 0.5, 0.75])
        usual = min(usual, np.median(values[max(day - 91, 0) : day]))
        if high - low > _STEADY or (values[day : day + 3] < usual - _FADED).sum() < 3:
            continue
        is_near = np.r_[True, values[1:] > usual - _FADED / 5, True]
        first, last = (
            day - int(is_near[day::-1].argmax()) + 1,
            day + int(is_near[day:].argmax()) - 1,
        )
        resume, last = last + 1, min(last, first + _LONGEST_IF_GROSS)
        shift, noise = float(values[first : last + 1].mean() - usual), noise_of(steady)
        is_open = resume == len(values) or resume > last + 1
        ends = int(places[first]), int(places[last])
        found.append(Run(*ends, float(usual), shift, noise, -shift / noise, is_open))
    return found


def _dip_from(values: Floats, first: int, before: Floats, least: float) -> Run | None:
    usual, month, season = np.minimum.accumulate([np.median(before[-n:]) for n in (7, 21, 63)])
    if values[first] > usual - least / 2:
        return None
    longest = _LONGEST_IF_GROSS if usual - values[first] > GROSS else LONGEST
    own = values[first : first + longest]
    lengths = np.arange(1, len(own) + 1)
    following = np.pad(values[first + 1 :], (0, _SPAN_AFTER + 1), constant_values=np.nan)
    after = row_quantile(sliding_window_view(following, _SPAN_AFTER)[: len(own)], 0.5)
    means = np.cumsum(own) / lengths
    is_open = np.isnan(after) | ((lengths == longest) & (after < (usual + means) / 2))
    # The end of a sale or of a season is no dip.
    levels = np.where(is_open, np.where(lengths > 1, season, month), np.fmin(usual, after))
    depths = levels - means
    is_away = own[None] <= (levels - _AWAY * depths)[:, None]
    stays = is_away.diagonal() & is_away[:, 0] & (np.tril(is_away).sum(1) >= _MOST_DAYS * lengths)
    # A longer run may follow a day that it covers in part.
    previous = np.where(lengths > 1, max(before[-2:]), before[-1])
    jumps = np.exp((previous - levels).clip(max=0.1)) - np.exp((own[0] - levels).clip(max=0.1))
    is_abrupt = jumps >= _JUMP * -np.expm1(-depths.clip(0))
    # Beside a very deep run, the noise of the day before is nothing.
    is_abrupt |= previous - own[0] >= _MOST_DAYS * depths
    scores = np.where(stays & is_abrupt & (depths >= least), depths * np.sqrt(lengths), 0)
    if not scores.any():
        return None
    best = int(scores.argmax())
    around = np.r_[before[-2 * LONGEST :], values[first + best + 1 :][:LONGEST]]
    # Early in a feed, the run's own days are the only others that can show its noise.
    noise = noise_of(around if len(around) > 2 * _FEWEST_BEFORE else values[: first + LONGEST])
    error = noise * np.sqrt(1 / (best + 1) + 1 / min(len(before), 10))
    level, depth = float(levels[best]), float(depths[best])
    return Run(first, first + best, level, -depth, noise, depth / error, bool(is_open[best]))


def _with_partial_days(values: Floats, run: Run, earliest: int) -> Run:
    is_low = values < run.usual - max(3 * run.noise, 0.1)
    first = run.first - (run.first > earliest and is_low[run.first - 1])
    last = run.last + (not run.is_open and is_low[run.last + 1])
    return replace(run, first=int(first), last=int(last))
