"""Importance sampling for a pandas DataFrame with one row for each logged action."""

from math import sqrt

import numpy as np
import pandas as pd

from measurement.checks.gate import gate
from measurement.checks.suites import judge_directly, share_budget
from measurement.errors import InputError
from measurement.results.notebook import Result
from measurement.stats.importance import Value, Weighted, tail_shape
from measurement.stats.intervals import Looks
from measurement.studies.auction_tuning import weights as checks
from measurement.studies.common.columns import Names, listed, numbers, require_frame
from measurement.studies.common.findings import Estimate, Numbers

_FEW_REWARDS, _HEAVY_SHAPE = 10, 0.4
_HEAVY = "The weights have a heavy tail, so the log may lack the actions that matter most."


def off_policy(
    frame: pd.DataFrame,
    *,
    reward: Names,
    logged_probability: str,
    target_probability: str,
    max_weight: float | None = None,
    confidence: float = 0.95,
) -> Result:
    """A target policy's mean reward, by `ips`, `clipped` and the headline `snips`.

    Args:
        frame: One row for each action that was taken.
        reward: The reward's column, or several.
        logged_probability: The chance, or density, that the logging policy gave that action.
        target_probability: The one that the target policy gives it.
        max_weight: Where `clipped` cuts the weights. By default, the root of the number of rows.
        confidence: The level of the intervals.

    Weight that is missing could have brought any reward that was seen, and the intervals allow for
    that: `clipped` for all of it, and the others for what is missing beyond doubt or, if the
    weights have a heavy tail, for all that may be.
    `details["weights"]` has their mean, their largest and the effective sample size.
    """
    require_frame(frame, confidence)
    logged, target = numbers(frame, logged_probability), numbers(frame, target_probability)
    if len(frame) < 2 or not listed(reward) or (max_weight is not None and not max_weight >= 1):
        raise InputError("Give at least two rows and one reward, and a max_weight of 1 or more.")
    if logged.min() <= 0 or target.min() < 0:
        raise InputError(
            f"{logged_probability!r} must be above 0, since each action was taken, and "
            f"{target_probability!r} at least 0."
        )
    weights, ones = target / logged, np.ones(len(frame))
    kept, freedom = np.minimum(weights, max_weight or sqrt(len(frame))), len(frame) - 1
    critical, mean = Looks(1 - confidence).critical_value(freedom), Value.mean(weights, ones)
    is_heavy = tail_shape(weights) > _HEAVY_SHAPE
    missing = min(max(1 - mean.estimate + (1 if is_heavy else -1) * critical * mean.error, 0), 1)
    size = float(weights.sum() ** 2 / (weights @ weights or 1))
    rows = []
    for name in listed(reward):
        values = numbers(frame, name)
        least, most = min(values.min(), 0), max(values.max(), 0)
        rooms = ((least * each, most * each) for each in (missing * ones, 1 - kept))
        weighted = Weighted(ones, weights, weights * values, kept * values, missing, *rooms)
        carried = np.abs(weighted.rewards)
        rewards = carried.sum() ** 2 / (carried @ carried or 1)
        doubts = [f"It rests on about {rewards:.0f} rewards, so the interval is approximate."]
        for method, found in weighted.methods().items():
            own = vars(checks.numbers_of(found, critical)) | {"n_treated": len(frame)}
            row = Estimate(
                metric=str(name),
                treatment=str(target_probability),
                estimand=checks.VALUE,
                method=method,
                numbers=Numbers(**own),
                interval_kind="fixed",
                rests_on=(checks.WEIGHTS,),
                preference=checks.PREFERENCE[method],
            )
            rows.append(row.doubted(doubts * bool(rewards < _FEW_REWARDS) + [_HEAVY] * is_heavy))
    advice = "Check the probabilities, and that the target takes only actions that the log could."
    found_checks = [checks.mean_weight(mean, freedom, advice), checks.effective_size(size)]
    verdicts = judge_directly(share_budget("auction_tuning", found_checks))
    summary = {"mean": mean.estimate, "largest": weights.max(), "effective_sample_size": size}
    details = {"weights": pd.DataFrame([summary])}
    return Result.of("auction_tuning", "randomised", gate(rows, verdicts), verdicts, details)
