"""Finds units to stand for an experiment's: its own, or those that it would have enrolled."""

from contextlib import suppress
from copy import replace
from datetime import timedelta

from measurement import progress
from measurement.config.sources import Source
from measurement.errors import InputError
from measurement.studies.common.findings import INCLUDED
from measurement.studies.common.kind import Bench
from measurement.studies.common.study import Study
from measurement.studies.experiment.census import Census, take_census
from measurement.studies.experiment.marts import Marts
from measurement.studies.experiment.spec import Spec

_ENOUGH_UNITS = 100


def planned_days(bench: Bench) -> int:
    spec = bench.settings(Spec)
    return bench.request.days_for(spec.start, spec.end)


def units_to_try(bench: Bench) -> tuple[Marts, Census]:
    spec, request = bench.settings(Spec), bench.request
    if not request.arrival and not (spec.start and spec.start > bench.as_of):
        # Before launch the log of assignments may not even exist.
        with suppress(InputError):
            found = _read(bench, bench.build(spec, bench.config.sources))
            if found[1].units[INCLUDED] >= _ENOUGH_UNITS:
                progress.say("Using the study's own units")
                return found
    kept = {name: each for name, each in bench.config.sources.items() if each.role != "assignments"}
    changes: dict[str, object] = {"experiment_id": request.arrival or bench.name, "ramp": {}}
    changes |= {"start": None, "end": None}
    role = "events" if request.arrival or spec.events(bench.config) else "units"
    if role == "events":
        end = bench.as_of - timedelta(spec.window_days or 0)
        changes |= {"start": end - timedelta(planned_days(bench) - 1), "end": end}
        arrival = f"first {request.arrival or 'event'}"
        progress.say(f"Using each unit's {arrival} from {changes['start']} to {end} as its arrival")
    logs = {
        f"{name} as arrivals": _as_assignments(each, spec.control, bench)
        for name, each in kept.items()
        if each.role == role
    }
    found = _read(bench, bench.build(spec.model_copy(update=changes), kept | logs))
    if found[1].units[INCLUDED] < _ENOUGH_UNITS:
        raise InputError(
            f"The history has only {found[1].units[INCLUDED]} units to plan with. Give --as-of as "
            "the last day that the sources cover, and check any --arrival."
        )
    return found


def _read(bench: Bench, study: Study) -> tuple[Marts, Census]:
    census = take_census(study, bench.warehouse)
    return Marts(study, bench.warehouse, sorted(census.arms) or [""]), census


def _as_assignments(source: Source, control: str, bench: Bench) -> Source:
    """Every row enrols its unit in control, in an experiment that is named after its event."""
    columns = {"unit_id": source.columns.get("unit_id", "unit_id")}
    constants = {"arm": control, "experiment_id": bench.name}
    if source.role == "events":
        columns["assigned_at"] = source.columns.get("occurred_at", "occurred_at")
    if bench.request.arrival and source.only_topic:
        constants["experiment_id"] = source.only_topic
    elif bench.request.arrival:
        columns["experiment_id"] = source.columns.get("event", "event")
        del constants["experiment_id"]
    return replace(source, role="assignments", columns=columns, constants=constants)
