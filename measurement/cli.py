"""The `measure` command. Each command imports what it needs, so that --help is instant."""

import logging
import sys
import time
from datetime import datetime
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from measurement.errors import MeasurementError
from measurement.privacy import reveal
from measurement.progress import LOGGER
from measurement.startup import importing

if TYPE_CHECKING:
    from measurement.config.project import Project

app = typer.Typer(
    help="Measure what really caused a business result.\n\n"
    "Exit status: 0 published, 1 an error, 2 bad usage or configuration, 3 blocked by a check.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Folder = Annotated[
    Path | None, typer.Option("--project", metavar="DIR", help="The folder with measurement.yml.")
]
Studies = Annotated[
    list[str] | None,
    typer.Option("--study", metavar="NAME", help="Only this study; may be repeated."),
]
Variable = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="An environment variable with the warehouse's URL."),
]
StudyName = Annotated[str, typer.Argument(metavar="STUDY")]
_DATE = ["%Y-%m-%d"]
AsOf = Annotated[
    datetime | None,
    typer.Option(
        help="The last whole day included; by default yesterday.", formats=_DATE, metavar="DATE"
    ),
]
Lift = Annotated[str | None, typer.Option(metavar="SHARE", help="The effect to find, such as 2%.")]
Power = Annotated[
    str, typer.Option(metavar="SHARE", help="The chance of finding it that is wanted.")
]
Days = Annotated[
    int | None, typer.Option(min=1, max=3660, help="The study's length; by default its own.")
]
Arrival = Annotated[
    str | None,
    typer.Option(metavar="EVENT", help="The event at which a unit would join an experiment."),
]


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


Form = Annotated[Format, typer.Option("--format")]


def _load(context: typer.Context, folder: Path | None) -> Project:
    from measurement.config.usable import load_usable

    return load_usable(folder or context.obj or Path())


def _load_to_run(context: typer.Context, folder: Path | None) -> Project:
    with importing():
        from measurement.warehouse.dbt import warm_up

        warm_up(project := _load(context, folder))
        import_module("measurement.commands.run")
    return project


@app.callback()
def _before_any_command(context: typer.Context, project: Folder = None) -> None:
    context.obj = project


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("measure-demo"),
    warehouse_variable: Variable = None,
) -> None:
    """Simulate a project, run it, and print the estimates beside the truth."""
    from measurement.commands.demo import run_demo

    raise typer.Exit(run_demo(folder, warehouse_variable))


@app.command()
def init(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]")] = None,
    given: Annotated[
        list[str] | None,
        typer.Option(
            "--from",
            metavar="[ROLE=]FILE",
            help="A file, glob or table to propose a source for; may be repeated.",
        ),
    ] = None,
    warehouse_variable: Variable = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="That of the CSV files.")] = "utf-8",
    project: Folder = None,
) -> None:
    """Write a configuration and a DAG file, from your own data if you name it."""
    from measurement.commands.init import write_project

    write_project(
        folder or project or context.obj or Path(), given or [], warehouse_variable, encoding
    )


@app.command()
def validate(context: typer.Context, as_of: AsOf = None, project: Folder = None) -> None:
    """Check the configuration against the real tables and files, and account for their rows."""
    from measurement.commands.validate import validate_project

    validate_project(project or context.obj or Path(), as_of and as_of.date())


@app.command()
def run(
    context: typer.Context,
    as_of: AsOf = None,
    study: Studies = None,
    full_refresh: Annotated[
        bool, typer.Option("--full-refresh", help="Read every file and rebuild every mart again.")
    ] = False,
    project: Folder = None,
) -> None:
    """Build, check, estimate, publish and alert."""
    loaded = _load_to_run(context, project)
    from measurement.commands.run import run_once

    raise typer.Exit(
        run_once(loaded, as_of and as_of.date(), study or [], full_refresh=full_refresh)
    )


@app.command()
def backfill(
    context: typer.Context,
    first: Annotated[
        datetime,
        typer.Option("--from", help="The first as-of date.", formats=_DATE, metavar="DATE"),
    ],
    last: Annotated[
        datetime, typer.Option("--to", help="The last as-of date.", formats=_DATE, metavar="DATE")
    ],
    study: Studies = None,
    project: Folder = None,
) -> None:
    """Run each date of a range, oldest first. Nobody is alerted."""
    loaded = _load_to_run(context, project)
    from measurement.commands.run import run_range

    raise typer.Exit(run_range(loaded, first.date(), last.date(), study or []))


@app.command()
def query(
    context: typer.Context,
    sql: Annotated[str, typer.Argument(metavar="SQL")],
    form: Form = Format.table,
    project: Folder = None,
) -> None:
    """Read the results, as in: select * from results.estimates where is_headline."""
    from measurement.commands.query import print_query

    print_query(_load(context, project), sql, form.value)


@app.command()
def explain(
    context: typer.Context,
    study: StudyName,
    project: Folder = None,
) -> None:
    """Say why a study's result is withheld, or why it changed."""
    from measurement.commands.explain import explain_study

    explain_study(_load(context, project), study)


@app.command()
def withdraw(
    context: typer.Context,
    study: StudyName,
    as_of: Annotated[
        datetime | None,
        typer.Option(help="Every run as of this day.", formats=_DATE, metavar="DATE"),
    ] = None,
    run_id: Annotated[str | None, typer.Option("--run", metavar="ID", help="This run.")] = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why; it is stored.")] = "",
    project: Folder = None,
) -> None:
    """Take a run out of the current views, by default the one shown. It stays in the history."""
    loaded = _load(context, project)
    from measurement.commands.withdraw import withdraw_runs

    withdraw_runs(loaded, study, as_of and as_of.date(), run_id, reason)


@app.command()
def plan(
    context: typer.Context,
    study: StudyName,
    lift: Lift = None,
    power: Power = "80%",
    days: Days = None,
    arrival: Arrival = None,
    holdout: Annotated[
        str | None, typer.Option(metavar="SHARE", help="The share of bids to withhold.")
    ] = None,
    as_of: AsOf = None,
    form: Form = Format.table,
    project: Folder = None,
) -> None:
    """Give the power, smallest detectable effect and duration, from your own history."""
    loaded = _load(context, project)
    from measurement.commands.trials import plan_study, read_request

    request = read_request(lift, power, holdout, days=days, arrival=arrival)
    plan_study(loaded, study, as_of and as_of.date(), request, form.value)


@app.command()
def calibrate(
    context: typer.Context,
    study: StudyName,
    lift: Lift = None,
    power: Power = "80%",
    trials: Annotated[
        int | None, typer.Option(min=10, max=100_000, help="How many placebos to run.")
    ] = None,
    days: Days = None,
    arrival: Arrival = None,
    as_of: AsOf = None,
    form: Form = Format.table,
    project: Folder = None,
) -> None:
    """Measure false alarms, coverage and power, with placebos on your own data."""
    loaded = _load(context, project)
    from measurement.commands.trials import calibrate_study, read_request

    request = read_request(lift, power, days=days, arrival=arrival, trials=trials)
    calibrate_study(loaded, study, as_of and as_of.date(), request, form.value)


@app.command()
def report(context: typer.Context, project: Folder = None) -> None:
    """Write the HTML report, and print where it starts."""
    loaded = _load(context, project)
    from measurement.commands.report import full_report

    print(full_report(loaded))


@app.command()
def schema() -> None:
    """Print the JSON Schema of measurement.yml."""
    import json

    from measurement.config.schema import json_schema

    print(json.dumps(json_schema(), indent=1))


class _Elapsed(logging.Formatter):
    started = time.time()

    def format(self, record: logging.LogRecord) -> str:
        return f"{record.created - self.started:6.1f}s  {record.getMessage()}"


def main() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Elapsed())
    LOGGER.handlers, LOGGER.propagate = [handler], False
    LOGGER.setLevel(logging.INFO)
    # Libraries log stacks for faults that are reported here in one line.
    logging.getLogger().addHandler(logging.NullHandler())
    try:
        app(prog_name="measure")
    except MeasurementError as error:
        print(f"Error: {reveal(str(error))}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
