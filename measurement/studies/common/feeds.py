"""The health of a study's sources, and what became of their rows, for any kind of study."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from measurement.checks.source_health import Health, merge_repeats
from measurement.clock import day_number
from measurement.config.project import key_of
from measurement.config.roles import ROLES, plain_name
from measurement.privacy import suggest_from_data
from measurement.sources.columns import attribute_field
from measurement.sources.profiles import Profile
from measurement.studies.common.findings import (
    EXCLUDED_DAY,
    INCLUDED,
    Diagnostic,
    Exclusion,
)
from measurement.studies.common.logs import Logs, spared_checks
from measurement.studies.common.spec import MetricsSpec, Period
from measurement.warehouse.base import Warehouse

ROWS_FOR_A_MATCH = 100


class Feeds(Logs):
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
