"""Moments for each cell of a grouping, and the ways to put cells together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from measurement.stats.moments import PLENTY, Floats, Moments


@dataclass(frozen=True)
class Cells:
    """Every array has a row for each cell. A cell with a negative `n` takes its rows away."""

    keys: dict[str, NDArray[np.int64]]
    n: Floats
    mean: Floats
    scatter: Floats
    nonzero: Floats

    @classmethod
    def joined(cls, parts: Sequence[Cells], names: Sequence[str]) -> Self:
        keys = {name: np.concatenate([each.keys[name] for each in parts]) for name in names}
        arrays = zip(*((c.n, c.mean, c.scatter, c.nonzero) for c in parts), strict=True)
        return cls(keys, *map(np.concatenate, arrays))

    def __getitem__(self, chosen: NDArray[Any] | slice) -> Cells:
        keys = {name: cells[chosen] for name, cells in self.keys.items()}
        arrays = self.n, self.mean, self.scatter, self.nonzero
        return Cells(keys, *(each[chosen] for each in arrays))

    def __neg__(self) -> Cells:
        return Cells(self.keys, -self.n, self.mean, -self.scatter, -self.nonzero)

    def where(self, key: str, value: int) -> Cells:
        return self[self.keys[key] == value]

    def pooled(self) -> Moments:
        if not (n := float(self.n.sum())):
            return Moments.empty(self.mean.shape[1])
        # From the first cell's mean, so that a constant stays exactly constant.
        gaps = self.mean - self.mean[0]
        shift = self.n @ gaps / n
        gaps -= shift
        scatter = self.scatter.sum(0) + gaps.T * self.n @ gaps
        return Moments(n, self.mean[0] + shift, scatter, np.minimum(self.nonzero.sum(0), PLENTY))


def stratified(strata: Sequence[Moments], shares: Floats) -> tuple[Moments, float]:
    """A simple sample with the mean and the precision of the strata mixed in the given shares,
    and its degrees of freedom."""
    sizes = np.array([each.n for each in strata])
    pulls = shares**2 / sizes
    n = float(1 / pulls.sum())
    means = np.array([each.mean for each in strata])
    covariance = n * np.tensordot(pulls, np.array([each.covariance for each in strata]), 1)
    nonzero = np.minimum(np.sum([each.nonzero for each in strata], axis=0), PLENTY)
    mixed = Moments(n, means[0] + shares @ (means - means[0]), covariance * (n - 1), nonzero)
    return mixed, float(pulls.sum() ** 2 / (pulls**2 / (sizes - 1)).sum())
