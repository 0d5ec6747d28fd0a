"""The settings of an experiment."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from measurement.config.base import Day, Days, Name, Settings
from measurement.errors import suggest
from measurement.studies.spec import MetricsSpec, Needs, Period, require_order

if TYPE_CHECKING:
    from measurement.config.project import Config

MOST_ARMS = 100
MOST_EVENTS = 100
# After each category has become a column of its own.
MOST_COVARIATES = 100
PLANNED_UNITS = 20_000

Scope = Literal["unit", "onward", "session"]


class Trigger(Settings):
    event: Name
    scope: Scope = "unit"


class Spec(MetricsSpec):
    control: Name
    experiment_id: Name | None = None
    start: Day | None = None
    end: Day | None = None
    allocation: (
        Annotated[
            dict[Name, Annotated[float, Field(gt=0)]], Field(min_length=2, max_length=MOST_ARMS)
        ]
        | None
    ) = None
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
        return self

    def needs(self, name: str, config: "Config") -> Needs:
        topics = {"assignments": {self.experiment_id or name}}
        if events := {*self.events(config), *([self.trigger.event] if self.trigger else [])}:
            topics["events"] = events
        columns = [part.column for part in self.parts(config).values() if part.column]
        if attributes := {*columns, *self.covariates}:
            topics["units"] = attributes
        return Needs(topics)

    def period(self, role: str, as_of: date) -> Period:
        before, after = (self.pre_days, self.window_days or 0) if role == "events" else (0, 0)
        return Period(
            self.start - timedelta(before) if self.start else date.min,
            min(as_of, self.end + timedelta(after)) if self.end else as_of,
        )

    def is_over(self, as_of: date) -> bool:
        return self.end is not None and as_of >= self.end + timedelta(self.window_days or 0)

    def problems(self, config: "Config") -> Iterator[tuple[str, str]]:
        if unknown := list(super().problems(config)):
            yield from unknown
            return
        for part in self.parts(config).values():
            if part.column in self.covariates:
                yield "covariates", f"{part.column!r} is an outcome, so it cannot be a covariate."
        events = self.events(config)
        if self.pre_days and not events:
            yield "pre_days", "Only event metrics have a pre-period. Use `covariates` instead."
        if self.trigger and self.trigger.scope != "unit" and not events:
            yield "trigger", "Column metrics have no times or sessions. Use `scope: unit`."
        if len(events) > MOST_EVENTS:
            yield "metrics", f"A study can count at most {MOST_EVENTS} different events."
