"""`measure validate`."""

from measurement.alerts.delivery import url_problems
from measurement.commands.display import print_table, say
from measurement.config.project import Project
from measurement.config.roles import ROLES
from measurement.errors import InputError
from measurement.pipeline.build import inspect
from measurement.pipeline.runner import new_batch
from measurement.results.store import Store
from measurement.sources.columns import attribute_field
from measurement.warehouse import open_warehouse


def validate_project(project: Project) -> None:
    config, warehouse = project.config, open_warehouse(project)
    with warehouse.exclusive():
        Store(warehouse).version()
        built = inspect(warehouse, new_batch(project))
    problems = [*built.bindings.faults.values(), *built.refusals.values(), *url_problems(config)]
    if problems:
        raise InputError("\n".join(problems))
    attributes = {attribute_field(a): a for s in config.studies for a in config.needs(s).attributes}
    lines = []
    for name, binding in built.bindings.found.items():
        source = config.sources[name]
        found = [attributes.get(field, field) for field in binding.columns]
        absent = ROLES[source.role].optional.keys() - {*found, *source.constants}
        lines.append([name, source.role, ", ".join(found), ", ".join(sorted(absent))])
    print_table(["source", "role", "columns found", "optional, not found"], lines)
    say("\nThe configuration is valid.")
