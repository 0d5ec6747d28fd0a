"""Explains some of the reference period's own days by the rest."""

from collections.abc import Callable, Iterator
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from measurement.clock import day_number
from measurement.errors import InputError
from measurement.studies.common.findings import Estimate
from measurement.studies.common.kind import Bench
from measurement.studies.common.trials import Rehearsal, headline, sample_rows
from measurement.studies.kpi_change import outputs
from measurement.studies.kpi_change.explanation import Explanation, blank_rows
from measurement.studies.kpi_change.marts import Traffic
from measurement.studies.kpi_change.parts import UNEXPLAINED
from measurement.studies.kpi_change.spec import Chosen, Spec

_MOST_ROWS, _TRIALS, _FEWEST_DAYS = 300_000, 200, 6
_PLACEBO = "Reference days are drawn at random to be the analysis, in pairs of the same weekday."


def calibrate(bench: Bench) -> Iterator[Rehearsal]:
    spec, study = bench.settings(Spec), bench.study()
    traffic = Traffic.of(study, bench.warehouse)
    reference, analysis = traffic.spec.days(study.as_of)
    fields = [feature.field for feature in traffic.layout.features]
    texts = ", ".join(f"coalesce(cast({each} as {bench.warehouse.text}), '')" for each in fields)
    select = traffic.select(reference, f", concat_ws('|', {texts}) as unit_id")
    rows, _ = sample_rows(bench.warehouse, select, _MOST_ROWS)
    days, values = rows["day"].to_numpy(), rows["value"].to_numpy()
    reference = [day for day in reference if day_number(day) in days]
    if len(reference) < _FEWEST_DAYS:
        raise InputError(f"Calibration needs {_FEWEST_DAYS} or more reference days with traffic.")

    def trial(_: int, rng: np.random.Generator, dose: float) -> tuple[Estimate, float]:
        weekdays = rng.permutation(7) if len(reference) >= 14 else np.zeros(7)
        shuffled = [reference[n] for n in rng.permutation(len(reference))]
        shuffled.sort(key=lambda day: weekdays[day.weekday()])
        later = sorted(rng.permutation(np.array(shuffled[1::2]))[: len(analysis)])
        own = Chosen(**dict(spec), chosen=(sorted(set(reference) - set(later)), later))
        is_later = np.isin(days, list(map(day_number, later)))
        dosed = rows.drop_columns("value").append_column("value", [values * (1 + dose * is_later)])

        def read(wanted: list[date], summarise: Callable[[pa.Table], Any]) -> Any:
            return summarise(dosed.filter(np.isin(days, list(map(day_number, wanted)))))

        if not (found := Explanation.of(own, study.as_of, traffic.layout, read)):
            return blank_rows(spec, status="blocked")[2], 0
        row = headline(spec, outputs.estimates(found), list(found.overlap_checks()), UNEXPLAINED)
        return row, dose * float(values @ is_later / (rows["volume"].to_numpy() @ is_later))

    yield Rehearsal(spec.kpi, _PLACEBO, len(rows), trial, _TRIALS, independent=len(reference))
