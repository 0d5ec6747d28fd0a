"""Least squares, two-stage least squares, two-step GMM and Hausman penalisation."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import special

from measurement.stats.linear import independent, inverse
from measurement.stats.moments import Floats
from measurement.stats.products import Products, Term

# GMM's weights are a covariance matrix, which needs this many clusters for each instrument.
_CLUSTERS_PER_INSTRUMENT = 5
_PENALTIES = np.r_[0, np.geomspace(1e-4, 1e6, 201)]
# The bias toward least squares that an interval can absorb, in standard errors.
_TOLERABLE_BIAS = 0.4


@dataclass(frozen=True)
class Equation:
    """Places among the rows and the columns of some products."""

    outcome: int
    regressors: list[int]
    instruments: list[int]
    instrument_gram: Floats
    # For least squares. Its regressors start with those above.
    plain_rows: list[int]
    plain_regressors: list[int]
    # Whether the instruments are columns too, at the same places.
    is_square: bool = False
    observations: int | None = None


@dataclass(frozen=True)
class Fit:
    """`response` turns the moments of the outcome into the coefficients."""

    coefficients: Floats
    response: Floats
    curvature: Floats

    @classmethod
    def of(cls, slopes: Floats, moments: Floats, weights: Floats) -> Self:
        curvature = slopes.T @ weights @ slopes
        response = inverse(curvature) @ slopes.T @ weights
        return cls(response @ moments, response, curvature)

    def identifies(self, contrasts: Floats) -> Floats:
        """Whether each is the same for all the coefficients that fit equally well."""
        scale = np.sqrt(self.curvature.diagonal())
        scale[scale == 0] = 1
        lost = (contrasts - contrasts @ inverse(self.curvature) @ self.curvature) / scale
        return np.asarray(np.abs(lost).max(1) <= 1e-5 * np.abs(contrasts / scale).max(1))


@dataclass(frozen=True)
class Contrasts:
    """Estimates of some combinations of the coefficients.

    At a value δ above an estimate, its error has the variance `variance` - 2δ `tilt` + δ² /
    `strength`. Inverting that gives an interval that holds however weak the instruments are.
    """

    estimate: Floats
    variance: Floats
    tilt: Floats
    # The χ² of the first stage for this combination, given all the others, and the least that
    # will do.
    strength: Floats
    needed: Floats


@dataclass(frozen=True)
class Test:
    statistic: float
    freedom: int

    @property
    def p_value(self) -> float:
        return float(special.chdtrc(self.freedom, self.statistic)) if self.freedom else 1.0


@dataclass
class Solution:
    """GMM is absent where there are too few clusters for it."""

    fits: dict[str, Fit]
    contrasts: dict[str, Contrasts] = field(default_factory=dict)
    over_identification: Test = Test(0, 0)
    hausman: Test = Test(0, 0)
    # For each contrast, the equal clusters that its instrument is spread over.
    effective_clusters: Floats = field(default_factory=lambda: np.empty(0))
    # The contrasts under Hausman penalisation.
    penalised: Floats = field(default_factory=lambda: np.empty(0))
    # The rows of the instruments that were not redundant.
    instruments: list[int] = field(default_factory=list)


def solve(products: Products, equation: Equation, contrasts: Floats) -> Solution:
    """`contrasts` has a row for each combination of the regressors that is wanted."""
    total, outcome, width = products.total, equation.outcome, len(equation.regressors)
    kept = independent(equation.instrument_gram)
    rows = [equation.instruments[place] for place in kept]
    slopes, moments = total[np.ix_(rows, equation.regressors)], total[rows, outcome]
    weights = inverse(equation.instrument_gram[np.ix_(kept, kept)])
    gram = total[np.ix_(equation.plain_rows, equation.plain_regressors)]
    fits = {
        "ols": Fit(inverse(gram) @ total[equation.plain_rows, outcome], inverse(gram), gram),
        "2sls": Fit.of(slopes, moments, weights),
    }
    on_rows, on_columns = np.eye(len(total)), np.eye(total.shape[1])

    def residual(fit: Fit) -> Floats:
        columns = equation.plain_regressors[: len(fit.coefficients)]
        return np.asarray(
            on_columns[:, [outcome]] - on_columns[:, columns] @ fit.coefficients[:, None]
        )

    def first_stage(fit: Fit) -> Term:
        """Each contrast's own instrument, and the noise in the regressors that it would move."""
        ways = inverse(fit.curvature) @ contrasts.T
        sizes = (contrasts.T * ways).sum(0)
        ways /= np.where(sizes, sizes, 1)
        moved = on_columns[:, equation.regressors] @ ways
        if equation.is_square:
            moved -= on_columns[:, rows] @ weights @ slopes @ ways
        return on_rows[:, rows] @ (contrasts @ fit.response).T, moved

    count, wanted = len(rows), len(contrasts)
    plain = on_rows[:, equation.plain_rows] @ fits["ols"].response[:width].T
    terms = [(on_rows[:, rows], residual(fits["2sls"])), first_stage(fits["2sls"])]
    # How each contrast's instrument is spread over the clusters.
    reach = [(terms[1][0], terms[1][0])] if equation.is_square else []
    scatter = products.scatter([*terms, *reach, (plain, residual(fits["ols"]))])
    rank, clusters = len(independent(fits["2sls"].curvature)), products.clusters
    size = equation.observations
    correction = clusters / max(clusters - 1, 1) * ((size - 1) / (size - rank) if size else 1)

    def summarise(fit: Fit, scatter: Floats) -> Contrasts:
        own, noise = contrasts @ fit.response, slice(count, count + wanted)
        variance = ((own @ scatter[:count, :count]) * own).sum(1)
        tilt = (own * scatter[noise, :count]).sum(1)
        # Unless the first stage was taken off, these terms add up to one.
        spread = scatter.diagonal()[noise] - (0 if equation.is_square else 1 / clusters)
        strength = fit.identifies(contrasts) / np.maximum(spread, 1e-30)
        correlation = np.sqrt(tilt**2 * strength / np.where(variance > 0, variance, 1)).clip(max=1)
        surplus = count - rank + 1
        biased_below = (correlation * max(surplus - 2, 0) / _TOLERABLE_BIAS) ** 2
        needed = np.maximum(special.chdtri(surplus, 0.01), biased_below)
        return Contrasts(contrasts @ fit.coefficients, variance, tilt, strength, needed)

    found = Solution(
        fits, {"2sls": summarise(fits["2sls"], scatter * correction)}, instruments=rows
    )
    found.effective_clusters = np.full(wanted, float(clusters))
    for own, _ in reach:
        squares = scatter.diagonal()[count + wanted : count + 2 * wanted]
        found.effective_clusters = ((total @ own) * own).sum(0) ** 2 / np.where(squares, squares, 1)
    # The joint covariance of the two-stage and the plain coefficients.
    mixing = np.zeros((2 * width, len(scatter)))
    mixing[:width, :count], mixing[width:, -width:] = fits["2sls"].response, np.eye(width)
    joint = mixing @ scatter @ mixing.T * correction
    padded = np.pad(contrasts, ((0, 0), (0, len(gram) - width)))
    found.contrasts["ols"] = Contrasts(
        padded @ fits["ols"].coefficients,
        ((contrasts @ joint[width:, width:]) * contrasts).sum(1),
        np.zeros(wanted),
        np.where(fits["ols"].identifies(padded), np.inf, 0),
        np.ones(wanted),
    )
    _compare_with_plain(found, contrasts, joint)
    if clusters >= _CLUSTERS_PER_INSTRUMENT * count:
        spread, gram = scatter[:count, :count], equation.instrument_gram[np.ix_(kept, kept)]
        noise = np.trace(weights @ spread) / count
        # A flag for one cluster is fitted exactly, and its moment must then count for the most.
        if len(independent(spread + 1e-12 * noise * gram)) < count or (
            (spread.diagonal() < 1e-9 * noise * gram.diagonal()).any()
        ):
            spread = spread + 1e-5 * noise * gram
        # An outcome that is fitted exactly leaves nothing to weight by.
        is_exact = noise <= 1e-18 * (moments @ weights @ moments)
        efficient = np.zeros_like(spread) if is_exact else inverse(spread)
        fit = fits["gmm"] = fits["2sls"] if is_exact else Fit.of(slopes, moments, efficient)
        again = products.scatter([(on_rows[:, rows], residual(fit)), first_stage(fit)])
        found.contrasts["gmm"] = summarise(fit, again)
        misfit = moments - slopes @ fit.coefficients
        found.over_identification = Test(float(misfit @ efficient @ misfit), count - rank)
    return found


def _compare_with_plain(found: Solution, contrasts: Floats, joint: Floats) -> None:
    """The Hausman test, in its robust form, and the penalty on straying from least squares.

    The penalty is the one whose fit best meets the instrument moments of each cluster when that
    cluster is left out, to first order. Judged by prediction error, least squares would always win.
    """
    causal, plain, width = found.fits["2sls"], found.fits["ols"], contrasts.shape[1]
    gap = plain.coefficients[:width] - causal.coefficients
    difference = np.hstack([-contrasts, contrasts])
    spread = difference @ joint @ difference.T
    statistic = contrasts @ gap @ inverse(spread) @ contrasts @ gap
    found.hausman = Test(float(statistic), len(independent(spread)))

    metric = inverse(plain.response[:width, :width])
    kept = independent(metric)
    if not kept:
        found.penalised = contrasts @ causal.coefficients
        return
    # In this basis the penalty is the identity, and the moments' curvature is diagonal.
    root = np.linalg.cholesky(metric[np.ix_(kept, kept)]).T
    back = np.linalg.inv(root)
    firmness, axes = np.linalg.eigh(back.T @ causal.curvature[np.ix_(kept, kept)] @ back)
    firmness, into = firmness.clip(0) / (firmness.max() or 1), axes.T @ root
    own = (joint[:width, :width] - joint[width:, :width])[np.ix_(kept, kept)]
    noise, distance = (into @ own @ into.T).diagonal(), into @ gap[kept]
    pulls = _PENALTIES[:, None] / (_PENALTIES[:, None] + firmness + 1e-300)
    pull = pulls[((pulls * distance) ** 2 - 2 * pulls * noise).dot(firmness).argmin()]
    coefficients = causal.coefficients.copy()
    coefficients[kept] += back @ axes @ (pull * distance)
    found.penalised = contrasts @ coefficients


def bootstrap(sums: Floats, fit: Fit, draws: int, seed: int) -> Floats:
    """Bayesian bootstrap draws of the coefficients, with the fit's mix of instruments held fixed.

    `sums` has each cluster's moments of the outcome, and then of each regressor.
    """
    shares = np.random.default_rng(seed).exponential(size=(draws, len(sums)))
    totals = fit.response @ np.tensordot(shares, sums, 1)
    return np.asarray(np.linalg.pinv(totals[:, :, 1:]) @ totals[:, :, :1])[:, :, 0]
