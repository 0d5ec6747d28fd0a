"""The views that analysts read. They show only runs that were committed."""

from dataclasses import dataclass

from sqlalchemy import Table

from measurement.results import tables


@dataclass(frozen=True)
class View:
    select: str
    comments: dict[str, str]


def latest_runs(store: str, condition: str = "computed_by is not null") -> str:
    """Each study's latest run: by as-of date, so that a backfill never displaces a newer one."""
    return f"""select * from (
        select *, row_number() over (
            partition by study order by as_of desc, finished_at desc, run_id
        ) as recency
        from {store}.runs where {condition}
    ) as ranked where recency = 1"""


def _comments(table: Table) -> dict[str, str]:
    return {column.name: str(column.comment) for column in table.columns}


def _details(store: str, table: Table, runs: str, owner: str) -> View:
    """A run shows the details of its `owner`: itself, or the run whose results it reuses."""
    columns = ", ".join(
        f"{'runs' if name in ('as_of', 'run_id') else 'details'}.{name}"
        for name in _comments(table)
    )
    select = f"""select {columns} from {store}.{table.name} as details
        inner join ({runs}) as runs on {owner} = details.run_id"""
    return View(select, _comments(table))


def _alerts(store: str) -> View:
    columns = ", ".join(f"alerts.{name}" for name in _comments(tables.alerts))
    select = f"""select {columns}, sent.delivered_at, coalesce(sent.attempts, 0) as attempts
        from {store}.alerts as alerts
        left join (
            select alert_id, count(*) as attempts,
                max(case when delivered then attempted_at end) as delivered_at
            from {store}.deliveries group by alert_id
        ) as sent on sent.alert_id = alerts.alert_id"""
    more = {
        "delivered_at": "When one of the owner's URLs last accepted it, in UTC; NULL until then.",
        "attempts": "Tries at delivery, over all of the owner's URLs.",
    }
    return View(select, _comments(tables.alerts) | more)


def _calibrations(store: str) -> View:
    comments = _comments(tables.calibrations)
    select = f"""select {", ".join(comments)} from (
        select *, max(calibrated_at) over (partition by study) as latest from {store}.calibrations
    ) as dated where calibrated_at = latest"""
    return View(select, comments)


def views(store: str) -> dict[str, View]:
    every, latest = f"select * from {store}.runs", latest_runs(store)
    shown = "coalesce(runs.computed_by, runs.run_id)"
    runs = _comments(tables.runs)
    return {
        "estimates": _details(store, tables.estimates, latest, shown),
        "estimate_history": _details(store, tables.estimates, every, shown),
        "checks": _details(store, tables.checks, latest, shown),
        "check_history": _details(store, tables.checks, every, shown),
        "exclusions": _details(store, tables.exclusions, latest, shown),
        "exclusion_history": _details(store, tables.exclusions, every, shown),
        "restatements": _details(store, tables.restatements, every, "runs.run_id"),
        **{
            table.name: _details(store, table, latest, shown)
            for table in (tables.series, tables.lift_tests, *tables.of_kinds)
        },
        "runs": View(f"select {', '.join(runs)} from {store}.runs", runs),
        "calibrations": _calibrations(store),
        "alerts": _alerts(store),
    }
