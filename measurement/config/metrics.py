"""What is measured for each unit."""

from typing import Literal, Self

from pydantic import model_validator

from measurement.config.base import Name, Settings


class Metric(Settings):
    event: Name | None = None
    aggregate: Literal["sum", "count", "any"] | None = None
    column: Name | None = None
    missing: Literal["zero", "exclude"] | None = None
    ratio: tuple[Name, Name] | None = None
    per_unit: bool = False

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if [self.event, self.column, self.ratio].count(None) != 2:
            raise ValueError("Give exactly one of `event`, `column` and `ratio`.")
        if (self.event is None) != (self.aggregate is None):
            raise ValueError("`event` and `aggregate` (sum, count or any) go together.")
        if self.per_unit and not self.ratio:
            raise ValueError("`per_unit` applies only to a `ratio`.")
        if self.missing and not self.column:
            raise ValueError("`missing` applies only to a `column`.")
        return self
