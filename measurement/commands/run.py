"""`measure run` and `measure backfill`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta

from measurement import progress
from measurement.commands.display import complain, print_account, print_headlines, print_table
from measurement.config.project import Project
from measurement.errors import InputError
from measurement.pipeline.outcome import Batch, Outcome, exit_status
from measurement.pipeline.runner import new_batch, run
from measurement.warehouse import open_warehouse

MOST_BACKFILL_DAYS = 3660


def run_once(
    project: Project, as_of: date | None, studies: Sequence[str], *, full_refresh: bool
) -> int:
    batch = new_batch(project, as_of, studies, full_refresh=full_refresh)
    outcomes = run(project, batch)
    print_batch(project, batch)
    _print_account(project, batch)
    _complain_of_faults(outcomes)
    return exit_status(outcomes)


def print_batch(
    project: Project, batch: Batch, truth: Mapping[tuple[str, ...], float] | None = None
) -> None:
    with open_warehouse(project) as warehouse:
        answer = warehouse.read_only(
            f"""select * from {warehouse.results}.estimate_history where is_headline and run_id in (
                select run_id from {warehouse.results}.runs where batch_id = '{batch.id}'
            ) order by study"""
        )
        newer = warehouse.read_only(
            f"select distinct study from {warehouse.results}.estimates "
            f"where as_of > date '{batch.as_of}'"
        )
        decisions = warehouse.read_only(f"select * from {warehouse.results}.experiment_decisions")
    current = [row for row in decisions.records() if row["as_of"] == batch.as_of]
    print_headlines(answer.records(), current, truth)
    if kept := sorted(study for (study,) in newer.rows if study in batch.studies):
        complain(
            f"results.estimates still shows a later day for: {', '.join(kept)}. "
            "If that run is wrong, `measure withdraw STUDY` takes it back."
        )


def _print_account(project: Project, batch: Batch) -> None:
    with open_warehouse(project) as warehouse:
        answer = warehouse.read_only(
            f"select * from {warehouse.results}.exclusion_history where run_id in "
            f"(select run_id from {warehouse.results}.runs where batch_id = '{batch.id}')"
        )
    print_account(answer.records())


def run_range(project: Project, first: date, last: date, studies: Sequence[str]) -> int:
    if not 0 <= (last - first).days < MOST_BACKFILL_DAYS:
        raise InputError(f"--to must be from --from to {MOST_BACKFILL_DAYS} days after it.")
    days = [first + timedelta(offset) for offset in range((last - first).days + 1)]
    new_batch(project, last, studies)
    outcomes, lines = [], []
    for day in days:
        progress.say(f"As of {day}")
        own = run(project, new_batch(project, day, studies, is_backfill=True))
        lines += [(day, outcome.study, outcome.status) for outcome in own]
        outcomes += own
    print_table(["as_of", "study", "status"], lines)
    _complain_of_faults(outcomes)
    return exit_status(outcomes)


def _complain_of_faults(outcomes: Sequence[Outcome]) -> None:
    studies: dict[str, dict[str, None]] = defaultdict(dict)
    for outcome in outcomes:
        if outcome.status in ("refused", "failed"):
            message = f"Error: {outcome.reason}\nEarlier results, if any, still stand for"
            studies[message][outcome.study] = None
        elif outcome.status == "error":
            studies[f"Error: {outcome.reason}\nThere are no numbers for"][outcome.study] = None
        elif outcome.status == "blocked":
            studies["A check blocked"][outcome.study] = None
    for message, names in studies.items():
        complain(f"{message}: {', '.join(names)}.")
