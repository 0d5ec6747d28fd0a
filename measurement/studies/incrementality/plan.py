"""Incrementality studies as rows for the dbt models."""

from measurement.clock import day_end, day_start
from measurement.config.project import key_of
from measurement.studies.common.kind import Plan, config_table
from measurement.studies.common.study import Study
from measurement.studies.incrementality.spec import Spec
from measurement.warehouse.base import Warehouse


def spec_of(study: Study) -> Spec:
    return study.settings(Spec)


def plan(studies: list[Study], warehouse: Warehouse) -> Plan:
    settings, events = [], []
    for study in studies:
        spec, zone = spec_of(study), study.config.timezone
        period = spec.period("events", study.as_of)
        starts = day_start(period.first, zone), day_start(spec.start, zone)
        stops = day_end(min(spec.end or period.last, period.last), zone), day_end(period.last, zone)
        settings.append((study.key, *starts, *stops, spec.campaign_id or study.name))
        names = spec.all_events(study.config)
        events += [(study.key, slot, key_of(name), name) for slot, name in enumerate(names)]
    numbers = "study_key history_us start_us bids_stop_us stop_us"
    tables = {
        "config_incrementality": config_table(settings, numbers, "campaign_id"),
        "config_incrementality_events": config_table(events, "study_key slot event_key", "event"),
    }
    return Plan(tables, {})
