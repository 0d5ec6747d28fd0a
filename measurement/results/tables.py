"""The stored tables.

Rows are only ever appended. A run's row in `runs` is written last, and the views show only
rows whose run has one, so a run that stops halfway is never seen.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Double,
    MetaData,
    Table,
    Text,
)

SCHEMA_VERSION = 1
metadata = MetaData()


def _columns(kind: type[Any], /, **comments: str) -> list[Column[Any]]:
    return [Column(name, kind, comment=comment) for name, comment in comments.items()]


def _details(name: str, *columns: Column[Any]) -> Table:
    return Table(
        name,
        metadata,
        Column("study", Text, comment="The study's name in the configuration."),
        *columns,
        Column("as_of", Date, comment="The last whole day included."),
        Column("run_id", Text, comment="Joins to runs."),
    )


estimates = _details(
    "estimates",
    *_columns(
        Text,
        kind="The kind of study.",
        metric="The metric's name.",
        treatment="The arm that is compared with control.",
        segment="The units described; all for the whole.",
        estimand="The quantity estimated.",
        method="How it was estimated.",
    ),
    *_columns(Boolean, is_headline="True for the one method to quote."),
    *_columns(
        Double,
        estimate="The effect, in the metric's units.",
        std_error="Its standard error.",
        ci_lower="The lower end of the two-sided interval.",
        ci_upper="The upper end of the two-sided interval.",
        p_value="Two-sided, and in agreement with the interval.",
    ),
    *_columns(Text, interval_kind="sequential while the study is still being read, then fixed."),
    *_columns(
        Double,
        baseline="The metric's level without the treatment.",
        relative_lift="The effect as a share of the baseline.",
        relative_ci_lower="The lift's lower end; NULL where the baseline could be zero.",
        relative_ci_upper="The lift's upper end; NULL where the baseline could be zero.",
    ),
    *_columns(BigInteger, n_treated="Units in the treated arm.", n_control="Units in control."),
    *_columns(Double, variance_reduction="The share of the unadjusted variance that is removed."),
    *_columns(
        Text,
        evidence="randomised or observational.",
        status="ok, warning, blocked, immature or error. The last three have no numbers.",
        reason="Why, and anything else that a reader should know.",
    ),
)

checks = _details(
    "checks",
    *_columns(
        Text,
        suite="The source role or kind of study whose suite holds the check.",
        check_name="The check.",
        subject="The source, event or covariate that it looked at.",
        source="The source at fault if it fails; NULL for the study's own checks.",
        status="passed, failed, or waived where an owner chose to publish in spite of it.",
    ),
    *_columns(Double, observed="The measured value; for a statistical test, its p-value."),
    *_columns(
        Text,
        expected="The bound on that value.",
        assumption="What a failure withholds: design for every method, or a narrower assumption.",
        detail="For a failure, what was seen and what to do.",
        waiver="For a waived check, until when and why.",
        owner="The source's owner, or else the study's.",
    ),
)

exclusions = _details(
    "exclusions",
    *_columns(
        Text,
        source="The source's name.",
        reason="Why the rows were set aside, or included for those that were used.",
    ),
    *_columns(
        BigInteger,
        n_rows="Rows of the source. A source's reasons add up to all of its rows.",
        n_units="Units, where the reason applies to whole units.",
    ),
)

runs = _details(
    "runs",
    *_columns(
        Text,
        kind="The kind of study.",
        status="published, immature, blocked or error; or, with no results, refused (bad input) "
        "or failed (the warehouse or a task broke down).",
        reason="For a run that did not publish, why.",
        computed_by="The run that computed its results: itself, or an earlier one if nothing had "
        "changed. NULL if it has none.",
        batch_id="Shared by the studies of one command or DAG run.",
        config="The study with its metrics and sources, as JSON.",
        config_hash="A hash of config.",
        package_version="The version of causal-measurement.",
        code_version="A hash of its code.",
        source_watermarks="Each source's rows, latest time and checksum, as JSON.",
    ),
    *_columns(BigInteger, seed="The seed of any random numbers; it follows from the study's name."),
    *_columns(DateTime, started_at="In UTC.", finished_at="In UTC."),
)

restatements = _details(
    "restatements",
    *_columns(
        Text,
        metric="The metric's name.",
        treatment="The arm that is compared with control.",
        segment="The units described.",
        estimand="The quantity estimated.",
        method="The headline method now.",
        status="The headline's status now.",
        previous_status="Its status before.",
    ),
    *_columns(Double, estimate="The headline now.", previous_estimate="The headline before."),
    *_columns(
        Text,
        cause="Which of late rows, configuration and code changed for days already reported.",
        detail="What changed.",
        previous_run_id="The run that is restated.",
    ),
    *_columns(Date, previous_as_of="That run's last day."),
)

alerts = Table(
    "alerts",
    metadata,
    *_columns(
        Text,
        alert_id="Joins to the deliveries.",
        scope="source, study or pipeline.",
        name="The source or study at fault.",
        event="opened or resolved.",
        owner="Who is told.",
        title="The message's title.",
        body="The message.",
    ),
    *_columns(Date, as_of="The last day of the run that raised it."),
    *_columns(DateTime, raised_at="In UTC."),
)

deliveries = Table(
    "deliveries",
    metadata,
    *_columns(Text, alert_id="The alert.", channel="Which of the owner's `notify` URLs, from 1."),
    *_columns(Boolean, delivered="Whether the service accepted it."),
    *_columns(DateTime, attempted_at="In UTC."),
)

versions = Table("versions", metadata, Column("version", BigInteger))
