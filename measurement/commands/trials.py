"""`measure plan` and `measure calibrate`."""

import json
from datetime import date
from typing import Any

from measurement.commands.display import print_table, say
from measurement.commands.query import print_answer
from measurement.config.project import Project
from measurement.errors import InputError
from measurement.pipeline import bench
from measurement.results.cells import number
from measurement.results.rows import Row
from measurement.studies.common.trials import Request
from measurement.warehouse.base import Answer

_SHARES = ("lift", "power", "rate", "share", "coverage", "reduction", "lower", "upper")
_ROWS_SHOWN = 60


def read_request(lift: str | None, power: str, holdout: str | None = None, **rest: Any) -> Request:
    return Request(
        lift=_share("--lift", lift, -1, 100),
        power=_share("--power", power, 0.1) or 0,
        holdout=_share("--holdout", holdout),
        **rest,
    )


def _share(option: str, text: str | None, least: float = 0, most: float = 1) -> float | None:
    """2% or 0.02."""
    if text is None:
        return None
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = 0
    # A bare 2 is more likely 2% than 200%.
    if not share or not least < share < (most if text.endswith("%") else min(most, 1)):
        raise InputError(
            f"{option} must be a share between {least:.0%} and {most:.0%}, such as 5%."
        )
    return share


def _show(rows: list[Row], form: str) -> None:
    columns = list(rows[0]) if rows else []
    if form != "table":
        print_answer(Answer(columns, [tuple(row.values()) for row in rows]), form, keeps_ids=True)
        return

    def cell(name: str, value: object) -> object:
        if not isinstance(value, float):
            return value
        return f"{value:.{1 + (abs(value) < 0.01)}%}" if name.endswith(_SHARES) else number(value)

    columns = [name for name in columns if any(row[name] is not None for row in rows)]
    print_table(
        columns, ([cell(name, row[name]) for name in columns] for row in rows[:_ROWS_SHOWN])
    )
    if len(rows) > _ROWS_SHOWN:
        say(f"  --format json gives all {len(rows):,} rows.")


def plan_study(
    project: Project, name: str, as_of: date | None, request: Request, form: str
) -> None:
    tables = bench.plan(project, name, as_of, request)
    if form == "json":
        print(json.dumps(tables, indent=1, default=str))
        return
    for title, rows in list(tables.items())[: 1 if form == "csv" else None]:
        if form == "table":
            say(f"\n{name}: {title}")
        _show(rows, form)


def calibrate_study(
    project: Project, name: str, as_of: date | None, request: Request, form: str
) -> None:
    rows = bench.calibrate(project, name, as_of, request)
    if form != "table":
        _show(rows, form)
        return
    _show([{k: v for k, v in row.items() if k != "placebo"} for row in rows], form)
    say(f"\n{rows[0]['placebo']} The rates are also in results.calibrations.")
    alpha = 1 - project.config.studies[name].confidence
    if loose := [row["metric"] for row in rows if row["false_alarm_lower"] > alpha]:
        say(
            f"False alarms exceed {alpha:.0%} for {', '.join(loose)}: its intervals are too narrow."
        )
