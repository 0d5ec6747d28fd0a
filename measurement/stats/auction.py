"""A greedy, generalised second-price auction for ads of different sizes."""

from typing import NamedTuple

import numpy as np
from numba import njit

from measurement.stats.moments import Floats
from measurement.stats.streams import Integers

# The columns of an array of candidates.
BID, CHANCE, USER, ADVERTISER, SIZE = range(5)
MOST_CANDIDATES = 1000


class Page(NamedTuple):
    slots: int
    space: float
    # The lowest price for a click, and the lowest score that is shown.
    reserve: float
    min_score: float


@njit(cache=True, nogil=True, inline="always")
def _bonus(ads: Floats, row: int, for_user: float, for_advertiser: float) -> float:
    return float(for_user * ads[row, USER] + for_advertiser * ads[row, ADVERTISER])


@njit(cache=True, nogil=True, inline="always")
def run_auction(
    ads: Floats,
    first: int,
    last: int,
    for_user: float,
    for_advertiser: float,
    page: Page,
    scores: Floats,
    slate: Integers,
    prices: Floats,
) -> int:
    """Fills `slate` with the winners' rows, and `prices`; and returns how many there are.

    Of equal scores the earlier row wins. `scores` is scratch space.
    """
    for row in range(first, last):
        score = ads[row, CHANCE] * ads[row, BID] + _bonus(ads, row, for_user, for_advertiser)
        is_in = ads[row, BID] >= page.reserve and score >= page.min_score
        scores[row - first] = score if is_in else -np.inf
    room = page.space * (1 + 1e-12)
    for slot in range(page.slots):
        winner, best, rival = -1, -np.inf, -np.inf
        for row in range(first, last):
            score = scores[row - first] if ads[row, SIZE] <= room else -np.inf
            rival = max(rival, min(score, best))
            if score > best:
                winner, best = row, score
        if winner < 0:
            return slot
        bonus = _bonus(ads, winner, for_user, for_advertiser)
        needed = (max(rival, page.min_score) - bonus) / ads[winner, CHANCE]
        slate[slot], prices[slot] = winner, min(max(needed, page.reserve), ads[winner, BID])
        scores[winner - first] = -np.inf
        room -= ads[winner, SIZE]
    return page.slots


@njit(cache=True, nogil=True)
def clear(ads: Floats, starts: Integers, lambdas: Floats, page: Page) -> tuple[Integers, Floats]:
    """Each candidate's position from 1, or 0, and its price. `lambdas` has a row for each
    auction."""
    positions, paid = np.zeros(len(ads), np.int64), np.zeros(len(ads))
    scores, prices = np.empty(MOST_CANDIDATES), np.empty(page.slots)
    slate = np.empty(page.slots, np.int64)
    for n in range(len(lambdas)):
        first, last, (user, advertiser) = starts[n], starts[n + 1], lambdas[n]
        for slot in range(
            run_auction(ads, first, last, user, advertiser, page, scores, slate, prices)
        ):
            positions[slate[slot]], paid[slate[slot]] = slot + 1, prices[slot]
    return positions, paid


@njit(cache=True, nogil=True)
def settle_ties(
    ads: Floats, starts: Integers, lambdas: Floats, positions: Integers, order: Integers
) -> None:
    """Moves each shown ad ahead, in `order`, of those that it beat with an equal score.

    An auction's rows have its shown ads first. Other ads keep their order: the logged one came from
    the logged λ's, so it would favour their winners wherever another setting has a tie.
    """
    scores = np.empty(MOST_CANDIDATES)
    for n in range(len(lambdas)):
        first, last, (user, advertiser) = starts[n], starts[n + 1], lambdas[n]
        for row in range(first, last):
            bonus = _bonus(ads, row, user, advertiser)
            scores[row - first] = ads[row, CHANCE] * ads[row, BID] + bonus
        for winner in range(first, last):
            if not positions[winner]:
                break
            earliest = -1
            for place in range(first, last):
                row = order[place]
                if earliest < 0 and row >= winner and scores[row - first] == scores[winner - first]:
                    earliest = place
                if row == winner:
                    order[place], order[earliest] = order[earliest], winner
                    break
