"""The kinds of study. Each folder but `common` is one, with a `spec` module and a `kind` module."""

import pkgutil
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from measurement.errors import suggest

if TYPE_CHECKING:
    from sqlalchemy import Table

    from measurement.studies.common.kind import Kind

KINDS = sorted({module.name for module in pkgutil.iter_modules(__path__)} - {"common"})
# The kind that a run records for a study whose own is misspelt.
UNKNOWN = "unknown"


def parse_study(settings: Any) -> Any:
    kind = settings.get("kind") if isinstance(settings, dict) else None
    if kind not in KINDS:
        raise ValueError(f"`kind` is missing or unknown. {suggest(str(kind), KINDS)}")
    return import_module(f"{__name__}.{kind}.spec").Spec.model_validate(settings)


def detail_tables() -> list[Table]:
    """The result tables that kinds declare, in a `tables` module."""
    modules = filter(find_spec, (f"{__name__}.{kind}.tables" for kind in KINDS))
    return [table for module in modules for table in import_module(module).TABLES]


def load_kind(name: str) -> Kind[Any]:
    """Imports a kind's numerics, which reading the configuration does not need."""
    kind: Kind[Any] = import_module(f"{__name__}.{name}.kind").KIND
    return kind
