"""Effects on the treated, from controls that are weighted to resemble them.

Every method gives a baseline: the treated units' mean had they not been treated. It also gives
each unit's influence on that baseline, with the fitting of the weights counted, and the variances
follow from those. Designs have the constant as their first column, and outcomes are columns.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from measurement.stats.linear import chunks, gram, inverse, newton
from measurement.stats.moments import Floats

# Keeps the weights finite where exact balance cannot be had.
_RIDGE = 1e-6
# A rough fit to every so many rows saves most of the passes over all of them.
_THINNING, _FEW_ROWS = 16, 50_000
_MOST_LEVERAGE = 0.9
_RARE, _FEW_CONVERSIONS = 0.2, 100


@dataclass(frozen=True)
class Groups:
    treated: Floats
    controls: Floats

    @classmethod
    def split(cls, rows: Floats, is_treated: NDArray[np.bool_]) -> Self:
        return cls(rows[is_treated], rows[~is_treated])

    @classmethod
    def design(cls, columns: list[NDArray[Any]], is_treated: NDArray[np.bool_]) -> Self:
        """A constant, then the columns about the treated units' mean, in standard deviations."""
        places = np.flatnonzero(is_treated), np.flatnonzero(~is_treated)
        sides = [np.ones((len(columns) + 1, len(each))) for each in places]
        for row, column in enumerate(columns, 1):
            own = [side[row] for side in sides]
            for cells, place in zip(own, places, strict=True):
                np.take(column.astype(float, copy=False), place, out=cells, mode="clip")
            centre = own[0][0] + (own[0] - own[0][0]).mean()
            for cells in own:
                cells -= centre
            spread = np.sqrt((own[0] @ own[0] / len(own[0]) + own[1].var()) / 2)
            for cells in own:
                cells /= spread or abs(own[1][0]) or 1
        return cls(sides[0].T, sides[1].T)

    def first(self, count: int) -> Groups:
        return Groups(self.treated[:, :count], self.controls[:, :count])


@dataclass(frozen=True)
class Effect:
    """Each array has one entry for each outcome."""

    estimate: Floats
    variance: Floats
    baseline: Floats
    baseline_variance: Floats
    covariance: Floats
    freedom: Floats
    effective_controls: float


def effective_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def _effect(
    outcomes: Groups, shares: Floats, baseline: Floats, influence: Groups, weights: Floats
) -> Effect:
    """`shares` weights the treated units and `weights` the controls. Each adds up to one."""
    treated, controls = outcomes.treated, outcomes.controls
    mean = shares @ treated
    own = shares[:, None] * (treated - mean) - influence.treated
    parts = [(own**2).sum(0), (influence.controls**2).sum(0)]
    # Where few controls convert, their variance is least just when the effect looks largest. Once
    # weighted they resemble the treated, whose variance then sets a floor.
    active, size = np.abs(weights) @ (controls != np.median(controls, 0)), effective_size(weights)
    is_rare = (active < _RARE) & (active * size < _FEW_CONVERSIONS)
    parts[1] = np.maximum(parts[1], is_rare * parts[0] * effective_size(shares) / size)
    # A variance that rests on a few heavy weights is itself uncertain.
    sizes = [max(effective_size(each**2) - 1, 1) for each in (shares, weights)]
    variance = parts[0] + parts[1]
    spread = sum(
        (part / np.where(variance, variance, 1)) ** 2 / count
        for part, count in zip(parts, sizes, strict=True)
    )
    return Effect(
        estimate=mean - baseline,
        variance=variance,
        baseline=baseline,
        baseline_variance=(influence.treated**2).sum(0) + parts[1],
        covariance=(own * influence.treated).sum(0) - parts[1],
        freedom=1 / np.maximum(spread, 1e-12),
        effective_controls=size,
    )


def _equal(rows: Floats) -> Floats:
    return np.full(len(rows), 1 / len(rows))


def weighted_difference(outcomes: Groups, weights: Floats, logit: Logit | None = None) -> Effect:
    """The weights are normalised. They are taken as known, unless they are a logit's odds."""
    weights = weights / weights.sum()
    baseline = weights @ outcomes.controls
    controls = weights[:, None] * (outcomes.controls - baseline)
    influence = Groups(np.zeros_like(outcomes.treated), controls)
    if logit:
        design, scores = logit.design, logit.scores
        pull = inverse(logit.information) @ (design.controls.T @ controls)
        influence = Groups(
            expit(-scores.treated)[:, None] * (design.treated @ pull),
            controls - expit(scores.controls)[:, None] * (design.controls @ pull),
        )
    return _effect(outcomes, _equal(outcomes.treated), baseline, influence, weights)


@dataclass(frozen=True)
class Logit:
    """An unpenalised logistic regression of being treated. `scores` are log odds."""

    design: Groups
    coefficients: Floats
    scores: Groups
    information: Floats

    @classmethod
    def fit(cls, design: Groups) -> Logit:
        sizes, width = (len(design.treated), len(design.controls)), design.treated.shape[1]
        information = np.zeros((width, width))

        def objective(point: Floats) -> tuple[float, Floats, Floats]:
            loss, gradient, information[:] = 0.0, np.zeros(width), 0
            for rows, sign in ((design.treated, -1), (design.controls, 1)):
                against = rows @ (sign * point)
                small = np.exp(-np.abs(against))
                loss += np.maximum(against, 0).sum() + np.log1p(small).sum()
                gradient += sign * (np.where(against > 0, 1, small) / (1 + small)) @ rows
                information[:] += gram(rows, small / (1 + small) ** 2)
            return loss / sum(sizes), gradient / sum(sizes), information / sum(sizes)

        start = np.eye(width)[0] * np.log(sizes[0] / sizes[1])
        if min(sizes) > _FEW_ROWS:
            thin = (np.asfortranarray(rows[::_THINNING]) for rows in vars(design).values())
            start = _if_moderate(cls.fit(Groups(*thin)).coefficients, start)
        point = newton(objective, start)
        scores = Groups(design.treated @ point, design.controls @ point)
        return cls(design, point, scores, information)

    @property
    def odds(self) -> Floats:
        """The controls', up to a factor."""
        return np.asarray(np.exp(self.scores.controls - self.scores.controls.max()))

    @property
    def unmatched_share(self) -> float:
        """Of the treated units, those likelier to be treated than any control."""
        return float((self.scores.treated > self.scores.controls.max() + 1e-6).mean())


def _if_moderate(rough: Floats, otherwise: Floats) -> Floats:
    """A thinned sample can lack a rare category's counterparts, and its fit then runs away."""
    return rough if np.abs(rough).max() < 10 else otherwise


def _tilt(controls: Floats, target: Floats) -> tuple[Floats, Floats]:
    width = controls.shape[1]
    # No weights can move a column that all controls share, and the constant is one.
    movable = np.ptp(controls, axis=0) > 0

    def weigh(point: Floats) -> tuple[Floats, float]:
        scores = controls @ point
        weights = np.exp(scores - scores.max())
        return weights / weights.sum(), float(scores.max() + np.log(weights.sum()))

    def objective(point: Floats) -> tuple[float, Floats, Floats]:
        weights, level = weigh(point)
        mean = weights @ controls
        hessian = gram(controls, weights) - np.outer(mean, mean) + _RIDGE * np.eye(width)
        loss = level - point @ target + _RIDGE * point @ point / 2
        gradient = mean - target + _RIDGE * point
        return float(loss), gradient * movable, hessian * np.outer(movable, movable)

    start = np.zeros(width)
    if len(controls) > _FEW_ROWS:
        start = _if_moderate(_tilt(np.asfortranarray(controls[::_THINNING]), target)[0], start)
    point = newton(objective, start)
    return point, weigh(point)[0]


def balancing_weights(design: Groups) -> Floats:
    """Entropy balancing: the most even weights that give the controls the treated units' means."""
    return _tilt(design.controls, design.treated.mean(0))[1]


@dataclass(frozen=True)
class Calibration:
    """Balancing weights with a weighted regression of the controls' outcomes.

    The effect is right if either is. The residuals are orthogonal to the balanced columns, so the
    weights' own error drops out of the influence.
    """

    design: Groups
    outcomes: Groups
    weights: Floats
    spread: Floats
    predicted: Floats
    # Each as if it had been left out of the regression, which a heavy control would bend.
    residuals: Floats

    @classmethod
    def fit(cls, design: Groups, outcomes: Groups, weights: Floats) -> Self:
        controls = design.controls
        spread = inverse(gram(controls, weights))
        slopes = spread @ (controls.T @ (weights[:, None] * outcomes.controls))
        leverage = np.concatenate(
            [((controls[at] @ spread) * controls[at]).sum(1) for at in chunks(*controls.shape)]
        )
        kept = 1 - np.minimum(leverage * weights, _MOST_LEVERAGE)
        residuals = (outcomes.controls - controls @ slopes) / kept[:, None]
        return cls(design, outcomes, weights, spread, design.treated @ slopes, residuals)

    def effect(self, shares: Floats | None = None) -> Effect:
        """On all treated units, or with each counted in proportion to its share."""
        shares = _equal(self.predicted) if shares is None else shares / shares.sum()
        target, baseline = shares @ self.design.treated, shares @ self.predicted
        weights = self.weights * (self.design.controls @ (self.spread @ target))
        influence = Groups(
            shares[:, None] * (self.predicted - baseline), weights[:, None] * self.residuals
        )
        return _effect(self.outcomes, shares, baseline, influence, weights)


def weighted_percentiles(values: Floats, weights: Floats, percents: Floats) -> Floats:
    order = np.argsort(values)
    below = np.cumsum(weights[order]) / weights.sum()
    return np.asarray(values[order].take(below.searchsorted(percents / 100 - 1e-9), mode="clip"))


def e_value(ratio: float) -> float:
    """VanderWeele and Ding's: the ratio by which a confounder must raise both treatment and the
    outcome to explain an observed ratio of means."""
    ratio = max(ratio, 1 / ratio)
    return float(ratio + np.sqrt(ratio * (ratio - 1)))
