"""Keeps the studies that the faults of a configuration do not touch."""

from collections.abc import Iterator
from copy import replace
from pathlib import Path
from typing import Any

from measurement import progress
from measurement.config.loading import Fault, read_project
from measurement.config.project import Config, Project
from measurement.config.roles import ROLES
from measurement.studies import KINDS, UNKNOWN
from measurement.studies.common.spec import Faulty, StudySpec

_SECTIONS = ("owners", "sources", "metrics", "studies")


def load_usable(folder: Path | str) -> Project:
    """Each study that a fault touches is `Faulty`. A fault that touches them all is raised."""
    reading = read_project(folder)
    project, faults, written = reading.project, reading.faults, reading.written
    if project and not faults:
        return project
    if not project or any(len(path) < 2 or path[0] not in _SECTIONS for path, _ in faults):
        raise reading.error()
    config = project.config
    studies: dict[str, StudySpec] = {}
    for name, entry in written["studies"].items():
        own = [fault for fault in faults if _touches(fault, name, written, config)]
        if name in config.studies and not own:
            studies[name] = config.studies[name]
            continue
        kind, owner = (_get(entry, key) for key in ("kind", "owner"))
        studies[name] = Faulty(
            kind=kind if kind in KINDS else UNKNOWN,
            owner=owner if owner in list(config.owners) else None,
            fault=reading.describe(own or faults),
        )
    if all(isinstance(each, Faulty) for each in studies.values()):
        raise reading.error()
    progress.warn(reading.describe(faults))
    at_fault = {path[1] for path, _ in faults if path[0] == "sources"}
    sources = {name: own for name, own in config.sources.items() if name not in at_fault}
    return replace(project, config=replace(config, studies=studies, sources=sources))


def _get(entry: Any, key: str) -> Any:
    return entry.get(key) if isinstance(entry, dict) else None


def _metrics(names: Any, written: dict[str, Any]) -> Iterator[Any]:
    for name in names if isinstance(names, list) else ():
        yield name
        parts = _get(_get(written.get("metrics"), str(name)), "ratio")
        yield from parts if isinstance(parts, list) else ()


def _touches(fault: Fault, study: str, written: dict[str, Any], config: Config) -> bool:
    (section, name, *_), entry = fault[0], written["studies"][study]
    match section:
        case "studies":
            return name == study
        case "owners":
            return bool(name == _get(entry, "owner"))
        case "metrics":
            return name in list(_metrics(_get(entry, "metrics"), written))
    # Without one of its sources a study could still run, on a part of its rows.
    if study not in config.studies:
        return False
    source, topics = written["sources"][name], config.needs(study).topics
    if (role := _get(source, "role")) not in list(ROLES) or role == "identities":
        return True
    only = _get(_get(source, "constants"), str(ROLES[role].topic))
    return role in topics and (only is None or only in list(topics[role]))
