"""Takes runs out of the current views. They stay in the history."""

from collections.abc import Sequence
from datetime import date

from measurement.results import tables
from measurement.results.store import Store

# The checks that fail where the data ends before the day that was asked for.
_ENDS_EARLY = "status = 'failed' and check_name in ('fresh', 'covers_period', 'target_complete')"


def _listed(store: Store, studies: Sequence[str]) -> str:
    return ", ".join(map(store.warehouse.literal, ["", *studies]))


def retire_removed(store: Store) -> None:
    configured = _listed(store, list(store.warehouse.project.config.studies))
    runs = store.standing_runs("run_id", f"study not in ({configured})")
    store.withdraw((run["run_id"] for run in runs), "The study is no longer configured.")


def withdraw_premature(store: Store, studies: Sequence[str], as_of: date) -> None:
    """Runs for days that the data does not reach give way to a sound run for an earlier day."""
    later = (
        f"as_of > date '{as_of}' and status = 'blocked' and study in ({_listed(store, studies)})"
    )
    blocked = [run["run_id"] for run in store.standing_runs("run_id", later)]
    premature = {row["run_id"] for row in store.details(tables.checks, blocked, _ENDS_EARLY)}
    store.withdraw(sorted(premature), f"Its data ended early, and it was run again as of {as_of}.")
