"""The experiment readout for a pandas DataFrame with one row for each unit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import ValidationError

from measurement.checks.gate import gate
from measurement.checks.suites import judge_directly, share_budget
from measurement.config.metrics import Metric
from measurement.errors import InputError, suggest
from measurement.results.notebook import Result
from measurement.stats.moments import grouped_moments
from measurement.studies.columns import Names, listed
from measurement.studies.experiment import diagnostics, methods
from measurement.studies.experiment.comparison import Inputs, Summary, split_by_metric
from measurement.studies.experiment.design import (
    Design,
    Split,
    attribute_levels,
    design_metric,
    features_and_pairs,
)
from measurement.studies.experiment.features import column
from measurement.studies.experiment.frame_columns import FrameColumns
from measurement.studies.experiment.spec import PLANNED_UNITS


def readout(
    frame: pd.DataFrame,
    *,
    arm: str,
    control: Any,
    metrics: Names | Mapping[str, str | Mapping[str, Any]],
    covariates: Names | Mapping[str, Names] | None = None,
    triggered: str | None = None,
    triggered_parts: Mapping[str, str] | None = None,
    allocation: Mapping[Any, float] | None = None,
    theta: Literal["both", "control"] = "both",
    confidence: float = 0.95,
    running: bool = False,
    planned_units: int = PLANNED_UNITS,
) -> Result:
    """Compares every arm with control.

    Args:
        frame: One row for each unit.
        arm: The column that names each unit's arm.
        control: The control arm.
        metrics: Columns, or a dict from names to columns or to
            `{"ratio": [numerator, denominator], "per_unit": False}`.
        covariates: Columns fixed before assignment: a list, or a dict by metric.
        triggered: The column that flags the units that triggered.
        triggered_parts: For each metric column, the column with its part from triggered
            sessions. Without it, all of a triggered unit's outcome counts as triggered.
        allocation: The planned weight of each arm. With it, the sample ratio is checked.
        theta: Fit the covariates' weights on both arms, or on control alone.
        confidence: The level of the intervals.
        running: Give intervals that stay valid however often they are read.
        planned_units: Units in two arms together at which those intervals are tightest.
    """
    if theta not in ("both", "control") or not 0.5 <= confidence < 1 or planned_units < 10:
        raise InputError(
            'theta must be "both" or "control", confidence from 0.5 to under 1, '
            "and planned_units at least 10."
        )
    if triggered_parts and not triggered:
        raise InputError("triggered_parts needs `triggered`, the column that flags the units.")
    table = FrameColumns(frame)
    codes, units = table.arms(arm)
    labels, sizes = list(units), list(units.values())
    if control not in labels:
        raise InputError(f"control={control!r} is not in the column {arm!r}, which has {labels}.")
    control_name, definitions = str(labels[labels.index(control)]), _definitions(metrics)
    chosen = _covariates_by_metric(covariates, list(definitions))
    groups = codes * 2 + (table.flags(triggered) if triggered else 0)
    for name in (triggered_parts or {}).values():
        table.number(name)
        if np.nansum(np.abs(table.arrays[name][groups % 2 == 0])):
            raise InputError(f"The column {name!r} must be zero for units that did not trigger.")

    def summarise() -> list[Summary]:
        designs = [
            _design(name, metric, chosen[name], table, triggered, triggered_parts or {}, sizes)
            for name, metric in definitions.items()
        ]
        return _summaries(designs, table, groups, [str(label) for label in labels])

    # Looking for gaps first would read every column twice, and most frames have none.
    summaries = summarise()
    scatters = (each.scatter for s in summaries for pair in s.arms.values() for each in pair)
    # Dividing by a gap or an infinity can hide it.
    divides = any(metric.per_unit for metric in definitions.values())
    if (divides or not all(np.isfinite(each).all() for each in scatters)) and table.find_gaps():
        summaries = summarise()
    treatments = sorted({str(label) for label in labels} - {control_name})
    inputs = Inputs(
        summaries, control_name, treatments, 1 - confidence, running, planned_units, theta != "both"
    )
    tests = diagnostics.moved_covariates(inputs)
    if allocation:
        if set(labels) - set(allocation) or min(allocation.values()) <= 0:
            raise InputError(f"allocation needs a positive weight for each of the arms {labels}.")
        tests.append(diagnostics.sample_ratio(units, allocation))
    verdicts = judge_directly(share_budget("experiment", tests, 0.01))
    return Result.of("experiment", "randomised", gate(methods.estimate(inputs), verdicts), verdicts)


def _definitions(metrics: Names | Mapping[str, Any]) -> dict[str, Metric]:
    given = metrics if isinstance(metrics, Mapping) else {name: name for name in listed(metrics)}
    try:
        definitions = {
            name: Metric.model_validate({"column": form} if isinstance(form, str) else form)
            for name, form in given.items()
        }
    except ValidationError:
        definitions = {}
    if not definitions or any(metric.event for metric in definitions.values()):
        raise InputError(
            "metrics must be column names, or a dict from names to a column or to "
            '{"ratio": [numerator, denominator], "per_unit": False}.'
        )
    return definitions


def _covariates_by_metric(
    covariates: Names | Mapping[str, Names] | None, metrics: list[str]
) -> dict[str, list[str]]:
    if not isinstance(covariates, Mapping):
        return dict.fromkeys(metrics, listed(covariates))
    for name in covariates.keys() - metrics:
        raise InputError(f"covariates names {name!r}, which is no metric. {suggest(name, metrics)}")
    return {name: listed(covariates.get(name, ())) for name in metrics}


def _design(
    name: str,
    metric: Metric,
    covariates: list[str],
    table: FrameColumns,
    triggered: str | None,
    triggered_parts: Mapping[str, str],
    arm_sizes: list[int],
) -> Design:
    parts, notes = [], []
    for source in metric.ratio or [str(metric.column)]:
        if source in covariates:
            raise InputError(f"{source!r} is an outcome, so it cannot be a covariate.")
        part = table.number(source).part(source, missing_is_zero=metric.missing == "zero")
        if part.known:
            notes.append(f"{table.gaps[source]:,} units with no {source} are left out.")
        if triggered_parts:
            if source not in triggered_parts:
                raise InputError(f"triggered_parts needs an entry for the column {source!r}.")
            inside = table.number(triggered_parts[source]).part(source).value
            part = replace(part, split=Split(inside, part.value - inside, inside))
        elif triggered:
            part = part.split_by_unit(column(triggered))
        parts.append(part)
    design = design_metric(
        name,
        parts,
        per_unit=metric.per_unit,
        attributes=attribute_levels([table.attribute(each) for each in covariates]),
        triggered=column(triggered) if triggered else None,
        arm_sizes=arm_sizes,
    )
    return replace(design, notes=tuple(notes))


def _summaries(
    designs: list[Design], table: FrameColumns, groups: NDArray[np.integer], arms: list[str]
) -> list[Summary]:
    features, pairs = features_and_pairs(designs)
    moments = grouped_moments(
        lambda rows: [feature.values(table.arrays, rows) for feature in features],
        len(features),
        groups,
        2 * len(arms),
        pairs,
    )
    return split_by_metric(
        designs,
        features,
        dict(zip(arms, zip(moments[::2], moments[1::2], strict=True), strict=True)),
    )
