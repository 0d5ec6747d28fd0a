"""Placebos and planted effects on a study's own data, and the rates that they show."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from functools import partial
from math import sqrt
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import special
from threadpoolctl import threadpool_limits

from measurement.checks.gate import gate
from measurement.checks.suites import judge_directly, share_budget
from measurement.errors import InputError
from measurement.stats.moments import THREADS, Sums
from measurement.studies.common.findings import ALL, Diagnostic, Estimate, Numbers
from measurement.studies.common.spec import StudySpec
from measurement.warehouse.base import Warehouse

_PILOT_DOSE = 0.05


@dataclass(frozen=True)
class Request:
    """What the user asked of `measure plan` or `measure calibrate`."""

    lift: float | None = None
    power: float = 0.8
    days: int | None = None
    arrival: str | None = None
    holdout: float | None = None
    trials: int | None = None

    def days_for(self, start: date | None, end: date | None, usual: int = 14) -> int:
        """By default, the study's own length."""
        return self.days or ((end - start).days + 1 if start and end else usual)


@dataclass(frozen=True)
class Rehearsal:
    """One metric's data with the real treatment taken out, ready for a pretended one."""

    metric: str
    placebo: str
    units: int
    # From a trial's number, its random numbers and a dose: the headline and the true effect, which
    # is about in proportion to the dose.
    trial: Callable[[int, np.random.Generator, float], tuple[Estimate, float]]
    usual_trials: int
    # Where the data holds only so many placebos, and they overlap: how many, and their worth.
    most_trials: int | None = None
    independent: float | None = None

    def run(self, trials: int, dose: float, seed: int) -> list[tuple[Estimate, float]]:
        def one(number: int) -> tuple[Estimate, float]:
            return self.trial(number, np.random.default_rng([seed, number]), dose)

        with threadpool_limits(1), ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(one, range(min(trials, self.most_trials or trials))))

    def effect_of_dose(self, seed: int, dose: float = _PILOT_DOSE) -> float:
        """The true effect, for each unit of a dose near that one."""
        return float(np.mean([truth for _, truth in self.run(4, dose, seed)])) / dose

    def dose_for(self, effect: float, baseline: float, seed: int) -> float:
        dose = effect / abs(baseline) if baseline else _PILOT_DOSE
        for _ in range(6):
            # A quantile answers a dose unevenly, and may not answer a small one at all.
            gain = self.effect_of_dose(seed, dose)
            step = float(np.clip(abs(effect / (gain * dose)), 0.2, 5)) if gain else 2
            dose *= step
            if abs(step - 1) < 0.05:
                break
        return dose

    def typical(self, placebos: Sequence[tuple[Estimate, float]], alpha: float) -> Numbers:
        """The mean baseline and variance reduction, and the error that the intervals imply."""
        own = [row.numbers for row, _ in placebos if row.numbers.ci_lower is not None]
        if not own:
            cause = " ".join(placebos[0][0].reasons) if placebos else ""
            raise InputError(f"No placebo of {self.metric} gives an interval. {cause}")
        widths = np.array([(each.ci_upper or 0) - (each.ci_lower or 0) for each in own])
        return Numbers(
            std_error=sqrt(np.mean(widths**2)) / float(-2 * special.ndtri(alpha / 2)),
            baseline=float(np.mean([each.baseline or 0 for each in own])),
            variance_reduction=float(np.mean([each.variance_reduction or 0 for each in own])),
        )


def headline(
    spec: StudySpec, rows: Sequence[Estimate], checks: list[Diagnostic], estimand: str
) -> Estimate:
    """As a run would publish it, for the first treatment."""
    verdicts = judge_directly(share_budget(spec.kind, checks, spec.false_alarm_budget))
    wanted = (row for row in rows if (row.estimand, row.segment) == (estimand, ALL))
    return next(row for row in gate(wanted, verdicts) if row.is_headline)


def rates(rehearsal: Rehearsal, request: Request, alpha: float, seed: int) -> dict[str, Any]:
    """With no lift requested, it plants the one that should have the requested power."""
    count = request.trials or rehearsal.usual_trials
    placebos = rehearsal.run(count, 0, seed)
    typical = rehearsal.typical(placebos, alpha)
    size = abs(typical.baseline or 0)
    sharpness = special.ndtri([1 - alpha / 2, request.power]).sum()
    wanted = request.lift * size if request.lift else sharpness * (typical.std_error or 0)
    planted = rehearsal.run(count, rehearsal.dose_for(float(wanted), size, seed), seed + 1)
    nulls, effects = (
        [(row.numbers, truth) for row, truth in each if row.numbers.ci_lower is not None]
        for each in (placebos, planted)
    )

    def share(trials: list[tuple[Numbers, float]], test: Callable[..., bool]) -> float | None:
        found = [test(own.ci_lower, own.ci_upper, truth) for own, truth in trials]
        return float(np.mean(found)) if found else None

    alarms = share(nulls, lambda low, high, _: not low <= 0 <= high) or 0.0
    worth = min(len(nulls), rehearsal.independent or len(nulls))
    lifts = [truth / abs(own.baseline) for own, truth in effects if own.baseline]
    return {
        "metric": rehearsal.metric,
        "estimand": placebos[0][0].estimand,
        "method": Counter(row.method for row, _ in placebos).most_common(1)[0][0],
        "placebo": rehearsal.placebo,
        "trials": len(placebos),
        "units": rehearsal.units,
        "withheld_share": 1 - len(nulls) / len(placebos),
        "false_alarm_rate": alarms,
        # Jeffreys' interval.
        **{
            f"false_alarm_{end}": float(
                special.betaincinv(alarms * worth + 0.5, (1 - alarms) * worth + 0.5, tail)
            )
            if alarms or end == "upper"
            else 0.0
            for end, tail in (("lower", 0.025), ("upper", 0.975))
        },
        "planted_lift": float(np.mean(lifts)) if lifts else None,
        "coverage": share(effects, lambda low, high, truth: low <= truth <= high),
        "power": share(effects, lambda low, high, _: low > 0 if wanted > 0 else high < 0),
    }


@dataclass(frozen=True)
class _Kept(Sums):
    tables: list[pa.Table]


def _keep(share: float, rows: pa.Table) -> _Kept:
    ids = rows["unit_id"].to_numpy()
    # Its own key, so that the sample has nothing to do with any other use of the ids' hashes.
    hashes = pd.util.hash_array(ids, hash_key="rehearsal-sample", categorize=False)
    return _Kept([rows.filter(hashes / 2.0**64 < share)])


def sample_rows(warehouse: Warehouse, select: str, most: int) -> tuple[pa.Table, float]:
    """About `most` rows, with all or none of each unit_id's, and their share. Sorted by it."""
    ((count,),) = warehouse.execute(f"select count(*) from ({select}) as own").rows
    share = min(most / max(count, 1), 1.0)
    kept = warehouse.map_rows(select, partial(_keep, share))
    if not kept:
        raise InputError("The study has no rows to try. Check its dates, and --as-of.")
    rows = pa.concat_tables(kept.tables)
    rest = sorted(set(rows.column_names) - {"unit_id"})
    return rows.sort_by(
        [(name, "ascending") for name in ("unit_id", *rest)]
    ).combine_chunks(), share
