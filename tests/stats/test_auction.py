"""The auction itself, by hand and by its properties."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from measurement.stats.auction import Page, clear
from measurement.studies.auction_tuning.optimum import best_above, on_frontier, shadow_prices


def sell(ads, lambdas=(0, 0), slots=2, space=np.inf, reserve=0, min_score=0):
    """Each ad is its bid, click chance, two satisfactions and size."""
    page = Page(slots, float(space), float(reserve), float(min_score))
    starts = np.array([0, len(ads)])
    positions, prices = clear(np.array(ads, float), starts, np.array([lambdas], float), page)
    return list(positions), list(prices)


A, B, C = (2, 0.1, 0.01, 0, 1), (3, 0.05, 0.04, 0, 1), (1, 0.1, 0.02, 0.01, 1)


@pytest.mark.parametrize(
    ("ads", "rules", "positions", "prices"),
    [
        # Scores of 0.2, 0.15 and 0.1. Each pays the next score over its own chance.
        ([A, B, C], {}, [1, 2, 0], [1.5, 2, 0]),
        # With λu = 2 they are 0.22, 0.23 and 0.14: (0.14 - 0.02) / 0.1, and (0.22 - 0.08) / 0.05.
        ([A, B, C], {"lambdas": (2, 0)}, [2, 1, 0], [1.2, 2.8, 0]),
        # λa = 30 lifts C to 0.4, which it would keep with no bid at all, so it pays the reserve.
        ([A, B, C], {"lambdas": (0, 30), "reserve": 0.25}, [2, 0, 1], [1.5, 0, 0.25]),
        # B does not fit under a large A, so C takes the slot and has no rival for it.
        ([(*A[:4], 2), (*B[:4], 2), C], {"space": 3, "reserve": 0.1}, [1, 0, 2], [1.5, 0, 0.1]),
        # C bids under the reserve, and so neither shows nor sets a price.
        ([A, B, C], {"slots": 3, "reserve": 1.2}, [1, 2, 0], [1.5, 1.2, 0]),
        # The least score acts as a last rival.
        ([A, B, C], {"slots": 3, "min_score": 0.12}, [1, 2, 0], [1.5, 2.4, 0]),
    ],
)
def test_an_auction_worked_by_hand(ads, rules, positions, prices):
    assert sell(ads, **rules) == (positions, pytest.approx(prices))


def amounts(least, most):
    return st.integers(least, most).map(lambda cents: cents / 100)


ADS = st.tuples(
    amounts(0, 500), amounts(1, 100), amounts(-20, 50), amounts(0, 50), st.integers(1, 3)
)
RULES = {"slots": st.integers(1, 4), "space": st.integers(1, 6), "reserve": amounts(0, 100)}
RULES |= {"lambdas": st.tuples(amounts(0, 300), amounts(0, 300)), "min_score": amounts(-20, 50)}


@settings(max_examples=300)
@given(st.lists(ADS, min_size=1, max_size=8), st.fixed_dictionaries(RULES))
def test_a_price_is_the_smallest_bid_that_keeps_the_slot(ads, rules):
    positions, prices = sell(ads, **rules)
    assert (
        sum(ad[4] for ad, position in zip(ads, positions, strict=True) if position)
        <= rules["space"]
    )
    for place in np.flatnonzero(positions):
        assert rules["reserve"] <= prices[place] <= ads[place][0]
        above, below = (
            sell(
                [*ads[:place], (prices[place] + step, *ads[place][1:]), *ads[place + 1 :]], **rules
            )[0]
            for step in (1e-6, -1e-6)
        )
        assert 0 < above[place] <= positions[place]
        assert below[place] == 0 or below[place] > positions[place]


def test_the_published_table_gives_its_answer():
    """From Manavoglu's talk, From the Clouds to the Trenches."""
    lambdas = [(1, 1), (1, 10), (1, 20), (100, 50), (100, 100)]
    values = np.array(
        [
            [120, 0.08, 0.01],
            [118, 0.08, 0.02],
            [116, 0.09, 0.03],
            [110, 0.12, 0.025],
            [105, 0.13, 0.027],
        ]
    )
    assert lambdas[best_above(values[:, 0], values[:, 1:] - [0.11, 0.022])] == (100, 50)
    assert best_above(values[:, 0], values[:, 1:] - [0.2, 0]) is None
    assert list(on_frontier(np.vstack([values, [109, 0.1, 0.02]]))) == [True] * 5 + [False]


def test_a_shadow_price_is_the_frontier_s_slope():
    revenue, levels = np.array([10.0, 9, 6]), np.array([[1.0, 5], [2, 5], [3, 5]])
    assert shadow_prices(revenue, levels - [1.5, 4]) == pytest.approx([1, 0])
    assert shadow_prices(revenue, levels - [2.5, 4]) == pytest.approx([3, 0])
