"""A study's traffic in the warehouse, with its features cut into levels."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import pyarrow as pa

from measurement.clock import day_number
from measurement.sources.columns import attribute_field
from measurement.studies.common.study import Study
from measurement.studies.kpi_change.explanation import Explanation
from measurement.studies.kpi_change.levels import Survey
from measurement.studies.kpi_change.passes import Layout
from measurement.studies.kpi_change.spec import Spec
from measurement.warehouse.base import Warehouse


def among(days: list[date]) -> str:
    if not (numbers := [day_number(day) for day in days]):
        return "false"
    if numbers[-1] - numbers[0] + 1 == len(numbers):
        return f"day between {numbers[0]} and {numbers[-1]}"
    return f"day in ({', '.join(map(str, numbers))})"


@dataclass(frozen=True)
class Traffic:
    spec: Spec
    as_of: date
    warehouse: Warehouse
    # The features that are numbers.
    numeric: set[str]

    @classmethod
    def of(cls, study: Study, warehouse: Warehouse) -> Traffic:
        features = study.config.needs(study.name).attributes("traffic")
        numeric = {name for name in features if study.is_numeric("traffic", name)}
        spec = study.settings(Spec).without(study.excluded_days(), study.as_of)
        return cls(spec, study.as_of, warehouse, numeric)

    def select(self, days: list[date], more: str = "") -> str:
        fields = (attribute_field(name) for names in self.spec.groups.values() for name in names)
        return (
            f"select day, volume, value, {', '.join(fields)}{more} "
            f"from {self.warehouse.marts}.kpi_traffic where volume >= 0 and {among(days)}"
        )

    @cached_property
    def layout(self) -> Layout:
        reference, analysis = self.spec.days(self.as_of)
        rows = self.select(sorted(reference + analysis), f", {among(reference)} as is_reference")
        survey = Survey(self.warehouse, rows, len(reference))
        return Layout(
            [
                survey.feature(name, group, is_number=name in self.numeric)
                for group, names in self.spec.groups.items()
                for name in names
            ]
        )

    def explain(self) -> Explanation | None:
        def read(days: list[date], summarise: Callable[[pa.Table], Any]) -> Any:
            return self.warehouse.map_rows(self.select(days), summarise)

        return Explanation.of(self.spec, self.as_of, self.layout, read)
