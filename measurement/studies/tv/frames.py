"""The weighted estimators for a pandas DataFrame with one row for each unit."""

import pandas as pd

from measurement.checks.gate import gate
from measurement.checks.suites import judge_directly, share_budget
from measurement.errors import InputError
from measurement.results.notebook import Result
from measurement.stats.intervals import Looks
from measurement.studies.common.columns import Names, encode, flags, listed, numbers, require_frame
from measurement.studies.tv.comparison import Sample, compare


def weighted_effect(
    frame: pd.DataFrame,
    *,
    treatment: str,
    outcome: Names,
    covariates: Names,
    propensity: str | None = None,
    placebo: Names | None = None,
    confidence: float = 0.95,
) -> Result:
    """The effect on the treated, by `naive`, `ipw` and the headline `calibrated`.

    Args:
        frame: One row for each unit.
        treatment: The column that is true, or 1, for treated units.
        outcome: The outcome's column, or several.
        covariates: Columns fixed before treatment: numbers or categories, with gaps allowed.
        propensity: A column of known chances of treatment, which `calibrated` also balances.
            Without it, `ipw` fits an unpenalised logit on the covariates.
        placebo: For each outcome, a column with its value before treatment. The weights do not
            see it, and an effect on it withholds the weighted estimates.
        confidence: The level of the intervals.

    `details["balance"]` has each covariate's standardised difference under each method.
    """
    require_frame(frame, confidence)
    outcomes, placebos, names = listed(outcome), listed(placebo), listed(covariates)
    used = [treatment, *outcomes, *placebos, *dict.fromkeys(names)]
    for name in (name for name in used if used.count(name) > 1):
        raise InputError(
            f"The column {name!r} can be only one of treatment, outcome and covariate."
        )
    if not outcomes or len(placebos) not in (0, len(outcomes)):
        raise InputError("Give at least one outcome and, if any placebo, one for each outcome.")
    is_treated, columns = flags(frame, treatment), encode(frame, names)
    if min(is_treated.sum(), (~is_treated).sum()) < 2:
        raise InputError(f"The column {treatment!r} needs at least two treated and two other rows.")
    chances = None
    if propensity is not None:
        columns[str(propensity)] = chances = numbers(frame, propensity)
        if not 0 <= chances.min() <= chances.max() <= 1:
            raise InputError(f"The column {propensity!r} must hold chances from 0 to 1.")
    sample = Sample(
        is_treated,
        {str(name): numbers(frame, name) for name in outcomes},
        columns,
        chances,
        {str(name): numbers(frame, each) for name, each in zip(outcomes, placebos, strict=False)},
    )
    found = compare(sample, str(treatment), Looks(1 - confidence))
    verdicts = judge_directly(share_budget("tv", found.diagnostics))
    estimates = gate(found.estimates, verdicts)
    details = {"balance": found.balance.to_pandas()}
    return Result.of("tv", "observational", estimates, verdicts, details)
