"""Measures whether an experiment's logs are fit to be read, before any statistics."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from measurement.checks.source_health import Health, merge_repeats
from measurement.errors import suggest
from measurement.sources.columns import attribute_field
from measurement.studies.experiment.census import INCLUDED, TWO_ARMS, Census
from measurement.studies.experiment.diagnostics import diagnostic, sample_ratio
from measurement.studies.experiment.marts import Surveyed
from measurement.studies.experiment.methods import COVARIATES, TRIGGER
from measurement.studies.experiment.plan import spec_of
from measurement.studies.findings import DESIGN, Diagnostic
from measurement.studies.kind import Study

_DAYS_TO_ACT, _ROWS_FOR_A_MATCH = 7, 100


def enrolment(study: Study, census: Census, logs: list[Health]) -> Iterator[Diagnostic]:
    spec, units = spec_of(study), census.units.total()
    experiment, period = spec.experiment_id or study.name, spec.period("assignments", study.as_of)
    for log in logs:
        yield log.keys(experiment, period)
        # Enrolment may simply be complete, so silence is a fault only if the owner says so.
        if log.source.max_silent_days is not None:
            yield from log.freshness(period.last, study.as_of)
    if not all(log.profile.rows for log in logs):
        return
    known = {topic for log in logs for topic in log.profile.topics}
    cause = "Check `start` and `end`."
    if known and experiment not in known:
        cause = f"No assignment has the experiment_id {experiment!r}. {suggest(experiment, known)}"
    yield diagnostic(check="units_assigned", observed=units, detail=f"It has no units. {cause}")
    if not units:
        return
    crossed = census.units[TWO_ARMS]
    yield diagnostic(
        check="units_in_two_arms",
        observed=crossed / units,
        detail=f"{crossed:,} of {units:,} units were seen in more than one arm. Check that the "
        "assignment is stable, and that `experiment_id` tells experiments apart.",
    )
    allocation = spec.allocation or dict.fromkeys(sorted({spec.control, *census.arms}), 1.0)
    if spec.allocation:
        strangers = sorted(census.arms.keys() - allocation.keys())
        detail = f"The log has arms that `allocation` lacks: {', '.join(strangers)}. Add them."
        yield diagnostic(check="undeclared_arms", observed=len(strangers), detail=detail)
    # With control alone in the log, the arm that is missing has no name.
    yield sample_ratio(
        census.arms, allocation | ({} if len(allocation) > 1 else {"treatment": 1.0})
    )


def events(
    study: Study, census: Census, logs: list[Health], used: Mapping[str, tuple[int, int]]
) -> list[Diagnostic]:
    spec, config = spec_of(study), study.config
    found = []
    for metric in spec.metrics:
        for part in config.parts(metric).values():
            if event := part.event:
                checks = [
                    *_event(study, logs, event, summed=part.aggregate == "sum"),
                    *_coverage(study, census, logs, event),
                    *_ids_match(study, census, logs, event, used),
                ]
                found += [replace(each, metrics=(metric,)) for each in checks]
    if spec.trigger:
        event = spec.trigger.event
        checks = [*_event(study, logs, event, summed=False), *_coverage(study, census, logs, event)]
        found += [replace(each, assumption=TRIGGER) for each in checks]
    return merge_repeats(found)


def _carriers(logs: list[Health], event: str) -> list[Health]:
    return [log for log in logs if event in log.profile.topics]


def _coverage(study: Study, census: Census, logs: list[Health], event: str) -> Iterator[Diagnostic]:
    """Whether the event's feeds span the study, at both ends."""
    spec, as_of = spec_of(study), study.as_of
    period = spec.period("events", as_of)
    carriers = _carriers(logs, event)
    for log in carriers:
        if log.was_succeeded(carriers, period, as_of):
            continue
        # A trigger may fire only at assignment, and any one event may tail off after it.
        if event in spec.events(study.config) or not census.enrolled:
            yield from log.freshness(period.last, as_of)
        if census.enrolled:
            yield from log.freshness(census.enrolled.last, as_of, event)
    rhythms = {log.name: rhythm for log in carriers if (rhythm := log.rhythm(as_of))}
    if census.enrolled and rhythms and len(rhythms) == len(carriers):
        log = min(carriers, key=lambda each: rhythms[each.name].first)
        rhythm, begun = rhythms[log.name], census.enrolled.first
        # A shorter delay may be the time that units take to act.
        limit = max(rhythm.silent_days, (spec.window_days or _DAYS_TO_ACT) - 1)
        detail = (
            f"The source {log.name} starts on {rhythm.first}, and assignments on {begun}. "
            "Add its earlier rows, or move the study's `start`."
        )
        yield log.diagnostic(
            "covers_start", max((rhythm.first - begun).days, 0), detail, limit=limit
        )


def _ids_match(
    study: Study,
    census: Census,
    logs: list[Health],
    event: str,
    used: Mapping[str, tuple[int, int]],
) -> Iterator[Diagnostic]:
    if not census.units[INCLUDED]:
        return
    period = spec_of(study).period("events", study.as_of)
    carriers = _carriers(logs, event)
    rows = sum(log.profile.about(event).during(period).usable for log in carriers)
    if rows >= _ROWS_FOR_A_MATCH:
        yield diagnostic(
            check="ids_match",
            subject=event,
            observed=sum(used[log.name][0] for log in carriers),
            detail=f"None of the {rows:,} {event!r} rows falls in the window of an assigned unit. "
            "Check that the sources write ids alike, and that their times are right.",
        )


def _event(study: Study, logs: list[Health], event: str, *, summed: bool) -> Iterator[Diagnostic]:
    spec = spec_of(study)
    period = spec.period("events", study.as_of)
    carriers = _carriers(logs, event)
    if all(log.profile.rows for log in logs):
        hint = suggest(event, {topic for log in logs for topic in log.profile.topics})
        yield diagnostic(
            check="event_occurs",
            subject=event,
            observed=len(carriers),
            detail=f"No source has the event {event!r}. {hint}",
        )
    for log in carriers:
        yield log.keys(event, period)
        own = log.profile.about(event).during(period)
        gaps = {"missing_values": ("value", DESIGN)} if summed else {}
        if spec.trigger and spec.trigger.scope == "session":
            gaps["missing_sessions"] = ("session_id", TRIGGER)
        for check, (field, assumption) in gaps.items():
            what, subject = f"{event!r} rows have no {field}", f"{event} in {log.name}"
            yield log.gaps(
                check, own.total(check), own.rows, what, subject=subject, assumption=assumption
            )


def attributes(
    study: Study, census: Census, logs: list[Health], surveyed: Mapping[str, Surveyed]
) -> list[Diagnostic]:
    spec, config = spec_of(study), study.config

    def holder(name: str) -> Health:
        return next(
            log for log in logs if attribute_field(name) in study.bound("units")[log.name].columns
        )

    def conflicts(name: str) -> Diagnostic:
        count = surveyed[name].conflicts
        detail = f"{count:,} units have rows that disagree on {name}. Keep one, or map `loaded_at`."
        return holder(name).diagnostic("conflicting_units", count, detail, subject=name)

    found = [log.keys(None, spec.period("units", study.as_of)) for log in logs]
    found += [replace(conflicts(name), assumption=COVARIATES) for name in spec.covariates]
    for metric in spec.metrics:
        for part in config.parts(metric).values():
            if not part.column:
                continue
            found.append(replace(conflicts(part.column), metrics=(metric,)))
            if part.missing is None:
                missing, units = surveyed[part.column].missing, census.units[INCLUDED]
                gaps = holder(part.column).gaps("missing_outcomes", missing, units, "")
                detail = (
                    f"{missing:,} of {units:,} units have no {part.column}. Check that the ids "
                    "match or, if that is expected, give the metric `missing: zero` or `exclude`."
                )
                found.append(replace(gaps, subject=part.column, detail=detail, metrics=(metric,)))
    return merge_repeats(found)
