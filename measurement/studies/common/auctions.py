"""Logged auctions as arrays."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from measurement.errors import InputError
from measurement.stats.auction import MOST_CANDIDATES, Page, settle_ties
from measurement.stats.clicks import own_terms
from measurement.stats.moments import Floats
from measurement.stats.streams import Integers

CLUSTERS, _GROUP = 256, 200
ADS = ("bid", "click_probability", "user_satisfaction", "advertiser_satisfaction", "size")
OBSERVED = ("clicked", "user_outcome", "advertiser_outcome")
LAMBDAS = ("lambda_user", "lambda_advertiser")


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
        return self.columns(ADS)

    @cached_property
    def own(self) -> Floats:
        return own_terms(self.ads, self.starts)

    @cached_property
    def observed(self) -> Floats:
        """Each candidate's click and outcomes."""
        return np.asarray(self.columns(OBSERVED) * (self.positions > 0)[:, None])

    @cached_property
    def lambdas(self) -> Floats:
        return np.asarray(self.columns(LAMBDAS)[self.starts[:-1]])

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
