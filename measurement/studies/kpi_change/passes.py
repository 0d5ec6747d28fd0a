"""Sums over batches of traffic. Each row is a set of flags: one for each feature's level, and one
for its cell among the coarser supply features together."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from measurement.stats.moments import Floats, Sums
from measurement.studies.kpi_change.levels import Feature

_MOST_CELLS, _LEAST_WEIGHT = 20_000, 0.01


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

    def codes(self, rows: pa.Table) -> NDArray[np.int32]:
        codes = np.zeros((len(self.blocks), len(rows)), np.int32)
        for place, feature in enumerate(self.features):
            codes[place] = feature.codes(rows[feature.field])
        for place in self.joint:
            codes[-1] = codes[-1] * len(self.features[place].labels) + codes[place]
        codes += np.array([block.start for block in self.blocks], np.int32)[:, None]
        return np.ascontiguousarray(codes.T)

    def flags(self, codes: NDArray[np.int32], weights: Floats | None = None) -> sparse.csr_array:
        count, each = codes.shape
        cells = np.ones(codes.size) if weights is None else np.repeat(weights, each)
        pointers = np.arange(count + 1, dtype=np.int32) * each
        return sparse.csr_array((cells, codes.ravel(), pointers), shape=(count, self.width))


def _columns(rows: pa.Table) -> tuple[Floats, Floats, NDArray[np.int64]]:
    return rows["volume"].to_numpy(), rows["value"].to_numpy(), rows["day"].to_numpy()


@dataclass(frozen=True)
class Half(Sums):
    """Of some reference days: the flags' products by volume, and each flag's value and rows."""

    gram: Any
    values: Floats
    rows: Floats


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
    for own in (day < middle, day >= middle):
        flags = layout.flags(codes[own])
        gram = flags.T @ layout.flags(codes[own], volume[own])
        halves.append(Half(gram, value[own] @ flags, (volume[own] > 0) @ flags))
    return Reference(*halves)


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
    shape = len(rows), len(reading.days)
    by_day: Any = sparse.csr_array(
        (np.ones(len(rows)), places, np.arange(len(rows) + 1)), shape=shape
    ).T
    supply = sum(feature.group == "supply" for feature in layout.features)
    is_new = reading.is_new[codes[:, :-1]]
    new_supply, new_rest = is_new[:, :supply], is_new[:, supply:]
    is_known = new_supply.sum(1) == 0
    residuals = (value[:, None] - volume[:, None] * (flags @ reading.predictors[:, :2])) * is_known[
        :, None
    ]
    known_volume = volume * is_known
    day_flags = by_day @ layout.flags(codes, known_volume)
    shares = np.column_stack([~new_rest.any(1), new_rest / np.maximum(new_rest.sum(1), 1)[:, None]])
    # A row that is new in several ways is split equally among them.
    strangers = new_supply[~is_known] / new_supply[~is_known].sum(1, keepdims=True)
    where = codes[~is_known, :supply].ravel()
    added = (
        np.bincount(where, (strangers * each[~is_known, None]).ravel(), layout.width)
        for each in (volume, value)
    )
    errors = np.zeros((len(reading.days), len(reading.residual_of)))
    for which in set(reading.residual_of):
        own = np.equal(reading.residual_of, which)
        errors[:, own] = by_day @ layout.flags(codes, residuals[:, which]) @ reading.weights[:, own]
    return Days(
        totals=by_day @ np.column_stack([volume, value]),
        known=np.column_stack(
            [by_day @ known_volume, by_day @ (value * is_known), day_flags @ reading.predictors]
        ),
        novelty=np.stack(
            [by_day @ (shares * each[:, None]) for each in (known_volume, residuals[:, 1])], 1
        ),
        flags=np.column_stack([day_flags.sum(0), *added]),
        errors=errors,
    )
