"""The settings of an experiment."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from measurement.config.base import Day, Days, Name, Settings
from measurement.config.roles import as_id
from measurement.errors import suggest
from measurement.studies.common.spec import MetricsSpec, Needs, Period, require_order
from measurement.studies.experiment.rules import Names, Rules

if TYPE_CHECKING:
    from measurement.config.project import Config

MOST_ARMS = 100
MOST_EVENTS = 100
MOST_STAGES = 20
MOST_SEGMENTATIONS = 20
# After each category has become a column of its own.
MOST_COVARIATES = 100
PLANNED_UNITS = 20_000

type Scope = Literal["unit", "onward", "session"]


class Trigger(Settings):
    event: Name
    scope: Scope = "unit"


Allocation = Annotated[
    dict[Name, Annotated[float, Field(gt=0)]], Field(min_length=2, max_length=MOST_ARMS)
]


class Spec(MetricsSpec, Rules):
    control: Name
    experiment_id: Name | None = None
    start: Day | None = None
    end: Day | None = None
    allocation: Allocation | None = None
    ramp: dict[Day, Allocation] = Field({}, max_length=MOST_STAGES - 1)
    cluster: Name | None = None
    segments: Names = Field([], max_length=MOST_SEGMENTATIONS)
    series: Names | None = None
    window_days: Days | None = None
    pre_days: Annotated[int, Field(ge=0, le=3660)] = 0
    covariates: list[Name] = Field([], max_length=MOST_COVARIATES)
    trigger: Trigger | None = None
    theta: Literal["both", "control"] = "both"
    planned_units: Annotated[int, Field(ge=10)] = PLANNED_UNITS

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require_order(self.start, self.end)
        if self.allocation and self.control not in self.allocation:
            hint = suggest(self.control, self.allocation)
            raise ValueError(f"`control` ({self.control!r}) is not in `allocation`. {hint}")
        self.require_known(self.metrics)
        if any(set(stage) != set(self.allocation or ()) for stage in self.ramp.values()):
            raise ValueError(
                "`ramp` needs `allocation` for its first stage, and the same arms in each."
            )
        if list(self.ramp) != sorted(self.ramp) or any(
            not (self.start or date.min) < day <= (self.end or date.max) for day in self.ramp
        ):
            raise ValueError("The dates of `ramp` must be in order, after `start` and up to `end`.")
        if len(set(self.segments)) < len(self.segments):
            raise ValueError("`segments` lists one column twice.")
        return self

    def daily_metrics(self, config: Config) -> list[str]:
        """Those whose effects by day are published."""
        named = self.primary if self.series is None else self.series
        chosen = [name for name in self.metrics if named is None or name in named]
        # Each takes another pass over its events.
        most = 1 if named is None else None
        return [name for name in chosen if self._has_days(name, config)][:most]

    def _has_days(self, metric: str, config: Config) -> bool:
        parts = config.parts(metric).values() if metric in self.metrics else ()
        return bool(parts) and all(part.event and not part.quantile for part in parts)

    def kept_events(self, config: Config) -> dict[str, bool]:
        """The events whose single rows are needed, and whether those of the pre-period are too."""
        daily = (
            part for name in self.daily_metrics(config) for part in config.parts(name).values()
        )
        ranked = (part for part in self.parts(config).values() if part.aggregate == "quantile")
        return {str(part.event): False for part in daily} | {str(p.event): True for p in ranked}

    def needs(self, name: str, config: Config) -> Needs:
        topics = {"assignments": {self.experiment_id or name}}
        if events := {*self.events(config), *([self.trigger.event] if self.trigger else [])}:
            topics["events"] = events
        columns = [part.column for part in self.parts(config).values() if part.column]
        columns += [as_id(self.cluster)] if self.cluster else []
        if attributes := {*columns, *self.covariates, *self.segments}:
            topics["units"] = attributes
        properties = {name for part in self.parts(config).values() for name in part.properties}
        return Needs(topics, {"events": properties})

    def enrolment(self, as_of: date) -> Period:
        return Period(self.start or date.min, min(as_of, self.end or as_of))

    def period(self, role: str, as_of: date) -> Period:
        """Earlier assignments show who is not fresh, and later ones show a roll-out."""
        first = (
            self.start - timedelta(self.pre_days) if self.start and role == "events" else date.min
        )
        after = timedelta(self.window_days or 0)
        return Period(first, min(as_of, self.end + after) if self.end else as_of)

    def is_over(self, as_of: date) -> bool:
        return self.end is not None and as_of >= self.end + timedelta(self.window_days or 0)

    def problems(self, config: Config) -> Iterator[tuple[str, str]]:
        if unknown := list(super().problems(config)):
            yield from unknown
            return
        for name, part in self.parts(config).items():
            if part.column in self.covariates:
                yield "covariates", f"{part.column!r} is an outcome, so it cannot be a covariate."
            if part.column in self.segments:
                yield "segments", f"{part.column!r} is an outcome, so it cannot make segments."
            day = part.to_day or (part.from_day and part.from_day + 1)
            if day > (self.window_days or 0):
                yield "window_days", f"{name!r} needs `window_days` of at least {day}."
        for name in self.series or ():
            if not self._has_days(name, config):
                yield "series", f"{name!r} must be in `metrics`, made of events, and no quantile."
        events = self.events(config)
        if self.pre_days and not events:
            yield "pre_days", "Only event metrics have a pre-period. Use `covariates` instead."
        if self.trigger and self.trigger.scope != "unit" and not events:
            yield "trigger", "Column metrics have no times or sessions. Use `scope: unit`."
        if len(events) > MOST_EVENTS:
            yield "metrics", f"A study can count at most {MOST_EVENTS} different events."
