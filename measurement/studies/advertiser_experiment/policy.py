"""Whom to treat, by a forest's leave-out effects, and what that policy is worth."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from measurement.stats.forest import Forest
from measurement.stats.intervals import Looks
from measurement.stats.moments import Floats
from measurement.studies.advertiser_experiment.paired import OVERALL
from measurement.studies.common.findings import Estimate, Numbers
from measurement.studies.common.numbers import with_interval

FOREST, POLICY_VALUE, POLICY_GAIN = "forest", "policy_value", "policy_gain"
FEWEST_CLUSTERS, _FEW_EVENTS = 40, 20


@dataclass(frozen=True)
class Policy:
    forest: Forest
    outcome: Floats
    is_treated: NDArray[np.bool_]
    chances: Floats
    # The forest sees outcomes over `scales`, so that a few large units do not choose its splits.
    scales: Floats
    costs: Floats
    trees: int

    @cached_property
    def _fit(self) -> Any:
        relative, surprise = self.outcome / self.scales, self.is_treated - self.chances
        return self.forest.effects(relative, surprise, self.trees, self.costs / self.scales)

    @property
    def effects(self) -> Floats:
        return np.asarray(self._fit.effects * self.scales)

    @property
    def treats(self) -> NDArray[np.bool_]:
        return self.effects > self.costs

    @cached_property
    def _misses(self) -> Floats:
        foretold = (
            self._fit.expected * self.scales + (self.is_treated - self.chances) * self.effects
        )
        return np.asarray(self.outcome - foretold)

    @cached_property
    def _leverage(self) -> Floats:
        return (self.is_treated - self.chances) / (self.chances * (1 - self.chances))

    @cached_property
    def _least_variances(self) -> Floats:
        """Of each score. An arm with few events cannot show its own noise, so both arms' stands."""
        is_event = self.outcome != np.median(self.outcome)
        if min(is_event[self.is_treated].sum(), is_event[~self.is_treated].sum()) >= _FEW_EVENTS:
            return np.zeros(len(is_event))
        return np.asarray(np.var(self._misses / self.scales) * (self._leverage * self.scales) ** 2)

    @cached_property
    def _scores(self) -> tuple[Floats, Floats]:
        """Unbiased for each unit's effect, and for its outcome without treatment."""
        misses = self._misses
        untreated = self.outcome - misses - self.is_treated * self.effects
        return (
            self.effects + misses * self._leverage,
            untreated + misses * ~self.is_treated / (1 - self.chances),
        )

    def _mean(self, scores: Floats, looks: Looks, counted: NDArray[Any] | float = 1.0) -> Numbers:
        """`counted` multiplies the scores, and is an array where the forest chose it."""
        values, clusters, count = scores * counted, self.forest.clusters, len(scores)
        pulls = np.bincount(clusters, values - values.mean()) / count
        variance = float(pulls @ pulls) * len(pulls) / (len(pulls) - 1)
        variance = max(variance, float((self._least_variances * counted**2).sum()) / count**2)
        if np.ndim(counted):
            # Units sway each other's choice. That adds at most the noise of the wavering choices.
            wavering = np.sqrt(self._fit.votes * (1 - self._fit.votes))
            swings = np.bincount(clusters, wavering * (self._scores[0] - self.effects)) / count
            variance += float(swings @ swings)
        sizes = np.bincount(clusters, self.scales) ** 2
        numbers = with_interval(
            values.mean(), variance, looks, max(float(sizes.sum() ** 2 / (sizes @ sizes)) - 1, 1)
        )
        baseline, treated = float(self._scores[1].mean()), int(self.is_treated.sum())
        lift = float(values.mean()) / abs(baseline) if baseline else None
        return replace(
            numbers,
            baseline=baseline,
            relative_lift=lift,
            n_treated=treated,
            n_control=count - treated,
        )

    def estimates(self, like: Estimate, looks: Looks) -> list[Estimate]:
        """Values are gains over treating none, for each unit and net of the costs."""
        gains, row = self._scores[0] - self.costs, replace(like, method=FOREST)
        policy = self._mean(gains, looks, self.treats * 1.0)
        everyone = self._mean(gains, looks)
        nobody = self._mean(gains, looks, 0.0)
        over_all = self._mean(gains, looks, self.treats - 1.0)
        # To claim a gain, it must beat both blanket policies.
        gain = min(policy, over_all, key=lambda each: each.ci_lower or each.estimate or 0)
        blanket = "none" if gain is policy else "all"
        told = f"Treating the chosen {self.treats.mean():.0%} beats treating all and treating none."
        if not (gain.ci_lower or 0) > 0:
            told = "Choosing whom to treat shows no gain over the better of treating all and none."
        values = {"policy": policy, "treat all": everyone, "treat none": nobody}
        against = f"This is against treating {blanket}."
        return [
            replace(row, estimand=OVERALL, numbers=self._mean(self._scores[0], looks)),
            *(
                replace(row, estimand=POLICY_VALUE, treatment=k, numbers=v)
                for k, v in values.items()
            ),
            replace(
                row, estimand=POLICY_GAIN, treatment="policy", numbers=gain, reasons=(told, against)
            ),
        ]

    def heterogeneity(self) -> dict[str, float | None]:
        """The slope of the real effects on the forest's: 1 if it is calibrated, 0 if it is
        noise."""
        spread = self._fit.effects - self._fit.effects.mean()
        if not (size := spread @ spread):
            return {"slope": None, "std_error": None}
        scores = self._scores[0] / self.scales
        slope = float(spread @ scores / size)
        pulls = np.bincount(
            self.forest.clusters, spread * (scores - scores.mean() - slope * spread)
        )
        return {"slope": slope, "std_error": float(np.sqrt(pulls @ pulls) / size)}
