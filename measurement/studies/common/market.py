"""The auction's rules, for the kinds that replay it."""

from typing import Annotated

from pydantic import Field

from measurement.config.base import Settings


class Market(Settings):
    slots: Annotated[int, Field(ge=1, le=20)]
    space: Annotated[float, Field(gt=0)] | None = None
    reserve: Annotated[float, Field(ge=0)] = 0
    min_score: float = 0
