"""An experiment's own result tables."""

from sqlalchemy import BigInteger, Boolean, Double, Text

from measurement.results.definitions import columns, details

_KEYS = {"metric": "The metric's name.", "treatment": "The arm."}

TABLES = [
    details(
        "experiment_decisions",
        *columns(
            Text,
            treatment="The arm.",
            decision="ship, keep running or stop. NULL where a failed check withholds it.",
            reason="Why, in one sentence.",
        ),
    ),
    details(
        "experiment_findings",
        *columns(
            Text,
            **_KEYS,
            role="primary, secondary or guardrail.",
            good="The direction that is good: up or down.",
            finding="better, worse, within margin or unclear, after correction. NULL if withheld.",
        ),
        *columns(
            Double,
            margin="The harm that is tolerated, in the metric's units.",
            margin_p_value="Against harm beyond the margin; corrected for the number of arms.",
        ),
    ),
    details(
        "experiment_heterogeneity",
        *columns(Text, **_KEYS, attribute="The column that divides the units."),
        *columns(BigInteger, segments="Those that were compared."),
        *columns(
            Double,
            statistic="Cochran's Q, of the segments' absolute effects.",
            p_value="Against equal effects in all of them.",
            adjusted_p_value="The same, allowing for the study's other such tests.",
        ),
        *columns(Boolean, effects_differ="Whether adjusted_p_value is significant."),
    ),
    details(
        "experiment_caps",
        *columns(Text, metric="The metric's name.", part="The metric, or a side of its ratio."),
        *columns(
            Double,
            cap="The most that one unit counts for, in every arm.",
            quantile="Which quantile of the positive values it is; NULL for a fixed cap.",
        ),
        *columns(BigInteger, units_capped="Units above the cap, in all arms."),
    ),
]
