"""The settings of a study that tunes an auction."""

from datetime import date
from itertools import product
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from measurement.config.base import Day, OneOrMore
from measurement.studies.common.amounts import Amount
from measurement.studies.common.findings import ALL
from measurement.studies.common.market import Market
from measurement.studies.common.spec import Needs, Period, StudySpec, require_order

if TYPE_CHECKING:
    from measurement.config.project import Config

METRICS = ["revenue", "user_satisfaction", "advertiser_satisfaction"]
MOST_SETTINGS = 1000
Lambdas = Annotated[OneOrMore[float], Field(min_length=1)]


class Spec(StudySpec, Market):
    start: Day
    end: Day
    lambda_user: Lambdas
    lambda_advertiser: Lambdas
    floors: dict[Literal["user_satisfaction", "advertiser_satisfaction"], Amount] = {}
    max_weight: Annotated[float, Field(ge=1)] = 20
    extrapolate: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require_order(self.start, self.end)
        if len(set(self.lambda_user)) * len(set(self.lambda_advertiser)) > MOST_SETTINGS:
            raise ValueError(f"The two lists of λ can make at most {MOST_SETTINGS:,} settings.")
        return self

    @property
    def grid(self) -> list[tuple[float, float]]:
        return list(product(sorted(set(self.lambda_user)), sorted(set(self.lambda_advertiser))))

    @property
    def outcomes(self) -> list[str]:
        return METRICS

    def needs(self, name: str, config: Config) -> Needs:
        return Needs({"auctions": {ALL}})

    def period(self, role: str, as_of: date) -> Period:
        return Period(self.start, min(as_of, self.end))

    def is_over(self, as_of: date) -> bool:
        return as_of >= self.end
