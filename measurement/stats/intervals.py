"""Intervals and p-values that agree with each other, for one look or for any number of looks."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import exp, inf, log1p, sqrt

from scipy import special

from measurement.stats.moments import Floats

# The mixture's variance, in squared standard errors, that makes a 95% sequence narrowest.
_BEST_MIXTURE = 8.2


@dataclass(frozen=True)
class Looks:
    """How often a result is read.

    With no `mixtures` it is read once. Otherwise it is read continually, and judged by a
    likelihood ratio averaged over normal priors on the effect, each given as its weight and its
    variance in squared standard errors. Where there is no effect, that ratio ever reaches
    1 / alpha with probability at most alpha.
    """

    alpha: float = 0.05
    mixtures: tuple[tuple[float, float], ...] = ()

    @classmethod
    def continual(cls, alpha: float, units: float, tightest_at: Mapping[int, float]) -> Looks:
        """`tightest_at` weights the sample sizes, fixed beforehand, where precision matters."""
        priors = ((weight, _BEST_MIXTURE * units / size) for size, weight in tightest_at.items())
        return cls(alpha, tuple(priors))

    @property
    def interval_kind(self) -> str:
        return "sequential" if self.mixtures else "fixed"

    def critical_value(self, freedom: float = inf) -> float:
        return -float(special.stdtrit(freedom, self._tail))

    @cached_property
    def _tail(self) -> float:
        if not self.mixtures:
            return self.alpha / 2
        low, high = 0.0, 30.0
        while high - low > 1e-13:
            z = (low + high) / 2
            low, high = (z, high) if self.sequential_p_value(z * z) > self.alpha else (low, z)
        return float(special.ndtr(-high))

    def p_value(self, t: float, freedom: float = inf) -> float:
        tail = float(special.stdtr(freedom, -abs(t)))
        return (
            self.sequential_p_value(float(special.ndtri(tail)) ** 2) if self.mixtures else 2 * tail
        )

    def p_value_beyond(
        self, gap: float, error: float, harmless: float, freedom: float = inf
    ) -> float:
        """Against a gap of no more than is harmless, either way."""
        excess = max(abs(gap) - harmless, 0)
        return self.p_value(excess / error, freedom) if error else float(excess < 1e-9)

    def sequential_p_value(self, squares: float, count: int = 1) -> float:
        """Of a sum of squares of so many independent z scores."""
        ratio = sum(
            weight * exp(min(squares / (2 + 2 / variance) - count * log1p(variance) / 2, 700))
            for weight, variance in self.mixtures
        )
        return 1 / max(ratio, 1.0)


def daily_and_last(daily: float, last: float, *, is_final: bool) -> float:
    """One p-value that spends half of its error on daily looks, and half on a sharper last one."""
    return min(2 * daily, 2 * last if is_final else 1, 1.0)


def equal_means_test(
    means: Floats, variances: Floats, freedoms: Floats, looks: Looks
) -> tuple[float, float]:
    """Cochran's Q of independent estimates, and its p-value by Welch's approximation."""
    weights, count = 1 / variances, len(means) - 1
    shares = weights / weights.sum()
    statistic = float(weights @ (means - shares @ means) ** 2)
    doubt = float(((1 - shares) ** 2 / freedoms).sum()) / (count * (count + 2))
    ratio = statistic / count / (1 + 2 * (count - 1) * doubt)
    p_value = float(special.fdtrc(count, 1 / max(3 * doubt, 1e-9), ratio))
    if looks.mixtures:
        p_value = looks.sequential_p_value(float(special.chdtri(count, p_value)), count)
    return statistic, p_value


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
