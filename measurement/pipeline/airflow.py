"""The daily run as an Airflow DAG. Defining it opens no connection and loads no numerics."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from airflow.sdk import (
    DAG,
    Asset,
    AssetAlias,
    CronDataIntervalTimetable,
    Param,
    get_current_context,
    task,
    task_group,
)
from airflow.sdk.exceptions import AirflowFailException
from croniter import croniter

from measurement.clock import last_whole_day
from measurement.config.project import Project
from measurement.config.usable import load_usable
from measurement.errors import InputError, MeasurementError
from measurement.startup import importing

if TYPE_CHECKING:
    from measurement.pipeline.outcome import Batch

DAG_ID = "causal_measurement"
_CRON = "0 6 * * *"
_BY_STUDY = "{{ study_name }}"


def results_asset(study: str | None = None, *, dag_id: str = DAG_ID) -> Asset:
    """Updated by every run; or, for a study, by each run that publishes numbers for it."""
    name = f"{dag_id}/results" if study is None else f"{dag_id}/studies/{quote(study, safe='')}"
    return Asset(name=name, uri=f"x-measurement://{name}")


def as_of_date(run: Any, requested: str | None, zone: str, cron: str = _CRON) -> date:
    """The day that a DAG run reports on, however the run was started."""
    if requested:
        return date.fromisoformat(requested)
    if run.run_type in ("scheduled", "backfill") and run.data_interval_end:
        return last_whole_day(run.data_interval_end, zone)
    if run.logical_date is None:
        return last_whole_day(run.run_after, zone)
    moment: datetime = run.logical_date.astimezone(UTC)
    local = moment.astimezone(ZoneInfo(zone))
    # A logical date that is typed without a time arrives as midnight in UTC.
    day = moment.date() if moment.time() == time() else local.date()
    if croniter.match(cron, local):
        day = last_whole_day(croniter(cron, local).get_next(datetime), zone)
    return min(day, last_whole_day(datetime.now(UTC), zone))


@contextmanager
def _running(
    folder: Path, batch: dict[str, Any], study: str = ""
) -> Iterator[tuple[Project, Batch]]:
    """Bad input fails a task at once. Any other fault may pass, and so is retried."""
    from pydantic import TypeAdapter

    from measurement.pipeline.outcome import Batch

    context: Any = get_current_context()
    context["study_name"] = study
    if not batch:
        raise AirflowFailException("The task `plan` failed, so there is nothing to run.")
    try:
        yield load_usable(folder), TypeAdapter(Batch).validate_python(batch)
    except InputError as error:
        raise AirflowFailException(str(error)) from None


def _schedule_zone(folder: Path) -> str:
    # A broken configuration should fail a run where people see it, and not remove the DAG.
    try:
        return load_usable(folder).config.timezone
    except InputError:
        return "UTC"


def daily_dag(
    project_folder: Path | str,
    *,
    dag_id: str = DAG_ID,
    cron: str = _CRON,
    default_args: dict[str, Any] | None = None,
    **dag_arguments: Any,
) -> DAG:
    """`cron` is read in the project's time zone. Further arguments go to Airflow's `DAG`."""
    folder = Path(project_folder).resolve()
    by_study = AssetAlias(f"{dag_id}/studies")

    def report_breakdown(context: Any) -> None:
        from measurement.alerts.breakdown import report_breakdown

        project, run = load_usable(folder), context["dag_run"]
        if run.run_type != "backfill":
            yesterday = last_whole_day(datetime.now(UTC), project.config.timezone)
            error = context.get("exception")
            is_worded = isinstance(error, MeasurementError | AirflowFailException)
            cause = str(error) if is_worded else "A task crashed. Its log is in Airflow."
            report_breakdown(project, yesterday, cause)

    @task(multiple_outputs=False, on_failure_callback=report_breakdown)
    def plan() -> dict[str, Any]:
        from pydantic import TypeAdapter

        with importing():
            from measurement.pipeline.runner import new_batch

        context = get_current_context()
        run, params = context["dag_run"], context["params"]
        try:
            project = load_usable(folder)
            batch = new_batch(
                project,
                as_of_date(run, params["as_of"], project.config.timezone, cron),
                params["studies"] or (),
                full_refresh=params["full_refresh"],
                is_backfill=run.run_type == "backfill",
            )
        except InputError as error:
            raise AirflowFailException(str(error)) from None
        plain: dict[str, Any] = TypeAdapter(type(batch)).dump_python(batch, mode="json")
        return plain

    @task
    def studies(batch: dict[str, Any]) -> list[str]:
        return list(batch["studies"])

    @task
    def dbt_build(batch: dict[str, Any]) -> None:
        with importing():
            from measurement.pipeline.tasks import build_task

        with _running(folder, batch) as run:
            build_task(*run)

    @task(map_index_template=_BY_STUDY)
    def check(batch: dict[str, Any], study: str) -> None:
        with importing():
            from measurement.pipeline.tasks import check_task

        with _running(folder, batch, study) as run:
            check_task(*run, study)

    @task(map_index_template=_BY_STUDY)
    def estimate(batch: dict[str, Any], study: str) -> None:
        with importing():
            from measurement.pipeline.tasks import estimate_task

        with _running(folder, batch, study) as run:
            estimate_task(*run, study)

    # It runs whatever happened before, so that a crashed study is recorded and alerted on.
    @task(
        trigger_rule="all_done",
        outlets=[results_asset(dag_id=dag_id)],
        on_failure_callback=report_breakdown,
    )
    def publish(batch: dict[str, Any]) -> None:
        with importing():
            from measurement.pipeline.tasks import publish_task

        with _running(folder, batch) as run:
            publish_task(*run)

    @task(outlets=[by_study], map_index_template=_BY_STUDY)
    def outcome(batch: dict[str, Any], study: str) -> None:
        with importing():
            from measurement.pipeline.tasks import published_status

        with _running(folder, batch, study) as run:
            status, reason = published_status(*run, study)
        if status == "published":
            events = get_current_context()["outlet_events"][by_study]
            events.add(results_asset(study, dag_id=dag_id), extra={"as_of": batch["as_of"]})
        elif status != "immature":
            raise AirflowFailException(f"{study} is {status}: {reason}")

    settings: dict[str, Any] = {
        "schedule": CronDataIntervalTimetable(cron, timezone=_schedule_zone(folder)),
        "start_date": datetime(2020, 1, 1, tzinfo=UTC),
        "catchup": False,
        "max_active_runs": 1,
        "description": "Build the marts, check assumptions, estimate, publish and alert.",
        "default_args": {"retries": 2, "retry_delay": timedelta(minutes=5), **(default_args or {})},
        "params": {
            "as_of": Param(
                None, type=["null", "string"], format="date", description="The last day."
            ),
            "studies": Param(None, type=["null", "array"], description="Empty for all of them."),
            "full_refresh": Param(False, type="boolean"),
        },
    }
    with DAG(dag_id, **settings | dag_arguments) as dag:
        batch: Any = plan()
        names = studies(batch)

        @task_group(group_id="study")
        def each_study(study: str) -> None:
            check(batch, study) >> estimate(batch, study)

        group = each_study.expand(study=names)
        (
            dbt_build(batch)
            >> group
            >> publish(batch)
            >> outcome.partial(batch=batch).expand(study=names)
        )
    return dag
