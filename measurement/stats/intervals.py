"""Intervals and p-values that agree with each other, for one look or for any number of looks."""

from dataclasses import dataclass
from math import exp, inf, log, log1p, sqrt

from scipy import special

# The mixture's variance, in squared standard errors, that makes a 95% sequence narrowest.
_BEST_MIXTURE = 8.2


@dataclass(frozen=True)
class Looks:
    """How often a result is read.

    With `progress` (units so far, over the units at which the interval should be tightest) it is
    read continually, and the boundary is that of a normal mixture, which a true value crosses
    with probability at most alpha over all looks together. Without, it is read once.
    """

    alpha: float = 0.05
    progress: float | None = None

    @property
    def interval_kind(self) -> str:
        return "fixed" if self.progress is None else "sequential"

    def critical_value(self, freedom: float = inf) -> float:
        tail = self.alpha / 2
        if self.progress is not None:
            mixture = _BEST_MIXTURE * self.progress
            z = sqrt((1 + 1 / mixture) * (log1p(mixture) - 2 * log(self.alpha)))
            tail = max(float(special.ndtr(-z)), 1e-300)
        return -float(special.stdtrit(freedom, tail))

    def p_value(self, t: float, freedom: float = inf) -> float:
        tail = float(special.stdtr(freedom, -abs(t)))
        if self.progress is None:
            return 2 * tail
        mixture = _BEST_MIXTURE * self.progress
        z = float(special.ndtri(tail))
        return exp(min(0.0, log1p(mixture) / 2 - z * z / (2 * (1 + 1 / mixture))))


def ratio_interval(
    top: float, bottom: float, variances: tuple[float, float], covariance: float, critical: float
) -> tuple[float, float] | None:
    """Fieller's interval for top / bottom, which excludes 0 exactly when top's own interval does.

    None where the bottom could be zero, since the interval is then unbounded.
    """
    ratio, scale = top / bottom, (critical / bottom) ** 2
    curvature = 1 - scale * variances[1]
    if curvature <= 0:
        return None
    centre = (ratio - scale * covariance) / curvature
    radius = sqrt(max(centre**2 - (ratio**2 - scale * variances[0]) / curvature, 0))
    return centre - radius, centre + radius
