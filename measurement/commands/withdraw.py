"""`measure withdraw`."""

from datetime import date
from functools import partial
from itertools import groupby

from measurement.commands.display import say
from measurement.commands.opening import existing_store
from measurement.config.project import Project
from measurement.errors import InputError, suggest
from measurement.report.site import write_report
from measurement.results import tables
from measurement.results.cells import number
from measurement.results.store import Store
from measurement.results.views import HAS_RESULTS, NEWEST_FIRST, latest_runs
from measurement.warehouse import open_warehouse


def withdraw_runs(
    project: Project, study: str, as_of: date | None, run_id: str | None, reason: str
) -> None:
    if as_of and run_id:
        raise InputError("Give either --as-of or --run.")
    with (warehouse := open_warehouse(project)).exclusive():
        store, own = existing_store(warehouse), f"study = {warehouse.literal(study)}"

        def shown() -> list[dict[str, str]]:
            return warehouse.rows(latest_runs(store.runs, f"{own} and {HAS_RESULTS}"))

        if as_of or run_id:
            chosen = (
                f"as_of = date '{as_of}'" if as_of else f"run_id = {warehouse.literal(str(run_id))}"
            )
            run_ids = [
                run["run_id"] for run in store.standing_runs("run_id", f"{own} and {chosen}")
            ]
        else:
            run_ids = _giving_the_current_numbers(store, own)
        if not run_ids:
            known = project.config.studies
            hint = "results.runs lists its runs." if study in known else suggest(study, known)
            raise InputError(f"The study {study!r} has no such run to withdraw. {hint}")
        before = [_numbers(store, run["computed_by"]) for run in shown()]
        store.withdraw(run_ids, reason.strip() or "No reason was given.")
        store.share()
        left = [f"its run as of {run['as_of']}" for run in shown()] or ["nothing for it"]
        say(f"Withdrawn, and kept in the history: {', '.join(run_ids)}.")
        say(f"The current views now show {left[0]}.")
        if before and before == [_numbers(store, run["computed_by"]) for run in shown()]:
            say("Its numbers are the same. To withdraw them all, give neither --as-of nor --run.")
        if project.config.report:
            write_report(warehouse, [study])


def _numbers(store: Store, run_id: str) -> dict[tuple[str, ...], str]:
    """To eight digits, since the order of a sum can differ between runs."""
    keys = "metric", "treatment", "segment", "estimand"
    return {
        tuple(row[key] for key in keys): number(row["estimate"], 8)
        for row in store.details(tables.estimates, [run_id], "is_headline")
    }


def _giving_the_current_numbers(store: Store, study: str) -> list[str]:
    """The current run, and those that would take its place with the very same numbers."""
    runs = store.standing_runs("computed_by", f"{study} and {HAS_RESULTS} order by {NEWEST_FIRST}")
    computed = dict.fromkeys(run["computed_by"] for run in runs)
    alike = groupby(computed, partial(_numbers, store))
    return next((list(own) for _, own in alike), [])
