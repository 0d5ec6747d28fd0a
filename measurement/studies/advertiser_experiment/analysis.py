"""Turns the pairs' outcomes into estimates, and into a list of whom to treat."""

from dataclasses import dataclass, replace
from math import sqrt

import numpy as np
import pyarrow as pa

from measurement.stats.forest import Forest
from measurement.stats.intervals import Looks
from measurement.stats.moments import Floats
from measurement.studies.advertiser_experiment.paired import OVERALL, PAIRED, against_losses, paired
from measurement.studies.advertiser_experiment.policy import (
    FEWEST_CLUSTERS,
    FOREST,
    POLICY_VALUE,
    Policy,
)
from measurement.studies.advertiser_experiment.spec import Spec
from measurement.studies.common.findings import Estimate


def blank(metric: str, arm: str) -> Estimate:
    return Estimate(
        metric=metric, treatment=arm, estimand=OVERALL, method=PAIRED, interval_kind="fixed"
    )


@dataclass(frozen=True)
class Pairs:
    """Every array has a row for each advertiser: each treated one, and then its control."""

    spec: Spec
    arm: str
    # By metric, the totals before and during.
    outcomes: dict[str, Floats]
    features: Floats
    # Over the whole study, in the first metric's units.
    losses: Floats | None
    seed: int

    @property
    def _has_own_losses(self) -> bool:
        """False if they were filled in for the treated alone, and so would give the arm away."""
        if self.losses is None:
            return False
        treated, control = np.count_nonzero(self.losses.reshape(-1, 2), axis=0)
        return bool(treated and treated - control <= 2 * sqrt(self.losses.size - treated - control))

    @property
    def _losses(self) -> Floats | None:
        if self.losses is None or self._has_own_losses:
            return self.losses
        return self.losses[::2].repeat(2)

    def analyse(self) -> tuple[list[Estimate], pa.Table | None]:
        """The forest and the losses are for the first metric."""
        spec, alpha = self.spec, 1 - self.spec.confidence
        rows = [
            paired(blank(k, self.arm), own, alpha, self.seed) for k, own in self.outcomes.items()
        ]
        like, outcomes = blank(spec.metrics[0], self.arm), self.outcomes[spec.metrics[0]]
        if (losses := self._losses) is not None:
            rows += against_losses(
                rows[0], outcomes, losses, spec.loss_is_in_metric, alpha, self.seed
            )
        if len(outcomes) < 2 * FEWEST_CLUSTERS:
            reason = f"A forest needs at least {FEWEST_CLUSTERS} pairs."
            row = replace(like, treatment="policy", estimand=POLICY_VALUE, method=FOREST)
            return [*rows, replace(row, status="blocked", reasons=(reason,))], None
        policy = self._policy(*outcomes.T)
        columns = {"effect": policy.effects, "cost": policy.costs, "treat": policy.treats}
        columns |= {"relative_effect": policy.effects / policy.scales}
        return rows + policy.estimates(like, Looks(alpha)), pa.table(columns)

    def _policy(self, before: Floats, during: Floats) -> Policy:
        count, spec = len(before), self.spec
        # An advertiser's size, in the study's days. One that spent little may still spend again.
        usual = np.median(before[before > 0]) if (before > 0).any() else 1
        scales = (before.clip(0) + usual / 10) * spec.days / spec.pre_days
        losses = np.zeros(count) if self._losses is None else self._losses
        earlier = [own[:, 0] for own in self.outcomes.values()]
        covariates = np.column_stack(
            [*earlier, self.features, *[losses / scales] * self._has_own_losses]
        )
        forest = Forest.of(covariates, np.arange(count) // 2, self.seed)
        costs, is_treated = losses * (not spec.loss_is_in_metric), np.arange(count) % 2 == 0
        return Policy(forest, during, is_treated, np.full(count, 0.5), scales, costs, spec.trees)
