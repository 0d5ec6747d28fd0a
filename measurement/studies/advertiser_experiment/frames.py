"""The causal forest for a pandas DataFrame with one row for each unit."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from measurement.checks.gate import gate
from measurement.checks.suites import judge_directly
from measurement.errors import InputError
from measurement.results.notebook import Result
from measurement.stats.forest import Forest
from measurement.stats.intervals import Looks
from measurement.stats.moments import Floats
from measurement.studies.advertiser_experiment.analysis import blank
from measurement.studies.advertiser_experiment.paired import SUITE
from measurement.studies.advertiser_experiment.policy import FEWEST_CLUSTERS, Policy
from measurement.studies.common.columns import (
    Names,
    encode,
    flags,
    listed,
    numbers,
    require_frame,
    series,
)
from measurement.studies.common.findings import Diagnostic

# Covariates foretell the treatment if they do so by this many standard errors.
_FORETOLD, _SURE = 3.5, 0.02
_LEARNED = "The covariates foretell the treatment, so this assumes that nothing else confounds it."


@dataclass(frozen=True, repr=False)
class ForestResult(Result):
    @property
    def unit_effects(self) -> pd.Series[float]:
        """Each row's effect, from trees that never saw it. Empty cells if a check failed."""
        return self.details["units"]["effect"]


def causal_forest(
    frame: pd.DataFrame,
    *,
    treatment: str,
    outcome: str,
    covariates: Names,
    trees: int = 500,
    cluster: str | None = None,
    propensity: str | None = None,
    cost: float = 0.0,
    min_leaf: int | None = None,
    seed: int = 0,
    confidence: float = 0.95,
) -> ForestResult:
    """Each unit's effect by an honest forest, and the value of treating those who gain.

    Args:
        frame: One row for each unit.
        treatment: The column that is true, or 1, for treated units.
        outcome: The outcome's column.
        covariates: Columns fixed before treatment: numbers or categories, with gaps allowed.
        trees: How many to grow. Half of them speak for any one unit.
        cluster: A column, such as the pair, whose rows are left out together.
        propensity: A column of known chances of treatment. Without it the chance is the same for
            all, unless the covariates clearly foretell the treatment. It is then learned.
        cost: Of treating one unit, in the outcome's units.
        min_leaf: The fewest rows that choose a leaf. By default, a quarter of the root of all rows.
        seed: For the random numbers.
        confidence: The level of the intervals.

    `details["units"]` has each row's `effect` and whether to `treat` it. `details["heterogeneity"]`
    has the slope of real effects on the forest's: near 1 if they are calibrated, 0 if noise.
    """
    require_frame(frame, confidence)
    names = list(dict.fromkeys(listed(covariates)))
    is_treated, values = flags(frame, treatment), numbers(frame, outcome)
    if not names or len({treatment, outcome, *names}) < len(names) + 2:
        raise InputError("Give at least one covariate, and use no column in two roles.")
    if not 20 <= trees <= 10_000 or (min_leaf is not None and min_leaf < 1) or seed < 0:
        raise InputError(
            "trees must be from 20 to 10,000, min_leaf at least 1, and seed at least 0."
        )
    if not isinstance(cost, Real) or not np.isfinite(cost):
        raise InputError("cost must be one amount, the same for every unit.")
    columns = np.column_stack([np.zeros(len(frame)), *encode(frame, names).values()])[:, 1:]
    columns = columns if columns.size else np.zeros((len(frame), 1))
    # Numbered by content, so that the order of the rows does not matter.
    clusters = np.lexsort([values, is_treated, *columns.T]).argsort()
    if (
        cluster is not None
        and (clusters := pd.factorize(series(frame, cluster), sort=True)[0]).min(initial=0) < 0
    ):
        raise InputError(f"The column {cluster!r} is empty for some rows.")
    if min(len(np.unique(clusters[own])) for own in (is_treated, ~is_treated)) < FEWEST_CLUSTERS:
        raise InputError(f"A forest needs at least {FEWEST_CLUSTERS} treated and other units.")
    forest = Forest.of(columns, clusters, seed, min_leaf)
    known = None if propensity is None else numbers(frame, propensity)
    if known is not None and not 0 < known.min() <= known.max() < 1:
        raise InputError(f"The column {propensity!r} must hold chances between 0 and 1.")
    learned = None if known is not None else _learned(forest, is_treated.astype(float))
    chances = next(
        c for c in (known, learned, np.full(len(frame), is_treated.mean())) if c is not None
    )
    share = float((np.abs(chances - 0.5) > 0.5 - _SURE).mean()) * (learned is not None)
    detail = (
        f"{share:.1%} of the rows were almost sure of their arm, so few are like them in the other."
    )
    verdicts = judge_directly(
        [Diagnostic(suite=SUITE, check="overlap", observed=share, detail=detail)]
    )
    ones = np.ones(len(frame))
    policy = Policy(forest, values, is_treated, chances, ones, cost * ones, trees)
    rows = policy.estimates(blank(str(outcome), str(treatment)), Looks(1 - confidence))
    units = pd.DataFrame({"effect": policy.effects, "treat": policy.treats}, frame.index)
    details = {"units": units, "heterogeneity": pd.DataFrame([policy.heterogeneity()])}
    if not verdicts[0].passed:
        details = {name: table * np.nan for name, table in details.items()}
    rows = [row.doubted([_LEARNED] * (learned is not None)) for row in rows]
    evidence = "randomised" if learned is None else "observational"
    return ForestResult.of(SUITE, evidence, gate(rows, verdicts), verdicts, details)


def _learned(forest: Forest, treated: Floats) -> Floats | None:
    guesses = forest.regress(treated)
    spread, surprise = guesses - guesses.mean(), treated - treated.mean()
    pulls = np.bincount(forest.clusters, spread * surprise)
    if pulls.sum() <= _FORETOLD * np.sqrt(pulls @ pulls):
        return None
    slope = pulls.sum() / (spread @ spread)
    return np.asarray((treated.mean() + slope * spread).clip(_SURE / 2, 1 - _SURE / 2))
