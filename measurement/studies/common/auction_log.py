"""A log of auctions in the warehouse, and what a first pass over it finds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil
from typing import Self

import numpy as np
import pyarrow as pa

from measurement.clock import DAY, SECOND, day_end, day_start
from measurement.stats.auction import Page, clear
from measurement.stats.clicks import ClickModel, shown_terms
from measurement.stats.moments import Floats, Sums
from measurement.studies.common.auctions import ADS, LAMBDAS, OBSERVED, Auctions
from measurement.studies.common.findings import Diagnostic
from measurement.studies.common.market import Market
from measurement.studies.common.spec import Period
from measurement.studies.common.study import Study
from measurement.warehouse.base import Warehouse

FEWEST_CLICKS = 50
_RULES = "Check `slots`, `space`, `reserve` and `min_score`, and that every candidate is logged."
_OTHERS = (
    "source_key auction_id ad_id occurred_at_us position price randomised position_probability"
)
_ROWS_PER_BLOCK, _MOST_FITTED = 50_000, 1_000_000
# Logs round their prices.
_CENT, _PRICE_SHARE = 0.01, 0.005


def page_of(market: Market) -> Page:
    return Page(
        market.slots, float(market.space or np.inf), float(market.reserve), float(market.min_score)
    )


@dataclass(frozen=True)
class Shown(Sums):
    """What a first pass over the log finds."""

    # For some shown ads: the auction's number, the propensity, the outcomes, and the terms.
    samples: list[Floats]
    # Ordinary auctions and those with another slate on replay; shown ads and those mispriced.
    matches: Floats
    used: Counter[int]

    @classmethod
    def of(cls, page: Page, stride: int, rows: pa.Table) -> Self:
        log = Auctions(rows, page)
        positions, prices = clear(log.ads, log.starts, log.lambdas, page)
        is_shown, paid = log.positions > 0, log.column("price")
        differs = log.any_of(
            (positions != log.positions) | (is_shown != (log.column("position") > 0))
        )
        compared = is_shown & np.repeat(~log.is_shuffled & ~differs, log.counts)
        is_off = np.abs(prices - paid) > np.maximum(_CENT, _PRICE_SHARE * paid) + 1e-9
        matches = [~log.is_shuffled, differs & ~log.is_shuffled, compared, compared & is_off]
        numbers = np.repeat(log.numbers, log.counts)
        known = np.column_stack([numbers, log.column("position_probability"), log.observed])[
            is_shown
        ]
        sample = np.hstack(
            [known, shown_terms(log.ads, log.own, log.starts, log.positions, page.slots)]
        )
        kept = (numbers // 2 % stride == 0) | np.repeat(log.is_shuffled, log.counts)
        keys, counts = np.unique(log.column("source_key"), return_counts=True)
        used = Counter(dict(zip(keys, counts, strict=True)))
        return cls(
            [sample[kept[is_shown]]], np.array([each.sum() for each in matches], float), used
        )

    @property
    def outcomes(self) -> Floats:
        return np.vstack([each[:, 3:5] for each in self.samples])

    @cached_property
    def halves(self) -> list[Impressions]:
        rows = np.vstack(self.samples)
        return [Impressions(rows[rows[:, 0] % 2 == half]) for half in range(2)]


def faithfulness(shown: Shown) -> Iterator[Diagnostic]:
    auctions, other_slates, ads, other_prices = shown.matches
    yield Diagnostic(
        suite="auction_tuning",
        check="slates_match",
        observed=other_slates / max(auctions, 1),
        detail=f"Replayed at their own λ's, {other_slates:,.0f} of {auctions:,.0f} auctions show "
        f"other ads than the log does. {_RULES}",
    )
    yield Diagnostic(
        suite="auction_tuning",
        check="prices_match",
        observed=other_prices / max(ads, 1),
        detail=f"Replayed at their own λ's, {other_prices:,.0f} of {ads:,.0f} ads pay another "
        f"price for a click than the log says. {_RULES}",
    )


@dataclass(frozen=True)
class Impressions:
    rows: Floats

    @property
    def clicked(self) -> Floats:
        return self.rows[:, 2]

    @property
    def terms(self) -> Floats:
        return self.rows[:, 5:]

    @property
    def ordinary(self) -> Impressions:
        return Impressions(self.rows[self.rows[:, 1] == 0])

    def model(self) -> ClickModel:
        return ClickModel.fit(self.terms, self.clicked, self.rows[:, 3:5], self.rows[:, 1])


@dataclass(frozen=True)
class Log:
    """The auctions of some days, cut into blocks of time that a pass never splits."""

    warehouse: Warehouse
    select: str
    page: Page
    candidates: int
    # From the first auction to the last.
    days: int

    @classmethod
    def of(
        cls, study: Study, warehouse: Warehouse, market: Market, days: Period, more: str = ""
    ) -> Self:
        zone, topics = study.config.timezone, study.config.needs(study.name).topics
        start, stop = day_start(days.first, zone), day_end(days.last, zone)
        rows = (
            f"from {warehouse.marts}.auction_candidates "
            f"where is_valid and occurred_at_us >= {start} and occurred_at_us < {stop}"
        )
        for day in study.excluded_days("auctions") if "auctions" in topics else ():
            first, last = day_start(day, zone), day_end(day, zone) - 1
            rows += f" and occurred_at_us not between {first} and {last}"
        ((count, span),) = warehouse.execute(
            f"select count(*), coalesce(max(occurred_at_us) - min(occurred_at_us), 0) {rows}"
        ).rows
        length = min(
            ceil((stop - start) / SECOND * _ROWS_PER_BLOCK / max(count, 1)) * SECOND, 7 * DAY
        )
        block = f"cast(floor((occurred_at_us - {start}) / {length:.15e}) as bigint) as unit_id"
        listed = ", ".join([block, *_OTHERS.split(), *ADS, *OBSERVED, *LAMBDAS])
        return cls(
            warehouse, f"select {listed}{more} {rows}", page_of(market), count, span // DAY + 1
        )

    def shown(self) -> Shown | None:
        # At most half of the candidates are usually shown.
        stride = max(self.candidates // (2 * _MOST_FITTED), 1)
        return self.warehouse.map_units(self.select, partial(Shown.of, self.page, stride))
