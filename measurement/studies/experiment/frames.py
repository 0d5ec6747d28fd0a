"""The experiment readout for a pandas DataFrame with one row for each unit."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from measurement.checks.suites import judge_directly, share_budget
from measurement.errors import InputError
from measurement.results.notebook import Result
from measurement.stats.multiplicity import Correction
from measurement.studies.common.columns import Names, listed
from measurement.studies.common.findings import ALL
from measurement.studies.experiment import diagnostics
from measurement.studies.experiment.conclusions import conclude
from measurement.studies.experiment.frame_arguments import (
    covariates_by_metric,
    definitions_of,
    keys_of,
    recipe_of,
    rules_of,
)
from measurement.studies.experiment.frame_columns import FrameColumns
from measurement.studies.experiment.frame_units import FrameUnits
from measurement.studies.experiment.inputs import Inputs
from measurement.studies.experiment.layout import Layout
from measurement.studies.experiment.recipes import Recipe
from measurement.studies.experiment.segments import segmentation
from measurement.studies.experiment.spec import MOST_SEGMENTATIONS, PLANNED_UNITS
from measurement.studies.experiment.summaries import Summaries, summarise
from measurement.studies.experiment.units import TRIGGERED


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
    segments: Names | None = None,
    cluster: str | None = None,
    stage: str | None = None,
    primary: Names | None = None,
    guardrails: Names | None = None,
    margins: Mapping[str, str | float] | None = None,
    correction: Correction = "bonferroni",
) -> Result:
    """Compares every arm with control.

    Args:
        frame: One row for each unit.
        arm: The column that names each unit's arm.
        control: The control arm.
        metrics: Columns, or a dict from names to columns or to
            `{"ratio": [numerator, denominator], "per_unit": False}` or `{"column": name}`. Those
            may add `quantile`, `winsorise`, `cap` and `good`, as in the configuration.
        covariates: Columns fixed before assignment: a list, or a dict by metric.
        triggered: The column that flags the units that triggered.
        triggered_parts: For each metric column, the column with its part from triggered
            sessions. Without it, all of a triggered unit's outcome counts as triggered.
        allocation: The planned weight of each arm. With it, the sample ratio is checked.
        theta: Fit the covariates' weights on both arms, or on control alone.
        confidence: The level of the intervals.
        running: Give intervals that stay valid however often they are read.
        planned_units: Units in two arms together at which those intervals are tightest.
        segments: Columns fixed before assignment, by whose values effects are also given.
        cluster: The column that names what was randomised, where that is not the row. With one
            row for each event and the unit as its cluster, a quantile is one of events.
        stage: The column that names each unit's stage, where the allocation changed over time.
        primary: The metrics that can win. By default, all but the guardrails.
        guardrails: The metrics that must not get worse.
        margins: By metric, the harm that is tolerated: a share such as "2%", or an amount.
        correction: How the adjusted p-values and intervals allow for many comparisons.

    `details` has the tables `decisions`, `findings`, `heterogeneity` and `caps`.
    """
    if theta not in ("both", "control") or not 0.5 <= confidence < 1 or planned_units < 10:
        raise InputError(
            'theta must be "both" or "control", confidence from 0.5 to under 1, '
            "and planned_units at least 10."
        )
    if triggered_parts and triggered is None:
        raise InputError("triggered_parts needs `triggered`, the column that flags the units.")
    table = FrameColumns(frame)
    codes, units = table.arms(arm)
    labels, divisions = list(units), list(dict.fromkeys(map(str, listed(segments))))
    if control not in labels:
        raise InputError(f"control={control!r} is not in the column {arm!r}, which has {labels}.")
    control_name, definitions = str(labels[labels.index(control)]), definitions_of(metrics)
    chosen = covariates_by_metric(covariates, list(definitions))
    parts = {str(name): str(part) for name, part in (triggered_parts or {}).items()}
    named = {
        "primary": None if primary is None else list(map(str, listed(primary))),
        "guardrails": list(map(str, listed(guardrails))),
        "margins": {str(name): margin for name, margin in (margins or {}).items()},
    }
    rules = rules_of(named | {"correction": correction}, list(definitions))
    if allocation and stage is not None:
        raise InputError("allocation is for a study with one stage. Leave out one of the two.")
    if len(divisions) > MOST_SEGMENTATIONS:
        raise InputError(f"At most {MOST_SEGMENTATIONS} columns can make segments.")
    keys, sizes = keys_of(table, codes, list(units.values()), cluster, stage)
    keys |= {} if triggered is None else {TRIGGERED: table.flags(triggered)}
    for name in parts.values():
        if np.nansum(np.abs(table.arrays[table.number(name).column][keys[TRIGGERED] == 0])):
            raise InputError(f"The column {name!r} must be zero for units that did not trigger.")

    def read(*, looks_for_gaps: bool) -> tuple[Summaries, Layout]:
        def recipes() -> list[Recipe]:
            return [
                recipe_of(name, metric, chosen[name], divisions, table, TRIGGERED in keys, parts)
                for name, metric in definitions.items()
            ]

        own = recipes()
        own = recipes() if looks_for_gaps and table.find_gaps() else own
        attributes = [table.attribute(name) for name in divisions]
        rows = FrameUnits(keys | table.arrays)
        found = [segmentation(each, place, rows) for place, each in enumerate(attributes)]
        layout = Layout([str(label) for label in labels], sizes, found)
        return summarise(own, rows.with_keys({e.key: e.codes for e in found}), layout), layout

    # Looking for gaps first would read every column twice, and most frames have none. But dividing,
    # ranking or capping can hide a gap or an infinity.
    hides = bool(divisions) or any(m.per_unit or m.advanced_settings for m in definitions.values())
    for name in divisions:
        table.attribute(name)
    with np.errstate(invalid="ignore", over="ignore"):
        found, layout = read(looks_for_gaps=hides)
    arms = (arm for each in found.metrics for arm, _ in each.segments[ALL].values())
    if not hides and not all(np.isfinite(each.moments.scatter).all() for each in arms):
        found, layout = read(looks_for_gaps=True)
    inputs = Inputs(
        found.metrics,
        control_name,
        sorted(set(layout.arms) - {control_name}),
        1 - confidence,
        running,
        planned_units,
        control_theta=theta != "both",
        rules=rules,
        lower_is_better=tuple(name for name, each in definitions.items() if each.good == "down"),
        attributes=layout.attributes,
        details=[found.caps_table()],
    )
    tests = diagnostics.moved_covariates(inputs)
    tests += diagnostics.moved_segments(inputs, found.segment_shares)
    if allocation:
        if set(labels) - set(allocation) or min(allocation.values()) <= 0:
            raise InputError(f"allocation needs a positive weight for each of the arms {labels}.")
        drawn = dict(zip(labels, sizes[0], strict=True))
        tests.append(diagnostics.sample_ratio({"": (drawn, allocation)}, is_final=not running))
    verdicts = judge_directly(share_budget("experiment", tests))
    findings = conclude(inputs, verdicts)
    details = {
        each.table.removeprefix("experiment_"): each.rows.to_pandas()
        for each in findings.details
        if each.table != "series"
    }
    return Result.of("experiment", "randomised", findings.estimates, verdicts, details)
