"""Public holidays, on which a quiet feed is no fault."""

from collections.abc import Sequence
from datetime import date, timedelta
from functools import cache
from importlib.resources import files

from measurement.errors import suggest

_DEFAULT_COUNTRY = "US"


def known_country(code: str) -> str:
    import holidays

    if code not in (known := holidays.list_supported_countries()):
        raise ValueError(f"{code!r} is not a country's code, such as US. {suggest(code, known)}")
    return code


@cache
def _country_of(zone: str) -> str:
    lines = (files("tzdata") / "zoneinfo/zone.tab").read_text("utf-8").splitlines()
    return next((line[:2] for line in lines if line.split("\t")[2:3] == [zone]), _DEFAULT_COUNTRY)


@cache
def _of_year(country: str, year: int) -> frozenset[date]:
    import holidays
    from dateutil.easter import easter

    own = set[date]()
    if country in holidays.list_supported_countries():
        own.update(holidays.country_holidays(country, years=year))
    # Much business stops on these days, whether or not the law says so.
    christmas = (date(year, 12, day) for day in (24, 25, 26, 31))
    return frozenset({*own, *christmas, date(year, 1, 1), easter(year)})


def is_holiday(day: date, countries: Sequence[str] | None, zone: str) -> bool:
    """With no countries given, that of the time zone is taken."""
    codes = [_country_of(zone)] if countries is None else countries
    return any(day in _of_year(code, day.year) for code in codes)


def is_near_holiday(day: date, countries: Sequence[str] | None, zone: str) -> bool:
    """Whether it is a holiday's eve, the day after, or part of the long weekend that one makes."""
    is_year_end = (day.month, day.day) > (12, 23)
    before = 6 if is_year_end else max(day.weekday() - 3, 1)
    after = 7 - day.weekday() if day.weekday() >= 5 else 1
    return any(is_holiday(day + timedelta(n), countries, zone) for n in range(-before, after + 1))
