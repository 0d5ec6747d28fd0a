"""What the pipeline asks of a kind of study."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa

from measurement.config.project import Config
from measurement.config.sources import Source
from measurement.sources.bindings import Bindings
from measurement.studies.common.details import Findings
from measurement.studies.common.drafts import Drafts, Seen
from measurement.studies.common.feeds import Feeds
from measurement.studies.common.findings import Diagnostic, Exclusion, Verdict
from measurement.studies.common.simulation import Simulation
from measurement.studies.common.spec import StudySpec
from measurement.studies.common.study import Study
from measurement.studies.common.trials import Rehearsal, Request
from measurement.warehouse.base import Warehouse

# By role and column, the values that a study's settings expect to find.
type Names = dict[tuple[str, str], set[str]]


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

    def settings[Spec: StudySpec](self, kind: type[Spec]) -> Spec:
        return Study(self.name, self.config, self.as_of, Bindings()).settings(kind)

    def study(self) -> Study:
        return self.build(self.config.studies[self.name], self.config.sources)


type Tables = dict[str, list[dict[str, Any]]]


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
class Gathered[Inputs]:
    inputs: Inputs
    diagnostics: list[Diagnostic]
    exclusions: list[Exclusion]
    # For a kind that finds for itself that the last day is only partly loaded, the day before.
    read_until: date | None = None


@dataclass(frozen=True)
class Kind[Inputs]:
    evidence: str
    # The estimand that stands for the study when it has no numbers, with its method.
    placeholder: tuple[str, str]
    # The pipeline adds the checks of any identity map, and shares out the false-alarm budget.
    gather: Callable[[Study, Warehouse, Feeds], Gathered[Inputs]]
    # Writes raw logs into a folder, ending on the given day.
    simulate: Callable[[Path, date], Simulation]
    # The studies that `measure init` proposes for some sources.
    draft: Callable[[Seen], Drafts]
    # Placebos and planted effects on the study's own data, for `measure calibrate`.
    calibrate: Callable[[Bench], Iterable[Rehearsal]]
    # Raises InputError if the study cannot work with the columns that its sources really have.
    verify: Callable[[Study], None] = lambda study: None
    # Looking for them takes a scan, so only `measure validate` asks.
    names: Callable[[Study], Names] = lambda study: {}
    plan: Callable[[list[Study], Warehouse], Plan] = lambda studies, warehouse: Plan({}, {})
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
