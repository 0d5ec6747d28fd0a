"""The settings that every kind of study shares."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from measurement.config.base import Name, Settings
from measurement.errors import suggest

if TYPE_CHECKING:
    from measurement.config.project import Config

MOST_METRICS = 100


@dataclass(frozen=True)
class Needs:
    """What a study reads: by role, its experiments or events; and columns of the units."""

    topics: dict[str, set[str]]
    attributes: list[str]


class StudySpec(Settings):
    kind: str
    metrics: list[Name] = Field(min_length=1, max_length=MOST_METRICS)
    owner: Name | None = None
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    false_alarm_budget: Annotated[float, Field(gt=0, le=0.2)] = 0.01

    def needs(self, name: str, config: "Config") -> Needs:
        raise NotImplementedError

    def problems(self, config: "Config") -> Iterator[tuple[str, str]]:
        """Settings that conflict with the rest of the configuration, each with its key."""
        for metric in dict.fromkeys(self.metrics):
            if metric not in config.metrics:
                yield "metrics", f"{metric!r} is not a metric. {suggest(metric, config.metrics)}"
            elif self.metrics.count(metric) > 1:
                yield "metrics", f"{metric!r} is listed twice."
