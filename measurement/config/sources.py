"""Where a role's rows are, and how they are spelled."""

import codecs
import re
from datetime import date, time
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from measurement.config.base import Name, OneOrMore, Settings, Spans, Waiver, Zone, days_of
from measurement.config.roles import ROLES
from measurement.errors import suggest
from measurement.studies.common.spec import StudySpec

_FILE_SETTINGS = {"encoding", "decimal", "date_order"}
_DATED_SETTINGS = {"max_silent_days", "real_days", "excluded_days"}
_LAST_DAY = date(2300, 1, 1)
_IN_MICROS = re.compile(r"micros[\W_]*$", re.IGNORECASE)


class Source(Settings):
    role: str
    file: str | None = None
    table: str | None = None
    columns: dict[Name, Name] = {}
    constants: dict[Name, Name] = {}
    timezone: Zone | None = None
    owner: Name | None = None
    waivers: list[Waiver] = []
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    date_order: Literal["day_first", "month_first"] | None = None
    micros: OneOrMore[Name] | None = None
    day_starts_at: Annotated[time, Field(le=time(12))] | None = None
    max_missing_share: Annotated[float, Field(ge=0, lt=1)] = 0.05
    max_silent_days: Annotated[int, Field(ge=0)] | None = None
    real_days: Spans = []
    excluded_days: Spans = []
    # The owner's expectations of the daily profile, or a file that holds a suite of them.
    expectations: Name | Annotated[list[dict[str, Any]], Field(max_length=100)] = []

    @field_validator("role")
    @classmethod
    def _known_role(cls, role: str) -> str:
        if role not in ROLES:
            raise ValueError(f"{role!r} is not a role. {suggest(role, ROLES)}")
        return role

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            return codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"{encoding!r} is not an encoding; try cp1252 or utf-16.") from None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        role = ROLES[self.role]
        if (self.file is None) == (self.table is None):
            raise ValueError("Give either `file` or `table`.")
        if self.table and (misplaced := _FILE_SETTINGS & self.model_fields_set):
            raise ValueError(f"`{min(misplaced)}` applies to a file, not to a table. Remove it.")
        for name in self.columns:
            if name not in role.fields and not role.has_attributes:
                raise ValueError(
                    f"columns: the role {self.role} has no {name!r}. {suggest(name, role.fields)}"
                )
        fillable = [name for name in (role.topic, *role.constants) if name]
        for name in self.constants:
            if name not in fillable or name in self.columns:
                names = " or ".join(map(repr, fillable))
                allowed = f"only {names}, unless it is mapped," if names else "no column"
                raise ValueError(f"constants: in the role {self.role}, {allowed} can be constant.")
        for name in self.micros or ():
            if role.fields.get(name) != "number":
                numbers = [field for field, content in role.fields.items() if content == "number"]
                raise ValueError(
                    f"micros: {name!r} is no number of this role. {suggest(name, numbers)}"
                )
        if self.day_starts_at and not role.has_broadcast_days:
            raise ValueError("`day_starts_at` applies only to TV logs. Remove it.")
        for name in _DATED_SETTINGS & self.model_fields_set if role.time is None else ():
            raise ValueError(f"The role {self.role} has no times, so remove `{name}`.")
        if both := days_of(self.real_days) & days_of(self.excluded_days):
            raise ValueError(f"{min(both)} is in both `real_days` and `excluded_days`. Choose one.")
        return self

    def as_read_by(self, study: StudySpec) -> Self:
        """Without the declared days that the study will never read."""
        if not (self.real_days or self.excluded_days) or not study.is_over(_LAST_DAY):
            return self
        read = study.period(self.role, _LAST_DAY)
        spans = {
            name: [(a, b) for a, b in getattr(self, name) if a <= read.last and b >= read.first]
            for name in ("real_days", "excluded_days")
        }
        return self.model_copy(update=spans)

    @property
    def in_micros(self) -> list[str]:
        """The columns that hold millionths, as ad platforms write money."""
        numbers = (name for name, content in ROLES[self.role].fields.items() if content == "number")
        named = [name for name in numbers if _IN_MICROS.search(self.columns.get(name, ""))]
        return named if self.micros is None else self.micros

    @property
    def only_topic(self) -> str | None:
        """The one event, experiment or campaign that every row is about, if the settings say so."""
        return self.constants.get(str(ROLES[self.role].topic))
