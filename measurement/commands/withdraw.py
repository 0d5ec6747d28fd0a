"""`measure withdraw`."""

from datetime import date

from measurement.commands.display import say
from measurement.commands.opening import existing_store
from measurement.config.project import Project
from measurement.errors import InputError, suggest
from measurement.report.site import write_report
from measurement.results.views import latest_runs
from measurement.warehouse import open_warehouse


def withdraw_runs(
    project: Project, study: str, as_of: date | None, run_id: str | None, reason: str
) -> None:
    if as_of and run_id:
        raise InputError("Give either --as-of or --run.")
    with (warehouse := open_warehouse(project)).exclusive():
        store, own = existing_store(warehouse), f"study = {warehouse.literal(study)}"

        def shown() -> list[dict[str, str]]:
            return warehouse.rows(latest_runs(store.runs, f"{own} and computed_by is not null"))

        if as_of or run_id:
            chosen = (
                f"as_of = date '{as_of}'" if as_of else f"run_id = {warehouse.literal(str(run_id))}"
            )
            run_ids = [
                run["run_id"] for run in store.standing_runs("run_id", f"{own} and {chosen}")
            ]
        else:
            run_ids = [run["computed_by"] for run in shown()]
        if not run_ids:
            known = project.config.studies
            hint = "results.runs lists its runs." if study in known else suggest(study, known)
            raise InputError(f"The study {study!r} has no such run to withdraw. {hint}")
        store.withdraw(run_ids, reason.strip() or "No reason was given.")
        store.share()
        left = [f"its run as of {run['as_of']}" for run in shown()] or ["nothing for it"]
        say(f"Withdrawn, and kept in the history: {', '.join(run_ids)}.")
        say(f"The current views now show {left[0]}.")
        if project.config.report:
            write_report(warehouse, [study])
