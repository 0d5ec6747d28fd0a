"""A collapsed sampler for a regression whose errors are a random walk plus AR(1) noise.

The Kalman filter turns every column into independent innovations, once for each setting of the
errors on a grid. The level, the coefficients and the scale then integrate out, so the chains move
only over that grid and over which columns are included. Column 0 is the constant, and the last
is the outcome.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from measurement.stats.moments import Floats

type Integers = NDArray[np.int64]
# The autocorrelation of the noise, and the level's step in standard deviations of its shocks.
CORRELATIONS = np.array([-0.3, 0.0, 0.15, 0.3, 0.45, 0.6, 0.72, 0.82, 0.9])
STEPS = np.array([0.01, 0.025, 0.05, 0.08, 0.125, 0.2, 0.35, 0.6, 1.2, 4.0])
CHAINS, WARM_UP, KEPT = 4, 25, 125
_REDUNDANT = 1e-9


@njit(cache=True, nogil=True, fastmath=True)
def whiten(
    columns: Floats, seen: NDArray[np.bool_], correlation: float, step: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """Standardised innovations and their variances; each column's last level and noise, and the
    covariance of those two. A row that is not `seen` only lets time pass."""
    innovations, variances = np.zeros(columns.shape), np.ones(len(columns))
    states = np.zeros((2, columns.shape[1]))
    level, noise = states[0], states[1]
    a, b, c = 0.0, 0.0, 1 / (1 - correlation**2)
    for time in range(len(columns)):
        a, b, c = a + step**2, b * correlation, c * correlation**2 + 1
        variance = variances[time] = a + 2 * b + c
        to_level, to_noise, scale = (a + b) / variance, (b + c) / variance, variance**-0.5
        if not seen[time]:
            noise *= correlation
            continue
        for column in range(columns.shape[1]):
            surprise = columns[time, column] - level[column] - correlation * noise[column]
            level[column] += to_level * surprise
            noise[column] = correlation * noise[column] + to_noise * surprise
            innovations[time, column] = scale * surprise
        a, b, c = a - to_level * (a + b), b - to_level * (b + c), c - to_noise * (b + c)
    return innovations, variances, states, np.array([a, b, c])


@njit(cache=True, nogil=True)
def _filter_all(columns: Floats, seen: NDArray[np.bool_]) -> tuple[Floats, Floats, Floats, Floats]:
    count, width = len(CORRELATIONS) * len(STEPS), columns.shape[1]
    grams, evidence = np.empty((count, width, width)), np.empty(count)
    states, spreads = np.empty((count, 2, width)), np.empty((count, 3))
    for place in range(count):
        correlation, step = CORRELATIONS[place // len(STEPS)], STEPS[place % len(STEPS)]
        innovations, variances, states[place], spreads[place] = whiten(
            columns, seen, correlation, step
        )
        grams[place] = innovations.T @ innovations
        evidence[place] = -(np.log(variances[seen]).sum() + np.log(grams[place, 0, 0])) / 2
    return grams, evidence, states, spreads


@njit(cache=True, nogil=True, fastmath=True)
def _extend(gram: Floats, active: Integers, size: int, root: Floats) -> float:
    """Adds `active[size]` to a Cholesky factor whose last row is the outcome's. Returns the squares
    that it explains, or -1 if it is redundant."""
    new, last = active[size], len(root) - 1
    left, shared = gram[new, new], gram[new, -1]
    for row in range(size):
        cell = gram[new, active[row]]
        for column in range(row):
            cell -= root[row, column] * root[size, column]
        cell = root[size, row] = cell * root[row, row]
        left -= cell * cell
        shared -= cell * root[last, row]
    if left <= _REDUNDANT * gram[new, new]:
        return -1.0
    # The diagonal is kept inverted.
    root[size, size] = left**-0.5
    root[last, size] = shared * root[size, size]
    return float(root[last, size] ** 2)


@njit(cache=True, nogil=True)
def _factor(gram: Floats, active: Integers, size: int, root: Floats) -> float:
    """The residual sum of squares."""
    left = gram[-1, -1]
    for place in range(size):
        explained = _extend(gram, active, place, root)
        if explained < 0:
            return np.inf
        left -= explained
    return float(max(left, _REDUNDANT**1.5 * gram[-1, -1], 1e-200))


@njit(cache=True, nogil=True)
def _chain(
    grams: Floats,
    evidence: Floats,
    odds: Floats,
    sizes: Floats,
    rows: int,
    start: int,
    stride: int,
    rng: np.random.Generator,
) -> tuple[Integers, NDArray[np.bool_], Floats]:
    """`odds` are the columns' log prior odds, with NaN for a control, whose prior depends on their
    number through `sizes`. Each column pays the price of a unit-information slab."""
    width, most, half = len(odds), min(len(odds), max(rows // 4, 3), 60), (rows - 1) / 2
    price, is_control = np.log(rows) / 2, np.isnan(odds)
    prior = np.where(is_control, 0, odds) - price
    active, trial = np.zeros(most + 1, np.int64), np.zeros(most + 1, np.int64)
    root, spare = np.zeros((most + 2, most + 1)), np.zeros((most + 2, most + 1))
    included, size, controls, setting = np.zeros(width, np.bool_), 1, 0, start
    included[0] = True
    squares = _factor(grams[setting], active, size, root)
    floor = max(_REDUNDANT**1.5 * grams[:, -1, -1].min(), 1e-200)
    settings = np.empty(KEPT, np.int64)
    models = np.empty((KEPT, width), np.bool_)
    scores = np.empty(KEPT)
    for sweep in range(stride * (WARM_UP + KEPT)):
        gram = grams[setting]
        for column in range(1, width):
            gain = prior[column]
            if is_control[column]:
                before = controls - included[column]
                gain += sizes[before + 1] - sizes[before]
            if not included[column]:
                active[size] = column
                explained = _extend(gram, active, size, root) if size < most else -1.0
                fewer = max(squares - explained, floor)
                if explained >= 0 and rng.logistic() < gain + half * np.log(squares / fewer):
                    included[column], squares, size = True, fewer, size + 1
                    controls += is_control[column]
                continue
            kept = 0
            for place in range(size):
                trial[kept] = active[place]
                kept += active[place] != column
            more = _factor(gram, trial, kept, spare)
            # Two controls that stand in for each other rarely both leave, so a swap is tried too.
            other = rng.integers(0, width) if is_control[column] else 0
            if rng.logistic() > gain + half * np.log(more / squares):
                included[column], squares, size = False, more, kept
                controls -= is_control[column]
            elif is_control[other] and not included[other]:
                trial[kept] = other
                explained = _extend(gram, trial, kept, spare)
                swapped = max(more - explained, floor)
                if explained < 0 or np.log(rng.random()) > half * np.log(squares / swapped):
                    continue
                included[column], included[other], squares = False, True, swapped
            else:
                continue
            active, trial, root, spare = trial, active, spare, root
        for move in range(4):
            jump = rng.integers(-1, 2) * len(STEPS) + rng.integers(-2, 3)
            other = setting + jump if move else rng.integers(0, len(grams))
            if 0 <= other < len(grams) and other != setting:
                moved = _factor(grams[other], active, size, spare)
                gain = evidence[other] - evidence[setting] + half * np.log(squares / moved)
                if np.log(rng.random()) < gain:
                    setting, squares, root, spare = int(other), moved, spare, root
        if sweep >= stride * WARM_UP:
            draw = sweep // stride - WARM_UP
            settings[draw], models[draw] = setting, included
            scores[draw] = evidence[setting] - half * np.log(squares) - price * size
    return settings, models, scores


@njit(cache=True, nogil=True, fastmath=True)
def _forecast(
    gram: Floats,
    states: Floats,
    spread: Floats,
    setting: int,
    active: Integers,
    rows: int,
    future: Floats,
    counted: NDArray[np.bool_],
    is_log: bool,
) -> tuple[Floats, Floats]:
    """The coefficients; and at each step the mean and variance, and those of the total so far.

    On the log scale a step counts by its expected level, and the total's variance is to first
    order.
    """
    correlation, step = CORRELATIONS[setting // len(STEPS)], STEPS[setting % len(STEPS)]
    size, path = len(active), np.empty((4, len(future)))
    root = np.zeros((size + 1, size))
    scale = _factor(gram, active, size, root) / (rows - size)
    lever, levers = np.empty(size), np.zeros(size)
    a, b, c = spread[0], spread[1], spread[2]
    with_level = with_noise = own = total = 0.0
    fading = 1.0
    for time in range(len(future)):
        fading *= correlation
        a, b, c = a + step**2, b * correlation, c * correlation**2 + 1
        mean, variance = states[0, -1] + fading * states[1, -1], a + 2 * b + c
        for row in range(size):
            column = active[row]
            cell = future[time, column] - states[0, column] - fading * states[1, column]
            for earlier in range(row):
                cell -= root[row, earlier] * lever[earlier]
            lever[row] = cell * root[row, row]
            mean += lever[row] * root[size, row]
            variance += lever[row] ** 2
        level = np.exp(min(mean + scale * variance / 2, 200.0)) if is_log else mean
        weight = counted[time] * (level if is_log else 1.0)
        with_noise *= correlation
        own += 2 * weight * (with_level + with_noise) + weight**2 * (a + 2 * b + c)
        with_level, with_noise = with_level + weight * (a + b), with_noise + weight * (b + c)
        total += counted[time] * level
        fitting = 0.0
        for row in range(size):
            levers[row] += weight * lever[row]
            fitting += levers[row] ** 2
        path[0, time], path[1, time] = mean, scale * variance
        path[2, time], path[3, time] = total, scale * (own + fitting)
    coefficients = np.zeros(future.shape[1])
    for row in range(size - 1, -1, -1):
        cell = root[size, row]
        for later in range(row + 1, size):
            cell -= root[later, row] * coefficients[active[later]]
        coefficients[active[row]] = cell * root[row, row]
    return coefficients, path


@njit(cache=True, nogil=True)
def sample(
    columns: Floats,
    seen: NDArray[np.bool_],
    future: Floats,
    counted: NDArray[np.bool_],
    odds: Floats,
    sizes: Floats,
    priors: Floats,
    is_log: bool,
    stride: int,
    rng: np.random.Generator,
) -> tuple[Integers, Floats, Floats, Floats]:
    """By draw: the errors' setting, the coefficients, the forecast, and the log evidence.

    A draw is kept from every `stride` sweeps.
    """
    grams, evidence, states, spreads = _filter_all(columns, seen)
    rows, draws = int(seen.sum()), CHAINS * KEPT
    settings, scores = np.empty(draws, np.int64), np.empty(draws)
    coefficients, paths = np.empty((draws, len(odds))), np.empty((draws, 4, len(future)))
    for chain in range(CHAINS):
        # From quiet and from wandering levels, with and without autocorrelation.
        start = (1 + 5 * (chain // 2)) * len(STEPS) + (1, len(STEPS) - 2)[chain % 2]
        own, models, fits = _chain(grams, evidence + priors, odds, sizes, rows, start, stride, rng)
        for place in range(KEPT):
            draw, setting = chain * KEPT + place, own[place]
            settings[draw], scores[draw] = setting, fits[place]
            active = np.flatnonzero(models[place])
            coefficients[draw], paths[draw] = _forecast(
                grams[setting],
                states[setting],
                spreads[setting],
                setting,
                active,
                rows,
                future,
                counted,
                is_log,
            )
    return settings, coefficients, paths, scores
