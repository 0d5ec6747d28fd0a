"""The stored tables.

Rows are only ever appended. A run's row in `runs` is written last, and the views show only
rows whose run has one, so a run that stops halfway is never seen.
"""

from sqlalchemy import BigInteger, Boolean, Column, Date, DateTime, Double, Table, Text

from measurement.results.definitions import columns, details, metadata
from measurement.results.profiles import arm_profiles, source_profiles
from measurement.studies import detail_tables

__all__ = ["arm_profiles", "metadata", "source_profiles"]

SCHEMA_VERSION = 5


estimates = details(
    "estimates",
    *columns(
        Text,
        kind="The kind of study.",
        metric="The metric's name.",
        treatment="The arm, campaign or regressor.",
        segment="The units described; all for the whole.",
        estimand="The quantity estimated.",
        method="How it was estimated.",
    ),
    *columns(Boolean, is_headline="True for the one method to quote."),
    *columns(
        Double,
        estimate="The effect, in the metric's units.",
        std_error="Its standard error.",
        ci_lower="The lower end of the two-sided interval.",
        ci_upper="The upper end of the two-sided interval.",
        p_value="Two-sided, and in agreement with the interval.",
    ),
    *columns(
        Text, interval_kind="sequential while it is still being read, then fixed; or credible."
    ),
    *columns(
        Double,
        baseline="The metric's level without the treatment.",
        relative_lift="The effect as a share of the baseline.",
        relative_ci_lower="The lift's lower end; NULL where the baseline could be zero.",
        relative_ci_upper="The lift's upper end; NULL where the baseline could be zero.",
    ),
    *columns(BigInteger, n_treated="Units in the treated arm.", n_control="Units in control."),
    *columns(Double, variance_reduction="The share of the unadjusted variance that is removed."),
    *columns(
        Text,
        evidence="randomised or observational.",
        status="ok, warning, blocked, immature or error. The last three have no numbers.",
        reason="Why, and anything else that a reader should know.",
    ),
    added=[
        *columns(
            Double,
            adjusted_p_value="For an experiment's headline, allowing for its other comparisons.",
            adjusted_ci_lower="The lower end of the interval that agrees with adjusted_p_value.",
            adjusted_ci_upper="Its upper end.",
        ),
        *columns(Text, correction="The correction, and the comparisons that it allows for."),
        *columns(
            Double,
            adjusted_relative_ci_lower="The lift's lower end, with the same correction.",
            adjusted_relative_ci_upper="Its upper end.",
        ),
    ],
)

checks = details(
    "checks",
    *columns(
        Text,
        suite="The source role or kind of study whose suite holds the check.",
        check_name="The check.",
        subject="The source, event or covariate that it looked at.",
        source="The source at fault if it fails; NULL for the study's own checks.",
        status="passed, failed, or waived where an owner chose to publish in spite of it.",
    ),
    *columns(Double, observed="The measured value; for a statistical test, its p-value."),
    *columns(
        Text,
        expected="The bound on that value.",
        assumption="What a failure withholds: design for every method, or a narrower assumption.",
        detail="For a failure, what was seen and what to do.",
        waiver="For a waived check, until when and why.",
        owner="The source's owner, or else the study's.",
    ),
)

exclusions = details(
    "exclusions",
    *columns(
        Text,
        source="The source's name.",
        reason="Why the rows were set aside, or included for those that were used.",
    ),
    *columns(
        BigInteger,
        n_rows="Rows of the source. A source's reasons add up to all of its rows.",
        n_units="Units, where the reason applies to whole units.",
    ),
)

series = details(
    "series",
    *columns(
        Text,
        metric="The metric's name.",
        treatment="The arm or campaign.",
        segment="The units described; all for the whole.",
        method="How it was estimated.",
        quantity="What the value is, such as observed, counterfactual or effect.",
    ),
    *columns(Date, date="The day described."),
    *columns(BigInteger, day="Days since the treatment began, from 0."),
    *columns(
        Double,
        value="In the metric's units.",
        ci_lower="The lower end of the pointwise interval.",
        ci_upper="The upper end of the pointwise interval.",
    ),
)

lift_tests = details(
    "lift_tests",
    *columns(
        Text,
        channel="The study's `channel`, or else its name.",
        metric="The metric's name.",
        unit="What the lift is a total of.",
        evidence="randomised or observational.",
    ),
    *columns(Date, first_day="The first day of spending.", last_day="The last."),
    *columns(BigInteger, days="The days from the one to the other, inclusive."),
    *columns(
        Double,
        spend="Over those days, beyond the usual; negative for a cut.",
        lift="All that the spend caused, with what came after the last day.",
        lift_std_error="Its standard error.",
    ),
    *columns(BigInteger, period_days="The period of the next four columns: `mix_period_days`."),
    *columns(
        Double,
        x="The channel's spend in a period without the test: `usual_daily_spend` times its days.",
        delta_x="The test's spend in a period.",
        delta_y="The lift from a period's spend.",
        sigma="The standard error of delta_y.",
        roi_mean="The lift for each unit of spend.",
        roi_std_error="Its standard error.",
        roi_log_mean="Of the log-normal with that mean and error; NULL unless the lift is "
        "positive.",
        roi_log_sd="That log-normal's scale.",
    ),
)

calibrations = Table(
    "calibrations",
    metadata,
    *columns(
        Text,
        study="The study's name in the configuration.",
        metric="The metric's name.",
        estimand="The quantity estimated.",
        method="The headline method in most trials.",
        placebo="How the trials were made.",
    ),
    *columns(BigInteger, trials="Placebos, each also run with an effect.", units="Units in one."),
    *columns(
        Double,
        withheld_share="The share of placebos with no interval. The rates leave them out.",
        false_alarm_rate="The share of placebos that were significant.",
        false_alarm_lower="The lower end of that rate's 95% interval.",
        false_alarm_upper="Its upper end.",
        planted_lift="The planted effect, as a share of the baseline.",
        coverage="The share of intervals that held the planted effect.",
        power="The share of planted effects that were significant, in the right direction.",
    ),
    *columns(Date, as_of="The last whole day included."),
    *columns(DateTime, calibrated_at="In UTC."),
)

of_kinds = detail_tables()

runs = details(
    "runs",
    *columns(
        Text,
        kind="The kind of study.",
        status="published, immature, blocked or error; or, with no results, refused (bad input) "
        "or failed (the warehouse or a task broke down).",
        reason="For a run that did not publish, why. For one that kept an earlier result because "
        "rows have aged out, which.",
        computed_by="The run that computed its results: itself, or an earlier one if nothing had "
        "changed. NULL if it has none.",
        batch_id="Shared by the studies of one command or DAG run.",
        config="The study with its metrics and sources, as JSON.",
        config_hash="A hash of config.",
        package_version="The version of causal-measurement.",
        code_version="A hash of its code.",
        source_watermarks="Each source's rows, latest time and checksum, as JSON.",
    ),
    *columns(
        BigInteger,
        seed="The seed of any random numbers, from the study's name. Impact forecasts use 0.",
    ),
    *columns(DateTime, started_at="In UTC.", finished_at="In UTC."),
    added=[
        *columns(
            BigInteger,
            run_number="Rises with each command or DAG run, whatever the clock says. NULL for "
            "runs from before schema version 4.",
        ),
        *columns(
            Date,
            read_until="Where a source's last day was only partly loaded, the earlier day up to "
            "which the study was read. Otherwise NULL.",
        ),
    ],
)

withdrawals = Table(
    "withdrawals",
    metadata,
    *columns(Text, run_id="The run that the current views no longer show.", reason="Why."),
    *columns(DateTime, withdrawn_at="In UTC."),
)

restatements = details(
    "restatements",
    *columns(
        Text,
        metric="The metric's name.",
        treatment="The arm, campaign or regressor.",
        segment="The units described.",
        estimand="The quantity estimated.",
        method="The headline method now.",
        status="The headline's status now.",
        previous_status="Its status before.",
    ),
    *columns(Double, estimate="The headline now.", previous_estimate="The headline before."),
    *columns(
        Text,
        cause="Which of late rows, configuration and code changed for days already reported.",
        detail="What changed.",
        previous_run_id="The run that is restated.",
    ),
    *columns(Date, previous_as_of="That run's last day."),
)

alerts = Table(
    "alerts",
    metadata,
    *columns(
        Text,
        alert_id="Joins to the deliveries.",
        scope="source, last_day (of a source), study or pipeline.",
        name="The source or study at fault.",
        event="opened or resolved.",
        owner="Who is told.",
        title="The message's title.",
        body="The message.",
    ),
    *columns(Date, as_of="The last day of the run that raised it."),
    *columns(DateTime, raised_at="In UTC."),
)

deliveries = Table(
    "deliveries",
    metadata,
    *columns(Text, alert_id="The alert.", channel="Which of the owner's `notify` URLs, from 1."),
    *columns(Boolean, delivered="Whether the service accepted it."),
    *columns(DateTime, attempted_at="In UTC."),
)

versions = Table("versions", metadata, Column("version", BigInteger))
