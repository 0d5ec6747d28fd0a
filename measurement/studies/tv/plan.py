"""TV studies as rows for the dbt models."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa

from measurement.clock import DAY, HOUR, SECOND, day_end, day_start
from measurement.config.project import key_of
from measurement.sources.columns import attribute_field
from measurement.studies.common.kind import Plan, config_table
from measurement.studies.common.study import Study
from measurement.studies.tv.spec import Spec
from measurement.warehouse.base import Warehouse

# By the hour at which each begins.
DAYPARTS = {
    2: "overnight",
    6: "early morning",
    10: "daytime",
    16: "early fringe",
    20: "prime",
    23: "late fringe",
}
# The last day's broadcast runs through its night.
_LAST_NIGHT = 6 * HOUR


def spec_of(study: Study) -> Spec:
    return study.settings(Spec)


def plan(studies: list[Study], warehouse: Warehouse) -> Plan:
    rows = [_settings(study) for study in studies]
    specs = {study.key: spec_of(study) for study in studies}
    numbers = """study_key read_from_us history_us placebo_us start_us flight_stop_us stop_us cap_us
    playback_us min_overlap_us panel_key"""
    networks = [(key, *pair) for key, spec in specs.items() for pair in spec.networks.items()]
    feeds = [
        (key, round(hours * HOUR), feed)
        for key, spec in specs.items()
        for feed, hours in spec.feed_delay_hours.items()
    ]
    events = [
        (study.key, key_of(event), event)
        for study in studies
        for event in spec_of(study).events(study.config)
    ]
    hours = [hour for study, row in zip(studies, rows, strict=True) for hour in _hours(study, row)]
    tables: dict[str, pa.Table] = {
        "config_tv": config_table(rows, numbers, "campaign_id feed_field"),
        "config_tv_hours": config_table(
            hours, "study_key hour slot history_hours all_hours", "daypart"
        ),
        "config_tv_networks": config_table(networks, "study_key", "logged viewed"),
        "config_tv_feeds": config_table(feeds, "study_key delay_us", "feed"),
        "config_tv_events": config_table(events, "study_key event_key", "event"),
    }
    # A source that could not be read has no columns in the marts.
    units = {name: each for study in studies for name, each in study.bound("units").items()}
    fields = {field for each in units.values() for field in each.columns}
    layout = {
        "panels": sorted({row["panel_key"] for row in rows} & set(map(key_of, units))),
        "feed_fields": sorted({row["feed_field"] for row in rows} & fields),
    }
    return Plan(tables, layout)


def _settings(study: Study) -> dict[str, Any]:
    spec, zone = spec_of(study), study.config.timezone
    read = spec.period("tv_viewing", study.as_of)
    stop = day_end(read.last, zone)
    return {
        "study_key": study.key,
        "campaign_id": spec.campaign_id or study.name,
        "read_from_us": day_start(read.first, zone),
        "history_us": day_start(spec.history_start, zone),
        "placebo_us": day_start(spec.placebo_start, zone),
        "start_us": day_start(spec.start, zone),
        "flight_stop_us": min(day_end(spec.end, zone) + _LAST_NIGHT, stop),
        "stop_us": stop,
        "cap_us": round(spec.max_session_hours * HOUR),
        "playback_us": round(spec.playback_days * DAY),
        "min_overlap_us": round(spec.min_overlap_seconds * SECOND),
        "panel_key": spec.panel and key_of(spec.panel),
        "feed_field": spec.feed_column and attribute_field(spec.feed_column),
    }


def _hours(study: Study, row: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    """Slots are hours of the local week, so a clock change adds or removes one of their hours."""
    zone, first = ZoneInfo(study.config.timezone), row["history_us"]
    instants = range(first, row["flight_stop_us"], HOUR)
    clocks = [datetime.fromtimestamp(instant // SECOND, zone) for instant in instants]
    slots = [clock.weekday() * 24 + clock.hour for clock in clocks]
    history = (row["start_us"] - first) // HOUR
    before, ever = Counter(slots[:history]), Counter(slots)
    for hour, slot in enumerate(slots, -history):
        begun = [begins for begins in DAYPARTS if begins <= slot % 24] or [max(DAYPARTS)]
        yield study.key, hour, slot, before[slot], ever[slot], DAYPARTS[begun[-1]]
