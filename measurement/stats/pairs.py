"""Matched pairs: making them, and exact inference on a proportional effect."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from measurement.stats.moments import Floats
from measurement.stats.streams import Integers

FLIPS, _RIVALS = 3999, 20
# Spends that differ by this share are as far apart as features that differ by a deviation.
_SPEND_STEP = 0.1


def match(spend: Floats, features: Floats) -> Integers:
    """A row for each pair. The largest choose first, since they bring most of the noise."""
    points = np.column_stack(
        [np.log(spend) / _SPEND_STEP, (features - features.mean(0)) / (features.std(0) + 1e-12)]
    )
    waiting, pairs = list(np.argsort(spend, kind="stable")), []
    while len(waiting) > 1:
        own, rivals = waiting.pop(), waiting[-_RIVALS:]
        nearest = int(((points[rivals] - points[own]) ** 2).sum(1).argmin())
        pairs.append((own, waiting.pop(nearest - len(rivals))))
    return np.array(pairs, np.int64).reshape(-1, 2)


def _carried(before: Floats, outcomes: Floats) -> float:
    """How much of a proportional gap lasts into the study. Pairs' totals are blind to the arms."""
    earlier, later = before.sum(1), outcomes.sum(1)
    spread = earlier - earlier.mean()
    scale = spread @ spread * later.sum()
    return float(np.clip(spread @ later * earlier.sum() / scale, 0, 1)) if scale > 0 else 0.0


@dataclass(frozen=True)
class Flips:
    """If the treatment multiplies every outcome by r, then treated - r × control is as likely to
    have either sign in each pair. Swapping the arms in some pairs lowers the sum of those
    differences exactly when r is below those pairs' own ratio, so the ratios of random subsets
    give the test of every r at once."""

    treated: Floats
    control: Floats
    # The sums of each over random subsets of the pairs.
    subsets: Floats

    @classmethod
    def of(cls, outcomes: Floats, before: Floats | None, seed: int) -> Self:
        """Both arrays have a row for each pair, with the treated member first."""
        treated, control = outcomes.T
        if before is not None and before.sum() > 0:
            gaps = _carried(before, outcomes) * (before[:, 0] - before[:, 1]) / before.sum()
            treated, control = treated - gaps * treated.sum(), control + gaps * control.sum()
        rng, both = np.random.default_rng(seed), np.column_stack([treated, control])
        subsets = np.zeros((FLIPS, 2))
        for start in range(0, len(both), 1024):
            own = both[start : start + 1024]
            subsets += rng.integers(0, 2, (FLIPS, len(own)), np.uint8) @ own
        return cls(treated, control, subsets)

    @property
    def ratio(self) -> float:
        return float(self.treated.sum() / self.control.sum())

    @property
    def error(self) -> float:
        """Of the ratio, as if it were normal."""
        gaps = self.treated - self.ratio * self.control
        return float(np.sqrt(gaps @ gaps * len(gaps) / (len(gaps) - 1)) / self.control.sum())

    def _ends(self) -> tuple[Floats, Floats]:
        """Each subset's ratio, sorted. One with nothing in control counts against both ends."""
        treated, control = self.subsets.T
        ratios = treated / np.where(control > 0, control, np.nan)
        return np.sort(np.nan_to_num(ratios, nan=-np.inf)), np.sort(
            np.nan_to_num(ratios, nan=np.inf)
        )

    def p_value(self) -> float:
        low, high = self._ends()
        return float(
            min(2 * (1 + min((low <= 1 + 1e-12).sum(), (high >= 1 - 1e-12).sum())) / (FLIPS + 1), 1)
        )

    def interval(self, alpha: float) -> tuple[float, float]:
        (low, high), place = self._ends(), int(alpha / 2 * (FLIPS + 1) + 1e-9) - 1
        return (float(low[place]), float(high[-1 - place])) if place >= 0 else (-np.inf, np.inf)
