"""One target's synthetic control."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import special

from measurement.stats.moments import Floats
from measurement.stats.synthetic import Synthetic
from measurement.studies.common.findings import Estimate, Numbers
from measurement.studies.impact.setting import SYNTHETIC, Setting
from measurement.studies.impact.structural import with_known_total

_FREE = "No average of donors fits, so the weights are free in size and have an intercept."
_UNBOUNDED = "There are too few donors for placebos, and too few steps to rule out any effect."
_UNTESTED = "The history is too short to backtest, so a drifting gap would defeat the interval."


@dataclass(frozen=True)
class Weighted:
    estimates: list[Estimate]
    series: pa.Table
    controls: pa.Table


def weigh_donors(setting: Setting, name: str, outcome: Floats) -> Weighted:
    seen = ~np.isnan(outcome)
    start = int(seen[: setting.start].sum())
    fit = Synthetic.fit(outcome[seen], setting.controls[seen], start)
    found, steps = fit.infer(setting.alpha), int(seen.sum()) - start
    expected = fit.intercept + setting.controls @ fit.weights
    reasons = (*(_FREE,) * fit.is_free, *setting.notes, *setting.gap_note(outcome))
    if found.interval:
        lower, upper = (steps * end for end in found.interval)
        numbers = Numbers(
            estimate=steps * fit.effect,
            std_error=(upper - lower) / 2 / -float(special.ndtri(setting.alpha / 2)),
            ci_lower=lower,
            ci_upper=upper,
            p_value=found.p_value,
            n_treated=steps,
            n_control=start,
        )
        numbers = with_known_total(numbers, float(np.nansum(outcome[setting.start :])))
        estimates = setting.estimates(
            name, SYNTHETIC, numbers, outcome, interval_kind="fixed", reasons=reasons
        )
        estimates = [row.doubted([_UNTESTED] * (not found.allows_for_drift)) for row in estimates]
    else:
        estimates = setting.blanks(name, SYNTHETIC, status="blocked", reasons=(_UNBOUNDED,))
    none = np.full(len(outcome), np.nan)
    series = setting.series(
        name, SYNTHETIC, outcome, [expected, none, none], [none[setting.start :]] * 2
    )
    return Weighted(estimates, series, pa.table({"control": setting.names, "weight": fit.weights}))
