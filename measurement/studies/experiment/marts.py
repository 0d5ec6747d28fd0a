"""An experiment's units and metrics, as the marts hold them."""

from dataclasses import dataclass, replace
from functools import cached_property

from measurement.clock import day_number
from measurement.config.base import days_of
from measurement.config.metrics import Metric
from measurement.config.roles import as_id, plain_name
from measurement.sources.columns import attribute_field
from measurement.studies.common.study import Study
from measurement.studies.experiment.attributes import Attribute
from measurement.studies.experiment.design import Part, Split
from measurement.studies.experiment.features import Feature, code, column, constant, filled
from measurement.studies.experiment.plan import spec_of
from measurement.studies.experiment.recipes import Reading, Readings, Recipe
from measurement.studies.experiment.totals import matching, totals_of
from measurement.studies.experiment.units import ARM, MOST_LABELS, STAGE, TRIGGERED
from measurement.studies.experiment.warehouse_units import WarehouseUnits
from measurement.warehouse.base import Warehouse

EVENT_VALUE, EVENT_PHASE = "event_value", "event_phase"


@dataclass(frozen=True)
class Surveyed:
    attribute: Attribute
    missing: int
    conflicts: int


def stage_sql(study: Study, day: str) -> str:
    """The stage of the ramp that a day of assignment falls in."""
    tests = (f"case when {day} >= {day_number(d)} then 1 else 0 end" for d in spec_of(study).ramp)
    return " + ".join(["0", *tests])


def cluster_sql(study: Study) -> str:
    """A unit with no cluster is one of its own."""
    field = attribute_field(as_id(str(spec_of(study).cluster)))
    return f"coalesce('c' || {field}, 'u' || unit_id)"


@dataclass(frozen=True)
class Marts:
    study: Study
    warehouse: Warehouse
    arms: list[str]

    @cached_property
    def units(self) -> WarehouseUnits:
        spec, cluster, day = spec_of(self.study), "", "cohort_day"
        if spec.cluster:
            cluster = f", {cluster_sql(self.study)} as cluster_id"
        if spec.cluster and spec.ramp:
            day = f"min(cohort_day) over (partition by {cluster_sql(self.study)})"
        select = (
            f"select *{cluster}, {stage_sql(self.study, day)} as {STAGE} "
            f"from {self.warehouse.marts}.experiment_units where study_key = {self.study.key}"
        )
        units = WarehouseUnits(self.warehouse, select, spec.cluster and "cluster_id")
        return units.with_keys({ARM: code("arm", self.arms)})

    def events(self, units: WarehouseUnits) -> dict[str, WarehouseUnits]:
        """For each quantile of events: its events, and a row with a phase of -1 for each unit."""
        found = {}
        for name in spec_of(self.study).metrics:
            if (metric := self.study.config.metrics[name]).aggregate == "quantile":
                own = f"{self.warehouse.marts}.{{}} where study_key = {self.study.key}"
                select = f"""select units.*, {EVENT_VALUE}, {EVENT_PHASE} from {units.rows}
                    inner join (
                        select unit_id, value as {EVENT_VALUE}, phase as {EVENT_PHASE}
                        from {own.format("unit_events")} and value is not null
                            and {matching(self.study, metric, self.warehouse)}
                        union all select unit_id, 0, -1 from {own.format("exposures")}
                    ) as events on events.unit_id = units.unit_id"""
                found[name] = replace(units, select=select, cluster=units.cluster or "unit_id")
        return found

    @cached_property
    def attributes(self) -> dict[str, Surveyed]:
        names = self.study.config.needs(self.study.name).attributes()
        if not (fields := {name: attribute_field(name) for name in sorted(names)}):
            return {}
        counts = ", ".join(
            f"count(*) - count({field}), count(case when {field}_conflicts then 1 end)"
            for field in fields.values()
        )
        (row,) = self.warehouse.execute(f"select {counts} from {self.units.rows}").rows
        found = {}
        for (name, field), gaps, conflicts in zip(fields.items(), row[::2], row[1::2], strict=True):
            attribute = Attribute(plain_name(name), field, gaps > 0)
            if name == attribute.name and not self.study.is_numeric("units", name):
                attribute = attribute.with_categories(self.units.tally(field, MOST_LABELS))
            found[name] = Surveyed(attribute, gaps, conflicts)
        return found

    def recipe(self, metric: str) -> Recipe:
        spec, config = spec_of(self.study), self.study.config
        definitions = config.parts(metric)
        names = config.metrics[metric].ratio or (metric,)
        parts = [self._part(name, definitions[name]) for name in names]
        notes = [
            f"{self.attributes[source].missing:,} units with no {source} are left out."
            for part in parts
            if part.known and (source := definitions[part.name].column)
        ]
        triggered = column(TRIGGERED) if spec.trigger else None
        if spec.trigger and definitions[names[0]].event == spec.trigger.event:
            notes.append("Trigger methods do not apply, since this metric counts the trigger.")
            triggered = None
        elif spec.trigger and self._lacks_triggers:
            notes.append(
                "Trigger methods do not apply, since the trigger's source leaves days out."
            )
            triggered = None
        elif spec.trigger and not all(part.split for part in parts):
            notes.append("Trigger methods do not apply, since a column has no times or sessions.")
        return Recipe(
            metric,
            config.metrics[metric],
            parts,
            [self.attributes[name].attribute for name in spec.covariates],
            triggered,
            tuple(notes),
            definitions,
            self._readings() if config.metrics[metric].aggregate == "quantile" else None,
        )

    @cached_property
    def _lacks_triggers(self) -> bool:
        """A unit whose trigger was lost would carry its effect into the untriggered complement."""
        spec, sources = spec_of(self.study), self.study.config.sources
        days = {day for day in self.study.excluded_days() if day >= (spec.start or day)}
        event = spec.trigger.event if spec.trigger else ""
        return any(
            days & days_of(sources[name].excluded_days)
            for name, each in self.study.bound("events").items()
            if each.topics is None or event in each.topics
        )

    def _readings(self) -> Readings:
        spec, value = spec_of(self.study), filled(EVENT_VALUE)
        is_unit, before, inside, outside = (
            (column(EVENT_PHASE) + constant(-phase)).zero for phase in range(-1, 3)
        )
        after = inside + outside
        if spec.trigger and spec.trigger.scope == "unit":
            inside, outside = after * column(TRIGGERED), after * column(TRIGGERED).zero
        earlier = Reading(value, before) if spec.pre_days else None
        sides = Reading(value, inside), Reading(value, outside)
        return Readings(Reading(value, after), earlier, *sides, is_unit)

    def _part(self, name: str, metric: Metric) -> Part:
        if metric.column:
            attribute = self.attributes[metric.column].attribute
            part = attribute.part(name, missing_is_zero=metric.missing == "zero")
        else:
            part = self._event_part(name, metric)
        trigger = spec_of(self.study).trigger
        by_unit = trigger and trigger.scope == "unit"
        return part.split_by_unit(column(TRIGGERED)) if by_unit else part

    def _event_part(self, name: str, metric: Metric) -> Part:
        def finished(total: Feature) -> Feature:
            return total.nonzero if metric.aggregate == "any" else total

        totals = totals_of(self.study, metric, self.warehouse)
        phases = {phase: column(total.name) for phase, total in totals.items()}
        before = phases.get("pre")
        # Whether a unit returns in a few days goes with how often it came, not whether it did.
        if before and not (metric.from_day or metric.to_day):
            before = finished(before)
        if "triggered" not in phases:
            return Part(name, finished(phases["rest"]), before=before)
        inside, outside = finished(phases["triggered"]), finished(phases["rest"])
        value = phases.get("whole") or finished(phases["triggered"] + phases["rest"])
        reachable = value - outside if metric.aggregate in ("any", "distinct") else inside
        return Part(name, value, before=before, split=Split(inside, outside, reachable))
