"""Sums of products of columns, and how those sums vary between clusters."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from measurement.stats.linear import chunks
from measurement.stats.moments import THREADS, Floats
from measurement.stats.streams import Integers, add_products

# Combinations of the row variables and of the column variables, which multiply column by column.
# A single column on the right serves all of those on the left.
type Term = tuple[Floats, Floats]


class Products(Protocol):
    @property
    def total(self) -> Floats: ...

    @property
    def clusters(self) -> int: ...

    def scatter(self, terms: Sequence[Term]) -> Floats:
        """Sums each term's columns within clusters, and gives those sums' Gram matrix."""


@dataclass(frozen=True)
class ByCluster:
    """Products that are already summed within each cluster."""

    sums: Floats

    @cached_property
    def total(self) -> Floats:
        return np.asarray(self.sums.sum(0))

    @property
    def clusters(self) -> int:
        return len(self.sums)

    def scores(self, terms: Sequence[Term]) -> Floats:
        return np.hstack(
            [
                (self.sums @ right[:, 0]) @ left
                if right.shape[1] == 1
                else ((self.sums @ right) * left).sum(1)
                for left, right in terms
            ]
        )

    def scatter(self, terms: Sequence[Term]) -> Floats:
        scores = self.scores(terms)
        return scores.T @ scores


@dataclass(frozen=True)
class OfColumns:
    """Products of a constant and some columns, read a few rows at a time and never copied whole."""

    columns: Sequence[NDArray[Any]]
    # Each row's cluster, from 0. None if each row is its own.
    codes: Integers | None

    @cached_property
    def clusters(self) -> int:
        return len(self.columns[0]) if self.codes is None else int(self.codes.max()) + 1

    @cached_property
    def _centres(self) -> list[float]:
        # Exact for a constant column, which then drops out.
        return [float(each[0] + (each[:1000] - float(each[0])).mean()) for each in self.columns]

    def _blocks(self, worker: int) -> Iterator[tuple[slice, Floats]]:
        for rows in list(chunks(len(self.columns[0]), len(self.columns) // 4))[worker::THREADS]:
            block = np.empty((len(self.columns) + 1, len(self.columns[0][rows])))
            block[0] = 1
            for cells, column, centre in zip(block[1:], self.columns, self._centres, strict=True):
                np.subtract(column[rows], centre, out=cells)
            yield rows, block.T

    def _in_parallel(self, work: Any) -> Floats:
        with threadpool_limits(1), ThreadPoolExecutor(THREADS) as pool:
            return np.asarray(sum(pool.map(work, range(THREADS))))

    @cached_property
    def total(self) -> Floats:
        return self._in_parallel(lambda n: sum(block.T @ block for _, block in self._blocks(n)))

    def scatter(self, terms: Sequence[Term]) -> Floats:
        left, right = (np.hstack(side) for side in zip(*terms, strict=True))
        starts = np.cumsum([0, *(each.shape[1] for _, each in terms)])
        partner = np.concatenate(
            [
                start + np.arange(own.shape[1]) % other.shape[1]
                for start, (own, other) in zip(starts, terms, strict=False)
            ]
        )

        def work(worker: int) -> Floats:
            width = left.shape[1]
            total = np.zeros((width, width) if self.codes is None else (self.clusters, width))
            for rows, block in self._blocks(worker):
                scores = block @ left
                scores *= (block @ right).take(partner, axis=1)
                if self.codes is None:
                    total += scores.T @ scores
                else:
                    add_products(total[:, None], self.codes[rows], np.ones((len(block), 1)), scores)
            return total

        sums = self._in_parallel(work)
        return sums if self.codes is None else sums.T @ sums
