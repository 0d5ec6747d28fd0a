"""Measures whether an experiment's logs are fit to be read, before any statistics."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from operator import add

from measurement.checks.source_health import Health, merge_repeats
from measurement.clock import day_from_number
from measurement.config.roles import as_id, plain_name
from measurement.errors import InputError
from measurement.privacy import private, suggest_from_data
from measurement.sources.columns import attribute_field
from measurement.studies.common.feeds import ROWS_FOR_A_MATCH, Feeds
from measurement.studies.common.findings import ALL, INCLUDED, Diagnostic
from measurement.studies.common.study import Study
from measurement.studies.experiment.census import AFTER_ROLLOUT, NOT_FRESH, TWO_ARMS, Census
from measurement.studies.experiment.diagnostics import diagnostic, sample_ratio
from measurement.studies.experiment.features import Feature, column
from measurement.studies.experiment.marts import Surveyed
from measurement.studies.experiment.methods import COVARIATES, TRIGGER, segment_assumption
from measurement.studies.experiment.plan import spec_of
from measurement.studies.experiment.totals import totals_of
from measurement.warehouse.base import Warehouse

_DAYS_TO_ACT = 7


def enrolment(study: Study, census: Census, logs: list[Health]) -> Iterator[Diagnostic]:
    spec, returning = spec_of(study), census.units[NOT_FRESH]
    units = census.units.total() - returning - census.units[AFTER_ROLLOUT]
    experiment, period = spec.experiment_id or study.name, spec.enrolment(study.as_of)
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
        hint = suggest_from_data(experiment, known)
        cause = f"No assignment has the experiment_id {experiment!r}. {hint}"
        cause += " `experiment_id` defaults to the study's name." * (experiment == study.name)
    elif returning:
        cause = (
            f"All {returning:,} were first exposed before `start`. Move it back to their first "
            "exposure or, if that was another test, tell the two apart by `experiment_id`."
        )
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
        told = f"The log of {study.name} has arms that `allocation` lacks"
        detail = private(f"{told}.", f"{told}: {', '.join(strangers)}.") + " Add them."
        yield diagnostic(check="undeclared_arms", observed=len(strangers), detail=detail)
    # With control alone in the log, the arm that is missing has no name.
    yield from _ratios(
        study, census, allocation | ({} if len(allocation) > 1 else {"treatment": 1})
    )


def _ratios(study: Study, census: Census, first: dict[str, float]) -> Iterator[Diagnostic]:
    spec = spec_of(study)
    plans, counted = [first, *spec.ramp.values()], "clusters" if spec.cluster else "units"
    if spec.cluster:
        yield diagnostic(
            check="clusters_in_one_arm",
            observed=census.mixed,
            detail=f"{census.mixed:,} clusters have units in more than one arm. Check that "
            f"{spec.cluster} is what was randomised.",
        )
    has_ended = spec.end is not None and study.as_of >= spec.end
    for stage, day in enumerate([None, *spec.ramp]):
        counts = sum((own for key, own in census.draws.items() if key[0] == stage), Counter[str]())
        when = f" from {day}" if day else ""
        test = sample_ratio({when: (counts, plans[stage])}, counted=counted, is_final=has_ended)
        yield replace(test, subject=when.strip() or ALL)
    if census.enrolled and len(census.draws) > 1:
        days = {
            f" on {day_from_number(day)}": (counts, plans[stage])
            for (stage, day), counts in census.draws.items()
        }
        yield sample_ratio(days, "daily_sample_ratio", counted)


def require_properties(feeds: Feeds) -> None:
    """A source that lacks a property would pass or fail its filter with every row."""
    study = feeds.study
    for name, part in spec_of(study).parts(study.config).items():
        for log in feeds.logs("events", part.event) if part.event else ():
            columns = study.bound("events")[log.name].columns
            fields = {attribute_field(each): plain_name(each) for each in part.properties}
            fields |= {"session_id": "session_id"} if part.of == "session_id" else {}
            for field in fields.keys() - columns.keys():
                raise InputError(
                    f"The metric {name} reads {fields[field]!r}, which the source {log.name} lacks."
                )


def filtered(study: Study, warehouse: Warehouse) -> dict[str, Feature]:
    """For each metric with a filter, a flag on the units that have any event that passes it."""
    return {
        name: reduce(
            add, (column(each.name).nonzero for each in totals_of(study, part, warehouse).values())
        )
        for name, part in spec_of(study).parts(study.config).items()
        if part.where or part.of
    }


def filters(feeds: Feeds, census: Census, matches: Mapping[str, float]) -> Iterator[Diagnostic]:
    spec, config = spec_of(feeds.study), feeds.study.config
    for name, count in matches.items() if census.units[INCLUDED] >= ROWS_FOR_A_MATCH else ():
        yield diagnostic(
            check="filter_matches",
            subject=name,
            observed=round(count),
            metrics=tuple(each for each in spec.metrics if name in config.parts(each)),
            detail=f"No event of any unit counts toward {name}. Check the spelling and the case "
            "of the values in its `where`.",
        )


def events(feeds: Feeds, census: Census, used: Mapping[str, tuple[int, int]]) -> list[Diagnostic]:
    study = feeds.study
    spec, config = spec_of(study), study.config
    found = []
    for metric in spec.metrics:
        for part in config.parts(metric).values():
            if event := part.event:
                rows = sum(used[log.name][0] for log in feeds.logs("events", event))
                checks = [
                    *_event(feeds, event, summed=part.aggregate in ("sum", "quantile")),
                    *_coverage(feeds, census, event),
                    *(feeds.id_match(event, rows) if census.units[INCLUDED] else ()),
                ]
                found += [replace(each, metrics=(metric,)) for each in checks]
    if spec.trigger:
        event = spec.trigger.event
        checks = [*_event(feeds, event, summed=False), *_coverage(feeds, census, event)]
        found += [replace(each, assumption=TRIGGER) for each in checks]
    return merge_repeats(found)


def _coverage(feeds: Feeds, census: Census, event: str) -> Iterator[Diagnostic]:
    """Whether the event's feeds span the study, at both ends."""
    study = feeds.study
    spec, as_of = spec_of(study), study.as_of
    period = spec.period("events", as_of)
    carriers = feeds.logs("events", event)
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


def _event(feeds: Feeds, event: str, *, summed: bool) -> Iterator[Diagnostic]:
    spec = spec_of(feeds.study)
    yield from feeds.event(event, summed=summed)
    if spec.trigger and spec.trigger.scope == "session":
        for log in feeds.logs("events", event):
            own = feeds.read(log, spec.period("events", feeds.study.as_of), event)
            what, subject = f"{event!r} rows have no session_id", f"{event} in {log.name}"
            missing = own.total("missing_sessions")
            yield log.gaps(
                "missing_sessions", missing, own.rows, what, subject=subject, assumption=TRIGGER
            )


def attributes(feeds: Feeds, census: Census, surveyed: Mapping[str, Surveyed]) -> list[Diagnostic]:
    study = feeds.study
    spec, config = spec_of(study), study.config

    def conflicts(name: str) -> Diagnostic:
        return feeds.conflicts(name, surveyed[name].conflicts)

    found = feeds.keys("units")
    found += [replace(conflicts(name), assumption=COVARIATES) for name in spec.covariates]
    found += [replace(conflicts(n), assumption=segment_assumption(n)) for n in spec.segments]
    if spec.cluster:
        name, units = as_id(spec.cluster), census.units[INCLUDED]
        what = f"of the study's units have no {spec.cluster}"
        gaps = feeds.holder(name).gaps("missing_keys", surveyed[name].missing, units, what)
        found += [conflicts(name), replace(gaps, subject=spec.cluster)]
    for metric in spec.metrics:
        for part in config.parts(metric).values():
            if not part.column:
                continue
            found.append(replace(conflicts(part.column), metrics=(metric,)))
            if part.missing is None:
                missing, units = surveyed[part.column].missing, census.units[INCLUDED]
                gaps = feeds.holder(part.column).gaps("missing_outcomes", missing, units, "")
                detail = (
                    f"{missing:,} of {units:,} units have no {part.column}. Check that the ids "
                    "match or, if that is expected, give the metric `missing: zero` or `exclude`."
                )
                found.append(replace(gaps, subject=part.column, detail=detail, metrics=(metric,)))
    return merge_repeats(found)
