"""Checks an experiment's settings against the sources as they really are."""

from collections.abc import Callable, Iterator

from measurement.errors import InputError, suggest
from measurement.sources.columns import attribute_field
from measurement.studies.experiment.plan import spec_of
from measurement.studies.kind import Study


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
    logs = study.bound("events").values()
    by_session = spec.trigger and spec.trigger.scope == "session"
    if by_session and logs and not any("session_id" in each.columns for each in logs):
        raise InputError(
            f"{where}.trigger: no events source has a session_id. Map one, or use another `scope`."
        )
    outcomes = {part.column for part in spec.parts(study.config).values()}
    unreadable = any(study.config.sources[name].role == "units" for name in study.bindings.faults)
    units = study.bound("units").values()
    for name in sorted(study.config.needs(study.name).attributes):
        found = [each.columns.get(attribute_field(name)) for each in units]
        numeric = {column.is_numeric for column in found if column}
        if not numeric and not unreadable:
            hint = suggest(name, {header for each in units for header in each.headers})
            raise InputError(f"{where}: no units source has the column {name!r}. {hint}")
        if False in numeric and (True in numeric or name in outcomes):
            raise InputError(f"{where}: the column {name!r} holds text where numbers are needed.")


def misspellings(study: Study, values: Callable[[str, str], set[str] | None]) -> Iterator[str]:
    spec = spec_of(study)
    if spec.start and spec.start > study.as_of:
        return
    topics = study.config.needs(study.name).topics
    named = {
        ("assignments", "arm"): {spec.control, *(spec.allocation or ())},
        ("assignments", "experiment_id"): topics["assignments"],
        ("events", "event"): topics.get("events", set()),
    }
    for (role, field), names in named.items():
        if names and (found := values(role, field)) is not None:
            for name in sorted(names - found):
                where = f"studies.{study.name}"
                yield f"{where}: no row has the {field} {name!r}. {suggest(name, found)}"
