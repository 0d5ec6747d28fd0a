"""What the pipeline asks of a kind of study."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Generic, TypeVar

import pyarrow as pa

from measurement.config.project import Config, key_of, seed_of
from measurement.config.roles import plain_name
from measurement.config.sources import Source
from measurement.errors import InputError, suggest
from measurement.sources.bindings import Binding, Bindings
from measurement.sources.columns import attribute_field
from measurement.sources.profiles import Profile
from measurement.studies.details import Findings
from measurement.studies.drafts import Drafts, Seen
from measurement.studies.findings import Diagnostic, Exclusion, Verdict
from measurement.studies.simulation import Simulation
from measurement.studies.spec import StudySpec
from measurement.studies.trials import Rehearsal, Request
from measurement.warehouse.base import Warehouse

Inputs = TypeVar("Inputs")
Spec = TypeVar("Spec", bound=StudySpec)
# By role and column, the values that a study's settings expect to find.
Names = dict[tuple[str, str], set[str]]


@dataclass(frozen=True)
class Study:
    """One study on one day, with its sources as they were found."""

    name: str
    config: Config
    as_of: date
    bindings: Bindings

    @property
    def key(self) -> int:
        return key_of(self.name)

    @property
    def seed(self) -> int:
        return seed_of(self.name)

    def settings(self, kind: type[Spec]) -> Spec:
        spec = self.config.studies[self.name]
        assert isinstance(spec, kind)
        return spec

    def bound(self, role: str) -> dict[str, Binding]:
        """The sources of a role that could be read, and may hold rows for this study."""
        return {
            name: self.bindings.found[name]
            for name in self.config.sources_of(self.name)
            if name in self.bindings.found and self.config.sources[name].role == role
        }

    def require_attributes(
        self, role: str, numeric: Collection[str] = (), *, everywhere: bool = False
    ) -> None:
        """Raises InputError if one that the study reads is absent, or of the wrong type."""
        where, sources = f"studies.{self.name}", self.bound(role).values()
        unreadable = any(self.config.sources[name].role == role for name in self.bindings.faults)
        for name in sorted(self.config.needs(self.name).attributes(role)):
            found = [each.columns.get(attribute_field(name)) for each in sources]
            shown = plain_name(name)
            types = {column.is_numeric and name == shown for column in found if column}
            if (not types and not unreadable) or (everywhere and None in found):
                hint = suggest(shown, {header for each in sources for header in each.headers})
                lack = f"not every {role} source" if types else f"no {role} source"
                raise InputError(
                    f"{where}: {lack} has the column {shown!r}. {hint * (not types)}".strip()
                )
            if False in types and (True in types or name in numeric):
                raise InputError(
                    f"{where}: the column {name!r} holds text where numbers are needed."
                )

    def is_numeric(self, role: str, attribute: str) -> bool:
        found = (each.columns.get(attribute_field(attribute)) for each in self.bound(role).values())
        return all(column.is_numeric for column in found if column)


@dataclass(frozen=True)
class Bench:
    """A study that is to be planned or calibrated."""

    name: str
    config: Config
    as_of: date
    warehouse: Warehouse
    request: Request
    # Builds the marts as if the study had these settings, and the project these sources.
    build: Callable[[StudySpec, Mapping[str, Source]], Study]

    def settings(self, kind: type[Spec]) -> Spec:
        return Study(self.name, self.config, self.as_of, Bindings()).settings(kind)

    def study(self) -> Study:
        return self.build(self.config.studies[self.name], self.config.sources)


Tables = dict[str, list[dict[str, Any]]]


@dataclass(frozen=True)
class Plan:
    """A kind's studies for dbt: as rows of small tables, and as the columns that they need."""

    tables: dict[str, pa.Table]
    layout: dict[str, Any]


def config_table(rows: Sequence[Any], integers: str, texts: str = "") -> pa.Table:
    """Rows are dicts, or tuples with the integers first. Columns are named between spaces."""
    types = dict.fromkeys(integers.split(), pa.int64()) | dict.fromkeys(texts.split(), pa.string())
    named = [row if isinstance(row, dict) else dict(zip(types, row, strict=True)) for row in rows]
    return pa.Table.from_pylist(named, pa.schema(types))


@dataclass(frozen=True)
class Gathered(Generic[Inputs]):
    inputs: Inputs
    diagnostics: list[Diagnostic]
    exclusions: list[Exclusion]


@dataclass(frozen=True)
class Kind(Generic[Inputs]):
    evidence: str
    # The estimand that stands for the study when it has no numbers, with its method.
    placeholder: tuple[str, str]
    # Raises InputError if the study cannot work with the columns that its sources really have.
    verify: Callable[[Study], None]
    # Looking for them takes a scan, so only `measure validate` asks.
    names: Callable[[Study], Names]
    plan: Callable[[list[Study], Warehouse], Plan]
    # Is given the profiles of just the sources that hold the study's rows.
    gather: Callable[[Study, Warehouse, dict[str, Profile]], Gathered[Inputs]]
    # Writes raw logs into a folder, ending on the given day.
    simulate: Callable[[Path, date], Simulation]
    # The studies that `measure init` proposes for some sources.
    draft: Callable[[Seen], Drafts]
    # Placebos and planted effects on the study's own data, for `measure calibrate`.
    calibrate: Callable[[Bench], Iterable[Rehearsal]]
    # Tables for `measure plan`, by title.
    forecast: Callable[[Bench], Tables] | None = None
    # Which of days, arrival and holdout those two take from the request.
    options: tuple[str, ...] = ()
    # Whether a summary shows a treatment's rows.
    is_leading: Callable[[str], bool] = lambda treatment: True
    # Compact statistics, which pass between Airflow's tasks as JSON. By default they are the
    # findings themselves, for a kind whose checks need its fit.
    inputs_type: type[Any] = Findings
    estimate: Callable[[Any, list[Verdict]], Findings] = Findings.gated
    # From an export's table, recipe and metrics, the function that makes its rows from units'.
    exporter: Callable[[str, str, list[str]], Callable[[pa.Table], pa.Table]] | None = None
