"""Fits many targets where their rows are, and controls the false discovery rate among them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pyarrow as pa

from measurement.checks.suites import judge_directly
from measurement.stats.moments import THREADS, Floats, Sums
from measurement.studies.common.findings import Diagnostic
from measurement.studies.impact.damage import Inspector
from measurement.studies.impact.marts import Grid
from measurement.studies.impact.setting import Setting
from measurement.studies.impact.structural import Impact


@dataclass(frozen=True)
class Fitted:
    name: str
    diagnostics: list[Diagnostic]
    # None if it has too few values.
    impact: Impact | None = None
    p_value: float = 1.0


@dataclass(frozen=True)
class Batch(Sums):
    targets: list[Fitted]


def fit_one(
    setting: Setting, name: str, outcome: Floats, damage: Sequence[Diagnostic] = ()
) -> Fitted:
    outcome = setting.counted(outcome)
    found = setting.shortage(name, outcome)
    if not all(verdict.passed for verdict in judge_directly(found)):
        return Fitted(name, [*found, *damage])
    impact = Impact.of(setting, name, outcome)
    return Fitted(name, [*found, *damage, *impact.diagnostics], impact, impact.p_value(setting))


def fit_batch(setting: Setting, grid: Grid, inspector: Inspector, rows: pa.Table) -> Batch:
    def fit(own: tuple[str, Floats]) -> Fitted:
        return fit_one(setting, *own, inspector.of_target(*own, {}))

    # A batch can hold most of the targets, and the sampler leaves the interpreter free.
    with ThreadPoolExecutor(THREADS) as pool:
        return Batch(list(pool.map(fit, grid.columns(rows).items())))
