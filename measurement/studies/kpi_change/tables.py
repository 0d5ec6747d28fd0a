"""The result tables of a study of a KPI's change."""

from sqlalchemy import Boolean, Double, Text

from measurement.results.definitions import columns, details

_METRIC = "The KPI's name."

TABLES = [
    details(
        "kpi_parts",
        *columns(
            Text,
            metric=_METRIC,
            part="supply, demand, system, unexplained or volume.",
            feature="The feature; or (features together), (new segments), (other) or all.",
        ),
        *columns(
            Double,
            effect="On the KPI. The effects add up to its change.",
            std_error="Its standard error.",
            ci_lower="The lower end of its interval.",
            ci_upper="The upper end of its interval.",
            value_effect="On the analysis period's total value. With volume's, these add up to its "
            "change from as many reference days.",
        ),
    ),
    details(
        "kpi_segments",
        *columns(
            Text,
            metric=_METRIC,
            part="supply, demand or system.",
            feature="The feature.",
            segment="One of its values or bins. Past the 50 with most effect, the rest are "
            "(other).",
        ),
        *columns(Boolean, is_new="Whether the reference period lacks it."),
        *columns(
            Double,
            reference_share="Its share of the reference period's volume.",
            analysis_share="Its share of the analysis period's volume.",
            effect="On the KPI: the change in its share, times its rate less the average.",
        ),
    ),
]
