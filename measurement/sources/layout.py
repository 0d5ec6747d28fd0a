"""Describes the sources to dbt's staging macros."""

from datetime import date
from typing import Any

from measurement.clock import utc_offsets
from measurement.config.project import key_of
from measurement.sources.bindings import Bindings
from measurement.warehouse.base import Warehouse


def source_layout(warehouse: Warehouse, bindings: Bindings, as_of: date) -> dict[str, Any]:
    config = warehouse.project.config
    sources = []
    attributes: dict[str, bool] = {}
    for name, binding in bindings.found.items():
        source = config.sources[name]
        columns = {field: vars(column) for field, column in binding.columns.items()}
        for field, value in source.constants.items():
            columns[field] = {"sql": warehouse.literal(value), "storage": "text"}
        for field, column in binding.columns.items():
            if field.startswith("attribute_"):
                attributes[field] = attributes.get(field, True) and column.is_numeric
        sources.append(
            {
                "key": key_of(name),
                "role": source.role,
                "relation": binding.relation,
                "columns": columns,
                "clock": utc_offsets(source.timezone or "UTC", as_of.year + 1),
                # A bare date is a day of the project's, unless the source has a zone of its own.
                "calendar": utc_offsets(source.timezone or config.timezone, as_of.year + 1),
            }
        )
    return {
        "sources": sources,
        "attributes": {field: "number" if is_n else "text" for field, is_n in attributes.items()},
        "calendar": utc_offsets(config.timezone, as_of.year + 1),
    }
