"""`measure explain`."""

from collections import Counter
from functools import partial

from measurement.commands.display import print_account, print_headlines, print_table, say
from measurement.commands.opening import reading
from measurement.config.project import Project
from measurement.errors import InputError, suggest
from measurement.results.cells import number
from measurement.results.rows import Row
from measurement.results.views import NEWEST_FIRST
from measurement.warehouse.base import Warehouse

_RESTATEMENTS_SHOWN = 10
_VIEWS = {
    "runs": f"order by case when withdrawn_because is null then 0 else 1 end, {NEWEST_FIRST}",
    "estimates": "order by metric, treatment, estimand, method",
    "checks": "",
    "exclusions": "",
    "experiment_decisions": "",
    "restatements": "order by metric, treatment, estimand",
}


def _read(study: str, warehouse: Warehouse) -> list[list[Row]]:
    own = f"where study = {warehouse.literal(study)}"
    return [
        warehouse.read_only(f"select * from {warehouse.results}.{view} {own} {order}").records()
        for view, order in _VIEWS.items()
    ]


def explain_study(project: Project, study: str) -> None:
    runs, estimates, checks, exclusions, decisions, restatements = reading(
        project, partial(_read, study)
    )
    if not runs and study not in project.config.studies:
        raise InputError(f"There is no study {study!r}. {suggest(study, project.config.studies)}")
    if not runs:
        raise InputError(f"The study {study} has not been run yet. Run `measure run` first.")
    for reason, count in Counter(run["withdrawn_because"] for run in runs).items():
        if reason:
            say(f"{count:,} of its runs {'is' if count == 1 else 'are'} withdrawn. {reason}")
    if not (runs := [run for run in runs if not run["withdrawn_because"]]):
        return
    if runs[0]["computed_by"] is None:
        say(f"The run as of {runs[0]['as_of']} has no results: {runs[0]['reason']}")
    if not estimates:
        return
    print_headlines([row for row in estimates if row["is_headline"]], decisions)
    _explain_checks(checks, estimates)
    _explain_changes([run for run in runs if run["computed_by"]], restatements)
    print_account(exclusions)


def _explain_checks(checks: list[Row], estimates: list[Row]) -> None:
    doubtful = [row for row in checks if row["status"] != "passed"]
    say(f"\n{len(checks) - len(doubtful)} of {len(checks)} checks passed.")
    for row in doubtful:
        owner = f" Its owner is {row['owner']}." if row["owner"] else ""
        verdict = f"is waived {row['waiver']}" if row["waiver"] else "failed."
        say(f"  {row['check_name']} {verdict} {row['detail']}")
        say(f"    Observed {number(row['observed'], 3)}, expected {row['expected']}.{owner}")
    if withheld := [row for row in estimates if row["estimate"] is None]:
        say("\nWithheld:")
        columns = ["metric", "treatment", "segment", "estimand", "method", "status"]
        print_table(columns, ([row[name] for name in columns] for row in withheld))


def _explain_changes(runs: list[Row], restatements: list[Row]) -> None:
    restated = [run for run in runs if any(row["run_id"] == run["run_id"] for row in restatements)]
    if len(runs) > 1 and runs[0] not in restated:
        newer = runs[0]["as_of"] > runs[1]["as_of"] and runs[0]["computed_by"] == runs[0]["run_id"]
        cause = " Any difference comes from the days added since." if newer else ""
        say(f"\nThe latest run did not restate the one as of {runs[1]['as_of']}.{cause}")
    for run in restated[:_RESTATEMENTS_SHOWN]:
        own = [row for row in restatements if row["run_id"] == run["run_id"]]
        first = own[0]
        say(f"\nThe run as of {run['as_of']} restated the one as of {first['previous_as_of']}.")
        say(f"Cause: {first['cause']}: {first['detail']}")
        print_table(
            ["metric", "treatment", "segment", "estimand", "before", "after"],
            (
                [
                    *(row[name] for name in ("metric", "treatment", "segment", "estimand")),
                    number(row["previous_estimate"], 6) or row["previous_status"],
                    number(row["estimate"], 6) or row["status"],
                ]
                for row in own
            ),
        )
