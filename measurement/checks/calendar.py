"""What is known of a source's days besides its rows: holidays, declarations and studies' dates."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from math import isnan
from typing import Self

from measurement.clock import day_from_number, day_number
from measurement.config.base import days_of
from measurement.config.holidays import is_holiday, is_near_holiday
from measurement.config.project import Config

# Around a holiday, business slows. Only on the day itself does it stop.
_LEAST_NEAR_A_HOLIDAY = 0.3


@dataclass(frozen=True)
class Calendar:
    """Its days are numbers. It travels to Spark's executors."""

    real: set[int]
    excluded: set[int]
    countries: list[str] | None
    zone: str

    @classmethod
    def of(cls, config: Config, name: str) -> Self:
        own = config.sources[name]
        real, excluded = (
            set(map(day_number, days_of(s))) for s in (own.real_days, own.excluded_days)
        )
        return cls(real, excluded, config.holidays, config.timezone)

    def undeclared(self, days: Iterable[int], *, is_open: bool) -> list[int]:
        """A change that lasts is declared by its first day, since it has no last."""
        days = list(map(int, days))
        if is_open and days and days[0] in self.real:
            return []
        return [day for day in days if day not in self.real and day not in self.excluded]

    def is_holiday(self, day: int) -> bool:
        return is_holiday(day_from_number(day), self.countries, self.zone)

    def explains_silence(self, day: int) -> bool:
        return day in self.real or day in self.excluded or self.is_holiday(day)

    def is_holiday_lull(self, days: Iterable[int], ratios: Iterable[float]) -> bool:
        """`ratios` are each day's volume as a share of the usual, or NaN if it has no usual."""
        return all(
            isnan(ratio)
            or self.is_holiday(int(day))
            or (
                ratio >= _LEAST_NEAR_A_HOLIDAY
                and is_near_holiday(day_from_number(int(day)), self.countries, self.zone)
            )
            for day, ratio in zip(days, ratios, strict=True)
        )


def turning_days(config: Config, studies: Iterable[str]) -> set[int]:
    """The days on which the studies' own effects could set in or stop."""
    days: set[date] = set()
    for spec in map(config.studies.__getitem__, studies):
        start, end = (getattr(spec, name, None) for name in ("start", "end"))
        window = getattr(spec, "window_days", None) or 0
        days.update(getattr(spec, "ramp", ()))
        days.update(start + timedelta(n) for n in {0, 1, window} if start)
        days.update(end + timedelta(n) for n in {1, 1 + window} if end)
    return set(map(day_number, days))


def spell(days: Iterable[int], most: int = 4) -> str:
    """Such as "2026-03-01 and 2026-03-05 to 2026-03-07"."""
    known = set(days)
    firsts, lasts = (sorted(day for day in known if day + step not in known) for step in (-1, 1))
    spans = [
        " to ".join(str(day_from_number(day)) for day in sorted({first, last}))
        for first, last in zip(firsts, lasts, strict=True)
    ]
    if len(spans) > most:
        spans[most:] = [f"{len(spans) - most} more runs of days"]
    return " and ".join(filter(None, [", ".join(spans[:-1]), spans[-1]]))
