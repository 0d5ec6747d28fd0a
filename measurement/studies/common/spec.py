"""The settings that every kind of study shares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from measurement.config.base import Day, Days, Name, Settings, Waiver
from measurement.config.metrics import Metric
from measurement.errors import suggest

if TYPE_CHECKING:
    from measurement.config.project import Config

MOST_METRICS = 100
FALSE_ALARM_BUDGET = 0.01


@dataclass(frozen=True)
class Needs:
    """What a study reads, by role: its experiment or campaign, its events, or columns of the
    units. A role with no topics has a set that is not empty."""

    topics: dict[str, set[str]]
    # The attributes that it reads from roles other than units.
    columns: dict[str, set[str]] = field(default_factory=dict)
    # Sources that it names, and needs whatever they hold.
    sources: tuple[str, ...] = ()

    def attributes(self, role: str = "units") -> set[str]:
        return (self.topics if role == "units" else self.columns).get(role, set())


@dataclass(frozen=True)
class Period:
    """The days of a role's rows that a study reads, inclusive."""

    first: date
    last: date


class StudySpec(Settings):
    kind: str
    owner: Name | None = None
    waivers: list[Waiver] = []
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    false_alarm_budget: Annotated[float, Field(gt=0, le=0.2)] = FALSE_ALARM_BUDGET

    @property
    def outcomes(self) -> list[str]:
        """What the results call `metric`."""
        raise NotImplementedError

    def needs(self, name: str, config: Config) -> Needs:
        raise NotImplementedError

    def period(self, role: str, as_of: date) -> Period:
        raise NotImplementedError

    def reads(self, needed: set[str], present: Sequence[str]) -> bool:
        """Whether it reads a source that has these topics."""
        return not needed.isdisjoint(present)

    def is_over(self, as_of: date) -> bool:
        """Whether later days can no longer change the results."""
        raise NotImplementedError

    def problems(self, config: Config) -> Iterator[tuple[str, str]]:
        """Settings that conflict with the rest of the configuration, each with its key."""
        roles = {source.role for source in config.sources.values()}
        for role in sorted(self.needs("", config).topics.keys() - roles):
            yield "kind", f"This study needs a source with `role: {role}`. Add one."


class Faulty(StudySpec):
    """Stands for a study whose settings cannot be used, so that it alone is refused."""

    fault: str

    @property
    def outcomes(self) -> list[str]:
        return []

    def needs(self, name: str, config: Config) -> Needs:
        return Needs({})

    def is_over(self, as_of: date) -> bool:
        return False


class Campaign(Settings):
    """For a study of spending, whose result can calibrate a marketing-mix model."""

    start: Day
    end: Day | None = None
    channel: Name | None = None
    mix_period_days: Days = 7
    usual_daily_spend: Annotated[float, Field(ge=0)] = 0


class MetricsSpec(StudySpec):
    """A study whose outcomes are defined under `metrics`."""

    metrics: list[Name] = Field(min_length=1, max_length=MOST_METRICS)

    @property
    def outcomes(self) -> list[str]:
        return self.metrics

    def parts(self, config: Config) -> dict[str, Metric]:
        return {name: part for each in self.metrics for name, part in config.parts(each).items()}

    def events(self, config: Config) -> list[str]:
        """The events that the metrics count. An event's place here is its slot in the marts."""
        return list(dict.fromkeys(part.event for part in self.parts(config).values() if part.event))

    def problems(self, config: Config) -> Iterator[tuple[str, str]]:
        for metric in dict.fromkeys(self.metrics):
            if metric not in config.metrics:
                yield "metrics", f"{metric!r} is not a metric. {suggest(metric, config.metrics)}"
            elif self.metrics.count(metric) > 1:
                yield "metrics", f"{metric!r} is listed twice."
        if config.metrics.keys() >= set(self.metrics):
            yield from super().problems(config)


class EventsSpec(MetricsSpec):
    """A study whose outcomes must have times."""

    def problems(self, config: Config) -> Iterator[tuple[str, str]]:
        yield from super().problems(config)
        for name in self.metrics:
            if name in config.metrics and not config.metrics[name].event:
                yield "metrics", f"This kind reads only `event` metrics, and {name!r} is not one."
            elif name in config.metrics and (keys := config.metrics[name].advanced_settings):
                yield "metrics", f"{name!r} sets `{keys[0]}`, which only experiments can follow."


def require_order(start: date | None, end: date | None) -> None:
    if start and end and end < start:
        raise ValueError(f"`end` ({end}) is before `start` ({start}).")
