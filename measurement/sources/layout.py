"""Describes the sources to dbt's staging macros."""

from datetime import date, time
from typing import Any

from measurement.clock import DAY, SECOND, day_number, utc_offsets
from measurement.config.project import Config, key_of
from measurement.config.roles import ROLES
from measurement.sources.bindings import Binding, Bindings
from measurement.warehouse.base import Warehouse

_EXACT_ROWS, _SAMPLED_ROWS, _LONGEST_STRIDE = 1_000_000, 500_000, 128


def sampling_stride(warehouse: Warehouse, binding: Binding, role: str) -> int:
    """The profile's distinct counts and quantiles come from one unit in so many."""
    ((count,),) = warehouse.execute(f"select count(*) from {binding.relation}").rows
    if count <= _EXACT_ROWS:
        return 1
    # Rows with no values need only enough to count their units.
    wanted = _SAMPLED_ROWS if ROLES[role].value else _SAMPLED_ROWS // 10
    return min(1 << (int(count) // wanted).bit_length(), _LONGEST_STRIDE)


def source_layout(warehouse: Warehouse, bindings: Bindings, as_of: date) -> dict[str, Any]:
    config = warehouse.project.config
    sources = []
    attributes: dict[str, dict[str, bool]] = {role: {} for role in ROLES}
    for name, binding in bindings.found.items():
        source = config.sources[name]
        columns = {
            field: vars(column) | {"in_micros": field in source.in_micros}
            for field, column in binding.columns.items()
        }
        for field, value in source.constants.items():
            columns[field] = {"sql": warehouse.literal(value), "storage": "text"}
        for field, column in binding.columns.items():
            if field.startswith("attribute_"):
                own = attributes[source.role]
                own[field] = own.get(field, not field.endswith("_id")) and column.is_numeric
        dawn = source.day_starts_at or time()
        zones = source.timezone or "UTC", source.timezone or config.timezone
        clock, calendar = (_offsets(config, source.role, zone, as_of) for zone in zones)
        sources.append(
            {
                "key": key_of(name),
                "role": source.role,
                "relation": binding.relation,
                "columns": columns,
                "stride": sampling_stride(warehouse, binding, source.role),
                "broadcast": ROLES[source.role].has_broadcast_days,
                "day_starts_us": (dawn.hour * 3600 + dawn.minute * 60 + dawn.second) * SECOND,
                "clock": clock,
                # A bare date is a day of the project's, unless the source has a zone of its own.
                "calendar": calendar,
            }
        )
    roles = {
        name: {
            "fields": role.fields,
            "attributes": {
                field: "number" if is_numeric else "text"
                for field, is_numeric in attributes[name].items()
            },
            "key_fields": role.keys,
            "topic": role.topic,
            "time": role.time,
            "unit": role.unit,
            "value": role.value,
            "row_id": role.row_id,
        }
        for name, role in ROLES.items()
    }
    return {
        "sources": sources,
        "roles": roles,
        "attributes": roles["units"]["attributes"],
        "properties": roles["events"]["attributes"],
        "calendar": utc_offsets(config.timezone, as_of.year + 1),
    }


def _offsets(config: Config, role: str, zone: str, as_of: date) -> list[tuple[int, int]]:
    offsets = utc_offsets(zone, as_of.year + 1)
    if not ROLES[role].has_broadcast_days:
        return offsets
    # Each clock change repeats a long expression, so those before any study are left out.
    readers = [spec for name, spec in config.studies.items() if role in config.needs(name).topics]
    first = min((spec.period(role, as_of).first for spec in readers), default=as_of)
    return offsets[: 1 + sum(since > (day_number(first) - 2) * DAY for since, _ in offsets)]
