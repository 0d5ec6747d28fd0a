"""Building blocks of the configuration."""

import os
import re
from collections.abc import Iterable
from datetime import date, timedelta
from typing import Annotated, Any, TypeVar
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from measurement.errors import InputError, suggest

_LONGEST_SPAN = 366


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _known_zone(name: str) -> str:
    if name != "UTC" and name not in (zones := available_timezones()):
        raise ValueError(f"{name!r} is not a time zone. {suggest(name, zones)}")
    return name


Name = Annotated[str, Field(min_length=1, max_length=200)]
Zone = Annotated[str, AfterValidator(_known_zone)]
Days = Annotated[int, Field(ge=1, le=3660)]
Day = Annotated[date, Field(ge=date(1970, 1, 1), le=date(2200, 1, 1))]


# Pydantic would give a `type` statement a definition of its own in the JSON Schema.
T = TypeVar("T")
# One entry may stand without its brackets.
OneOrMore = Annotated[
    list[T],
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
    Field(json_schema_extra={"or_one": True}),
]


def _both_ends(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else (given, given)


def _in_order(span: tuple[date, date]) -> tuple[date, date]:
    if not 0 <= (span[1] - span[0]).days < _LONGEST_SPAN:
        raise ValueError(f"A run of days is [first, last], and at most {_LONGEST_SPAN} days long.")
    return span


# One day, or the first and the last of a run of days.
Span = Annotated[
    tuple[Day, Day],
    BeforeValidator(_both_ends, json_schema_input_type=date | tuple[date, date]),
    AfterValidator(_in_order),
]
Spans = Annotated[OneOrMore[Span], Field(max_length=1000)]


def days_of(spans: Iterable[tuple[date, date]]) -> set[date]:
    return {first + timedelta(n) for first, last in spans for n in range((last - first).days + 1)}


class Waiver(Settings):
    """An owner's decision to publish in spite of a check, for as-of dates up to `until`."""

    check: Name
    reason: Annotated[str, Field(min_length=1, max_length=1000)]
    until: date


def expand(text: str, key: str) -> str:
    """Fills in ${VARIABLE}. Done at the point of use, so that stored settings hold no secret."""

    def value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"{key} needs the environment variable {match[1]}, which is not set.")
        return os.environ[match[1]]

    return re.sub(r"\$\{(\w+)\}", value, text)
