"""The views that analysts read. They show only runs that were committed."""

from dataclasses import dataclass

from sqlalchemy import Table

from measurement.results import tables


@dataclass(frozen=True)
class View:
    select: str
    comments: dict[str, str]


HAS_RESULTS = "computed_by is not null"


def _from_the_future(column: str) -> str:
    """Sorts last what a machine wrote while its clock was days ahead."""
    return f"case when cast({column} as date) > current_date + 1 then 1 else 0 end"


def every_run(store: str) -> str:
    """A run that reuses a withdrawn one's results is withdrawn with it."""
    reasons = f"(select run_id, min(reason) as reason from {store}.withdrawals group by run_id)"
    return f"""(select {", ".join(f"runs.{name}" for name in _comments(tables.runs))},
            coalesce(own.reason, reused.reason) as withdrawn_because
        from {store}.runs as runs
        left join {reasons} as own on own.run_id = runs.run_id
        left join {reasons} as reused on reused.run_id = runs.computed_by)"""


# By as-of date, so that a backfill never displaces a newer run.
NEWEST_FIRST = f"""{_from_the_future("finished_at")}, as_of desc, run_number desc nulls last,
    finished_at desc, run_id"""


def latest_runs(runs: str, condition: str = HAS_RESULTS) -> str:
    """Each study's latest run that is not withdrawn. `runs` is the view, or `every_run`."""
    return f"""select * from (
        select *, row_number() over (partition by study order by {NEWEST_FIRST}) as recency
        from {runs} as runs where withdrawn_because is null and {condition}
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
        select *, rank() over (
            partition by study order by {_from_the_future("calibrated_at")}, calibrated_at desc
        ) as recency from {store}.calibrations
    ) as ranked where recency = 1"""
    return View(select, comments)


def latest_profiles(store: str) -> str:
    """Each source's newest, of those whose run was committed."""
    return f"""select source, run_id from (
        select source, run_id,
            row_number() over (partition by source order by run_number desc) as recency
        from (select distinct source, run_id, run_number from {store}.source_profiles) as taken
        where run_id in (select run_id from {store}.runs)
    ) as ranked where recency = 1"""


def _profiles(store: str) -> View:
    comments = _comments(tables.source_profiles)
    select = f"""select {", ".join(f"days.{name}" for name in comments)}
        from {store}.source_profiles as days
        inner join ({latest_profiles(store)}) as latest
            on latest.source = days.source and latest.run_id = days.run_id"""
    return View(select, comments)


def views(store: str) -> dict[str, View]:
    every, latest = f"select * from {store}.runs", latest_runs(every_run(store))
    shown = "coalesce(runs.computed_by, runs.run_id)"
    runs = _comments(tables.runs)
    # PostgreSQL can replace a view only if its new columns come last.
    runs |= {
        "withdrawn_because": "Why only the history shows this run; NULL unless it was withdrawn.",
        "read_until": runs.pop("read_until"),
    }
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
            for table in (tables.series, tables.lift_tests, tables.arm_profiles, *tables.of_kinds)
        },
        "runs": View(f"select {', '.join(runs)} from {every_run(store)} as runs", runs),
        "source_profiles": _profiles(store),
        "calibrations": _calibrations(store),
        "alerts": _alerts(store),
    }
