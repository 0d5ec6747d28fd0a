"""Turns `readout`'s arguments into keys, rules and recipes, and refuses those that cannot work."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from measurement.config.metrics import Metric
from measurement.errors import InputError, suggest
from measurement.stats.moments import Floats
from measurement.studies.common.columns import Names, listed
from measurement.studies.experiment.design import Split
from measurement.studies.experiment.features import column
from measurement.studies.experiment.frame_columns import FrameColumns
from measurement.studies.experiment.frame_units import CLUSTER
from measurement.studies.experiment.recipes import Recipe
from measurement.studies.experiment.rules import Rules
from measurement.studies.experiment.spec import MOST_STAGES
from measurement.studies.experiment.units import ARM, STAGE, TRIGGERED


def keys_of(
    table: FrameColumns,
    arms: NDArray[Any],
    sizes: list[int],
    cluster: str | None,
    stage: str | None,
) -> tuple[dict[str, NDArray[Any]], Floats]:
    """The units' keys, and by stage what was randomised into each arm."""
    keys, stages = {ARM: arms}, np.zeros(1, np.uint8)
    if cluster is None and stage is None:
        return keys, np.array([sizes], float)
    if stage is not None:
        if (codes := table.ids(stage)).max() >= MOST_STAGES:
            raise InputError(f"The column {stage!r} has over {MOST_STAGES} stages.")
        keys[STAGE] = stages = codes.astype(np.uint8)
    cells = stages.astype(np.intp) * len(sizes) + arms
    if cluster is not None:
        keys[CLUSTER] = table.ids(cluster)
        own = np.zeros(keys[CLUSTER].max() + 1, np.intp)
        own[keys[CLUSTER]] = cells
        if (own[keys[CLUSTER]] != cells).any():
            raise InputError(f"Some of {cluster!r} have rows in more than one arm or stage.")
        cells = own
    counts = np.bincount(cells, minlength=(int(stages.max()) + 1) * len(sizes))
    return keys, counts.reshape(-1, len(sizes)).astype(float)


def rules_of(settings: dict[str, Any], metrics: list[str]) -> Rules:
    try:
        rules = Rules.model_validate(settings)
        rules.require_known(metrics)
    except ValidationError as error:
        raise InputError(_first_fault(error)) from None
    except ValueError as error:
        raise InputError(str(error)) from None
    return rules


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    return ": ".join([*map(str, fault["loc"][:1]), fault["msg"].removeprefix("Value error, ")])


def definitions_of(metrics: Names | Mapping[str, Any]) -> dict[str, Metric]:
    given = metrics if isinstance(metrics, Mapping) else {name: name for name in listed(metrics)}
    advice = (
        'metrics must be column names, or a dict from names to a column, to {"column": name} or to '
        '{"ratio": [numerator, denominator], "per_unit": False}.'
    )
    try:
        definitions = {
            str(name): Metric.model_validate(_as_text(own)) for name, own in given.items()
        }
    except ValidationError as error:
        raise InputError(f"{advice} {_first_fault(error)}") from None
    if not definitions or any(metric.event for metric in definitions.values()):
        raise InputError(advice)
    return definitions


def _as_text(form: Any) -> dict[str, Any]:
    """A definition with its columns' names as text, by which they are found too."""
    own = dict(form) if isinstance(form, Mapping) else {"column": form}
    if isinstance(own.get("column"), Hashable) and "column" in own:
        own["column"] = str(own["column"])
    return own | ({"ratio": list(map(str, listed(own["ratio"])))} if "ratio" in own else {})


def covariates_by_metric(
    covariates: Names | Mapping[str, Names] | None, metrics: list[str]
) -> dict[str, list[str]]:
    if not isinstance(covariates, Mapping):
        covariates = dict.fromkeys(metrics, listed(covariates))
    given = {str(name): list(map(str, listed(own))) for name, own in covariates.items()}
    for name in given.keys() - metrics:
        raise InputError(f"covariates names {name!r}, which is no metric. {suggest(name, metrics)}")
    return {name: given.get(name, []) for name in metrics}


def recipe_of(
    name: str,
    metric: Metric,
    covariates: list[str],
    segments: list[str],
    table: FrameColumns,
    has_trigger: bool,
    triggered_parts: Mapping[str, str],
) -> Recipe:
    parts, notes = [], []
    for source in metric.ratio or [str(metric.column)]:
        if source in (*covariates, *segments):
            raise InputError(f"{source!r} is an outcome, so it cannot be a covariate or a segment.")
        part = table.number(source).part(source, missing_is_zero=metric.missing == "zero")
        if part.known:
            notes.append(f"{table.gaps[source]:,} units with no {source} are left out.")
        if triggered_parts:
            if source not in triggered_parts:
                raise InputError(f"triggered_parts needs an entry for the column {source!r}.")
            inside = table.number(triggered_parts[source]).part(source).value
            part = replace(part, split=Split(inside, part.value - inside, inside))
        elif has_trigger:
            part = part.split_by_unit(column(TRIGGERED))
        parts.append(part)
    attributes = [table.attribute(each) for each in covariates]
    triggered = column(TRIGGERED) if has_trigger else None
    return Recipe(name, metric, parts, attributes, triggered, tuple(notes))
