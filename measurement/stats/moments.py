"""Counts, means and covariances that can be merged without loss of precision."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

type Floats = NDArray[np.float64]
type Pair = tuple[int, int]
StoredFloats = Annotated[
    Floats,
    PlainValidator(lambda values: np.asarray(values, dtype=float)),
    PlainSerializer(lambda values: values.tolist()),
]

# Only scarcity matters, so counting the values that are not zero stops here.
PLENTY = 100
THREADS = min(os.cpu_count() or 1, 8)
_CELLS_PER_CHUNK = 2**20


class Sums:
    """For a dataclass whose fields all merge by addition."""

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: own + getattr(other, name) for name, own in vars(self).items()})


@dataclass(frozen=True)
class Moments:
    """A summary of `n` rows of some features. `scatter` sums the products of their deviations."""

    n: float
    mean: StoredFloats
    scatter: StoredFloats
    nonzero: StoredFloats

    @classmethod
    def empty(cls, width: int) -> Self:
        return cls(0, np.zeros(width), np.zeros((width, width)), np.zeros(width))

    @property
    def covariance(self) -> Floats:
        return self.scatter / (self.n - 1)

    def minority(self, feature: int) -> float:
        """The rows that are not zero or, for a flag that is mostly set, those that are."""
        mean, spread = self.mean[feature], self.scatter[feature, feature] / max(self.n, 1)
        is_flag = mean > 0.5 and abs(spread - mean * (1 - mean)) < 1e-12
        return float(min(round(self.n * (1 - mean)), PLENTY) if is_flag else self.nonzero[feature])

    def skewness(self, feature: int, square: int) -> float:
        """From a feature's covariance with its square. 0 where rounding would swamp it."""
        mean, spread = self.mean[feature], self.scatter[feature, feature] / self.n
        if spread <= 1e-8 * mean**2:
            return 0.0
        return float((self.scatter[feature, square] / self.n - 2 * mean * spread) / spread**1.5)

    def select(self, features: Sequence[int]) -> Moments:
        picked = list(features)
        scatter = self.scatter[np.ix_(picked, picked)]
        return Moments(self.n, self.mean[picked], scatter, self.nonzero[picked])

    def __add__(self, other: Moments) -> Moments:
        if not self.n or not other.n:
            return self if self.n else other
        n = self.n + other.n
        gap = other.mean - self.mean
        return Moments(
            n,
            self.mean + gap * (other.n / n),
            self.scatter + other.scatter + np.outer(gap, gap) * (self.n * other.n / n),
            np.minimum(self.nonzero + other.nonzero, PLENTY),
        )


def grouped_moments(
    columns: Callable[[slice], Sequence[Floats]],
    width: int,
    group: NDArray[np.integer],
    groups: int,
    pairs: Sequence[Pair] | None = None,
) -> list[Moments]:
    """Moments for each group, from `columns(rows)`, in chunks small enough to stay in cache.

    With `pairs`, only those entries of the scatter are meaningful.
    """
    # A matrix product does all pairs in the time that a fifth of them take one by one.
    pairs = pairs if pairs and 5 * len(pairs) < width**2 else None
    step = max(_CELLS_PER_CHUNK // width, 4096)
    starts = range(0, len(group), step)

    # Gaps and infinities come out as NaN, for the caller to notice.
    @np.errstate(invalid="ignore", over="ignore")
    def summarise(own_starts: range) -> list[Moments]:
        totals = [Moments.empty(width)] * groups
        buffer = np.empty((width, step))
        for start in own_starts:
            rows = slice(start, start + step)
            order = np.argsort(group[rows], kind="stable")
            for column, target in zip(columns(rows), buffer, strict=True):
                column.take(order, out=target[: len(order)], mode="clip")
            edges = np.searchsorted(group[rows][order], np.arange(groups + 1))
            for index, (first, last) in enumerate(pairwise(edges)):
                if last > first:
                    totals[index] += _summarise_in_place(
                        buffer[:, first:last], totals[index], pairs
                    )
        return totals

    workers = max(min(THREADS, len(starts)), 1)
    with ThreadPoolExecutor(workers) as pool:
        parts = list(pool.map(summarise, [starts[worker::workers] for worker in range(workers)]))
    with np.errstate(invalid="ignore", over="ignore"):
        return [sum(summaries, Moments.empty(width)) for summaries in zip(*parts, strict=True)]


def _summarise_in_place(values: Floats, so_far: Moments, pairs: Sequence[Pair] | None) -> Moments:
    nonzero = np.zeros(len(values))
    for feature in np.flatnonzero(so_far.nonzero < PLENTY):
        nonzero[feature] = min(int(np.count_nonzero(values[feature])), PLENTY)
    mean = values.mean(axis=1)
    values -= mean[:, None]
    scatter = np.zeros((len(values), len(values))) if pairs else values @ values.T
    for a, b in pairs or ():
        scatter[a, b] = scatter[b, a] = np.einsum("i,i", values[a], values[b])
    return Moments(values.shape[1], mean, scatter, nonzero)
