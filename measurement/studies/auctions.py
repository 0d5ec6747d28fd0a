"""Logged auctions as arrays, and the click models that are fitted to them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from measurement.clock import DAY, SECOND, day_end, day_start
from measurement.errors import InputError
from measurement.stats.auction import MOST_CANDIDATES, Page, clear, settle_ties
from measurement.stats.clicks import ClickModel, own_terms, shown_terms
from measurement.stats.moments import Floats, Sums
from measurement.stats.streams import Integers
from measurement.studies.findings import Diagnostic
from measurement.studies.kind import Study
from measurement.studies.market import Market
from measurement.studies.spec import Period
from measurement.warehouse.base import Warehouse

CLUSTERS, FEWEST_CLICKS = 256, 50
_RULES = "Check `slots`, `space`, `reserve` and `min_score`, and that every candidate is logged."
_ADS = ("bid", "click_probability", "user_satisfaction", "advertiser_satisfaction", "size")
_OBSERVED = ("clicked", "user_outcome", "advertiser_outcome")
_LAMBDAS = ("lambda_user", "lambda_advertiser")
_OTHERS = (
    "source_key auction_id ad_id occurred_at_us position price randomised position_probability"
)
_ROWS_PER_BLOCK, _GROUP, _MOST_FITTED = 50_000, 200, 1_000_000
# Logs round their prices.
_CENT, _PRICE_SHARE = 0.01, 0.005


def page_of(market: Market) -> Page:
    return Page(
        market.slots, float(market.space or np.inf), float(market.reserve), float(market.min_score)
    )


def _ranks(texts: pa.ChunkedArray) -> Integers:
    coded = texts.combine_chunks().dictionary_encode()
    return np.asarray(pc.rank(coded.dictionary).to_numpy()[coded.indices.to_numpy()], np.int64)


class Auctions:
    """Whole blocks of time, in an order that does not depend on how the rows came.

    An auction's shown ads come first and in order.
    """

    def __init__(self, rows: pa.Table, page: Page) -> None:
        self.page, self._rows = page, rows
        times, place = rows["occurred_at_us"].to_numpy(), rows["position"].to_numpy()
        names, ads = _ranks(rows["auction_id"]), _ranks(rows["ad_id"])
        blocks = rows["unit_id"].to_numpy()
        names = names + (blocks - blocks[0]) * (names.max() + 1)
        _, firsts, auction = np.unique(names, return_index=True, return_inverse=True)
        begun = times[firsts]
        np.minimum.at(begun, auction, times)
        auction = np.argsort(np.argsort(begun, kind="stable"), kind="stable")[auction]
        # Of an ad's repeated rows, the one that knows of its click stands.
        known = (place == 0) * 2 + (rows["clicked"].to_numpy() == 0)
        keys = auction * (ads.max() + 1) + ads
        order = np.argsort(keys * 4 + known, kind="stable")
        order = order[np.diff(keys[order], prepend=-1) > 0]
        rank = np.where(place > 0, place.clip(max=1022), 1023).astype(np.int64)
        self._by_id = np.argsort(auction[order] * 1024 + rank[order], kind="stable")
        self._order = order[self._by_id]
        self.starts = np.r_[0, np.bincount(auction[self._order]).cumsum()]
        self.counts = np.diff(self.starts)
        if self.counts.max() > MOST_CANDIDATES:
            raise InputError(
                f"An auction has over {MOST_CANDIDATES:,} candidates. Check `auction_id`."
            )

    def column(self, name: str) -> NDArray[Any]:
        return np.asarray(self._rows[name].to_numpy()[self._order])

    def texts(self, name: str) -> pa.ChunkedArray:
        return self._rows[name].take(self._order)

    def columns(self, names: tuple[str, ...]) -> Floats:
        return np.asarray(np.column_stack([self.column(name) for name in names]), float)

    def any_of(self, flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.asarray(np.logical_or.reduceat(flags, self.starts[:-1]))

    @cached_property
    def ads(self) -> Floats:
        return self.columns(_ADS)

    @cached_property
    def own(self) -> Floats:
        return own_terms(self.ads, self.starts)

    @cached_property
    def observed(self) -> Floats:
        """Each candidate's click and outcomes."""
        return np.asarray(self.columns(_OBSERVED) * (self.positions > 0)[:, None])

    @cached_property
    def lambdas(self) -> Floats:
        return np.asarray(self.columns(_LAMBDAS)[self.starts[:-1]])

    @cached_property
    def positions(self) -> Integers:
        """From 1 with no gaps, or 0."""
        places = np.arange(len(self._order)) - np.repeat(self.starts[:-1], self.counts) + 1
        return np.asarray(places * ((self.column("position") > 0) & (places <= self.page.slots)))

    @cached_property
    def tie_order(self) -> Integers:
        """The rows as other λ's are to meet them: by id, but for ties that the log settled."""
        order = np.empty_like(self._by_id)
        order[self._by_id] = np.arange(len(order))
        settle_ties(self.ads, self.starts, self.lambdas, self.positions, order)
        return order

    @cached_property
    def served(self) -> Floats:
        """By auction, the revenue and the satisfactions that its clicks really brought."""
        worths = np.column_stack([self.column("price"), self.observed[:, 1:]])
        return np.asarray(np.add.reduceat(self.observed[:, :1] * worths, self.starts[:-1]))

    @cached_property
    def is_shuffled(self) -> NDArray[np.bool_]:
        return self.any_of(self.column("position_probability") > 0)

    @cached_property
    def _blocks(self) -> Integers:
        return np.asarray(self.column("unit_id")[self.starts[:-1]])

    @cached_property
    def numbers(self) -> Integers:
        """Of the auctions, counted on from each block's own number."""
        blocks = self._blocks
        return np.asarray(np.arange(len(blocks)) - np.searchsorted(blocks, blocks) + 37 * blocks)

    @property
    def clusters(self) -> Integers:
        return self.numbers % CLUSTERS

    def groups(self) -> tuple[Integers, Floats]:
        """For each auction with a random λ, the range of its neighbours' λ's; and those."""
        is_random = self.any_of(self.column("randomised") > 0) & ~self.is_shuffled
        blocks, ranges = self._blocks[is_random], np.zeros((len(is_random), 2), np.int64)
        first, last = blocks.searchsorted(blocks), blocks.searchsorted(blocks, "right")
        count = np.maximum((last - first) // _GROUP, 1)
        own = np.minimum((np.arange(len(blocks)) - first) // _GROUP, count - 1)
        begins = first + own * _GROUP
        ranges[is_random] = np.column_stack(
            [begins, np.where(own == count - 1, last, begins + _GROUP)]
        )
        return ranges, self.lambdas[is_random]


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
        used = Counter(
            dict(
                zip(
                    *map(list, np.unique(log.column("source_key"), return_counts=True)), strict=True
                )
            )
        )
        return cls(
            [sample[kept[is_shown]]], np.array([each.sum() for each in matches], float), used
        )

    @property
    def outcomes(self) -> Floats:
        return np.vstack([each[:, 3:5] for each in self.samples])

    @cached_property
    def halves(self) -> list["Impressions"]:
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
    def ordinary(self) -> "Impressions":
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
        zone = study.config.timezone
        start, stop = day_start(days.first, zone), day_end(days.last, zone)
        rows = (
            f"from {warehouse.marts}.auction_candidates "
            f"where is_valid and occurred_at_us >= {start} and occurred_at_us < {stop}"
        )
        ((count, span),) = warehouse.execute(
            f"select count(*), coalesce(max(occurred_at_us) - min(occurred_at_us), 0) {rows}"
        ).rows
        length = min(
            ceil((stop - start) / SECOND * _ROWS_PER_BLOCK / max(count, 1)) * SECOND, 7 * DAY
        )
        block = f"cast(floor((occurred_at_us - {start}) / {length:.15e}) as bigint) as unit_id"
        listed = ", ".join([block, *_OTHERS.split(), *_ADS, *_OBSERVED, *_LAMBDAS])
        return cls(
            warehouse, f"select {listed}{more} {rows}", page_of(market), count, span // DAY + 1
        )

    def shown(self) -> Shown | None:
        # At most half of the candidates are usually shown.
        stride = max(self.candidates // (2 * _MOST_FITTED), 1)
        return self.warehouse.map_units(self.select, partial(Shown.of, self.page, stride))
