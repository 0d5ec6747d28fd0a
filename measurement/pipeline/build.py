"""Step one: read the sources, describe the studies to dbt, and build the marts."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from measurement import progress
from measurement.clock import day_end, day_number, day_start
from measurement.config.project import Config, digest, key_of
from measurement.errors import InputError
from measurement.pipeline.outcome import Batch, Built
from measurement.pipeline.profiling import with_profile
from measurement.sources.bindings import bind_sources
from measurement.sources.layout import source_layout
from measurement.studies import UNKNOWN, load_kind
from measurement.studies.common.kind import config_table
from measurement.studies.common.spec import Faulty
from measurement.studies.common.study import Study
from measurement.version import code_version
from measurement.warehouse.base import Warehouse
from measurement.warehouse.dbt import build_marts, models_version


def inspect(warehouse: Warehouse, batch: Batch) -> Built:
    """Checks the configuration against the real files and tables."""
    config = warehouse.project.config
    wanted = {name for study in batch.studies for name in config.sources_of(study)}
    everything = len(batch.studies) == len(config.studies)
    warehouse.create_schema(warehouse.marts)
    names = [name for name in config.sources if everything or name in wanted]
    bindings = bind_sources(warehouse, names, afresh=batch.full_refresh)
    refusals = {}
    for name in batch.studies:
        if isinstance(spec := config.studies[name], Faulty):
            refusals[name] = spec.fault
            continue
        try:
            load_kind(spec.kind).verify(Study(name, config, batch.as_of, bindings))
        except InputError as error:
            refusals[name] = str(error)
    return Built(bindings, refusals)


def build(warehouse: Warehouse, batch: Batch, meanwhile: Callable[[], object] = tuple) -> Built:
    config, state = warehouse.project.config, _state(warehouse)
    if state.get("batch_id"):
        # From here until dbt has finished, the marts are nobody's.
        _record(warehouse, state["models"], "")
    built = inspect(warehouse, batch)
    layout = source_layout(warehouse, built.bindings, batch.as_of)
    kinds = sorted({spec.kind for spec in config.studies.values()} - {UNKNOWN})
    run_dbt = partial(build_marts, warehouse, kinds, report=lambda m: progress.say(f"dbt: {m}"))
    _describe(warehouse, _studies(config, batch, built), kinds, layout)
    is_outdated = state.get("models") != models_version(kinds)
    run_dbt(full_refresh=batch.full_refresh or is_outdated, meanwhile=meanwhile)
    built = with_profile(warehouse, batch, built)
    if built.read_until:
        progress.say("A last day is only partly loaded, so its studies stop at the day before")
        _describe(warehouse, _studies(config, batch, built), kinds, layout)
        run_dbt(keep_profile=True)
    _record(warehouse, models_version(kinds), batch.id)
    return built


def _studies(config: Config, batch: Batch, built: Built) -> list[Study]:
    return [
        built.study(name, config, batch) for name in batch.studies if name not in built.refusals
    ]


def _describe(
    warehouse: Warehouse, studies: list[Study], kinds: list[str], layout: dict[str, Any]
) -> None:
    """Writes the small tables through which the studies reach dbt."""
    config, running = warehouse.project.config, {study.name for study in studies}
    tables: dict[str, pa.Table] = {}
    if excluded := [row for study in studies for row in _excluded(study)]:
        columns = "study_key is_enrolment from_us until_us"
        tables["config_excluded_days"] = config_table(excluded, columns)
    layout = layout | {"many_studies": len(config.studies) > 3, "excludes_days": bool(excluded)}
    for kind in kinds:
        own = [study for study in studies if config.studies[study.name].kind == kind]
        plan = load_kind(kind).plan(own, warehouse)
        layout[kind] = plan.layout
        tables |= plan.tables
    tables["config_layout"] = pa.table({"layout": [json.dumps(layout)]})
    tables["config_studies"] = pa.Table.from_pylist(
        [{"study_key": key_of(name), "in_this_run": name in running} for name in config.studies]
    )
    tables["config_reads"] = config_table(
        [row for study in studies for row in _reads(study)],
        "study_key settings source_key first_day last_day",
    )
    for name, rows in tables.items():
        warehouse.replace_table(f"{warehouse.marts}.{name}", rows)


def _excluded(study: Study) -> Iterator[tuple[int, ...]]:
    zone = study.config.timezone
    for is_enrolment, days in enumerate(
        [study.excluded_days(), study.excluded_days("assignments")]
    ):
        for day in days:
            yield study.key, is_enrolment, day_start(day, zone), day_end(day, zone)


def _reads(study: Study) -> Iterator[tuple[int, ...]]:
    """The days of each source that a study's marts depend on, with a hash of its settings."""
    config = study.config
    settings = key_of(
        digest([study.name, config.definition(study.name), study.excluded_days(), code_version()])
    )
    for name in config.sources_of(study.name):
        period = config.studies[study.name].period(config.sources[name].role, study.as_of)
        yield study.key, settings, key_of(name), day_number(period.first), day_number(period.last)


def is_built_for(warehouse: Warehouse, batch: Batch) -> bool:
    """False if another run has used the marts since."""
    return _state(warehouse).get("batch_id") == batch.id


def _state(warehouse: Warehouse) -> dict[str, str]:
    relation = f"{warehouse.marts}.build_state"
    rows = warehouse.rows(f"select * from {relation}") if warehouse.columns(relation) else []
    return rows[0] if rows else {}


def _record(warehouse: Warehouse, models: str, batch_id: str) -> None:
    state = pa.table({"models": [models], "batch_id": [batch_id]})
    warehouse.replace_table(f"{warehouse.marts}.build_state", state)
