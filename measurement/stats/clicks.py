"""A counterfactual click model: an ad's own appeal, times what its place on the page does to it.

It also models what a click is worth to the user and to the advertiser.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from measurement.stats.auction import ADVERTISER, BID, CHANCE, SIZE, USER
from measurement.stats.linear import gram, independent, inverse
from measurement.stats.moments import Floats
from measurement.stats.streams import Integers

# The terms of a shown ad: its own, of which the first few also tell a click's worth; those of the
# page; and those that depend on the order, ending with a flag for each position after the first.
WORTH_TERMS, OWN_TERMS, _PAGE_TERMS, _ORDER_TERMS = 9, 14, 2, 2
_FIRST_ORDERED = OWN_TERMS + _PAGE_TERMS
# Exploration traffic alone gives the order's effects, if each half of it has so many clicks.
FEWEST_CLICKS = 100


def width(slots: int) -> int:
    return _FIRST_ORDERED + _ORDER_TERMS + slots - 1


def own_terms(ads: Floats, starts: Integers) -> Floats:
    """With the auction's competition, since a busy page and eager users have a common cause."""
    chance, counts = ads[:, CHANCE], np.diff(starts)
    appeal = np.log(chance)
    usual = np.repeat(np.add.reduceat(appeal, starts[:-1]) / counts, counts)
    promised = ads[:, USER] / chance, ads[:, ADVERTISER] / chance
    # A noisy promise is kept less and less as it grows.
    worths = (np.sign(each) * np.abs(each) ** power for each in promised for power in (1, 0.5, 1.5))
    bid = np.log(ads[:, BID].clip(1e-6))
    crowd = np.repeat(np.log(counts), counts)
    ones = np.ones(len(ads))
    return np.column_stack(
        [ones, *worths, appeal, bid, appeal**2, bid**2, ads[:, SIZE], usual, crowd]
    )


@njit(cache=True, nogil=True)
def place_terms(ads: Floats, slate: Integers, count: int, slot: int, terms: Floats) -> None:
    """Writes the terms that follow the ad's own."""
    above, space, others = 0.0, 0.0, 0.0
    for other in range(count):
        if other < slot:
            above += ads[slate[other], CHANCE]
            space += ads[slate[other], SIZE]
        if other != slot:
            others += ads[slate[other], CHANCE]
    terms[:] = 0
    terms[0], terms[1], terms[2], terms[3] = count, others, above, space
    if slot:
        terms[_PAGE_TERMS + _ORDER_TERMS + slot - 1] = 1


@njit(cache=True, nogil=True)
def shown_terms(
    ads: Floats, own: Floats, starts: Integers, positions: Integers, slots: int
) -> Floats:
    """A row for each candidate that has a position, in their order."""
    found = np.empty(((positions > 0).sum(), _FIRST_ORDERED + _ORDER_TERMS + slots - 1))
    slate, done = np.empty(slots, np.int64), 0
    for n in range(len(starts) - 1):
        count = 0
        for row in range(starts[n], starts[n + 1]):
            if positions[row]:
                slate[positions[row] - 1] = row
                count += 1
        for row in range(starts[n], starts[n + 1]):
            if positions[row]:
                found[done, :OWN_TERMS] = own[row]
                place_terms(ads, slate, count, positions[row] - 1, found[done, OWN_TERMS:])
                done += 1
    return found


@dataclass(frozen=True)
class ClickModel:
    # Of the log of the chance of a click; and for each outcome, of a click's worth.
    slopes: Floats
    worths: Floats
    # Roots of their covariance matrices.
    slope_noise: Floats
    worth_noise: Floats
    is_explored: bool

    @classmethod
    def fit(cls, terms: Floats, clicked: Floats, outcomes: Floats, propensities: Floats) -> Self:
        """`propensities` is the chance of the ad's position where the order was random, else 0."""
        is_random = propensities > 0
        is_explored = bool(clicked[is_random].sum() >= FEWEST_CLICKS)
        regressors = instruments = np.column_stack([terms, is_random])
        if is_explored:
            # So weighted, an ad's position has nothing to do with the ad.
            weights = is_random / propensities.clip(0.01)
            instruments = regressors.copy()
            instruments[:, _FIRST_ORDERED:] *= weights[:, None]
        kept = sorted(set(independent(gram(regressors))) & set(independent(gram(instruments))))
        scale = np.sqrt((regressors[:, kept] ** 2).mean(0))
        slopes, noise = _poisson(regressors[:, kept] / scale, instruments[:, kept] / scale, clicked)
        placed = np.eye(regressors.shape[1])[:-1, kept] / scale
        seen, values = terms[clicked > 0, :WORTH_TERMS], outcomes[clicked > 0]
        bread = inverse(gram(seen))
        worths = (bread @ seen.T @ values).T
        misses = (values - seen @ worths.T).T
        worth_noise = np.array([bread @ _root(gram(seen, each**2)) for each in misses])
        return cls(placed @ slopes, worths, placed @ noise, worth_noise, is_explored)

    def chances(self, terms: Floats) -> Floats:
        return np.asarray(np.exp(np.minimum(terms @ self.slopes, 0)))


def _poisson(regressors: Floats, instruments: Floats, clicked: Floats) -> tuple[Floats, Floats]:
    """Makes the misses orthogonal to the instruments. The first column is constant.

    The noise is the root of a covariance, since forming the whole would lose half of the digits.
    """
    slopes = np.zeros(regressors.shape[1])
    slopes[0] = np.log(clicked.mean())
    # A position that nobody clicked would otherwise run off to minus infinity.
    ridge = 1e-3 * np.diag(np.arange(len(slopes)) > 0)
    for own in (regressors, instruments):
        for _ in range(50):
            chances = np.exp(regressors @ slopes)
            response = np.linalg.inv(own.T @ (regressors * chances[:, None]) + ridge)
            step = response @ (own.T @ (clicked - chances) - ridge @ slopes)
            reach = np.abs(regressors @ step).max()
            slopes += step / max(reach / 3, 1)
            if reach < 1e-7:
                break
    return slopes, response @ _root(gram(instruments, (clicked - chances) ** 2))


def _root(covariance: Floats) -> Floats:
    sizes, directions = np.linalg.eigh(covariance)
    return np.asarray(directions * np.sqrt(sizes.clip(0)))
