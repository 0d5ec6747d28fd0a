"""The settings that every kind of study shares."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from measurement.config.base import Name, Settings, Waiver
from measurement.errors import suggest

if TYPE_CHECKING:
    from measurement.config.project import Config

MOST_METRICS = 100


@dataclass(frozen=True)
class Needs:
    """What a study reads, by role: its experiment, its events, or columns of the units."""

    topics: dict[str, set[str]]

    @property
    def attributes(self) -> set[str]:
        return self.topics.get("units", set())


@dataclass(frozen=True)
class Period:
    """The days of a role's rows that a study reads, inclusive."""

    first: date
    last: date


class StudySpec(Settings):
    kind: str
    metrics: list[Name] = Field(min_length=1, max_length=MOST_METRICS)
    owner: Name | None = None
    waivers: list[Waiver] = []
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    false_alarm_budget: Annotated[float, Field(gt=0, le=0.2)] = 0.01

    def needs(self, name: str, config: "Config") -> Needs:
        raise NotImplementedError

    def period(self, role: str, as_of: date) -> Period:
        raise NotImplementedError

    def is_over(self, as_of: date) -> bool:
        """Whether later days can no longer change the results."""
        raise NotImplementedError

    def problems(self, config: "Config") -> Iterator[tuple[str, str]]:
        """Settings that conflict with the rest of the configuration, each with its key."""
        for metric in dict.fromkeys(self.metrics):
            if metric not in config.metrics:
                yield "metrics", f"{metric!r} is not a metric. {suggest(metric, config.metrics)}"
            elif self.metrics.count(metric) > 1:
                yield "metrics", f"{metric!r} is listed twice."
