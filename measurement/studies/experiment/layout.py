"""How a study's units are grouped into arms, stages and segments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from measurement.stats.cells import Cells, stratified
from measurement.stats.moments import Floats, Moments
from measurement.studies.experiment.comparison import Arm, Arms
from measurement.studies.experiment.segments import Segmentation
from measurement.studies.experiment.units import ARM, STAGE

# An arm with fewer units is too small to cost the others a stage.
_REAL_ARM = 30


@dataclass(frozen=True)
class Layout:
    """How the units are grouped. They have a key for each of these."""

    arms: list[str]
    # By stage, the units in each arm.
    sizes: Floats
    segmentations: Sequence[Segmentation] = ()

    @property
    def keys(self) -> list[str]:
        return [ARM, STAGE] if len(self.sizes) > 1 else [ARM]

    @property
    def attributes(self) -> dict[str, str]:
        return {name: each.attribute for each in self.segmentations for name in each.segments}

    def counts(self, cells: Cells) -> Floats:
        counts = np.zeros(self.sizes.shape)
        np.add.at(counts, (cells.keys.get(STAGE, 0 * cells.keys[ARM]), cells.keys[ARM]), cells.n)
        return counts

    def shares(self, counts: Floats) -> Floats:
        """Every arm is given the whole study's mix of stages, less those that a real arm lacks."""
        totals = counts.sum(1) * (counts[:, counts.sum(0) >= _REAL_ARM] >= 2).all(1)
        return np.asarray(totals / (totals.sum() or 1))

    @property
    def effective_sizes(self) -> list[float]:
        """What each arm is worth, as a simple sample."""
        busy = self.sizes[:, self.sizes.any(0)]
        return list(1 / (self.shares(busy) ** 2 @ (1 / busy.clip(1))).clip(1e-99))

    def by_arm(self, cells: Cells) -> list[Arm]:
        owns = [cells.where(ARM, code) for code in range(len(self.arms))]
        if len(self.sizes) == 1:
            return [Arm(moments, moments.n) for moments in map(Cells.pooled, owns)]
        shares, found = self.shares(self.counts(cells)), []
        stages, shares = np.flatnonzero(shares), shares[shares > 0]
        pooled = [cells.where(STAGE, int(stage)).pooled() for stage in stages]
        for own in owns:
            strata = [own.where(STAGE, int(stage)).pooled() for stage in stages]
            if strata and min(each.n for each in strata) >= 2:
                count, (moments, freedom) = sum(e.n for e in strata), stratified(strata, shares)
                alike = [
                    replace(each, scatter=whole.covariance * (each.n - 1))
                    for each, whole in zip(strata, pooled, strict=True)
                ]
                borrowed = stratified(alike, shares)[0]
                found.append(Arm(moments, count, freedom, own.n.sum() - count, borrowed))
            else:
                found.append(Arm(Moments.empty(cells.mean.shape[1]), 0))
        return found

    def arms_of(self, everyone: Cells, triggered: Cells | None) -> Arms:
        whole = self.by_arm(everyone)
        inside = self.by_arm(triggered) if triggered else whole
        return dict(zip(self.arms, zip(whole, inside, strict=True), strict=True))
