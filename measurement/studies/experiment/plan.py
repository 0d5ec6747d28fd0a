"""Experiments as rows for the dbt models, and the totals that the marts must hold for them."""

from typing import Any

import pyarrow as pa

from measurement.clock import DAWN, DAY, DUSK, day_end, day_number, day_start
from measurement.config.project import key_of
from measurement.studies.common.kind import Plan
from measurement.studies.common.study import Study
from measurement.studies.experiment.spec import Spec
from measurement.studies.experiment.totals import Total, totals_of
from measurement.warehouse.base import Warehouse

# The days before the start that show what is usual for each arm.
PROFILED_BEFORE = 14
_NUMBERS = """study_key enrolment measurement first_day last_day start_us stop_us closed_by_us
read_from_us read_until_us profile_from_us window_us pre_us kept_pre_us trigger_key""".split()
_EXPERIMENTS = [
    *((name, pa.int64()) for name in _NUMBERS),
    *((name, pa.string()) for name in ("study", "experiment_id", "trigger_scope")),
    ("trigger_is_metric", pa.bool_()),
]
_EVENTS = [
    *((name, pa.int64()) for name in ("study_key", "event_key")),
    ("event", pa.string()),
    *((name, pa.bool_()) for name in ("is_metric", "is_trigger", "is_kept")),
]


def spec_of(study: Study) -> Spec:
    return study.settings(Spec)


def _all_totals(study: Study, warehouse: Warehouse) -> list[Total]:
    parts = (part for part in spec_of(study).parts(study.config).values() if part.event)
    return sorted({total for part in parts for total in totals_of(study, part, warehouse).values()})


def closed_by(study: Study) -> int:
    """The last assignment whose window has closed."""
    window = spec_of(study).window_days
    return day_end(study.as_of, study.config.timezone) - window * DAY if window else DUSK


def plan(studies: list[Study], warehouse: Warehouse) -> Plan:
    events = {study.name: spec_of(study).events(study.config) for study in studies}
    slots = max([1, *map(len, events.values())])
    totals = {study.name: _all_totals(study, warehouse) for study in studies}
    schema = pa.schema([*_EXPERIMENTS, *((f"event_{slot}", pa.int64()) for slot in range(slots))])
    experiments = [_experiment_row(s, events[s.name], totals[s.name]) for s in studies]
    uses = [row for study in studies for row in _event_rows(study, events[study.name])]
    return Plan(
        {
            "config_experiments": pa.Table.from_pylist(experiments, schema),
            "config_experiment_events": pa.Table.from_pylist(uses, pa.schema(_EVENTS)),
        },
        {
            "slots": slots,
            "totals": [vars(total) for total in sorted(set().union(*totals.values()))],
            "keeps_events": any(row["is_kept"] for row in uses),
            "scopes": sorted({row["trigger_scope"] for row in experiments} - {None}),
        },
    )


def _experiment_row(study: Study, events: list[str], totals: list[Total]) -> dict[str, Any]:
    spec, zone = spec_of(study), study.config.timezone
    period, trigger = spec.period("assignments", study.as_of), spec.trigger
    experiment_id = spec.experiment_id or study.name
    # A plan enrols units at their first event in its dates, whatever they did before.
    is_plan = any("arm" in each.constants for each in study.config.sources.values())
    enrolment = [study.name, experiment_id, spec.start, spec.end, spec.window_days, zone, is_plan]
    enrolment += study.excluded_days("assignments")
    start_us = day_start(spec.start, zone) if spec.start else DAWN
    kept = spec.kept_events(study.config)
    measurement = [
        spec.pre_days,
        trigger,
        events,
        totals,
        sorted(kept.items()),
        study.excluded_days(),
    ]
    return {
        "study_key": study.key,
        "study": study.name,
        "experiment_id": experiment_id,
        # Hashes of the settings that shape the exposures, and the triggers and conversions.
        "enrolment": key_of(repr(enrolment)),
        "measurement": key_of(repr(enrolment + measurement)),
        "first_day": day_number(period.first),
        "last_day": day_number(period.last),
        "start_us": start_us,
        "stop_us": day_end(spec.enrolment(study.as_of).last, zone),
        "read_from_us": start_us if is_plan else DAWN,
        "read_until_us": day_end(
            spec.enrolment(study.as_of).last if is_plan else period.last, zone
        ),
        "profile_from_us": start_us - max(spec.pre_days, PROFILED_BEFORE) * DAY,
        "closed_by_us": closed_by(study),
        "window_us": spec.window_days and spec.window_days * DAY,
        "pre_us": spec.pre_days * DAY,
        "kept_pre_us": spec.pre_days * DAY * any(kept.values()) if kept else None,
        "trigger_key": trigger and key_of(trigger.event),
        "trigger_scope": trigger and trigger.scope,
        "trigger_is_metric": bool(trigger and trigger.event in events),
        **{f"event_{slot}": key_of(event) for slot, event in enumerate(events)},
    }


def _event_rows(study: Study, events: list[str]) -> list[dict[str, Any]]:
    trigger, kept = spec_of(study).trigger, spec_of(study).kept_events(study.config)
    triggers = [trigger.event] if trigger else []
    return [
        {
            "study_key": study.key,
            "event_key": key_of(event),
            "event": event,
            "is_metric": event in events,
            "is_trigger": event in triggers,
            "is_kept": event in kept,
        }
        for event in dict.fromkeys(events + triggers)
    ]
