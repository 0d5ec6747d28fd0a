"""The health of a study's sources, and what became of their rows, for any kind of study."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

from measurement.checks.calendar import Calendar, spell
from measurement.checks.damage import AGED_OUT, LAST_DAY, OWN, Damage, profile_rules
from measurement.checks.source_health import Health, merge_repeats
from measurement.clock import day_from_number, day_number
from measurement.config.metrics import Metric
from measurement.config.project import key_of
from measurement.config.roles import ROLES, plain_name
from measurement.privacy import suggest_from_data
from measurement.sources.columns import attribute_field
from measurement.sources.lineage import beginning, topic_key
from measurement.sources.profiles import Profile
from measurement.studies.common.findings import (
    DESIGN,
    EXCLUDED_DAY,
    INCLUDED,
    NOTHING,
    Diagnostic,
    Exclusion,
)
from measurement.studies.common.numbers import SPEND
from measurement.studies.common.spec import MetricsSpec, Period
from measurement.studies.common.study import Study
from measurement.warehouse.base import Warehouse

ROWS_FOR_A_MATCH = 100
OF_VALUES = ("same_unit", "values_present", "no_absurd_value")
_RUNS_SHOWN = 5


def not_on(day: str, days: Iterable[date]) -> str:
    """SQL that is true where a day's number is none of these."""
    listed = ", ".join(str(day_number(each)) for each in days)
    return f"{day} not in ({listed})" if listed else "true"


def spared_checks(metric: Metric) -> set[str]:
    """The checks of an event's profile whose failure cannot move this metric."""
    reads_values = metric.aggregate in ("sum", "quantile") or "value" in (*metric.where, metric.of)
    spared = set() if reads_values else set(OF_VALUES)
    if metric.aggregate != "sum" or metric.cap or metric.winsorise or metric.quantile:
        spared.add("no_absurd_value")
    return spared | ({"loaded_once"} if metric.aggregate in ("any", "distinct") else set())


@dataclass(frozen=True)
class Feeds:
    study: Study
    # Of just the sources that hold the study's rows.
    profiles: Mapping[str, Profile]
    found: Sequence[Damage] = ()
    # By role and topic, the first day on which an earlier run saw its rows begin.
    beginnings: Mapping[str, int] = field(default_factory=dict)
    # For a study that reads only some days of its period.
    only_days: Collection[date] | None = None

    def logs(self, role: str, topic: str | None = None) -> list[Health]:
        sources = self.study.config.sources
        return [
            Health(name, sources[name], profile, Calendar.of(self.study.config, name))
            for name, profile in self.profiles.items()
            if sources[name].role == role and (topic is None or topic in profile.topics)
        ]

    @cached_property
    def excluded(self) -> list[date]:
        return self.study.excluded_days()

    def read(self, log: Health, period: Period, *topics: str) -> Profile:
        """The rows of a period that the study does not leave out."""
        own = log.profile.about(*topics) if topics else log.profile
        return own.during(period).without(self.excluded)

    def touches(self, role: str, days: Iterable[int] | None, period: Period) -> bool:
        if days is None:
            return True
        gone = self.study.excluded_days(role) if role == "assignments" else self.excluded
        dates = (d for d in map(day_from_number, days) if d in (self.only_days or [d]))
        return any(period.first <= day <= period.last and day not in gone for day in dates)

    def damage(
        self, role: str, period: Period, topic: str | None = None, spared: Collection[str] = ()
    ) -> Iterator[Diagnostic]:
        """What the daily profile shows on these days, but for checks that cannot touch the
        numbers."""
        checks = [rule.check for rule in profile_rules(role) if rule.check != LAST_DAY]
        for log in self.logs(role, topic):
            subject = f"{topic} in {log.name}" if topic else log.name
            for check in [*checks, *[OWN] * bool(log.source.expectations)]:
                found = [
                    each
                    for each in self.found
                    if (each.source, each.check) == (log.name, check)
                    and each.topic in (None, topic)
                    and self.touches(role, each.days, period)
                ]
                if check not in spared and not found:
                    yield log.diagnostic(check, float(check != OWN), "", subject=subject)
                if rest := [day for each in found[_RUNS_SHOWN:] for day in each.days or ()]:
                    more = f"The source {log.name} fails the same check on {spell(rest, 20)}."
                    found[_RUNS_SHOWN:] = [replace(found[-1], detail=more)]
                for each in found if check not in spared else ():
                    assumption = DESIGN if each.withholds else NOTHING
                    yield log.diagnostic(
                        check, each.observed, each.detail, subject=subject, assumption=assumption
                    )
            if role == "events" and self.excluded and period.first <= period.last:
                days = (period.last - period.first).days + 1
                gone = sum(period.first <= day <= period.last for day in self.excluded)
                detail = (
                    f"`excluded_days` leaves out every day from {period.first} to {period.last}."
                )
                yield log.diagnostic("covers_period", gone, detail, limit=days - 1, subject=subject)
        if AGED_OUT not in spared:
            yield from self.aged_out(role, period, topic)

    def spend_damage(self, role: str, period: Period, topic: str) -> Iterator[Diagnostic]:
        """For a log whose values are costs, on which only the returns rest."""
        for each in self.damage(role, period, topic):
            yield replace(each, assumption=SPEND) if each.check in OF_VALUES else each

    def aged_out(self, role: str, period: Period, topic: str | None = None) -> Iterator[Diagnostic]:
        logs, then = self.logs(role, topic), self.beginnings.get(topic_key(role, topic))
        owns = [log.profile.about(topic) if topic else log.profile for log in logs]
        if then is None or (now := beginning(owns)) is None:
            return
        days = range(max(then, day_number(period.first)), min(now, day_number(period.last) + 1))
        gone = logs[0].calendar.undeclared(days, is_open=False)
        gone = [day for day in gone if self.touches(role, [day], period)]
        detail = gone and (
            f"The source {logs[0].name} no longer has the rows of {spell(gone)}, which an earlier "
            "run read. Restore them or, to do without them, list those days under the source's "
            "`excluded_days`."
        )
        subject = f"{topic} in {logs[0].name}" if topic else logs[0].name
        yield logs[0].diagnostic(AGED_OUT, len(gone), detail or "", subject=subject)

    def undated_damage(self) -> Iterator[Diagnostic]:
        for role in (name for name, role in ROLES.items() if not role.time):
            yield from self.damage(role, Period(date.min, date.max))

    def last_days(self, partial: Sequence[Damage]) -> Iterator[Diagnostic]:
        for role in ROLES:
            is_judged = any(rule.check == LAST_DAY for rule in profile_rules(role))
            for log in self.logs(role) if is_judged else ():
                own = [each for each in partial if each.source == log.name]
                observed, detail = (own[0].observed, own[0].detail) if own else (1, "")
                yield log.diagnostic(LAST_DAY, observed, detail, assumption=NOTHING)

    def doubts(self) -> Iterator[str]:
        if self.excluded:
            days = spell(map(day_number, self.excluded))
            yield f"Outcomes and any spend on {days} are left out, so this covers the other days."
        if enrolment := self.study.excluded_days("assignments"):
            yield f"Assignments on {spell(map(day_number, enrolment))} are left out in every arm."

    def have_rows(self) -> list[Diagnostic]:
        return [log.has_rows() for role in ROLES for log in self.logs(role)]

    def topic_occurs(self, check: str, role: str, topic: str) -> Iterator[Diagnostic]:
        """A check of the kind's suite. An empty source already says why nothing is found."""
        if all(log.profile.rows for log in self.logs(role)):
            hint = suggest_from_data(
                topic, {name for log in self.logs(role) for name in log.profile.topics}
            )
            yield Diagnostic(
                suite=self.study.config.studies[self.study.name].kind,
                check=check,
                subject=topic,
                observed=len(self.logs(role, topic)),
                detail=f"No source has the {ROLES[role].topic} {topic!r}. {hint}",
            )

    def keys(self, role: str, topic: str | None = None) -> list[Diagnostic]:
        period = self.study.config.studies[self.study.name].period(role, self.study.as_of)
        return [log.keys(topic, period) for log in self.logs(role, topic)]

    def cover(self, role: str, period: Period, topic: str | None = None) -> Iterator[Diagnostic]:
        """Whether the role's sources have rows throughout, and none of them has stopped."""
        logs, as_of = [log for log in self.logs(role, topic) if log.profile.rows], self.study.as_of
        if not logs or period.first > period.last:
            return
        for log in logs:
            if not log.was_succeeded(logs, period, as_of):
                yield from log.freshness(period.last, as_of)
        own = [log.profile.about(topic) if topic else log.profile for log in logs]
        days: Counter[int] = sum((each.rows_by_day(day_number(as_of)) for each in own), Counter())
        largest = max(logs, key=lambda log: log.profile.rows)
        yield largest.longest_gap(days, period, f"{topic!r} rows" if topic else "rows")

    def event(self, event: str, *, summed: bool) -> Iterator[Diagnostic]:
        period = self.study.config.studies[self.study.name].period("events", self.study.as_of)
        yield from self.topic_occurs("event_occurs", "events", event)
        yield from self.keys("events", event)
        for log in self.logs("events", event):
            own, subject = self.read(log, period, event), f"{event} in {log.name}"
            if summed:
                what, missing = f"{event!r} rows have no value", own.total("missing_values")
                yield log.gaps("missing_values", missing, own.rows, what, subject=subject)
            if lost := own.total("superseded"):
                detail = (
                    f"In the source {log.name}, {lost:,} of {own.rows:,} {event!r} rows would give "
                    "way to a different row with the same event_id. If each is an event of its "
                    "own, map `event_id` to a column that tells them apart, or drop that column."
                )
                yield log.diagnostic("ids_name_events", lost / own.rows, detail, subject=subject)

    def metrics(
        self, spec: MetricsSpec, period: Period, read: Period | None = None
    ) -> list[Diagnostic]:
        """The checks of each event metric's rows, which must cover the period. `read` is for a
        study that rests on more days than those."""
        return merge_repeats(
            replace(each, metrics=(name,))
            for name, metric in spec.parts(self.study.config).items()
            for each in (
                *self.event(str(metric.event), summed=metric.aggregate == "sum"),
                *self.cover("events", period, metric.event),
                *self.damage("events", read or period, metric.event, spared_checks(metric)),
            )
        )

    def id_match(self, event: str, used: int) -> Iterator[Diagnostic]:
        """`used` counts the event's rows that the study found among its own units'."""
        spec = self.study.config.studies[self.study.name]
        period, logs = spec.period("events", self.study.as_of), self.logs("events", event)
        rows = sum(self.read(log, period, event).usable for log in logs)
        if rows >= ROWS_FOR_A_MATCH:
            yield Diagnostic(
                suite=spec.kind,
                check="ids_match",
                subject=event,
                observed=used,
                detail=f"None of the {rows:,} {event!r} rows falls in the window of a unit of the "
                "study. Check that the sources write ids alike, and that their times are right.",
            )

    def ids_match(self, spec: MetricsSpec, used: Mapping[int, int]) -> list[Diagnostic]:
        """`id_match` for each metric. `used` is by the event's key."""
        return merge_repeats(
            replace(each, metrics=(name,))
            for name, metric in spec.parts(self.study.config).items()
            for each in self.id_match(
                str(metric.event), int(used.get(key_of(str(metric.event)), 0))
            )
        )

    def holder(self, attribute: str) -> Health:
        own, bound = attribute_field(attribute), self.study.bound("units")
        return next(log for log in self.logs("units") if own in bound[log.name].columns)

    def conflicts(self, attribute: str, count: int) -> Diagnostic:
        log, attribute = self.holder(attribute), plain_name(attribute)
        detail = (
            f"{count:,} units have rows that disagree on {attribute}. Keep one, or map `loaded_at`."
        )
        return log.diagnostic("conflicting_units", count, detail, subject=attribute)

    def attributes(self, warehouse: Warehouse, units: str) -> Iterator[Diagnostic]:
        """`units` selects the study's unit ids."""
        yield from self.keys("units")
        for name in sorted(self.study.config.needs(self.study.name).attributes()):
            ((count,),) = warehouse.execute(
                f"select count(*) from {warehouse.marts}.unit_attributes "
                f"where {attribute_field(name)}_conflicts and unit_id in ({units})"
            ).rows
            yield self.conflicts(name, count)

    def unit_exclusions(self, warehouse: Warehouse, units: str) -> list[Exclusion]:
        found = []
        for log in self.logs("units"):
            column = f"rows_{key_of(log.name)}"
            ((rows, included),) = warehouse.execute(
                f"select coalesce(sum({column}), 0), count(*) "
                f"from {warehouse.marts}.unit_attributes "
                f"where {column} > 0 and unit_id in ({units})"
            ).rows
            fates = {INCLUDED: included, "repeated": int(rows) - included}
            found += self.exclusions(log.name, fates, "not_analysed")
        return found

    def exclusions(self, name: str, fates: Mapping[str, int], rest: str) -> list[Exclusion]:
        """`fates` counts rows of the study's own topics and days, and the others are `rest`."""
        config, study, profile = self.study.config, self.study, self.profiles[name]
        role = config.sources[name].role

        def distinct(part: Profile) -> int:
            return part.usable - part.total("repeats")

        topic = ROLES[role].topic
        # A source with no column for the topic serves every study.
        own = profile.about(*config.needs(study.name).topics[role]) if profile.topics else profile
        period = config.studies[study.name].period(role, study.as_of)
        dated = own.during(period) if ROLES[role].time else own
        counts = Counter({"missing_key": profile.total("missing_keys"), INCLUDED: 0})
        superseded = profile.total("superseded")
        counts.update(repeated=profile.total("repeats") - superseded, superseded=superseded)
        counts[f"other_{str(topic).removesuffix('_id')}"] = distinct(profile) - distinct(own)
        counts["outside_dates"] = distinct(own) - distinct(dated)
        kept = dated.without(self.excluded if role != "tv_viewing" else ())
        counts[EXCLUDED_DAY], dated = distinct(dated) - distinct(kept), kept
        counts.update(fates)
        counts[rest] += distinct(dated) - sum(fates.values())
        return [Exclusion(name, k, int(n)) for k, n in counts.items() if n or k == INCLUDED]
