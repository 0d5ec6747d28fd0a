"""Caps a metric's largest values, with one cap for all arms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

from measurement.config.metrics import Metric
from measurement.studies.experiment.design import Part, Split
from measurement.studies.experiment.features import Feature, constant
from measurement.studies.experiment.recipes import Recipe
from measurement.studies.experiment.units import Units


@dataclass(frozen=True)
class Cap:
    metric: str
    # The metric itself, or a side of its ratio.
    part: str
    cap: float
    quantile: float | None
    is_capped: Feature


def capped(recipe: Recipe, units: Units) -> tuple[Recipe, list[Cap]]:
    metric, parts = recipe.metric, recipe.parts
    subjects = [(recipe.name, metric, parts[0].value)]
    if metric.per_unit:
        subjects = [(recipe.name, metric, parts[0].value / parts[1].value)]
    elif metric.ratio:
        # An amount can only be the numerator's.
        rules = (
            metric if metric.winsorise or metric.cap else None,
            metric if metric.winsorise else None,
        )
        subjects = [
            (part.name, rule or recipe.definitions.get(part.name, metric), part.value)
            for part, rule in zip(parts, rules, strict=True)
        ]
        subjects = subjects[:1] if metric.cap else subjects
    caps = [_cap(recipe.name, *subject, units) for subject in subjects]
    if not any(caps):
        return recipe, []

    def limited(values: Sequence[Feature]) -> list[Feature]:
        limits = [(constant(each.cap), v) for each, v in zip(caps, values, strict=False) if each]
        if len(values) == 1:
            return [values[0].least(limits[0][0])]
        if metric.per_unit:
            return [(values[0] / values[1]).least(limits[0][0]) * values[1], values[1]]
        # Both sides shrink alike, so that a unit's own ratio is unchanged.
        factor = reduce(Feature.least, (limit / value.greatest(limit) for limit, value in limits))
        return [value * factor for value in values]

    found = [
        replace(part, value=value)
        for part, value in zip(parts, limited([part.value for part in parts]), strict=True)
    ]
    if len(befores := [part.before for part in parts if part.before]) == len(parts):
        found = [replace(p, before=b) for p, b in zip(found, limited(befores), strict=True)]
    if len(splits := [part.split for part in parts if part.split]) == len(parts):
        insides = limited([each.triggered for each in splits])
        outsides = limited([each.untriggered for each in splits])
        found = [_split(*each) for each in zip(found, insides, outsides, strict=True)]
    published = [each for each in caps if each]
    notes = (f"{each.part} is capped at {each.cap:.6g} for each unit." for each in published)
    return replace(recipe, parts=found, notes=(*recipe.notes, *notes)), published


def _split(part: Part, inside: Feature, outside: Feature) -> Part:
    return replace(part, split=Split(inside, outside, part.value - outside))


def _cap(metric: str, part: str, rule: Metric, value: Feature, units: Units) -> Cap | None:
    limit = rule.cap
    if rule.winsorise:
        # Among all units, a rare outcome's quantile could be zero.
        is_positive = value.at_most(constant(1e-9)).zero
        ladder = units.ladders(value, is_positive, rule.winsorise).get(())
        limit = ladder.quantile if ladder else None
    if not limit:
        return None
    return Cap(
        metric, part, limit, rule.winsorise, value.at_most(constant(limit * (1 + 1e-9))).zero
    )
