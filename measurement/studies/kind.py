"""What the pipeline asks of a kind of study."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Generic, TypeVar

import pyarrow as pa

from measurement.config.project import Config, key_of
from measurement.sources.bindings import Binding, Bindings
from measurement.sources.profiles import Profile
from measurement.studies.findings import Diagnostic, Estimate, Exclusion
from measurement.warehouse.base import Warehouse

Inputs = TypeVar("Inputs")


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

    def bound(self, role: str) -> dict[str, Binding]:
        """The sources of a role that could be read, and may hold rows for this study."""
        return {
            name: self.bindings.found[name]
            for name in self.config.sources_of(self.name)
            if name in self.bindings.found and self.config.sources[name].role == role
        }


@dataclass(frozen=True)
class Plan:
    """A kind's studies for dbt: as rows of small tables, and as the columns that they need."""

    tables: dict[str, pa.Table]
    layout: dict[str, Any]


@dataclass(frozen=True)
class Gathered(Generic[Inputs]):
    inputs: Inputs
    diagnostics: list[Diagnostic]
    exclusions: list[Exclusion]


@dataclass(frozen=True)
class Simulation:
    """Settings for a simulated project, and its true effects by (study, metric, estimand)."""

    settings: dict[str, dict[str, Any]]
    truth: dict[tuple[str, str, str], float]


@dataclass(frozen=True)
class Kind(Generic[Inputs]):
    evidence: str
    # The estimand that stands for the study when it has no numbers, with its method.
    placeholder: tuple[str, str]
    # Compact statistics. They pass between Airflow's tasks as JSON.
    inputs_type: type[Inputs]
    # Raises InputError if the study cannot work with the columns that its sources really have.
    verify: Callable[[Study], None]
    # Names in the settings that the data lacks. It is given a role's values of a column, or None
    # if there is no telling. That takes a scan, so only `measure validate` asks.
    misspellings: Callable[[Study, Callable[[str, str], set[str] | None]], Iterable[str]]
    plan: Callable[[list[Study]], Plan]
    # Is given the profiles of just the sources that hold the study's rows.
    gather: Callable[[Study, Warehouse, dict[str, Profile]], Gathered[Inputs]]
    estimate: Callable[[Inputs], list[Estimate]]
    # Writes raw logs into a folder, ending on the given day.
    simulate: Callable[[Path, date], Simulation]
