"""Whether daily counts, shares and amounts departed from the usual by more than chance allows.

Each function finds runs in the series' own noise, and keeps those that sampling cannot explain.
"""

from collections.abc import Iterator

import numpy as np

from measurement.stats.moments import Floats
from measurement.stats.runs import (
    GROSS,
    Run,
    dips,
    fades,
    local_level,
    middle,
    rises,
    row_quantile,
    same_weekdays,
    weekday_effects,
)

Z = 4.5
# Arms are randomised, so sampling is nearly all of their noise.
_Z_OF_ARMS = 3
_LEAST, _DAYS_OF_THE_USUAL = 0.1, 5
_SATURDAY, _FIRST_WEEKDAY = 5, 3
# A loss this deep needs less evidence, since little else explains it.
_DEEP, _Z_IF_DEEP = 0.3, 3
_TOWERS, _EARLY_SHARE = 30, 0.15


def log_counts(counts: Floats, days: Floats) -> tuple[Floats, Floats]:
    """The logarithms less the weekly rhythm, and that rhythm. A weekday that never has rows is
    NaN, and so is a quiet weekend with none to compare it with."""
    logs, others = np.log(counts.clip(0) + 0.5), same_weekdays(counts)
    known, weekday = (~np.isnan(others)).sum(1), (days + _FIRST_WEEKDAY) % 7
    is_closed = (-row_quantile(-others, 0.2) <= 1) & ((known > 1) | (weekday >= _SATURDAY))
    partner = np.where(weekday == _SATURDAY, np.r_[logs[1:], np.nan], np.r_[np.nan, logs[:-1]])
    is_unlike = (partner > -local_level(-logs) - _LEAST) | (partner - logs > GROSS / 2)
    is_quiet = (known == 0) & (weekday >= _SATURDAY) & ~is_unlike
    logs[is_closed | is_quiet] = np.nan
    rhythm = weekday_effects(logs)
    return logs - rhythm, rhythm


def is_beyond_chance(seen: float, due: float, doubt: float = 0) -> bool:
    """For a Poisson count, on the scale that steadies its variance. `doubt` is the variance of
    `due`, as a multiple of the count's own."""
    shortfall = 2 * (np.sqrt(due + 3 / 8) - np.sqrt(max(seen, 0) + 3 / 8))
    return bool(shortfall >= Z * np.sqrt(1 + doubt))


def count_dips(counts: Floats, days: Floats, lump: float) -> tuple[list[Run], list[Run], Floats]:
    """The abrupt dips, the gradual falls, and each day's usual count.

    Rows come in lumps, such as the lines of one order.
    """
    logs, rhythm = log_counts(counts / lump, days)
    levels = local_level(logs, 14)

    def is_short(run: Run) -> bool:
        due, known = np.exp(run.usual + rhythm[run.days]) - 0.5, ~np.isnan(logs[run.days])
        seen, doubt = counts[run.days][known].sum() / lump, known.sum() / _DAYS_OF_THE_USUAL
        return is_beyond_chance(seen, due[known].sum(), doubt)

    abrupt = list(filter(is_short, dips(logs, _LEAST, Z, (-np.log(_DEEP), _Z_IF_DEEP), fewest=2)))
    gradual = [
        run
        for run in filter(is_short, fades(logs))
        if not any(own.first <= run.first + 1 and own.last >= run.last for own in abrupt)
    ]
    for run in sorted([*abrupt, *gradual], key=lambda run: run.usual):
        levels[run.days] = run.usual
    usual = lump * (np.exp(levels + rhythm) - 0.5).clip(0)
    return abrupt, gradual, np.where(np.isnan(logs), np.nan, usual)


def arm_dips(counts: Floats, units: Floats, arm: int, days: Floats) -> Iterator[Run]:
    """Runs on which one arm fell, and the others did not. Both arrays are by phase, arm and day.

    Each phase has its own odds, so an effect that comes with assignment is no dip.
    """
    rows = counts.sum(1)
    # Damage that fills most of a phase would set its odds, so its first days' are tried too.
    is_early = rows.cumsum(1) - rows < _EARLY_SHARE * rows.sum(1, keepdims=True)
    found = {
        run.first: run
        for weights in (is_early.astype(np.float64), np.ones(rows.shape))
        for run in _arm_dips(counts, units, arm, days, weights)
    }
    yield from (found[first] for first in sorted(found))


def _arm_dips(
    counts: Floats, units: Floats, arm: int, days: Floats, weights: Floats
) -> Iterator[Run]:
    own, everyone = counts[:, arm], counts.sum(1)
    shares = np.nan_to_num(units[:, arm] / units.sum(1), nan=0.5).clip(1e-6, 1 - 1e-6)
    ends = (weights * own * (1 - shares)).sum(1), (weights * (everyone - own) * shares).sum(1)
    odds = shares / (1 - shares) * ((ends[0] + 0.5) / (ends[1] + 0.5))[:, None]
    seen, total, due = own.sum(0), everyone.sum(0), (everyone * odds / (1 + odds)).sum(0)
    gaps = np.log((seen + 0.5) / (due + 0.5) * (total - due + 0.5) / (total - seen + 0.5))
    levels = log_counts(seen, days)[0]
    for run in dips(np.where(total >= 2, gaps, np.nan), _LEAST, _Z_OF_ARMS):
        count, usual = total[run.days].sum(), due[run.days].sum()
        usual = 1 / (1 + (count - usual) / usual * np.exp(-run.usual))
        # Without the added row on each side, a few rows with none in one arm would look certain.
        angles = np.arcsin(np.sqrt([usual, (seen[run.days].sum() + 1) / (count + 2)]))
        before = levels[max(run.first - 21, 0) : run.first]
        level = np.fmin(middle(before), middle(before[-7:]))
        # Otherwise it is another arm that rose.
        has_fallen = not middle(levels[run.days]) - level > run.shift / (
            4 if run.ratio < _DEEP else 2
        )
        error = np.sqrt((1 + (run.length - 1) / (2 * _DAYS_OF_THE_USUAL)) / count) / 2
        # The odds have noise of their own.
        error *= np.sqrt(1 + count / (weights * everyone).sum() * (weights.min() == 0))
        if angles[0] - angles[1] >= Z * error and has_fallen:
            yield run


def share_dips(hits: Floats, tries: Floats) -> Iterator[Run]:
    logs = np.where(tries >= 1, np.log((hits + 0.5) / (tries + 0.5)), np.nan)
    for run in dips(logs, _LEAST, Z, fewest=1):
        share, count = min(np.exp(run.usual), 1), np.nansum(tries[run.days])
        angles = np.arcsin(np.sqrt([share, min(np.nansum(hits[run.days]) / count, 1)]))
        if angles[0] - angles[1] >= Z * _error(tries, run) / 2 and count * share >= 2 * Z:
            yield run


def level_shifts(means: Floats, counts: Floats, spread: float) -> Iterator[Run]:
    """`means` are of the logarithms of `counts` values, whose standard deviation is `spread`."""
    means = means - weekday_effects(means)
    for run in (*dips(means, _LEAST, Z, fewest=1), *rises(means, _LEAST, Z, fewest=1)):
        if abs(run.shift) >= Z * spread * _error(counts, run):
            yield run


def _error(counts: Floats, run: Run) -> float:
    """Of the difference between a run's mean and that of the weeks before, for unit variance."""
    sides = counts[max(run.first - 14, 0) : run.first], counts[run.days]
    return float(np.sqrt(sum(1 / max(np.nansum(each), 1) for each in sides)))


def improbable_maxima(largest: Floats, chance: float = 1e-4) -> Floats:
    """Each day's largest value over the typical day's, or 1 where the other days' tail allows it.

    The logarithms of maxima follow Gumbel's law under a power-law tail, and a tighter one under
    any lighter tail.
    """
    logs = np.log(np.where(largest > 0, largest, np.nan))
    if (~np.isnan(logs)).sum() < 5:
        return np.ones(len(logs))
    low, middle, high = np.nanquantile(logs, [0.25, 0.5, 0.75])
    excess = logs - np.fmax(local_level(logs, 14), middle)
    # Gumbel's quartiles are 1.57 scales apart, and its median is 0.37 above its mode.
    is_beyond = excess > (high - low) / 1.57 * (-np.log(chance) - 0.37)
    # A few days can make the tail look far longer than it is.
    is_beyond |= logs > np.sort(logs[~np.isnan(logs)])[-2] + np.log(_TOWERS)
    return np.where(is_beyond, np.exp(excess), 1)
