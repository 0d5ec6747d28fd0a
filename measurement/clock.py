"""Days and instants as integers.

The marts hold instants as microseconds since 1970 in UTC, and days as days since 1970 in the
project's time zone, so that no result depends on an engine's or a connection's clock.
"""

from bisect import bisect_left
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
# Stand-ins for "no bound" that leave room for arithmetic in 64 bits.
DAWN, DUSK = -(2**61), 2**61

_EPOCH = date(1970, 1, 1)
_FIRST_YEAR_OF_CLOCK_CHANGES = 2000


def day_number(day: date) -> int:
    return (day - _EPOCH).days


def day_from_number(number: int) -> date:
    return _EPOCH + timedelta(days=number)


def day_start(day: date, zone: str) -> int:
    return int(datetime.combine(day, time(), ZoneInfo(zone)).timestamp()) * SECOND


def day_end(day: date, zone: str) -> int:
    """The first instant after the day."""
    return day_start(day + timedelta(days=1), zone)


def last_whole_day(moment: datetime, zone: str) -> date:
    return moment.astimezone(ZoneInfo(zone)).date() - timedelta(days=1)


@cache
def utc_offsets(zone: str, until_year: int) -> list[tuple[int, int]]:
    """Each UTC offset of the zone with the instant it began, newest first; the last never began."""
    rules = ZoneInfo(zone)

    def offset(second: int) -> int:
        gap = datetime.fromtimestamp(second, rules).utcoffset() or timedelta()
        return int(gap.total_seconds()) * SECOND

    first, last = (
        int(datetime(year, 1, 1, tzinfo=UTC).timestamp())
        for year in (_FIRST_YEAR_OF_CLOCK_CHANGES, until_year + 1)
    )
    spans = [(DAWN, offset(first))]
    for midnight in range(first, last, 86_400):
        if (after := offset(midnight + 86_400)) != spans[-1][1]:
            seconds = range(midnight, midnight + 86_401)
            change = seconds[bisect_left(seconds, True, key=lambda s: offset(s) == after)]
            spans.append((change * SECOND, after))
    return spans[::-1]
