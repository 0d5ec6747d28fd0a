"""The settings of a study of a KPI's change."""

from collections.abc import Collection
from datetime import date, timedelta
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from measurement.config.base import Day, Name, OneOrMore, Settings
from measurement.studies.common.findings import ALL
from measurement.studies.common.spec import Needs, Period, StudySpec

if TYPE_CHECKING:
    from measurement.config.project import Config

MOST_FEATURES, MOST_DAYS = 20, 400
Features = OneOrMore[Name]


class Rolling(Settings):
    days: Annotated[int, Field(ge=1, le=7)] = 1
    weeks: Annotated[int, Field(ge=4, le=52)] = 8


class Spec(StudySpec):
    reference: tuple[Day, Day] | None = None
    analysis: tuple[Day, Day] | None = None
    rolling: Rolling | None = None
    supply: Annotated[Features, Field(min_length=1)]
    demand: Features = []
    system: Features = []
    kpi: Name = "kpi"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if [self.reference, self.analysis].count(None) != (2 if self.rolling else 0):
            raise ValueError("Give either `rolling`, or both `reference` and `analysis`.")
        if self.reference and self.analysis:
            if not all(0 <= (b - a).days < MOST_DAYS for a, b in (self.reference, self.analysis)):
                raise ValueError(
                    f"Each period is [first, last], and at most {MOST_DAYS} days long."
                )
            if self.reference[0] <= self.analysis[1] and self.analysis[0] <= self.reference[1]:
                raise ValueError("`reference` and `analysis` overlap.")
        names = [*self.supply, *self.demand, *self.system]
        if len(set(names)) < len(names) or len(names) > MOST_FEATURES:
            raise ValueError(f"Name each feature once, and at most {MOST_FEATURES} of them.")
        return self

    @property
    def outcomes(self) -> list[str]:
        return [self.kpi]

    @property
    def groups(self) -> dict[str, list[str]]:
        """Sorted, so that nothing depends on the order in which features are named."""
        named = {"supply": self.supply, "demand": self.demand, "system": self.system}
        return {group: sorted(names) for group, names in named.items() if names}

    def days(self, as_of: date) -> tuple[list[date], list[date]]:
        """Of the reference and of the analysis. A rolling reference has the same weekdays."""
        if self.rolling:
            latest = [as_of - timedelta(n) for n in reversed(range(self.rolling.days))]
            weeks = reversed(range(1, self.rolling.weeks + 1))
            return [day - timedelta(weeks=back) for back in weeks for day in latest], latest
        reference, analysis = (
            [first + timedelta(n) for n in range((last - first).days + 1)]
            for first, last in filter(None, (self.reference, self.analysis))
        )
        return reference, analysis

    def needs(self, name: str, config: Config) -> Needs:
        return Needs({"traffic": {ALL}}, {"traffic": {*self.supply, *self.demand, *self.system}})

    def period(self, role: str, as_of: date) -> Period:
        reference, analysis = self.days(as_of)
        return Period(min(reference + analysis), min(max(reference + analysis), as_of))

    def is_over(self, as_of: date) -> bool:
        return not self.rolling and as_of >= max(days[-1] for days in self.days(as_of))

    def without(self, excluded: Collection[date], as_of: date) -> Spec:
        """A rolling reference keeps whole weeks, and the same weekdays as its analysis."""
        reference, analysis = ([d for d in own if d not in excluded] for own in self.days(as_of))
        if self.rolling:
            weeks = range(self.rolling.weeks, 0, -1)
            past = [[day - timedelta(weeks=back) for day in analysis] for back in weeks]
            reference = [day for week in past if not set(week) & set(excluded) for day in week]
        return Chosen(**dict(self), chosen=(reference, analysis)) if excluded else self


class Chosen(Spec):
    """With the days of its reference and of its analysis given one by one."""

    chosen: tuple[list[date], list[date]]

    def days(self, as_of: date) -> tuple[list[date], list[date]]:
        return self.chosen
