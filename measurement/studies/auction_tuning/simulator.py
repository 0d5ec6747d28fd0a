"""Simulates a search-ads marketplace, with an auction and a click law of its own.

Users read down the page and may leave after a good ad. The ranking's click chance is noisy and
overconfident, and advertisers bid more for ads that are better than it knows.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from measurement.stats.moments import Floats
from measurement.studies.auction_tuning.spec import METRICS
from measurement.studies.common.simulation import Simulation, save_logs

SLOTS, SPACE, RESERVE, MIN_SCORE, DAYS = 3, 4, 0.1, 0.1, 7
RULES = {"slots": SLOTS, "space": SPACE, "reserve": RESERVE, "min_score": MIN_SCORE}
CENTRE, SPREAD = np.array([1.0, 4.0]), 0.7
GRID = {"lambda_user": [0.4, 0.7, 1, 1.5, 2.2], "lambda_advertiser": [1.5, 2.5, 4, 6, 9]}
_RANDOMISED, _SHUFFLED = 0.6, 0.15


@dataclass(frozen=True)
class Candidates:
    """Every array has a row for each auction, and a column for each of its ads."""

    advertiser: Any
    bid: Floats
    size: Floats
    # What the ranking expects of an impression, and the true chances behind that.
    predicted: Floats
    user: Floats
    converts: Floats
    appeal: Floats
    satisfies: Floats
    sells: Floats

    @classmethod
    def draw(cls, auctions: int, width: int, rng: np.random.Generator) -> Candidates:
        def noise(spread: float, columns: int = width) -> Floats:
            return rng.normal(0, spread, (auctions, columns))

        quality, hidden = noise(0.6) + noise(0.4, 1), noise(0.25)
        bid = np.exp(noise(0.5) + hidden - 0.2 * quality).round(2)
        size = np.where(rng.random(bid.shape) < 0.3, 2.0, 1.0)
        predicted = expit(-1.9 + 1.15 * quality + 0.2 * (size - 1)).round(5)
        satisfies, sells = expit(noise(1.2) - 0.5 * np.log(bid + 0.01)), expit(noise(1) - 2)
        user, converts = (predicted * each * np.exp(noise(0.15)) for each in (satisfies, sells))
        appeal = expit(-1.8 + quality + hidden + 0.3 * (size - 1))
        advertiser = (rng.random((auctions, 1)) ** 2 * 400).astype(int) + 7 * np.arange(width)
        return cls(advertiser, bid, size, predicted, user, converts, appeal, satisfies, sells)

    def sell(self, lambdas: Floats) -> tuple[Any, Floats]:
        """Each ad's position, or 0, and its price."""
        bonus = lambdas[..., :1] * self.user + lambdas[..., 1:] * self.converts
        score, rows = self.predicted * self.bid + bonus, np.arange(len(self.bid))
        position, price = np.zeros(score.shape, int), np.zeros(score.shape)
        for slot in range(1, SLOTS + 1):
            room = SPACE - (self.size * (position > 0)).sum(1, keepdims=True)
            is_in = (position == 0) & (self.size <= room) & (self.bid >= RESERVE)
            offers = np.where(is_in & (score >= MIN_SCORE), score, -np.inf)
            best, second = offers.argmax(1), np.sort(offers)[:, -2].clip(MIN_SCORE)
            own = rows[sold := offers.max(1) > -np.inf], best[sold]
            position[own] = slot
            price[own] = ((second[sold] - bonus[own]) / self.predicted[own]).clip(RESERVE)
        return position, price

    def click_chances(self, position: Any) -> Floats:
        chances, attention = np.zeros(position.shape), 1 / (1 + 0.05 * (position > 0).sum(1))
        for slot in range(1, SLOTS + 1):
            here = position == slot
            chances += here * attention[:, None] * self.appeal
            attention = attention * (here * (1 - 0.4 * self.appeal) * 0.8**self.size).sum(1)
        return chances

    def expected(self, lambdas: Floats) -> Floats:
        """Revenue and the two satisfactions, for each auction on average."""
        position, price = self.sell(lambdas)
        chances = self.click_chances(position)
        return np.array(
            [(chances * each).sum(1).mean() for each in (price, self.satisfies, self.sells)]
        )


def random_lambdas(count: int, rng: np.random.Generator) -> tuple[Floats, Any]:
    is_random = rng.random(count) < _RANDOMISED
    return (CENTRE * np.exp(rng.normal(0, SPREAD, (count, 2)) * is_random[:, None])).round(
        4
    ), is_random


def log(auctions: int, start: date, rng: np.random.Generator, width: int = 6) -> pd.DataFrame:
    ads, (lambdas, is_random) = Candidates.draw(auctions, width, rng), random_lambdas(auctions, rng)
    position, price = ads.sell(lambdas)
    is_shuffled = (rng.random((auctions, 1)) < _SHUFFLED) & (position > 0)
    ranks = np.where(position > 0, rng.random(position.shape), 2).argsort(1).argsort(1) + 1
    position = np.where(is_shuffled, ranks, position)
    clicked = rng.random(position.shape) < ads.click_chances(position)
    moments = np.datetime64(start, "s") + np.sort(rng.integers(0, DAYS * 86_400, auctions))
    shown = np.where(position > 0, 1, np.nan)
    columns = {
        "auction_id": np.arange(auctions)[:, None],
        "occurred_at": moments[:, None],
        "advertiser_id": ads.advertiser,
        "bid": ads.bid,
        "size": ads.size,
        "click_probability": ads.predicted,
        "user_satisfaction": ads.user,
        "advertiser_satisfaction": ads.converts,
        "lambda_user": lambdas[:, :1],
        "lambda_advertiser": lambdas[:, 1:],
        "randomised": is_random[:, None],
        "position": position * shown,
        "position_probability": np.where(
            is_shuffled, 1 / (position > 0).sum(1)[:, None].clip(1), np.nan
        ),
        "price": price.round(2) * shown,
        "clicked": clicked,
        "user_outcome": clicked & (rng.random(position.shape) < ads.satisfies),
        "advertiser_outcome": clicked & (rng.random(position.shape) < ads.sells),
    }
    return pd.DataFrame(
        {name: np.broadcast_to(own, shown.shape).ravel() for name, own in columns.items()}
    )


def study(start: date) -> dict[str, Any]:
    dates = {"kind": "auction_tuning", "start": start, "end": start + timedelta(DAYS - 1)}
    floors = {"user_satisfaction": "100%", "advertiser_satisfaction": "95%"}
    return {**dates, **RULES, **GRID, "floors": floors}


def simulate(folder: Path, last_day: date) -> Simulation:
    rng, start = np.random.default_rng(2013), last_day - timedelta(DAYS - 1)
    rows = log(40_000, start, rng)
    sources = save_logs(
        folder, {"auctions": pd.concat([rows, rows.sample(500, random_state=rng)])}, {}
    )
    levels = Candidates.draw(200_000, 6, rng).expected(random_lambdas(200_000, rng)[0])
    return Simulation(
        {"sources": sources, "studies": {"ad_ranking": study(start)}},
        {
            ("ad_ranking", name, "value", "logged"): float(each)
            for name, each in zip(METRICS, levels, strict=True)
        },
    )
