"""A metric as its units hold it, before any cap or threshold has been measured."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from measurement.config.metrics import Metric
from measurement.studies.experiment.attributes import Attribute
from measurement.studies.experiment.design import Part
from measurement.studies.experiment.features import Feature


@dataclass(frozen=True)
class Reading:
    """The values that a quantile is of."""

    value: Feature
    among: Feature | None = None


@dataclass(frozen=True)
class Readings:
    whole: Reading
    before: Reading | None = None
    triggered: Reading | None = None
    untriggered: Reading | None = None
    # Where rows are events, it flags the one further row that stands for each unit.
    is_unit: Feature | None = None

    @classmethod
    def of(cls, part: Part) -> Readings:
        split = part.split
        return cls(
            Reading(part.value, part.known),
            Reading(part.before) if part.before else None,
            Reading(split.triggered, part.known) if split else None,
            Reading(split.untriggered, part.known) if split else None,
        )


@dataclass(frozen=True)
class Recipe:
    name: str
    metric: Metric
    # The metric itself, or its numerator and denominator.
    parts: list[Part]
    attributes: list[Attribute] = field(default_factory=list)
    triggered: Feature | None = None
    notes: tuple[str, ...] = ()
    # The parts' own settings, by name.
    definitions: dict[str, Metric] = field(default_factory=dict)
    # For a quantile of events, whose rows are not the units.
    events: Readings | None = None

    def columns(self) -> Iterator[str]:
        yield from (each.column for each in self.attributes)
        holders: list[object] = [*self.parts, *(part.split for part in self.parts)]
        holders += [self.events, *vars(self.events).values()] if self.events else []
        for holder in filter(None, holders):
            features = (each for each in vars(holder).values() if isinstance(each, Feature))
            yield from (name for feature in features for name in feature.columns())
