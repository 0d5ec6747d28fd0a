"""Reruns auctions under many settings, for the click model's values and for importance weights.

An auction counts toward a setting if its own λ gave the same slate. Its weight is one over the
share of its group's λ's that would have given that slate too. The λ's of a group are exchangeable,
so the weights are exact with no need to know how they were drawn.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from measurement.stats.auction import MOST_CANDIDATES, Page, run_auction
from measurement.stats.clicks import OWN_TERMS, WORTH_TERMS, place_terms
from measurement.stats.moments import Floats
from measurement.stats.streams import Integers

# The sums for each cluster and setting. Those of three hold revenue and the two satisfactions.
PREDICTED, WEIGHTED, CLIPPED, MISFIT = 0, 3, 6, 9
WEIGHT, SQUARED_WEIGHT, UNEXPLORED = 12, 13, 14
# The prices and the number of the ads, where they were not explored and where weight was clipped.
UNEXPLORED_ROOM, CLIPPED_ROOM = 15, 17
# What the weights add to the predicted values, which is nothing if the λ's are random.
TILT = 19
# The predicted values of the auctions with a random λ alone.
PREDICTED_IF_RANDOM, SUMS = 22, 25


@njit(cache=True, nogil=True)
def _name(slate: Integers, count: int, first: int) -> int:
    name = 0
    for slot in range(count):
        name = name * 1_000_003 + slate[slot] - first + 1
    return name


@njit(cache=True, nogil=True)
def replay(
    ads: Floats,
    own: Floats,
    observed: Floats,
    starts: Integers,
    lambdas: Floats,
    groups: Integers,
    partners: Floats,
    clusters: Integers,
    page: Page,
    settings: Floats,
    slopes: Floats,
    worths: Floats,
    clip: float,
    sampled: NDArray[np.bool_],
    sums: Floats,
    gradients: Floats,
) -> None:
    """Adds to `sums` and, for the auctions that are `sampled`, to `gradients`.

    `observed` has each candidate's click and its two outcomes. `groups` has each auction's range
    of `partners`, which is empty unless its λ was random. A cluster's parity is its half, and
    picks the model. The last row of sums is for each auction's own λ.
    """
    scores, prices = np.empty(MOST_CANDIDATES), np.empty(page.slots)
    slate, chances = np.empty(page.slots, np.int64), np.empty(page.slots)
    places = np.empty((page.slots, slopes.shape[1] - OWN_TERMS))
    appeals, values = np.empty(MOST_CANDIDATES), np.empty((MOST_CANDIDATES, 3))
    names = np.empty(len(partners), np.int64)
    for n in range(len(lambdas)):
        first, last, half = starts[n], starts[n + 1], clusters[n] % 2
        for row in range(first, last):
            appeals[row - first] = _dot(own[row], slopes[half], OWN_TERMS, 0)
            for side in range(2):
                values[row - first, side + 1] = _dot(own[row], worths[half, side], WORTH_TERMS, 0)
        user, advertiser = lambdas[n]
        count = run_auction(ads, first, last, user, advertiser, page, scores, slate, prices)
        logged, known, matches = _name(slate, count, first), 0, 0
        for partner in range(groups[n, 0], groups[n, 1]):
            user, advertiser = partners[partner]
            count = run_auction(ads, first, last, user, advertiser, page, scores, slate, prices)
            name = _name(slate, count, first)
            matches += name == logged
            if not _among(name, names, known):
                names[known] = name
                known += 1
        with_gradient, previous, is_explored = sampled[n], -1, False
        for setting in range(len(settings) + 1):
            user, advertiser = settings[setting] if setting < len(settings) else lambdas[n]
            count = run_auction(ads, first, last, user, advertiser, page, scores, slate, prices)
            # Neighbouring settings mostly agree on the slate.
            name = _name(slate, count, first)
            if name != previous:
                previous, is_explored = name, _among(name, names, known)
                for slot in range(count):
                    place_terms(ads, slate, count, slot, places[slot])
                    effect = _dot(places[slot], slopes[half], places.shape[1], OWN_TERMS)
                    chances[slot] = np.exp(min(appeals[slate[slot] - first] + effect, 0.0))
            total = sums[clusters[n], setting]
            weight = (groups[n, 1] - groups[n, 0]) / matches if matches and name == logged else 0.0
            weight = 1.0 if matches and setting == len(settings) else weight
            unexplored = 1.0 if matches and not is_explored else 0.0
            total[WEIGHT] += weight
            total[SQUARED_WEIGHT] += weight * weight
            total[UNEXPLORED] += unexplored
            for slot in range(count):
                row = slate[slot]
                values[row - first, 0] = prices[slot]
                for metric in range(3):
                    expected = chances[slot] * values[row - first, metric]
                    total[PREDICTED + metric] += expected
                    if matches:
                        total[PREDICTED_IF_RANDOM + metric] += expected
                    if matches and is_explored:
                        total[TILT + metric] += (weight - 1) * expected
                    if weight:
                        real = observed[row, 0] * (
                            observed[row, metric] if metric else prices[slot]
                        )
                        total[WEIGHTED + metric] += weight * real
                        total[CLIPPED + metric] += min(weight, clip) * real
                        total[MISFIT + metric] += weight * (real - expected)
                    if with_gradient:
                        slope = gradients[half, setting, metric]
                        _add(slope, own[row], OWN_TERMS, 0, expected)
                        _add(slope, places[slot], places.shape[1], OWN_TERMS, expected)
                        _add(slope, own[row], WORTH_TERMS, slopes.shape[1], chances[slot])
                if unexplored or weight > clip:
                    place = UNEXPLORED_ROOM if unexplored else CLIPPED_ROOM
                    total[place] += max(unexplored, weight - clip) * prices[slot]
                    total[place + 1] += max(unexplored, weight - clip)


@njit(cache=True, nogil=True)
def _among(name: int, names: Integers, count: int) -> bool:
    for place in range(count):  # noqa: SIM110
        if names[place] == name:
            return True
    return False


@njit(cache=True, nogil=True)
def _dot(terms: Floats, slopes: Floats, count: int, offset: int) -> float:
    total = 0.0
    for place in range(count):
        total += terms[place] * slopes[offset + place]
    return total


@njit(cache=True, nogil=True)
def _add(total: Floats, terms: Floats, count: int, offset: int, factor: float) -> None:
    for place in range(count):
        total[offset + place] += factor * terms[place]
