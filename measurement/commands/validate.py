"""`measure validate`."""

import re
from collections.abc import Iterator
from datetime import date
from functools import cache, partial
from pathlib import Path

from measurement.alerts.delivery import url_problems
from measurement.checks.damage import own_suite
from measurement.commands.display import print_account, print_table, say
from measurement.config.loading import Fault, read_project
from measurement.config.project import Config, Project
from measurement.config.roles import ROLES, plain_name
from measurement.errors import InputError, suggest
from measurement.pipeline.build import build, inspect
from measurement.pipeline.check import examine
from measurement.pipeline.runner import new_batch
from measurement.results.rows import exclusion_row
from measurement.results.store import Store
from measurement.sources.bindings import Bindings
from measurement.sources.columns import OTHER_CELLS, attribute_field
from measurement.studies import load_kind
from measurement.studies.common.study import Study
from measurement.warehouse import open_warehouse
from measurement.warehouse.base import Warehouse

_MOST_VALUES = 10_000


def validate_project(folder: Path, as_of: date | None = None) -> None:
    reading = read_project(folder)
    if not (project := reading.project):
        raise reading.error()
    config, warehouse = project.config, open_warehouse(project)
    batch = new_batch(project, as_of)
    with warehouse.exclusive():
        Store(warehouse).version()
        built = inspect(warehouse, batch)
        problems = [*built.bindings.faults.values(), *built.refusals.values()]
        problems += [
            f"sources.{name}: it has no rows. Check the job that delivers it."
            for name, binding in built.bindings.found.items()
            if not warehouse.execute(f"select 1 from {binding.relation} limit 1").rows
        ]
        values = cache(partial(_values, warehouse, built.bindings))
        for name, spec in config.studies.items():
            study = Study(name, config, batch.as_of, built.bindings)
            for (role, field), names in load_kind(spec.kind).names(study).items():
                if names and (present := values(role, field)) is not None:
                    problems += [
                        f"studies.{name}: no row has the {field} {each!r}. {suggest(each, present)}"
                        for each in sorted(names - present)
                    ]
        problems += [*url_problems(config), *_expectation_problems(project)]
        outcomes = []
        if not problems and not reading.faults:
            outcomes = examine(warehouse, batch, build(warehouse, batch))
    problems += [f"studies.{each.study}: {each.reason}" for each in outcomes if each.reason]
    if problems or reading.faults:
        raise reading.error(_placed(config, each) for each in problems)
    attributes = {
        attribute_field(name): plain_name(name)
        for role in ROLES
        for name in config.attributes(role)
    }
    lines = []
    for name, binding in built.bindings.found.items():
        source = config.sources[name]
        found = [attributes.get(field, field) for field in binding.columns if field != OTHER_CELLS]
        absent = ROLES[source.role].optional.keys() - {*found, *source.constants}
        found = [field + " (in millionths)" * (field in source.in_micros) for field in found]
        lines.append(
            [name, source.role, ", ".join(dict.fromkeys(found)), ", ".join(sorted(absent))]
        )
    print_table(["source", "role", "columns found", "optional, not found"], lines)
    print_account(
        {"study": outcome.study, **exclusion_row(each)}
        for outcome in outcomes
        for each in outcome.exclusions
    )
    failures = dict.fromkeys(
        f"  {outcome.study}: {each.diagnostic.check}: {each.diagnostic.detail}"
        for outcome in outcomes
        for each in outcome.verdicts
        if each.status == "failed"
    )
    if failures:
        say("\n".join([f"\nThese checks would fail as of {batch.as_of}:", *failures]))
    say("\nThe configuration is valid.")


def _expectation_problems(project: Project) -> Iterator[str]:
    for name in (name for name, each in project.config.sources.items() if each.expectations):
        try:
            own_suite(project, name)
        except InputError as error:
            yield str(error)


def _placed(config: Config, problem: str) -> Fault:
    """Finds the entry that a message begins with, so that it can be given its line."""
    paths = [
        (key, name) for key in ("sources", "studies", "owners") for name in getattr(config, key)
    ]
    for path in sorted(paths, key=lambda each: -len(each[1])):
        if found := re.match(re.escape(".".join(path)) + r"((?:\.\w+)*): (.*)", problem, re.DOTALL):
            return (*path, *found[1].split(".")[1:]), found[2]
    return (), problem


def _values(warehouse: Warehouse, bindings: Bindings, role: str, field: str) -> set[str] | None:
    found: set[str] = set()
    for name, source in warehouse.project.config.sources.items():
        binding = bindings.found.get(name)
        if source.role != role:
            continue
        if field in source.constants:
            found.add(source.constants[field])
            continue
        column = binding.columns.get(field) if binding else None
        if not binding or not column or column.storage in ("float", "decimal"):
            return None
        distinct = warehouse.execute(
            f"select distinct cast({column.sql} as {warehouse.text}) from {binding.relation} "
            f"where {column.sql} is not null limit {_MOST_VALUES}"
        )
        if not 0 < len(distinct.rows) < _MOST_VALUES:
            return None
        found.update(value for (value,) in distinct.rows)
    return found
