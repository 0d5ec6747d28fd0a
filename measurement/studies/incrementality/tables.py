"""An incrementality study's own result tables."""

from sqlalchemy import BigInteger, Date, DateTime, Double, Text

from measurement.results.definitions import columns, details, latest_details

_METRIC = "The metric's name."
_SEGMENT = "all, or one level of an attribute, such as format=video."
_UNIT = {"metric": _METRIC, "unit_id": "The unit."}
_EVENT = {"event_id": "The conversion's id, where its source has one."}
_OPPORTUNITY = {"opportunity_id": "The impression's id."}
_CREDIT = {
    "expected": "What the model expects it to cause in all, in the metric's units.",
    "realised": "Its credit from the conversions so far.",
    "residual": "What it is still expected to cause.",
    "last_touch": "Its credit if each conversion went whole to the last impression before it.",
}

TABLES = [
    latest_details(
        "attribution_conversions",
        "incrementality",
        *columns(Text, **_UNIT, **_EVENT),
        *columns(DateTime, converted_at="In UTC."),
        *columns(
            Double,
            value="Its value; 1 for a count.",
            share="The share of it that impressions caused.",
            credit="That share of its value.",
            residual_score="The further share that stands for its impressions' effect to come.",
            last_touch_share="1 if any impression came before it within the kernels' reach.",
        ),
    ),
    latest_details(
        "attribution_shares",
        "incrementality",
        *columns(Text, **_UNIT, **_EVENT, **_OPPORTUNITY),
        *columns(DateTime, converted_at="In UTC.", shown_at="In UTC."),
        *columns(
            Double,
            share="The share of the conversion that this impression caused.",
            credit="That share of the conversion's value.",
        ),
    ),
    latest_details(
        "attribution_impressions",
        "incrementality",
        *columns(Text, **_UNIT, **_OPPORTUNITY),
        *columns(DateTime, shown_at="In UTC."),
        *columns(Double, cost="What it cost.", **_CREDIT),
    ),
    details(
        "attribution_totals",
        *columns(Text, metric=_METRIC, segment=_SEGMENT),
        *columns(Date, date="The day of the impressions; NULL for the whole study."),
        *columns(BigInteger, impressions="Auctions won."),
        *columns(Double, spend="What they cost.", **_CREDIT),
    ),
    details(
        "attribution_kernels",
        *columns(Text, metric=_METRIC),
        *columns(
            Double,
            kernel_hours="The kernel's time scale.",
            per_impression="Its part of an average impression's effect. Only the sum is precise.",
            credit_share="Its weight in the decay by which credit is shared out.",
        ),
    ),
    details(
        "attribution_tests",
        *columns(
            Text,
            metric=_METRIC,
            test="hausman, hansen_j, first_stage, holdout_lift, or the model's holdout_gap.",
            subject=_SEGMENT,
        ),
        *columns(
            Double,
            statistic="A χ², or for the holdout a total in the metric's units.",
            std_error="That total's standard error.",
        ),
        *columns(BigInteger, freedom="The degrees of freedom."),
        *columns(Double, p_value="For one look."),
    ),
    details(
        "bid_values",
        *columns(
            Text,
            metric=_METRIC,
            segment=_SEGMENT,
            method="The headline's, or hausman for the penalised values of a wide attribute.",
        ),
        *columns(BigInteger, impressions="Auctions won."),
        *columns(
            Double,
            value="What one more such impression causes, in the metric's units.",
            ci_lower="The interval's lower end; NULL for a penalised value.",
            ci_upper="The interval's upper end; NULL for a penalised value.",
            rpm="The value of a thousand.",
            cpm="What a thousand have cost.",
        ),
    ),
    details(
        "bid_value_draws",
        *columns(Text, metric=_METRIC, segment=_SEGMENT),
        *columns(BigInteger, draw="For Thompson sampling, pick one and use it for every segment."),
        *columns(Double, value="A Bayesian bootstrap draw of an impression's value."),
    ),
]
