"""A study's sources, the days that it reads of them, and the damage that touches those days."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

from measurement.checks.calendar import Calendar, spell
from measurement.checks.damage import AGED_OUT, LAST_DAY, OWN, Damage, profile_rules
from measurement.checks.source_health import Health
from measurement.clock import day_from_number, day_number
from measurement.config.metrics import Metric
from measurement.config.roles import ROLES
from measurement.sources.lineage import beginning, topic_key
from measurement.sources.profiles import Profile
from measurement.studies.common.findings import (
    DESIGN,
    NOTHING,
    Diagnostic,
)
from measurement.studies.common.numbers import SPEND
from measurement.studies.common.spec import Period
from measurement.studies.common.study import Study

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
class Logs:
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
