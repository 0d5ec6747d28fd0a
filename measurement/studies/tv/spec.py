"""The settings of a TV study."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from measurement.config.base import Day, Name
from measurement.errors import suggest
from measurement.studies.common.findings import ALL
from measurement.studies.common.spec import Campaign, EventsSpec, Needs, Period, require_order

if TYPE_CHECKING:
    from measurement.config.project import Config


def bare(name: str) -> str:
    """A network's or feed's name as the marts compare it."""
    return name.lower().translate(dict.fromkeys(b" -_."))


class Spec(EventsSpec, Campaign):
    campaign_id: Name | None = None
    end: Day
    window_days: Annotated[int, Field(ge=0, le=366)] = 7
    history_days: Annotated[int, Field(ge=7, le=366)] = 84
    universe: Annotated[float, Field(ge=1, le=1e10)] | None = None
    panel: Name | None = None
    covariates: list[Name] = Field([], max_length=100)
    networks: dict[Name, Name] = {}
    feed_column: Name | None = None
    feed_delay_hours: dict[Name, Annotated[float, Field(ge=0, le=12)]] = {}
    min_overlap_seconds: Annotated[float, Field(ge=0, le=600)] = 0
    max_session_hours: Annotated[float, Field(gt=0, le=24)] = 4
    playback_days: Annotated[float, Field(ge=0, le=366)] = 7

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require_order(self.start, self.end)
        if (self.end - self.start).days > 730:
            raise ValueError("A campaign can last at most two years. Split it.")
        for key in ("networks", "feed_delay_hours"):
            names = getattr(self, key)
            if len({bare(name) for name in names}) < len(names):
                raise ValueError(f"`{key}` has one name twice, in different spellings.")
        return self

    @property
    def history_start(self) -> date:
        return self.start - timedelta(self.history_days)

    @property
    def placebo_start(self) -> date:
        return self.start - timedelta(self.history_days // 4)

    @property
    def last_day(self) -> date:
        return self.end + timedelta(self.window_days)

    def needs(self, name: str, config: Config) -> Needs:
        topics = {
            "tv_spots": {self.campaign_id or name},
            "tv_viewing": {ALL},
            "events": set(self.events(config)),
        }
        attributes = {*self.covariates, *filter(None, [self.feed_column])}
        if attributes or self.panel:
            topics["units"] = attributes
        return Needs(topics, sources=(self.panel,) if self.panel else ())

    def period(self, role: str, as_of: date) -> Period:
        # A session may run into the history from the evening before.
        return Period(
            self.history_start - timedelta(role == "tv_viewing"), min(as_of, self.last_day)
        )

    def is_over(self, as_of: date) -> bool:
        return as_of >= self.last_day

    def problems(self, config: Config) -> Iterator[tuple[str, str]]:
        yield from super().problems(config)
        units = [name for name, source in config.sources.items() if source.role == "units"]
        if self.panel and self.panel not in units:
            yield "panel", f"{self.panel!r} is not a units source. {suggest(self.panel, units)}"
