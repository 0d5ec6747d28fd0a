"""Variance reduction with covariates whose true difference between the arms is zero."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from measurement.stats.delta import CONTROL, Linear, TwoArms
from measurement.stats.moments import Floats

# A covariate adds nothing once the earlier ones explain all but this share of its variance.
_REDUNDANT = 1e-9


@dataclass(frozen=True)
class Adjustment:
    """The covariates' differences, ready to be taken off any response.

    θ is fitted on both arms, as Var(ΔY)⁻¹ Cov(ΔY, ΔX), or on the control arm alone.
    """

    arms: TwoArms
    fitted_on: Floats
    differences: list[Linear]
    constant: list[str]
    redundant: list[str]

    @classmethod
    def fit(
        cls, arms: TwoArms, differences: Mapping[str, Linear], *, control_only: bool = False
    ) -> Adjustment:
        fitted_on = np.array([1.0, 0.0 if control_only else 1.0])
        if not differences:
            return cls(arms, fitted_on, [], [], [])
        left = np.tensordot(fitted_on, arms.covariances(list(differences.values())), 1)
        variances = left.diagonal().copy()
        kept, constant, redundant = [], [], []
        for index, (name, difference) in enumerate(differences.items()):
            if variances[index] == 0:
                constant.append(name)
            elif left[index, index] < _REDUNDANT * variances[index]:
                redundant.append(name)
            else:
                kept.append(difference)
                left = left - np.outer(left[index], left[index] / left[index, index])
        return cls(arms, fitted_on, kept, constant, redundant)

    def correction(self, response: Linear) -> Linear:
        """θ · ΔY: the part of the response's difference that chance imbalance explains."""
        total = response * 0.0
        if self.differences:
            joint = self.arms.covariances([response, *self.differences])
            theta = self._solve(self.fitted_on @ joint[:, 1:, 0])
            for weight, difference in zip(theta, self.differences, strict=True):
                total += difference * float(weight)
        return total

    def variance_and_freedom(self, adjusted: Linear, support: Floats) -> tuple[float, float] | None:
        """The variance of an adjusted effect and its Welch degrees of freedom.

        `support` counts the units that inform each arm. Fitting θ uses some of them up, which
        shrinks the residuals, and θ's own error multiplies the imbalance; both are put back.
        None means that no unit is left over to measure the noise.
        """
        variances = self.arms.variances(adjusted)
        used, leverage = np.zeros(2), np.zeros(2)
        if self.differences:
            imbalance = self._solve(np.array([each.value for each in self.differences]))
            used = np.array([np.trace(self._solve(part)) for part in self._spread])
            leverage = self._spread @ imbalance @ imbalance / np.maximum(support - 1, 1)
        freedom = support - 1 - used
        spent = freedom < 1e-6
        if freedom[~spent].sum() < 1 - 1e-6:
            return None
        if spent.any():
            # An arm that is fitted exactly shows no noise, so it borrows the other arm's.
            other = 1 - CONTROL if spent[CONTROL] else CONTROL
            variances = variances[other] * support[other] / np.maximum(support, 1)
            inflation = (support[other] - 1) / freedom[other]
            return float(variances @ (1 + leverage) * inflation), float(freedom[other])
        variances = variances * (support - 1) / freedom * (1 + leverage)
        total = variances.sum()
        welch = 1 / ((variances / total) ** 2 / freedom).sum() if total else freedom.sum()
        return float(total), max(float(welch), 1.0)

    @cached_property
    def _spread(self) -> Floats:
        """The differences' covariances, from each arm that θ is fitted on."""
        return self.arms.covariances(self.differences) * self.fitted_on[:, None, None]

    def _solve(self, right: Floats) -> Floats:
        """Solves in standard units, so that no result depends on a covariate's scale."""
        matrix = self._spread.sum(0)
        scale = np.sqrt(matrix.diagonal())
        solution = np.linalg.solve(matrix / np.outer(scale, scale), (right.T / scale).T)
        return np.asarray((solution.T / scale).T, dtype=float)
