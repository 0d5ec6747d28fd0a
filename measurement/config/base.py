"""Building blocks of the configuration."""

import os
import re
from datetime import date
from typing import Annotated, TypeVar
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from measurement.errors import InputError, suggest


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
