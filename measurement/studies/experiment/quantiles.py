"""The design of a quantile metric.

An arm's quantile errs as the share of its values up to that quantile does, over the density there.
That share is a mean, so covariates, triggers, clusters and ramps treat it like any other.
"""

from collections.abc import Iterator

from measurement.studies.experiment.attributes import attribute_levels
from measurement.studies.experiment.design import Design, Level, TriggerDesign
from measurement.studies.experiment.features import Feature, column, constant
from measurement.studies.experiment.recipes import Reading, Readings, Recipe
from measurement.studies.experiment.units import Units

# Columns that stand for the arm's own quantile, until it has been measured for a grouping.
THRESHOLD, TRIGGERED_THRESHOLD = "threshold", "triggered_threshold"


def readings_of(recipe: Recipe) -> Readings:
    return recipe.events or Readings.of(recipe.parts[0])


def design_quantile(recipe: Recipe, units: Units) -> Design:
    readings, probability = readings_of(recipe), recipe.metric.quantile
    assert probability is not None
    is_unit = readings.is_unit

    def share(reading: Reading, threshold: str) -> Level:
        below, among = reading.value.at_most(column(threshold)), reading.among
        return Level(below * among, among, flags_units=among is not None, is_quantile=True)

    def excess(reading: Reading, threshold: float, expected: float) -> Level:
        """By unit: its values up to a threshold that all arms share, less those to be expected."""
        flag = reading.value.at_most(constant(threshold))
        if not is_unit:
            return Level(flag * reading.among)
        return Level((flag + constant(-expected)) * reading.among, is_unit, flags_units=True)

    def flags(name: str, reading: Reading) -> Iterator[tuple[str, Level]]:
        """A covariate foretells the share far better by its rank than by its size."""
        ladder = units.ladders(reading.value, reading.among, probability).get(())
        step = min(probability, 1 - probability) / 2
        cuts = {ladder.at(gap): probability + gap for gap in (-step, step, 0)} if ladder else {}
        for cut, expected in sorted(cuts.items()):
            yield f"{name} up to {cut:.4g}", excess(reading, cut + 1e-9 * abs(cut), expected)

    attributes = attribute_levels(recipe.attributes)
    for each in recipe.attributes:
        if each.categories is None and not units.tally(each.column, 2):
            part = each.part(each.name)
            attributes |= dict(flags(each.name, Reading(part.value, _both(part.known, is_unit))))
    response, trigger = share(readings.whole, THRESHOLD), None
    if recipe.triggered and readings.triggered and readings.untriggered:
        pooled = units.ladders(readings.whole.value, readings.whole.among, probability).get(())
        outside = excess(readings.untriggered, pooled.threshold if pooled else 0, probability)
        trigger = TriggerDesign(
            reachable=response,
            complement=outside,
            on_triggered=share(readings.triggered, TRIGGERED_THRESHOLD),
            formula=response,
            rate=None,
            untriggered=outside,
            rates={"trigger_rate": Level(recipe.triggered)},
            denominator=None,
        )
    known = recipe.parts[0].known
    return Design(
        recipe.name,
        response,
        dict(flags(f"pre-period {recipe.name}", readings.before)) if readings.before else {},
        attributes,
        trigger,
        known=Level(known) if known else None,
    )


def _both(first: Feature | None, second: Feature | None) -> Feature | None:
    return first * second if first else second
