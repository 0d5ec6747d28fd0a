"""The reference period's rates, and the weights that give it another period's mix.

A rate is a sum of one term for each feature's level, and then a term for each well-seen cell of
the coarser supply features. Predicting another mix by it is the same as reweighting the reference
to that mix: exactly in those cells, and in every feature's own levels.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import cg

from measurement.stats.moments import Floats
from measurement.studies.kpi_change.levels import LARGE_SHARE, ROWS_FOR_A_LEVEL
from measurement.studies.kpi_change.passes import Half, Layout

# Features that copy each other then share their effect equally, in whatever order they come.
_RIDGE = 1e-7


@dataclass(frozen=True)
class Rates:
    layout: Layout
    sums: Half
    days: int
    # The same days with the analysis period's supply mix, at which later features take effect.
    reweighted: Rates | None = None

    @cached_property
    def volume(self) -> float:
        return float(self.sums.volumes[self.layout.blocks[-1]].sum())

    @cached_property
    def gram(self) -> Any:
        return self.sums.gram(self.layout) / self.volume

    @cached_property
    def shares(self) -> Floats:
        return self.sums.volumes / self.volume

    @cached_property
    def supply_blocks(self) -> list[slice]:
        pairs = zip(self.layout.features, self.layout.blocks, strict=False)
        return [block for feature, block in pairs if feature.group == "supply"]

    @cached_property
    def has_cell(self) -> NDArray[np.bool_]:
        seen = (self.sums.rows >= min(ROWS_FOR_A_LEVEL, self.days)) | (self.shares >= LARGE_SHARE)
        seen &= self.shares > 0
        seen[: self.layout.blocks[-1].start] = False
        return seen

    def only(self, block: slice, cells: Floats) -> Floats:
        own = np.zeros(self.layout.width)
        own[block] = cells[block]
        return own

    def solve(self, moments: Floats, blocks: list[slice]) -> Floats:
        """Least squares on some leading blocks, each centred on the reference's mix."""
        end = blocks[-1].stop
        shares, right = self.shares[:end], np.where(self.shares > 0, moments, 0)[:end]
        for block in blocks:
            right[block] -= shares[block] * right[block].sum()
        scale = np.divide(1, np.sqrt(shares), out=np.zeros(end), where=shares > 0)
        scaling = sparse.diags_array(scale)
        matrix = scaling @ self.gram[:end, :end] @ scaling + _RIDGE * sparse.eye_array(end)
        terms = scale * cg(matrix, scale * right, rtol=1e-13, atol=1e-300, maxiter=1000)[0]
        for block in blocks:
            terms[block] -= shares[block] @ terms[block]
        return np.pad(terms * (shares > 0), (0, self.layout.width - end))

    def smooth(self, moments: Floats, blocks: list[slice]) -> Floats:
        """The terms that predict a quantity, from each flag's sum of it. The cells hold its
        mean."""
        cells, terms = self.layout.blocks[-1], self.solve(moments, blocks)
        terms[cells] = moments[cells].sum()
        left = moments - self.gram @ terms
        terms += np.divide(left, self.shares, out=np.zeros(len(left)), where=self.has_cell)
        return terms

    @cached_property
    def by_supply(self) -> Floats:
        return self.smooth(self.sums.values / self.volume, self.supply_blocks)

    @cached_property
    def by_all(self) -> Floats:
        if self.reweighted:
            return self.reweighted.by_all
        return self.smooth(self.sums.values / self.volume, self.layout.blocks[:-1])

    @cached_property
    def parts(self) -> Floats:
        """For each feature, and then the cells: the terms whose mean moves by that part's effect.

        A later feature's are net of what the supply features say about them.
        """
        blocks, count = self.layout.blocks, len(self.supply_blocks)
        own = [self.only(block, self.by_supply) for block in self.supply_blocks]
        for block in blocks[count:-1]:
            terms = self.only(block, self.by_all)
            own.append(terms - self.smooth(self.gram @ terms, self.supply_blocks))
        return np.column_stack([*own, self.only(blocks[-1], self.by_supply)])

    def weights(self, shares: Floats) -> Floats:
        """For each part, the terms of the weights by which the reference's rates enter it."""
        blocks, supply, gaps = self.layout.blocks, self.supply_blocks, shares - self.shares
        own = [self.solve(self.only(block, gaps), supply) for block in supply]
        cells = np.divide(gaps, self.shares, out=np.zeros(len(gaps)), where=self.has_cell)
        cells[blocks[-1]] -= self.shares @ cells
        cells -= self.solve(self.gram @ cells, supply)
        left = gaps - self.gram @ (sum(own) + cells)
        own += [
            self.solve(self.only(block, left), blocks[:-1]) for block in blocks[len(supply) : -1]
        ]
        return np.column_stack([*own, cells])

    def supply_terms(self, weights: Floats) -> Floats:
        """Of the weights that give the reference the other period's whole supply mix."""
        return np.asarray(weights[:, : len(self.supply_blocks)].sum(1) + weights[:, -1])
