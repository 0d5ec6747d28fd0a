"""Measures whether a study's sources are complete enough to be read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from statistics import median
from typing import Any

from measurement.checks.calendar import Calendar
from measurement.clock import day_from_number, day_number
from measurement.config.base import days_of
from measurement.config.roles import ROLES
from measurement.config.sources import Source
from measurement.sources.profiles import Profile
from measurement.studies.common.findings import Diagnostic
from measurement.studies.common.spec import Period

# A feed shows its rhythm after this many days with rows, and its silence means something only
# where this many rows were due.
_DAYS_FOR_A_RHYTHM, _ROWS_DUE = 3, 20
# A stray row from long ago is not a pause.
_RECENT_DAYS = 56
_LONGEST_EXPLAINED = 3660


@dataclass(frozen=True)
class Rhythm:
    """A feed's first and last day with rows, and how long it may be silent."""

    first: date
    last: date
    silent_days: int


@dataclass(frozen=True)
class Health:
    name: str
    source: Source
    profile: Profile
    calendar: Calendar

    def diagnostic(self, check: str, observed: float, detail: str, **more: Any) -> Diagnostic:
        more.setdefault("subject", self.name)
        suite = self.source.role
        return Diagnostic(
            suite=suite, check=check, source=self.name, observed=observed, detail=detail, **more
        )

    def has_rows(self) -> Diagnostic:
        detail = f"The source {self.name} is empty. Check the job that delivers it."
        return self.diagnostic("has_rows", self.profile.rows, detail)

    def gaps(self, check: str, missing: int, rows: int, what: str, **more: Any) -> Diagnostic:
        detail = (
            f"In the source {self.name}, {missing:,} of {rows:,} {what}. Check its `columns` and "
            "the feed or, if that is expected, raise its `max_missing_share`."
        )
        limit = self.source.max_missing_share
        return self.diagnostic(check, missing / max(rows, 1), detail, limit=limit, **more)

    def keys(self, topic: str | None, period: Period) -> Diagnostic:
        """Rows that lack their topic or time could be any study's, so they count against all."""
        role, whole = ROLES[self.source.role], self.profile
        own = whole.about(topic) if topic in whole.topics else whole
        dated = own.during(period).without(days_of(self.source.excluded_days))
        candidates = [
            (whole.where(lambda tally: tally.topic is None), whole),
            (own.where(lambda tally: tally.day is None), own),
            (dated, dated),
        ]
        lacking, among = max(
            candidates, key=lambda pair: pair[0].total("missing_keys") / max(pair[1].rows, 1)
        )
        what = f"rows have no {' or '.join(role.keys)}"
        subject = f"{topic} in {self.name}" if own is not whole else self.name
        return self.gaps(
            "missing_keys", lacking.total("missing_keys"), among.rows, what, subject=subject
        )

    def rhythm(self, as_of: date, topic: str | None = None) -> Rhythm | None:
        """None where there are too few rows to tell silence from a fault."""
        profile = self.profile.about(topic) if topic else self.profile
        rows_by_day = profile.rows_by_day(until=day_number(as_of))
        days, allowed = sorted(rows_by_day), self.source.max_silent_days
        if len(days) < (_DAYS_FOR_A_RHYTHM if allowed is None or topic else 1):
            return None
        if allowed is None or topic:
            recent = [day for day in days if day > days[-1] - _RECENT_DAYS]
            pause = max((after - before - 1 for before, after in pairwise(recent)), default=0)
            daily = sum(rows_by_day[day] for day in recent) / (recent[-1] - recent[0] + 1)
            allowed = max(2 * pause, int(_ROWS_DUE / daily), allowed or 0)
        return Rhythm(day_from_number(days[0]), day_from_number(days[-1]), allowed)

    def freshness(self, due: date, as_of: date, topic: str | None = None) -> Iterator[Diagnostic]:
        """Judges the silence before `due` against the feed's own earlier pauses."""
        if not (rhythm := self.rhythm(as_of, topic)):
            return
        subject = f"{topic} in {self.name}" if topic else self.name
        what = (
            f"The event {topic!r} in the source {self.name}" if topic else f"The source {self.name}"
        )
        detail = (
            f"{what} is stale: it ends on {rhythm.last}, and the study needs it up to {due}. Wait "
            "for the feed, run with an earlier --as-of or, if such silence is normal, raise the "
            "source's `max_silent_days`."
        )
        silence = self._silence(day_number(rhythm.last), day_number(due) + 1, rhythm.silent_days)
        yield self.diagnostic("fresh", silence, detail, limit=rhythm.silent_days, subject=subject)

    def _silence(self, before: int, after: int, allowed: int) -> int:
        """The days between these two. Holidays and declared days are no fault."""
        days = range(before + 1, after)
        if not allowed < len(days) <= _LONGEST_EXPLAINED:
            return len(days)
        return sum(not self.calendar.explains_silence(day) for day in days)

    def longest_gap(self, rows_by_day: Counter[int], period: Period, what: str) -> Diagnostic:
        """Judges the period's longest run of days with no rows against pauses that recur."""
        first, last, days = day_number(period.first), day_number(period.last), sorted(rows_by_day)
        inside = [first - 1, *(day for day in days if first <= day <= last), last + 1]
        allowed = self.source.max_silent_days
        if allowed is None:
            pauses = sorted((b - a - 1 for a, b in pairwise(days)), reverse=True)
            daily = median(rows_by_day.values()) if days else _ROWS_DUE + 1
            allowed = int(_ROWS_DUE / daily) + (pauses[2] if len(pauses) > 2 else 0)
        gap, before, after = max((self._silence(a, b, allowed), a, b) for a, b in pairwise(inside))
        detail = (
            f"The source {self.name} has no {what} from {day_from_number(before + 1)} to "
            f"{day_from_number(after - 1)}, and the study reads {period.first} to {period.last}. "
            "Add those rows, change the study's dates, shorten its `pre_days` or `history_days` "
            "or, if such silence is normal, raise the source's `max_silent_days`."
        )
        subject = f"{what} in {self.name}"
        return self.diagnostic("covers_period", gap, detail, limit=allowed, subject=subject)

    def was_succeeded(self, others: Iterable[Health], period: Period, as_of: date) -> bool:
        """Whether it is an archive: another source takes over where it ends, or it ends too early
        to matter."""
        own = self.rhythm(as_of)
        return own is not None and any(
            other.last > own.last
            and (
                own.last < period.first
                or -1 <= (other.first - own.last).days <= 1 + own.silent_days
            )
            for other in filter(None, (each.rhythm(as_of) for each in others))
        )


def merge_repeats(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Makes one diagnostic of those that differ only in the metrics that they concern."""
    merged: dict[Diagnostic, list[str]] = {}
    for each in diagnostics:
        merged.setdefault(replace(each, metrics=()), []).extend(each.metrics)
    return [replace(each, metrics=tuple(dict.fromkeys(names))) for each, names in merged.items()]
