"""Checks an experiment's settings against the sources as they really are."""

from measurement.errors import InputError
from measurement.studies.common.kind import Names
from measurement.studies.common.study import Study
from measurement.studies.experiment.plan import spec_of


def verify(study: Study) -> None:
    spec, where = spec_of(study), f"studies.{study.name}"
    for name, binding in study.bound("assignments").items():
        if (spec.window_days or spec.pre_days) and not (
            spec.start or "assigned_at" in binding.columns
        ):
            raise InputError(
                f"{where}: `window_days` and `pre_days` count from assignment, but the source "
                f"{name} has no assigned_at. Map that column, or give the study a `start`."
            )
        if spec.ramp and "assigned_at" not in binding.columns:
            raise InputError(f"{where}.ramp: the source {name} has no assigned_at. Map it.")
    logs = study.bound("events").values()
    by_session = spec.trigger and spec.trigger.scope == "session"
    if by_session and logs and not any("session_id" in each.columns for each in logs):
        raise InputError(
            f"{where}.trigger: no events source has a session_id. Map one, or use another `scope`."
        )
    outcomes = {part.column for part in spec.parts(study.config).values() if part.column}
    study.require_attributes("units", numeric=outcomes)
    bounded = {
        name for part in spec.parts(study.config).values() for name in part.numeric_properties
    }
    study.require_attributes("events", numeric=bounded)


def names(study: Study) -> Names:
    spec = spec_of(study)
    if spec.start and spec.start > study.as_of:
        return {}
    topics = study.config.needs(study.name).topics
    return {
        ("assignments", "arm"): {spec.control, *(spec.allocation or ())},
        ("assignments", "experiment_id"): topics["assignments"],
        ("events", "event"): topics.get("events", set()),
    }
