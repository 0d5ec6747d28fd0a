"""The settings of an impact study."""

from collections.abc import Sequence
from datetime import date, timedelta
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from measurement.config.base import Name, OneOrMore
from measurement.studies.common.findings import ALL
from measurement.studies.common.spec import Campaign, Needs, Period, StudySpec, require_order

if TYPE_CHECKING:
    from measurement.config.project import Config

PLACEBOS, MOST_CONTROLS, MOST_TARGETS = 6, 500, 50_000
_LONGEST_STEP = timedelta(31)
Patterns = Annotated[OneOrMore[Name], Field(max_length=MOST_TARGETS)]


class Spec(StudySpec, Campaign):
    target: Annotated[Patterns, Field(min_length=1)]
    controls: Patterns | None = None
    history_days: Annotated[int, Field(ge=10, le=36_600)] | None = None
    sum_targets: bool = False
    spend: float | Patterns | None = Field(None, union_mode="left_to_right")
    missing: Literal["zero"] | None = None
    season: Annotated[int, Field(ge=0, le=1000)] | None = None
    trend: bool | None = None
    scale: Literal["auto", "linear", "log"] = "auto"
    placebos: Annotated[int, Field(ge=0, le=100)] = PLACEBOS

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require_order(self.start, self.end)
        if self.spend == 0:
            raise ValueError("`spend` is the change in spending, so it cannot be 0. Remove it.")
        return self

    @property
    def outcomes(self) -> list[str]:
        return [" + ".join(self.target)[:200]] if self.sum_targets else self.target

    def needs(self, name: str, config: Config) -> Needs:
        return Needs({"series": {ALL}})

    def reads(self, needed: set[str], present: Sequence[str]) -> bool:
        spends = self.spend if isinstance(self.spend, list) else []
        patterns = {*self.target, *spends, *(["*"] if self.controls is None else self.controls)}
        wild = (each for each in patterns if set(each) & set("*?["))
        return not patterns.isdisjoint(present) or any(
            fnmatchcase(name, pattern) for pattern in wild for name in present
        )

    def period(self, role: str, as_of: date) -> Period:
        first = self.start - timedelta(self.history_days) if self.history_days else date.min
        # The week or month in which it ends is read whole.
        return Period(first, min(as_of, self.end + _LONGEST_STEP) if self.end else as_of)

    def is_over(self, as_of: date) -> bool:
        return self.end is not None and as_of >= self.end
