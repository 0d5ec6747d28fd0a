"""The delta method for smooth functions of the feature means of two independent arms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from measurement.stats.moments import Floats, Moments

CONTROL, TREATED = 0, 1
# What is left of a quantity, as a share of its terms, when they cancel but for rounding.
ROUNDING = 1e-12


@dataclass(frozen=True)
class Linear:
    """A statistic's value, and its gradient in the means: one row for each arm."""

    value: float
    gradient: Floats

    def __add__(self, other: Linear) -> Linear:
        return Linear(self.value + other.value, self.gradient + other.gradient)

    def __sub__(self, other: Linear) -> Linear:
        gap = self.value - other.value
        cancelled = abs(gap) <= 1e-14 * abs(self.value)
        return Linear(0.0 if cancelled else gap, self.gradient - other.gradient)

    def __mul__(self, other: Linear | float) -> Linear:
        if not isinstance(other, Linear):
            return Linear(self.value * other, self.gradient * other)
        gradient = self.gradient * other.value + other.gradient * self.value
        return Linear(self.value * other.value, gradient)

    def __truediv__(self, other: Linear) -> Linear:
        ratio = self.value / other.value
        return Linear(ratio, (self.gradient - other.gradient * ratio) / other.value)


@dataclass(frozen=True)
class TwoArms:
    control: Moments
    treated: Moments

    def __getitem__(self, arm: int) -> Moments:
        return (self.control, self.treated)[arm]

    @cached_property
    def sizes(self) -> Floats:
        return np.array([self.control.n, self.treated.n], dtype=float)

    def mean(self, arm: int, feature: int) -> Linear:
        gradient = np.zeros((2, len(self.control.mean)))
        gradient[arm, feature] = 1
        return Linear(float(self[arm].mean[feature]), gradient)

    def pooled_mean(self, feature: int) -> Linear:
        control, treated = map(float, self.sizes / self.sizes.sum())
        return self.mean(CONTROL, feature) * control + self.mean(TREATED, feature) * treated

    def covariances(self, statistics: Sequence[Linear]) -> Floats:
        """Each arm's contribution to the statistics' covariance matrix, as [arm, i, j]."""
        covariance, deviations, means = self._stacked
        gradients = np.array([statistic.gradient for statistic in statistics]).swapaxes(0, 1)
        result: Floats = gradients @ covariance @ gradients.swapaxes(1, 2)
        # Rounding must not pass for variance: neither from terms that cancel, nor from a constant.
        size = np.abs(gradients)
        noise = ROUNDING * (size @ deviations) ** 2 + (1e-14 * size @ means) ** 2
        varies = result.diagonal(0, 1, 2)[..., None] > noise
        result *= (varies & varies.swapaxes(1, 2)) / self.sizes[:, None, None]
        return result

    def variances(self, statistic: Linear) -> Floats:
        return self.covariances([statistic])[:, 0, 0]

    def pooled_variance(self, difference: Linear) -> float:
        """The variance of a difference, if a unit varies as much in one arm as in the other."""
        sizes = self.sizes
        per_unit = self.variances(difference) @ sizes**2 / sizes.sum()
        return float(per_unit * (1 / sizes).sum())

    @cached_property
    def _stacked(self) -> tuple[Floats, Floats, Floats]:
        """By arm: the covariances, and columns of the standard deviations and absolute means."""
        covariance = np.array([self.control.covariance, self.treated.covariance])
        means = np.abs([self.control.mean, self.treated.mean])
        return (
            covariance,
            np.sqrt(np.abs(covariance.diagonal(0, 1, 2)))[..., None],
            means[..., None],
        )
