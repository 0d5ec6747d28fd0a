"""The steps as tasks that a scheduler can run in separate processes, and retry."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from measurement.checks import validation
from measurement.config.project import Project
from measurement.errors import MeasurementError, WarehouseError
from measurement.pipeline.build import build, is_built_for
from measurement.pipeline.check import check
from measurement.pipeline.estimate import estimate
from measurement.pipeline.handoffs import Handoffs
from measurement.pipeline.outcome import Batch, Outcome
from measurement.pipeline.runner import conclude
from measurement.results.store import Store
from measurement.warehouse import open_warehouse
from measurement.warehouse.base import Warehouse

_CRASHED = "A task crashed before it finished. Its log is in Airflow."


@contextmanager
def _task(
    project: Project, batch: Batch, studies: list[str]
) -> Iterator[tuple[Warehouse, Handoffs]]:
    """A fault is left for `publish_task` to report for `studies`, in case no retry succeeds."""
    warehouse = open_warehouse(project)
    with warehouse.exclusive():
        handoffs = Handoffs(warehouse, batch)
        try:
            yield warehouse, handoffs
        except MeasurementError as error:
            with suppress(WarehouseError):
                handoffs.put(*(Outcome(study, "failed", str(error)) for study in studies))
            raise


def build_task(project: Project, batch: Batch) -> None:
    with _task(project, batch, batch.studies) as (warehouse, handoffs):
        Store(warehouse).prepare()
        handoffs.reset()
        handoffs.put_built(build(warehouse, batch, meanwhile=validation.prepare))


def check_task(project: Project, batch: Batch, study: str) -> None:
    validation.prepare()
    with _task(project, batch, [study]) as (warehouse, handoffs):
        built = handoffs.built()
        if not built or not is_built_for(warehouse, batch):
            handoffs.put_built(built := build(warehouse, batch))
        (outcome,) = check(warehouse, batch, built, [study])
        if outcome.status == "failed":
            raise WarehouseError(outcome.reason)
        handoffs.put(outcome)


def estimate_task(project: Project, batch: Batch, study: str) -> None:
    with _task(project, batch, []) as (_, handoffs):
        if found := handoffs.outcome(study):
            handoffs.put(estimate(project, batch.as_of, found[0]))


def publish_task(project: Project, batch: Batch) -> None:
    with _task(project, batch, []) as (warehouse, handoffs):
        Store(warehouse).prepare()
        committed = dict(
            warehouse.execute(
                f"select study, max(finished_at) from {warehouse.store}.runs "
                f"where batch_id = '{batch.id}' group by study"
            ).rows
        )
        outcomes = []
        for study in batch.studies:
            outcome, written_at = handoffs.outcome(study) or (
                Outcome(study, "checked"),
                batch.started_at,
            )
            # A retry must not publish a study twice.
            if study not in committed or committed[study] < written_at:
                unfinished = outcome.status == "checked"
                outcomes.append(Outcome(study, "failed", _CRASHED) if unfinished else outcome)
        if any(each.exports for each in outcomes) and not is_built_for(warehouse, batch):
            build(warehouse, batch)
        conclude(warehouse, batch, outcomes, handoffs.built())


def published_status(project: Project, batch: Batch, study: str) -> tuple[str, str | None]:
    with _task(project, batch, []) as (warehouse, _):
        status, reason = warehouse.execute(
            f"select status, reason from {warehouse.store}.runs where batch_id = '{batch.id}' "
            f"and study = {warehouse.literal(study)} order by finished_at desc limit 1"
        ).rows[0]
    return status, reason
