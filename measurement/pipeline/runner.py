"""Runs the steps in this process."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from uuid import uuid4

from measurement import progress
from measurement.alerts import alert, alerting_on_breakdown
from measurement.checks import validation
from measurement.clock import last_whole_day
from measurement.config.project import Project
from measurement.errors import InputError, WarehouseError, suggest
from measurement.faults import describe
from measurement.pipeline.build import build
from measurement.pipeline.check import check
from measurement.pipeline.estimate import estimate
from measurement.pipeline.outcome import Batch, Built, Outcome
from measurement.pipeline.publish import publish
from measurement.report.site import write_report
from measurement.results.store import Store, now
from measurement.warehouse import open_warehouse
from measurement.warehouse.base import Warehouse


def new_batch(
    project: Project,
    as_of: date | None = None,
    studies: Sequence[str] = (),
    *,
    full_refresh: bool = False,
    is_backfill: bool = False,
) -> Batch:
    config = project.config
    yesterday = last_whole_day(datetime.now(UTC), config.timezone)
    if as_of and not date(1970, 1, 1) < as_of <= yesterday:
        # Its windows would be taken for closed, and a newer date displaces every later result.
        raise InputError(
            f"The as-of date must be a whole day: {yesterday} or earlier, not {as_of}."
        )
    for name in set(studies) - config.studies.keys():
        raise InputError(f"There is no study {name!r}. {suggest(name, config.studies)}")
    chosen = [name for name in config.studies if not studies or name in studies]
    return Batch(uuid4().hex, as_of or yesterday, chosen, now(), full_refresh, is_backfill)


def run(project: Project, batch: Batch) -> list[Outcome]:
    warehouse = open_warehouse(project)
    with (
        alerting_on_breakdown(project, batch.as_of, quietly=batch.is_backfill),
        warehouse.exclusive(),
    ):
        Store(warehouse).prepare()
        built = None
        try:
            built = build(warehouse, batch, meanwhile=validation.prepare)
            checked = check(warehouse, batch, built, batch.studies)
        except WarehouseError as error:
            checked = [Outcome(name, "failed", str(error)) for name in batch.studies]
        outcomes = [estimate(project, batch.as_of, outcome) for outcome in checked]
        progress.say("Publishing")
        return conclude(warehouse, batch, outcomes, built)


def conclude(
    warehouse: Warehouse, batch: Batch, outcomes: Sequence[Outcome], built: Built | None = None
) -> list[Outcome]:
    """Publishes, alerts, hands the results to analysts, and writes the report."""
    try:
        published = publish(warehouse, batch, outcomes, built)
    except WarehouseError as error:
        # The first fault may be what brought the warehouse down.
        first = [str(each.reason) for each in outcomes if each.status == "failed"][:1]
        raise WarehouseError("\nBefore that: ".join(dict.fromkeys([str(error), *first]))) from None
    try:
        if not batch.is_backfill:
            alert(warehouse, batch.as_of)
    finally:
        Store(warehouse).share()
    if warehouse.project.config.report and not batch.is_backfill:
        _report(warehouse, batch)
    return published


def _report(warehouse: Warehouse, batch: Batch) -> None:
    """The results stand whatever becomes of their report."""
    try:
        progress.say(f"Report: {write_report(warehouse, batch.studies)}")
    except Exception as error:
        progress.warn(f"The report was not written. {describe(error, warehouse.project)}")
