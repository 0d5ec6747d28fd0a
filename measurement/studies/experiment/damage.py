"""Finds which of an experiment's numbers rest on a feed's damaged days."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from measurement.checks.damage import AGED_OUT
from measurement.checks.source_health import merge_repeats
from measurement.checks.suites import judge_directly
from measurement.config.metrics import Metric
from measurement.studies.common.feeds import Feeds
from measurement.studies.common.findings import DESIGN, Diagnostic
from measurement.studies.common.logs import spared_checks
from measurement.studies.common.spec import Period
from measurement.studies.experiment.arm_profile import ArmProfile
from measurement.studies.experiment.census import Census
from measurement.studies.experiment.methods import COVARIATES, TRIGGER
from measurement.studies.experiment.plan import spec_of


def damage(feeds: Feeds, census: Census, arms: ArmProfile) -> list[Diagnostic]:
    study, spec = feeds.study, spec_of(feeds.study)
    experiment = spec.experiment_id or study.name
    is_named = bool(feeds.logs("assignments", experiment))
    found = list(
        feeds.damage("assignments", spec.enrolment(study.as_of), experiment if is_named else None)
    )
    for name in spec.metrics:
        for part in study.config.parts(name).values():
            if part.event:
                own = [
                    *_of_windows(feeds, census, arms, part),
                    *_of_history(feeds, census, arms, part),
                ]
                found += [replace(each, metrics=(name,)) for each in own]
    if spec.trigger:
        own = list(
            _of_windows(
                feeds, census, arms, Metric(event=spec.trigger.event, aggregate="any", where={})
            )
        )
        found += [_resting_on(TRIGGER, each) for each in own]
    return merge_repeats(found)


def _resting_on(assumption: str, found: Diagnostic) -> Diagnostic:
    return replace(found, assumption=assumption) if found.assumption == DESIGN else found


def _of_windows(
    feeds: Feeds, census: Census, arms: ArmProfile, part: Metric
) -> Iterator[Diagnostic]:
    spec = spec_of(feeds.study)
    whole, enrolled = spec.period("events", feeds.study.as_of), census.enrolled
    first, last = spec.start or whole.first, whole.last
    if enrolled:
        first = enrolled.first + timedelta(part.from_day)
        if days := part.to_day or spec.window_days:
            last = min(last, enrolled.last + timedelta(days))
    if census.rollout:
        last = min(last, census.rollout[0])
    period, event = Period(first, last), str(part.event)
    yield from feeds.damage("events", period, event, spared_checks(part))
    yield from arms.diagnostics(period, event, spared_checks(part))


def _of_history(
    feeds: Feeds, census: Census, arms: ArmProfile, part: Metric
) -> Iterator[Diagnostic]:
    """Only the methods with covariates read the pre-period, and a shorter one does no harm."""
    days, spared = timedelta(spec_of(feeds.study).pre_days), {*spared_checks(part), AGED_OUT}
    if not days or not (enrolled := census.enrolled):
        return
    period = Period(enrolled.first - days, enrolled.first + timedelta(part.from_day - 1))
    found = [
        *feeds.damage("events", period, part.event, spared),
        *arms.diagnostics(period, str(part.event), spared),
    ]
    failed = (each.diagnostic for each in judge_directly(found) if not each.passed)
    yield from (_resting_on(COVARIATES, each) for each in failed)
