"""The settings of an experiment on advertisers."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from measurement.config.base import Day, Days, Name
from measurement.studies.common.market import Market
from measurement.studies.common.spec import EventsSpec, Needs, Period, require_order

if TYPE_CHECKING:
    from measurement.config.project import Config

MOST_ADVERTISERS = 1_000_000


class Change(Market):
    """The auction's rules, and what the treatment changes in it."""

    lambda_user: float | None = None
    lambda_advertiser: float | None = None
    discount: Annotated[float, Field(ge=0, lt=1)] = 0

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.lambda_user is None and self.lambda_advertiser is None and not self.discount:
            raise ValueError("Give `lambda_user`, `lambda_advertiser` or `discount`.")
        return self


class Spec(EventsSpec):
    experiment_id: Name | None = None
    start: Day
    end: Day
    control: Name = "control"
    pre_days: Days = 28
    covariates: list[Name] = Field([], max_length=100)
    treatment: Change | None = None
    advertisers: Annotated[int, Field(ge=12, le=MOST_ADVERTISERS)] | None = None
    loss_is_in_metric: bool = True
    trees: Annotated[int, Field(ge=20, le=10_000)] = 500

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require_order(self.start, self.end)
        if self.control == "treated":
            raise ValueError("`control` cannot be named treated.")
        return self

    @property
    def days(self) -> int:
        return (self.end - self.start).days + 1

    def needs(self, name: str, config: Config) -> Needs:
        topics = {"pairs": {self.experiment_id or name}, "events": set(self.events(config))}
        return Needs(topics | ({"units": set(self.covariates)} if self.covariates else {}))

    def period(self, role: str, as_of: date) -> Period:
        return Period(self.start - timedelta(self.pre_days), min(as_of, self.end))

    def is_over(self, as_of: date) -> bool:
        return as_of >= self.end

    def problems(self, config: Config) -> Iterator[tuple[str, str]]:
        yield from super().problems(config)
        if self.treatment and all(each.role != "auctions" for each in config.sources.values()):
            yield "treatment", "Replaying it needs a source with `role: auctions`. Add one."
