"""Builds one study's marts for `measure plan` and `measure calibrate`, and publishes no
estimate."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import replace
from datetime import date

from measurement import progress
from measurement.config.project import Project, seed_of
from measurement.config.sources import Source
from measurement.errors import InputError
from measurement.pipeline.build import build
from measurement.pipeline.runner import new_batch
from measurement.results import tables
from measurement.results.rows import Row
from measurement.results.store import Store, now
from measurement.studies import load_kind
from measurement.studies.common.kind import Bench, Tables
from measurement.studies.common.spec import Faulty, StudySpec
from measurement.studies.common.study import Study
from measurement.studies.common.trials import Request, rates
from measurement.warehouse import open_warehouse


@contextmanager
def _bench(project: Project, name: str, as_of: date | None, request: Request) -> Iterator[Bench]:
    batch, warehouse = new_batch(project, as_of, [name]), open_warehouse(project)
    if isinstance(own := project.config.studies[name], Faulty):
        raise InputError(own.fault)

    def built(spec: StudySpec, sources: Mapping[str, Source]) -> Study:
        studies = project.config.studies | {name: spec}
        config = replace(project.config, studies=studies, sources=dict(sources))
        warehouse.project = replace(project, config=config)
        found = build(warehouse, batch)
        unread = (found.bindings.faults.get(each) for each in config.sources_of(name))
        if faults := [*filter(None, unread), *found.refusals.values()]:
            raise InputError("\n".join(faults))
        return found.study(name, config, batch)

    with warehouse.exclusive():
        Store(warehouse).version()
        yield Bench(name, project.config, batch.as_of, warehouse, request, built)


def _require_known(request: Request, name: str, kind: str) -> None:
    for option in ("days", "arrival", "holdout"):
        if getattr(request, option) is not None and option not in load_kind(kind).options:
            raise InputError(f"--{option} does not apply to {name}, whose kind is {kind}.")


def plan(project: Project, name: str, as_of: date | None, request: Request) -> Tables:
    with _bench(project, name, as_of, request) as bench:
        kind = project.config.studies[name].kind
        if not (forecast := load_kind(kind).forecast):
            raise InputError(
                f"A {kind} study has no design to plan. `measure calibrate {name}` gives its power."
            )
        _require_known(request, name, kind)
        return forecast(bench)


def calibrate(project: Project, name: str, as_of: date | None, request: Request) -> list[Row]:
    with _bench(project, name, as_of, request) as bench:
        spec, rows = project.config.studies[name], []
        _require_known(request, name, spec.kind)
        for rehearsal in load_kind(spec.kind).calibrate(bench):
            progress.say(f"Trying {rehearsal.metric}")
            rows.append(rates(rehearsal, request, 1 - spec.confidence, seed_of(name)))
        stamp = {"study": name, "as_of": bench.as_of, "calibrated_at": now()}
        store = Store(bench.warehouse)
        store.prepare()
        store.append(tables.calibrations, [row | stamp for row in rows])
        store.share()
    return rows
