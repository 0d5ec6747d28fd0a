"""Reads an experiment's statistics from the warehouse. No unit's row leaves it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from measurement.config.metrics import Metric
from measurement.config.project import key_of
from measurement.sources.columns import attribute_field
from measurement.stats.moments import PLENTY, Moments
from measurement.studies.experiment.comparison import Summary, split_by_metric
from measurement.studies.experiment.design import (
    Attribute,
    Design,
    Part,
    Split,
    attribute_levels,
    design_metric,
    features_and_pairs,
)
from measurement.studies.experiment.features import Feature, column
from measurement.studies.experiment.plan import spec_of, totals
from measurement.studies.experiment.spec import MOST_COVARIATES
from measurement.studies.kind import Study
from measurement.warehouse.base import Warehouse

# PostgreSQL allows 1,664 columns in a select.
_AGGREGATES_PER_QUERY = 1500


@dataclass(frozen=True)
class Surveyed:
    attribute: Attribute
    missing: int
    conflicts: int


def _units(study: Study, warehouse: Warehouse) -> str:
    return f"{warehouse.marts}.experiment_units where study_key = {study.key}"


def survey_attributes(study: Study, warehouse: Warehouse) -> dict[str, Surveyed]:
    fields = {name: attribute_field(name) for name in study.config.needs(study.name).attributes()}
    if not fields:
        return {}
    counts = ", ".join(
        f"count(*) - count({field}), count(case when {field}_conflicts then 1 end)"
        for field in fields.values()
    )
    (row,) = warehouse.execute(f"select {counts} from {_units(study, warehouse)}").rows
    surveyed = {}
    for (name, field), missing, conflicts in zip(fields.items(), row[::2], row[1::2], strict=True):
        categories = None
        if not study.is_numeric("units", name):
            labels = warehouse.execute(
                f"select {field}, count(*) from {_units(study, warehouse)} and {field} is not null "
                f"group by {field} limit {MOST_COVARIATES + 2}"
            )
            categories = dict(labels.rows)
        surveyed[name] = Surveyed(
            Attribute(name, field, missing > 0, categories), missing, conflicts
        )
    return surveyed


def designs(study: Study, attributes: Mapping[str, Surveyed], arm_sizes: list[int]) -> list[Design]:
    spec, config = spec_of(study), study.config
    covariates = attribute_levels([attributes[name].attribute for name in spec.covariates])
    found = []
    for metric in spec.metrics:
        names = config.metrics[metric].ratio or [metric]
        parts = [_part(study, name, attributes) for name in names]
        notes = [
            f"{attributes[source].missing:,} units with no {source} are left out."
            for name, part in zip(names, parts, strict=True)
            if part.known and (source := config.metrics[name].column)
        ]
        triggered = column("triggered") if spec.trigger else None
        if spec.trigger and config.metrics[names[0]].event == spec.trigger.event:
            notes.append("Trigger methods do not apply, since this metric counts the trigger.")
            triggered = None
        elif spec.trigger and not all(part.split for part in parts):
            notes.append("Trigger methods do not apply, since a column has no times or sessions.")
        per_unit = config.metrics[metric].per_unit
        design = design_metric(
            metric,
            parts,
            per_unit=per_unit,
            attributes=covariates,
            triggered=triggered,
            arm_sizes=arm_sizes,
        )
        found.append(replace(design, notes=tuple(notes)))
    return found


def _part(study: Study, name: str, attributes: Mapping[str, Surveyed]) -> Part:
    metric, trigger = study.config.metrics[name], spec_of(study).trigger
    if metric.column:
        attribute = attributes[metric.column].attribute
        part = attribute.part(name, missing_is_zero=metric.missing == "zero")
    else:
        part = _event_part(study, name, metric)
    return part.split_by_unit(column("triggered")) if trigger and trigger.scope == "unit" else part


def _event_part(study: Study, name: str, metric: Metric) -> Part:
    def finished(total: Feature) -> Feature:
        return total.nonzero if metric.aggregate == "any" else total

    phases = {phase: column(total.name) for phase, total in totals(study, metric).items()}
    before = finished(phases["pre"]) if "pre" in phases else None
    if "triggered" not in phases:
        return Part(name, finished(phases["rest"]), before=before)
    inside, outside = finished(phases["triggered"]), finished(phases["rest"])
    value = finished(phases["triggered"] + phases["rest"])
    reachable = value - outside if metric.aggregate == "any" else inside
    return Part(name, value, before=before, split=Split(inside, outside, reachable))


def summarise(
    study: Study, warehouse: Warehouse, metrics: list[Design]
) -> tuple[list[Summary], dict[str, tuple[int, int]]]:
    """The metrics' moments; and for each source, the rows used and the units that had any."""
    features, pairs = features_and_pairs(metrics)
    sources = {name: key_of(name) for role in ("events", "units") for name in study.bound(role)}
    inputs = {
        f"f{place}": each.sql(warehouse.double, warehouse.literal)
        for place, each in enumerate(features)
    }
    inputs |= {f"r{key}": f"rows_{key}" for key in sources.values()}
    aggregates: dict[str, tuple[str, ...]] = {"count(*)": ()}
    for name in inputs:
        total = f"avg({name})" if name.startswith("f") else f"sum({name})"
        aggregates |= dict.fromkeys([total, _nonzero(name)], (name,))
    # The engines' covariances update a running mean, so large values lose no precision.
    aggregates |= {f"covar_pop(f{a}, f{b})": (f"f{a}", f"f{b}") for a, b in pairs}

    groups = _aggregate(study, warehouse, inputs, aggregates)
    nobody = Moments.empty(len(features))
    moments = {group: _moments(cells, len(features), pairs) for group, cells in groups.items()}
    arms = {
        arm: (moments.get((arm, 0), nobody), moments.get((arm, 1), nobody)) for arm, _ in groups
    }

    def overall(aggregate: str) -> int:
        return sum(int(cells[aggregate]) for cells in groups.values())

    used = {
        name: (overall(f"sum(r{k})"), overall(_nonzero(f"r{k}"))) for name, k in sources.items()
    }
    return split_by_metric(metrics, features, arms), used


def _nonzero(name: str) -> str:
    return f"count(case when {name} <> 0 then 1 end)"


def _aggregate(
    study: Study,
    warehouse: Warehouse,
    inputs: Mapping[str, str],
    aggregates: Mapping[str, Sequence[str]],
) -> dict[tuple[str, int], dict[str, Any]]:
    """Each aggregate by arm and trigger. `aggregates` names the inputs that each one reads."""
    groups: dict[tuple[str, int], dict[str, Any]] = {}
    wanted = list(aggregates)
    for start in range(0, len(wanted), _AGGREGATES_PER_QUERY):
        batch = wanted[start : start + _AGGREGATES_PER_QUERY]
        read = dict.fromkeys(name for each in batch for name in aggregates[each])
        # Without the offset, PostgreSQL works a feature out again for each aggregate of it.
        answer = warehouse.execute(
            f"""select arm, triggered, {", ".join(batch)} from (
                select arm, triggered, {", ".join(f"{inputs[name]} as {name}" for name in read)}
                from {_units(study, warehouse)} {"offset 0" * (warehouse.name == "postgres")}
            ) as units group by arm, triggered"""
        )
        for arm, triggered, *cells in answer.rows:
            groups.setdefault((arm, triggered), {}).update(zip(batch, cells, strict=True))
    return groups


def _moments(cells: Mapping[str, Any], width: int, pairs: Sequence[tuple[int, int]]) -> Moments:
    n, scatter = cells["count(*)"], np.zeros((width, width))
    for a, b in pairs:
        scatter[a, b] = scatter[b, a] = cells[f"covar_pop(f{a}, f{b})"] * n
    mean = np.array([cells[f"avg(f{place})"] for place in range(width)], dtype=float)
    nonzero = np.array([cells[_nonzero(f"f{place}")] for place in range(width)], dtype=float)
    return Moments(n, mean, scatter, np.minimum(nonzero, PLENTY))
