"""Units in memory, as arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from measurement.stats.cells import Cells
from measurement.stats.moments import Floats, grouped_moments
from measurement.stats.quantiles import Ladder
from measurement.studies.experiment.features import Feature
from measurement.studies.experiment.units import Blocks, features_and_pairs

CLUSTER = "cluster"
_EVERY_ROW = slice(None)
# Wider passes would leave too few rows of each cell in the cache.
_FEATURES_PER_PASS = 32


@dataclass(frozen=True)
class FrameUnits:
    most_cells: ClassVar[int] = 64
    # With clusters, CLUSTER numbers them from 0.
    arrays: dict[str, Any]

    @property
    def is_clustered(self) -> bool:
        return CLUSTER in self.arrays

    def values(self, feature: Feature) -> Floats:
        return feature.values(self.arrays, _EVERY_ROW)

    def where(self, flag: Feature) -> Self:
        chosen = self.values(flag) != 0
        return replace(self, arrays={name: cells[chosen] for name, cells in self.arrays.items()})

    def with_keys(self, keys: Mapping[str, Feature]) -> Self:
        codes = {name: self.values(feature).astype(np.uint8) for name, feature in keys.items()}
        return replace(self, arrays=self.arrays | codes)

    def tally(self, column: str, most: int) -> dict[Any, int] | None:
        cells = pd.Series(self.arrays[column], copy=False)
        if cells[: 10 * most].nunique() > most or len(counts := cells.value_counts()) > most:
            return None
        return {label: count for label, count in counts.items() if count}

    def _groups(self, keys: Sequence[str]) -> tuple[NDArray[Any], list[int]]:
        sizes = [int(self.arrays[key].max(initial=0)) + 1 for key in keys]
        if len(keys) == 1:
            return self.arrays[keys[0]], sizes
        group = np.zeros(len(next(iter(self.arrays.values()))), np.min_scalar_type(prod(sizes)))
        for key, size in zip(keys, sizes, strict=True):
            group *= size
            group += self.arrays[key]
        return group, sizes

    def cells(self, blocks: Blocks, keys: Sequence[str]) -> list[Cells]:
        group, sizes = self._groups(keys)
        members, count = None, prod(sizes)
        if self.is_clustered:
            members, firsts = pd.factorize(self.arrays[CLUSTER] * count + group)
            group = (firsts % count).astype(group.dtype)
        codes = dict(zip(keys, np.indices(sizes).reshape(len(keys), count), strict=True))
        found = []
        for batch in _batches(blocks):
            places, pairs = features_and_pairs(batch)
            sums = [self._summed(each, members) for each in places] if members is not None else []

            def columns(rows: slice, own: Any = places, sums: Any = sums) -> list[Floats]:
                return [each[rows] for each in sums] or [f.values(self.arrays, rows) for f in own]

            moments = grouped_moments(columns, len(places), group, count, pairs)
            for block in batch:
                own = [each.select([places[feature] for feature in block]) for each in moments]
                arrays = zip(*((m.n, m.mean, m.scatter, m.nonzero) for m in own), strict=True)
                cells = Cells(codes, *(np.array(each, float) for each in arrays))
                found.append(cells[cells.n > 0])
        return found

    def _summed(self, feature: Feature, members: NDArray[np.intp]) -> Floats:
        if feature.operation == "squared":
            return self._summed(feature.operands[0], members) ** 2
        return np.bincount(members, self.values(feature)).astype(float)

    def ladders(
        self,
        value: Feature,
        among: Feature | None,
        probability: float,
        keys: Sequence[str] = (),
        weight: Feature | None = None,
    ) -> dict[tuple[int, ...], Ladder]:
        (group, sizes), values = self._groups(keys), self.values(value)
        weights = self.values(weight * among) if weight else None
        counted = weights if weight or not among else self.values(among)
        order = np.argsort(group, kind="stable")
        if counted is not None:
            order = order[counted[order] != 0]
        found = {}
        edges = np.searchsorted(group[order], np.arange(1, prod(sizes)))
        for key, rows in zip(np.ndindex(*sizes), np.split(order, edges), strict=True):
            if len(rows) and weights is None:
                found[key] = Ladder.of_sorted(probability, np.sort(values[rows]))
            elif len(rows) and weights is not None:
                ranked = rows[np.lexsort((weights[rows], values[rows]))]
                found[key] = Ladder.of_sorted(probability, values[ranked], weights[ranked])
        return found


def _batches(blocks: Blocks) -> Iterator[Blocks]:
    batch: list[Sequence[Feature]] = []
    features: set[Feature] = set()
    for block in blocks:
        if batch and len(features | set(block)) > max(_FEATURES_PER_PASS, len(block) + 8):
            yield batch
            batch, features = [], set()
        batch.append(block)
        features |= set(block)
    if batch:
        yield batch
