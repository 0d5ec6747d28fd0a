"""The settings of an incrementality study."""

from collections.abc import Iterator
from datetime import date, timedelta
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from measurement.config.base import Name, OneOrMore, Settings
from measurement.studies.common.spec import Campaign, EventsSpec, Needs, Period, require_order

if TYPE_CHECKING:
    from measurement.config.project import Config

HISTORY_DAYS = 28
Hours = Annotated[float, Field(ge=0.01, le=2400)]


class Retargeting(Settings):
    event: Name
    hours: Annotated[Hours, Field(le=24 * HISTORY_DAYS)] = 168


class Spec(EventsSpec, Campaign):
    campaign_id: Name | None = None
    window_days: Annotated[int, Field(ge=0, le=366)] = 0
    randomised_by: Literal["bid", "unit"] = "bid"
    kernel_hours: Annotated[
        OneOrMore[Hours],
        Field(min_length=1, max_length=6),
    ] = [2, 12, 48]
    kernel_shape: Annotated[float, Field(ge=1, le=10)] = 1
    negatives: Annotated[int, Field(ge=1, le=1000)] | None = None
    attributes: list[Name] = Field([], max_length=10)
    repeat_hours: Annotated[float, Field(ge=0, le=2400)] | None = None
    retargeting: Retargeting | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require_order(self.start, self.end)
        if any(longer < 1.5 * shorter for shorter, longer in pairwise(sorted(self.kernel_hours))):
            raise ValueError("Each of `kernel_hours` must be at least 1.5 times the next shorter.")
        if len(set(self.attributes)) < len(self.attributes):
            raise ValueError("`attributes` lists one column twice.")
        if outcomes := {"won", "cost", "submitted"} & set(self.attributes):
            raise ValueError(
                f"`attributes` must be known before the bid, and {min(outcomes)} is not."
            )
        return self

    @property
    def last_day(self) -> date:
        return self.end + timedelta(self.window_days) if self.end else date.max

    @property
    def repeats_within(self) -> float:
        """Randomised bids show what one more ad does. That is the average only if repeats are as
        good as first ads, so by default they get an effect of their own."""
        usual = 24 if self.randomised_by == "bid" else 0
        return usual if self.repeat_hours is None else self.repeat_hours

    def all_events(self, config: Config) -> list[str]:
        """An event's place here is its slot in the marts."""
        signal = [self.retargeting.event] if self.retargeting else []
        return list(dict.fromkeys(self.events(config) + signal))

    def needs(self, name: str, config: Config) -> Needs:
        topics = {"bids": {self.campaign_id or name}, "events": set(self.all_events(config))}
        return Needs(topics, {"bids": set(self.attributes)})

    def period(self, role: str, as_of: date) -> Period:
        before = timedelta(HISTORY_DAYS if role == "events" else 0)
        return Period(self.start - before, min(as_of, self.last_day))

    def is_over(self, as_of: date) -> bool:
        return as_of >= self.last_day

    def problems(self, config: Config) -> Iterator[tuple[str, str]]:
        yield from super().problems(config)
        for name in self.metrics:
            if name in config.metrics and config.metrics[name].aggregate == "any":
                yield (
                    "metrics",
                    f"Credit is shared over a `count` or a `sum`, and {name!r} is `any`.",
                )
