"""What is measured for each unit."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from measurement.config.base import Days, Name, OneOrMore, Settings
from measurement.config.roles import as_id

Values = Annotated[OneOrMore[Name], Field(min_length=1, max_length=1000)]
Share = Annotated[float, Field(gt=0, lt=1)]
# What an event has without any further column of its source.
OWN_NUMBERS, OWN_IDS = ("value",), ("session_id", "day")
_ADVANCED = ("where", "of", "from_day", "to_day", "quantile", "winsorise", "cap")


class Condition(Settings):
    """On one property of an event. Values are compared as text, and bounds as numbers."""

    one_of: Values | None = None
    none_of: Values | None = None
    at_least: float | None = None
    below: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_values(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"one_of": given}

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.lists_values or self.has_bounds):
            raise ValueError("Give values, or `one_of`, `none_of`, `at_least` or `below`.")
        return self

    @property
    def lists_values(self) -> bool:
        return bool(self.one_of or self.none_of)

    @property
    def has_bounds(self) -> bool:
        return self.at_least is not None or self.below is not None


class Metric(Settings):
    event: Name | None = None
    aggregate: Literal["sum", "count", "any", "distinct", "quantile"] | None = None
    of: Name | None = None
    where: dict[Name, Condition] = Field({}, max_length=20)
    from_day: Annotated[int, Field(ge=0, le=3660)] = 0
    to_day: Days | None = None
    column: Name | None = None
    missing: Literal["zero", "exclude"] | None = None
    ratio: tuple[Name, Name] | None = None
    per_unit: bool = False
    quantile: Share | None = None
    winsorise: Annotated[float, Field(ge=0.5, lt=1)] | None = None
    cap: Annotated[float, Field(gt=0)] | None = None
    good: Literal["up", "down"] = "up"

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        is_capped = self.winsorise or self.cap
        faults = {
            "Give exactly one of `event`, `column` and `ratio`.": (
                [self.event, self.column, self.ratio].count(None) != 2
            ),
            "`event` and `aggregate` (sum, count, any, distinct or quantile) go together.": (
                (self.event is None) != (self.aggregate is None)
            ),
            "`per_unit` applies only to a `ratio`.": self.per_unit and not self.ratio,
            "`missing` applies only to a `column`.": self.missing and not self.column,
            "`aggregate: distinct` and `of` (a property, session_id or day) go together.": (
                (self.aggregate == "distinct") != (self.of is not None)
            ),
            "`where`, `from_day` and `to_day` apply only to an `event`.": (
                (self.where or self.from_day or self.to_day) and not self.event
            ),
            "`to_day` is not included, so it must be after `from_day`.": (
                self.to_day and self.to_day <= self.from_day
            ),
            "`aggregate: quantile` needs `quantile`, such as 0.95.": (
                self.aggregate == "quantile" and not self.quantile
            ),
            "A `ratio` or an `any` has no `quantile`.": (
                self.quantile and (self.ratio or self.aggregate == "any")
            ),
            "Give either `winsorise` or `cap`.": self.winsorise and self.cap,
            "A quantile or an `any` needs no `winsorise` or `cap`.": (
                is_capped and (self.quantile or self.aggregate == "any")
            ),
            "Compare `value` with `at_least` and `below`.": (
                "value" in self.where and self.where["value"].lists_values
            ),
        }
        for message in (message for message, is_fault in faults.items() if is_fault):
            raise ValueError(message)
        return self

    @property
    def numeric_properties(self) -> set[str]:
        return {name for name, own in self.where.items() if own.has_bounds} - set(OWN_NUMBERS)

    @property
    def properties(self) -> set[str]:
        """The further columns that it reads from the events."""
        texts = {name for name, own in self.where.items() if own.lists_values}
        if self.of and self.of not in (*OWN_IDS, *OWN_NUMBERS):
            texts.add(self.of)
        return self.numeric_properties | set(map(as_id, texts))

    @property
    def advanced_settings(self) -> list[str]:
        """Those that it uses, of the ones that only experiments can follow."""
        return [name for name in _ADVANCED if getattr(self, name)]
