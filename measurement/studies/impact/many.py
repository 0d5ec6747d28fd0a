"""Fits many targets where their rows are, and controls the false discovery rate among them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pyarrow as pa

from measurement.checks.suites import judge_directly
from measurement.stats.moments import THREADS, Floats, Sums
from measurement.studies.common.findings import Diagnostic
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


def fit_one(setting: Setting, name: str, outcome: Floats) -> Fitted:
    outcome = setting.counted(outcome)
    found = setting.shortage(name, outcome)
    if not all(verdict.passed for verdict in judge_directly(found)):
        return Fitted(name, found)
    impact = Impact.of(setting, name, outcome)
    return Fitted(name, found + impact.diagnostics, impact, impact.p_value(setting))


def fit_batch(setting: Setting, grid: Grid, rows: pa.Table) -> Batch:
    # A batch can hold most of the targets, and the sampler leaves the interpreter free.
    with ThreadPoolExecutor(THREADS) as pool:
        return Batch(list(pool.map(lambda own: fit_one(setting, *own), grid.columns(rows).items())))
