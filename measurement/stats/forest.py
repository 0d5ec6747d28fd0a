"""An honest causal forest, in which no row's effect depends on its own cluster's outcomes.

Trees come in bags. A bag takes half of the clusters, centres their outcomes with a model of its
own, and predicts only for the other half. Each of its trees chooses splits on half of the bag and
fills its leaves from the rest.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import ceil, sqrt
from typing import Any, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from measurement.stats.linear import gram
from measurement.stats.moments import THREADS, Floats
from measurement.stats.streams import Integers

type Codes = NDArray[np.uint8]
_BINS, _TREES_PER_BAG, _CENTRING_TREES = 64, 10, 2
# Either side of a split keeps at least this share of the node.
_LOPSIDED = 0.05
# The best of many splits of pure noise seldom has a squared z score this large.
_CLEAR = 20
# The chance that a column with no clear split so far is tried at a node.
_OTHERS = 0.25
_ALIKE, _PENALTIES = 0.9, np.logspace(-5, 4, 28)


def binned(columns: Floats) -> Codes:
    """By row and column, each value's rank among quantiles, so that no scale or outlier matters."""
    codes = np.empty(columns.shape, np.uint8)
    for place, values in enumerate(columns.T):
        quantiles = np.quantile(values, np.arange(1, _BINS) / _BINS, method="lower")
        edges, repeats = np.unique(quantiles, return_counts=True)
        # A common value has a bin to itself, apart from rare ones below it.
        edges = np.union1d(edges, np.nextafter(edges[repeats > 1], -np.inf))
        codes[:, place] = np.searchsorted(edges, values)
    return codes


def _linear_terms(columns: Floats, codes: Codes) -> Floats:
    """The values, and the ranks too where a long tail makes them differ; all standardised."""
    ranks, values = (
        (own - own.mean(0)) / (own.std(0) + 1e-300) for own in (codes.astype(float), columns)
    )
    return np.column_stack([values, ranks[:, (ranks * values).mean(0) < _ALIKE]])


def _plane(terms: Floats, values: Floats, bag: Integers) -> Floats:
    """A ridge fit to the bag, with its penalty by generalised cross-validation, for every row."""
    own, target = terms[bag], values[bag] - values[bag].mean()
    least, most = own.min(0), own.max(0)
    own -= (centre := own.mean(0))
    sizes, axes = np.linalg.eigh(gram(own))
    along, shares = axes.T @ (own.T @ target), 1 / (sizes + len(bag) * _PENALTIES[:, None])
    misses = target @ target - (shares * (2 - shares * sizes)) @ along**2
    spare = np.maximum(len(bag) - 1 - 1.4 * shares @ sizes, 1e-9)
    slopes = axes @ (along * shares[np.argmin(misses / spare**2)])
    return np.asarray(values[bag].mean() + terms.clip(least, most) @ slopes - centre @ slopes)


@njit(cache=True, nogil=True)
def _best_split(
    codes: Codes, rows: Integers, scores: Floats, columns: Integers, leaf: int, cells: Floats
) -> tuple[int, int, float]:
    """The column and the last bin on the left that most raise the sum of score² / weight; and the
    square of that split's z score."""
    cells[: len(columns)] = 0
    score = weight = squares = 0.0
    for row in rows:
        own, mass = scores[row, 0], scores[row, 1]
        score, weight, squares = score + own, weight + mass, squares + own * own
        for place in range(len(columns)):
            code = codes[row, columns[place]]
            cells[place, code, 0] += own
            cells[place, code, 1] += mass
            cells[place, code, 2] += 1
    least = max(leaf, _LOPSIDED * len(rows))
    best, chosen, edge = (1 + 1e-9) * score * score / weight, -1, 0
    for place in range(len(columns)):
        left = mass = count = 0.0
        for code in range(_BINS):
            if not cells[place, code, 2]:
                continue
            left, mass = left + cells[place, code, 0], mass + cells[place, code, 1]
            count += cells[place, code, 2]
            if len(rows) - count < least:
                break
            if count >= least:
                gain = left * left / mass + (score - left) ** 2 / (weight - mass)
                # The margin keeps rounding from choosing between equal splits.
                if gain > best:
                    best, chosen, edge = gain * (1 + 1e-9), columns[place], code
    return chosen, edge, (best - score * score / weight) * weight / max(squares, 1e-300)


@njit(cache=True, nogil=True)
def _partition(codes: Codes, rows: Integers, column: int, edge: int) -> int:
    left = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[place] = rows[left]
        rows[left] = row
        left += codes[row, column] <= edge
    return left


@njit(cache=True, nogil=True)
def _grow(
    codes: Codes,
    scores: Floats,
    choosing: Integers,
    filling: Integers,
    asked: Integers,
    leaf: int,
    chances: Floats,
    rng: Any,
    totals: Floats,
) -> None:
    """Adds, for each asked row, its leaf's mean score and weight. It reorders the rows given.

    `chances` has each column's chance of being tried at a node. One that makes a clear split is
    tried from then on.
    """
    columns, cells = np.arange(codes.shape[1]), np.empty((codes.shape[1], _BINS, 3))
    stack = [(0, len(choosing), 0, len(filling), 0, len(asked), 0.0, 0.0)]
    while stack:
        a, b, c, d, e, f, score, weight = stack.pop()
        # A leaf with nothing to fill it keeps its parent's values.
        if d > c:
            score = weight = 0.0
            for row in filling[c:d]:
                score, weight = score + scores[row, 0], weight + scores[row, 1]
            score, weight = score / (d - c), weight / (d - c)
        column = -1
        if b - a >= 2 * leaf and d > c and f > e:
            tried, other = 0, int(rng.random() * len(columns))
            for place in range(len(columns)):
                columns[tried] = place
                tried += rng.random() < chances[place] or place == other
            column, edge, clarity = _best_split(
                codes, choosing[a:b], scores, columns[:tried], leaf, cells
            )
            if clarity > _CLEAR:
                chances[column] = 1
        if column < 0:
            for row in asked[e:f]:
                totals[row, 0] += score
                totals[row, 1] += weight
            continue
        i = a + _partition(codes, choosing[a:b], column, edge)
        j = c + _partition(codes, filling[c:d], column, edge)
        k = e + _partition(codes, asked[e:f], column, edge)
        stack.append((a, i, c, j, e, k, score, weight))
        stack.append((i, b, j, d, k, f, score, weight))


@dataclass(frozen=True)
class Forest:
    codes: Codes
    terms: Floats
    # Each row's cluster, from 0.
    clusters: Integers
    leaf: int
    seed: int

    @classmethod
    def of(cls, covariates: Floats, clusters: Integers, seed: int, leaf: int | None = None) -> Self:
        codes, leaf = binned(covariates), leaf or max(5, round(sqrt(len(clusters)) / 4))
        return cls(codes, _linear_terms(covariates, codes), clusters, leaf, seed)

    def _halves(self, rows: Integers, rng: np.random.Generator) -> tuple[Integers, Integers]:
        present = np.flatnonzero(np.bincount(self.clusters[rows]))
        is_first = np.zeros(present[-1] + 1, bool)
        is_first[rng.permutation(present)[: len(present) // 2]] = True
        chosen = is_first[self.clusters[rows]]
        return rows[chosen], rows[~chosen]

    def _tree(
        self, scores: Floats, rows: tuple[Integers, ...], rng: Any, totals: Floats, chances: Floats
    ) -> None:
        # A stream of its own, so that how far a tree grows cannot change the next one's rows.
        own = np.random.default_rng(rng.integers(2**62))
        choosing, filling, asked = (each.copy() for each in rows)
        _grow(self.codes, scores, choosing, filling, asked, self.leaf, chances, own, totals)

    def _expected(self, values: Floats, bag: Integers, rest: Integers, rng: Any) -> Floats:
        """For every row, from the bag alone: a plane, and trees for what it leaves."""
        fitted = _plane(self.terms, values, bag)
        scores = np.column_stack([values - fitted, np.ones(len(values))])
        totals = np.zeros((len(values), 2))
        chances = np.full(self.codes.shape[1], _OTHERS)
        for _ in range(_CENTRING_TREES):
            first, second = self._halves(bag, rng)
            for own, other in ((first, second), (second, first)):
                self._tree(scores, (own, own, np.r_[other, rest]), rng, totals, chances)
        steps = totals[:, 0] / totals[:, 1]
        # Trees that found only noise count for nothing.
        trust = np.clip(steps[bag] @ scores[bag, 0] / (steps[bag] @ steps[bag] or 1), 0, 1)
        return np.asarray(fitted + trust * steps)

    def _bags(self, pairs: int, work: Any) -> Floats:
        """Averages, for each row, what `work` gives it in the bags that leave it out."""

        def pair(number: int) -> Floats:
            rng = np.random.default_rng([self.seed, number])
            first, second = self._halves(np.arange(len(self.codes)), rng)
            found = work(first, second, rng)
            found[first] = work(second, first, rng)[first]
            return np.asarray(found)

        with threadpool_limits(1), ThreadPoolExecutor(THREADS) as pool:
            return np.asarray(sum(pool.map(pair, range(pairs))) / pairs)

    def regress(self, values: Floats, pairs: int = 4) -> Floats:
        return self._bags(pairs, lambda *bag: self._expected(values, *bag))

    def effects(
        self, outcome: Floats, surprise: Floats, trees: int, costs: Floats | float = 0.0
    ) -> Effects:
        """`surprise` is the treatment less its chance."""

        def work(bag: Integers, rest: Integers, rng: Any) -> Floats:
            expected, totals = self._expected(outcome, bag, rest, rng), np.zeros((len(outcome), 2))
            scores = np.column_stack([surprise * (outcome - expected), surprise**2])
            chances = np.full(self.codes.shape[1], _OTHERS)
            for _ in range(_TREES_PER_BAG):
                self._tree(scores, (*self._halves(bag, rng), rest), rng, totals, chances)
            return np.column_stack([totals, expected, totals[:, 0] > costs * totals[:, 1]])

        score, weight, expected, votes = self._bags(ceil(trees / 2 / _TREES_PER_BAG), work).T
        return Effects(score / weight, expected, votes)


@dataclass(frozen=True)
class Effects:
    """For each row, with its cluster left out."""

    effects: Floats
    expected: Floats
    # The share of bags in which its effect exceeds its cost.
    votes: Floats
