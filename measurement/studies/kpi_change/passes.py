"""Sums over batches of traffic. Each row is a set of flags: one for each feature's level, and one
for its cell among the coarser supply features together."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from measurement.stats.moments import Floats, Sums
from measurement.stats.streams import add_products
from measurement.studies.kpi_change.levels import Feature

type Codes = NDArray[np.int32]
_MOST_CELLS, _MOST_DENSE, _LEAST_WEIGHT = 20_000, 200_000, 0.01


@dataclass(frozen=True)
class Layout:
    features: list[Feature]

    @cached_property
    def joint(self) -> list[int]:
        """The supply features whose every combination gets a flag."""
        sizes = {
            n: len(each.labels) for n, each in enumerate(self.features) if each.group == "supply"
        }
        coarsest = sorted(sizes, key=lambda n: sizes[n])
        return [
            n
            for k, n in enumerate(coarsest, 1)
            if prod(sizes[m] for m in coarsest[:k]) <= _MOST_CELLS
        ]

    @cached_property
    def blocks(self) -> list[slice]:
        """Each feature's flags, and last the cells'."""
        sizes = [len(each.labels) for each in self.features]
        ends = np.cumsum([0, *sizes, prod(sizes[n] for n in self.joint)])
        return [slice(int(a), int(b)) for a, b in pairwise(ends)]

    @property
    def width(self) -> int:
        return int(self.blocks[-1].stop)

    def codes(self, rows: pa.Table) -> Codes:
        codes = np.zeros((len(self.blocks), len(rows)), np.int32)
        for place, feature in enumerate(self.features):
            codes[place] = feature.codes(rows[feature.field])
        for place in self.joint:
            codes[-1] = codes[-1] * len(self.features[place].labels) + codes[place]
        codes += np.array([block.start for block in self.blocks], np.int32)[:, None]
        return np.ascontiguousarray(codes.T)

    def flags(self, codes: Codes) -> sparse.csr_array:
        count, each = codes.shape
        cells = np.ones(codes.size)
        pointers = np.arange(count + 1, dtype=np.int32) * each
        return sparse.csr_array((cells, codes.ravel(), pointers), shape=(count, self.width))


def _columns(rows: pa.Table) -> tuple[Floats, Floats, NDArray[np.int64]]:
    return rows["volume"].to_numpy(), rows["value"].to_numpy(), rows["day"].to_numpy()


@dataclass(frozen=True)
class Half(Sums):
    """Of some reference days: each flag's sums, and the volumes of each two blocks of flags."""

    pairs: NDArray[Any]
    volumes: Floats
    values: Floats
    rows: Floats

    def gram(self, layout: Layout) -> Any:
        count = len(layout.blocks)
        blocks = np.full((count, count), None)
        for place, block in enumerate(layout.blocks):
            blocks[place, place] = sparse.diags_array(self.volumes[block])
        for (a, b), table in zip(combinations(range(count), 2), self.pairs, strict=True):
            blocks[a, b] = sparse.coo_array(table)
            blocks[b, a] = blocks[a, b].T
        return sparse.block_array(blocks, format="csr")


@dataclass(frozen=True)
class Reference(Sums):
    earlier: Half
    later: Half


def read_reference(layout: Layout, middle: int, tilt: Floats | None, rows: pa.Table) -> Reference:
    """`tilt` has the terms of the weights that give it another mix."""
    (volume, value, day), codes, halves = _columns(rows), layout.codes(rows), []
    if tilt is not None:
        weights = np.maximum(1 + layout.flags(codes) @ tilt, _LEAST_WEIGHT)
        volume, value = volume * weights, value * weights
    starts = np.array([[block.start] for block in layout.blocks], np.int32)
    sizes = [block.stop - block.start for block in layout.blocks]
    for own in (day < middle, day >= middle):
        flags, levels = layout.flags(codes[own]), np.ascontiguousarray(codes[own].T) - starts
        pairs = np.empty(len(sizes) * (len(sizes) - 1) // 2, object)
        for place, (a, b) in enumerate(combinations(range(len(sizes)), 2)):
            pairs[place] = _table(levels[a], levels[b], volume[own], (sizes[a], sizes[b]))
        sums = np.array([volume[own], value[own], volume[own] > 0]) @ flags
        halves.append(Half(pairs, *sums))
    return Reference(*halves)


def _table(down: Codes, across: Codes, volume: Floats, shape: tuple[int, int]) -> Any:
    if prod(shape) > _MOST_DENSE:
        return sparse.csr_array((volume, (down, across)), shape=shape)
    return np.bincount(down * shape[1] + across, volume, prod(shape)).reshape(shape)


@dataclass(frozen=True)
class Days(Sums):
    """Traffic is known if the reference has all its supply levels, and old if it has all the
    rest."""

    # By day: volume and value; then the same, and the predictions, of known traffic alone.
    totals: Floats
    known: Floats
    # By day: known traffic's volume and full residual, if old and by the feature that is new.
    novelty: Floats
    # By flag: known traffic's volume, and the volume and value that came with a new supply level.
    flags: Floats
    # By day: each set of weights' sum of residuals.
    errors: Floats


@dataclass(frozen=True)
class Reading:
    """Each array has a row for each flag."""

    days: list[int]
    # The first two columns predict the KPI, from supply and from all the features.
    predictors: Floats
    is_new: NDArray[np.bool_]
    weights: Floats
    # Which of those two predictions each column of weights takes its residuals from.
    residual_of: list[int]


def read_days(layout: Layout, reading: Reading, rows: pa.Table) -> Days:
    (volume, value, day), codes = _columns(rows), layout.codes(rows)
    flags, places = layout.flags(codes), np.searchsorted(reading.days, day)

    def by_day(weights: Floats, cells: Floats) -> Floats:
        """The sums of each column of weights times each column of cells."""
        sums = np.zeros((len(reading.days), weights.shape[1], cells.shape[1]))
        add_products(sums, places, np.ascontiguousarray(weights), np.ascontiguousarray(cells))
        return sums

    supply = sum(feature.group == "supply" for feature in layout.features)
    new_supply, new_rest = np.split(reading.is_new.take(codes[:, :-1]), [supply], axis=1)
    strange = np.unique(np.nonzero(new_supply)[0])
    amounts, predicted = np.column_stack([volume, value]), flags @ reading.predictors
    known = amounts.copy()
    known[strange] = 0
    residuals = known[:, [1]] - known[:, [0]] * predicted[:, :2]
    # A row that is new in several ways is split equally among them.
    ways = new_rest.sum(1)[:, None]
    shares = np.hstack([ways == 0, new_rest / np.maximum(ways, 1)])
    parts = new_supply[strange] / new_supply[strange].sum(1, keepdims=True)
    added = (
        np.bincount(codes[strange, :supply].ravel(), (parts * each[:, None]).ravel(), layout.width)
        for each in amounts[strange].T
    )
    errors = by_day(residuals, flags @ reading.weights)
    totals = by_day(np.ones((len(rows), 1)), np.hstack([amounts, known]))[:, 0]
    return Days(
        totals=totals[:, :2],
        known=np.hstack([totals[:, 2:], by_day(known[:, [0]], predicted)[:, 0]]),
        novelty=by_day(np.column_stack([known[:, 0], residuals[:, 1]]), shares),
        flags=np.column_stack([known[:, 0] @ flags, *added]),
        errors=errors[:, np.array(reading.residual_of, int), np.arange(errors.shape[2])],
    )
