"""Measures whether a study's sources are complete enough to be read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import pairwise

from measurement.clock import day_from_number, day_number
from measurement.config.roles import ROLES
from measurement.config.sources import Source
from measurement.errors import suggest
from measurement.sources.profiles import Profile
from measurement.studies.findings import DESIGN, Diagnostic

# A feed shows its rhythm after this many days with rows, and its silence means something only
# where this many rows were due.
_DAYS_FOR_A_RHYTHM, _ROWS_DUE = 3, 20


@dataclass(frozen=True)
class Reading:
    """How a study uses one event, and what falls if the event's rows cannot be trusted."""

    event: str
    metrics: tuple[str, ...]
    assumption: str = DESIGN
    needs_values: bool = False
    # The assumption that falls without session ids, if the study splits this event by session.
    sessions_for: str | None = None


@dataclass(frozen=True)
class Period:
    """The days that a study reads, inclusive."""

    first: date
    last: date
    as_of: date


def not_empty(name: str, source: Source, profile: Profile, metrics: tuple[str, ...]) -> Diagnostic:
    return Diagnostic(
        suite=source.role,
        check="has_rows",
        subject=name,
        source=name,
        observed=profile.rows,
        detail=f"The source {name} is empty. Check the job that delivers it.",
        metrics=metrics,
    )


def missing_keys(name: str, source: Source, profile: Profile, metrics: tuple[str, ...]) -> Diagnostic:
    keys = " or ".join(ROLES[source.role].keys)
    missing = profile.total("missing_keys")
    return Diagnostic(
        suite=source.role,
        check="missing_keys",
        subject=name,
        source=name,
        observed=missing / max(profile.rows, 1),
        limit=source.max_missing_share,
        detail=f"In the source {name}, {missing:,} of {profile.rows:,} rows have no {keys}. "
        "Repair the feed or, if that is expected, raise its `max_missing_share`.",
        metrics=metrics,
    )


def freshness(
    name: str, source: Source, profile: Profile, period: Period, metrics: tuple[str, ...]
) -> Iterator[Diagnostic]:
    """Judges the silence at the end of the period against the feed's own earlier pauses."""
    rows_by_day = profile.rows_by_day(until=day_number(period.as_of))
    if not rows_by_day:
        return
    days = sorted(rows_by_day)
    allowed = source.max_silent_days
    if allowed is None:
        if len(days) < _DAYS_FOR_A_RHYTHM:
            return
        # Only recent habits count: a stray row from years ago is not a pause.
        recent = [day for day in days if day > days[-1] - 56]
        longest_pause = max((after - before - 1 for before, after in pairwise(recent)), default=0)
        daily = sum(rows_by_day[day] for day in recent) / (recent[-1] - recent[0] + 1)
        allowed = max(2 * longest_pause, int(_ROWS_DUE / daily))
    yield Diagnostic(
        suite=source.role,
        check="fresh",
        subject=name,
        source=name,
        observed=max(day_number(period.last) - days[-1], 0),
        limit=allowed,
        detail=f"The source {name} is stale: it ends on {day_from_number(days[-1])}, and the study "
        f"reads to {period.last}. Wait for the feed, run with an earlier --as-of or, if such "
        "silence is normal, raise its `max_silent_days`.",
        metrics=metrics,
    )


def event_health(
    sources: dict[str, tuple[Source, Profile]], reading: Reading, period: Period
) -> Iterator[Diagnostic]:
    """One event's rows, in every source that has them or might have had them."""
    event, metrics = reading.event, reading.metrics
    carriers = {name: pair for name, pair in sources.items() if event in pair[1].topics}
    known = {topic for _, profile in sources.values() for topic in profile.topics}
    found = [
        not_empty(name, source, profile, metrics)
        for name, (source, profile) in sources.items()
        if source.only_topic in (None, event)
    ]
    if all(each.observed for each in found):
        found.append(
            Diagnostic(
                suite="events",
                check="event_occurs",
                subject=event,
                observed=len(carriers),
                detail=f"No source has the event {event!r}. {suggest(event, known)}",
                metrics=metrics,
            )
        )
    for name, (source, profile) in carriers.items():
        own = profile.about(event).between(day_number(period.first), day_number(period.last))
        found.append(missing_keys(name, source, own, metrics))
        found.extend(freshness(name, source, profile, period, metrics))
        gaps = partial(_gaps, name, source, own, reading)
        if reading.needs_values:
            found.append(gaps("missing_values", "value"))
        if reading.sessions_for:
            yield replace(gaps("missing_sessions", "session_id"), assumption=reading.sessions_for)
    yield from (replace(each, assumption=reading.assumption) for each in found)


def _gaps(
    name: str, source: Source, profile: Profile, reading: Reading, check: str, field: str
) -> Diagnostic:
    missing = profile.total(check)
    return Diagnostic(
        suite="events",
        check=check,
        subject=f"{reading.event} in {name}",
        source=name,
        observed=missing / max(profile.rows, 1),
        limit=source.max_missing_share,
        detail=f"In the source {name}, {missing:,} of {profile.rows:,} {reading.event!r} rows "
        f"have no {field}. Map `columns.{field}`, or repair the feed.",
        metrics=reading.metrics,
    )


def merge_repeats(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """Makes one diagnostic of those that differ only in the metrics that they concern."""
    merged: dict[Diagnostic, list[str]] = {}
    for each in diagnostics:
        merged.setdefault(replace(each, metrics=()), []).extend(each.metrics)
    return [replace(each, metrics=tuple(dict.fromkeys(names))) for each, names in merged.items()]
