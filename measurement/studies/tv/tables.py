"""A TV study's own result tables."""

from sqlalchemy import BigInteger, Boolean, Double, Text

from measurement.results.definitions import columns, details

_WEIGHTS = "The controls' weights: naive for none, ipw or calibrated."
_SEGMENT = "all, or one network, daypart or creative, such as network=ABC."

TABLES = [
    details(
        "tv_reach",
        *columns(Text, segment=_SEGMENT),
        *columns(Boolean, is_matched="False for spots that match no viewing, and are left out."),
        *columns(BigInteger, spots="Airings, each counted once."),
        *columns(Double, spend="Their cost."),
        *columns(
            BigInteger,
            impressions="Airings seen, added over the panel's households.",
            households="The panel's households that saw any. One can be in several segments.",
        ),
        *columns(Double, reach="Their share of the panel.", frequency="Impressions for each."),
    ),
    details(
        "tv_frequency",
        *columns(
            BigInteger,
            impressions="A number of airings seen.",
            households="The panel's households that saw exactly so many.",
        ),
    ),
    details(
        "tv_balance",
        *columns(Text, method=_WEIGHTS, covariate="What is compared."),
        *columns(
            Double,
            standardised_difference="The exposed less the controls, in standard deviations.",
        ),
    ),
    details(
        "tv_percentiles",
        *columns(Text, method=_WEIGHTS),
        *columns(
            Double,
            percentile="From 1 to 99.",
            exposed_hours="Hours viewed in the history and the campaign, among the exposed.",
            control_hours="The same among the weighted controls.",
            ratio="The first over the second. It is 1 throughout if the weights work.",
        ),
    ),
    details(
        "tv_sensitivity",
        *columns(Text, metric="The metric's name.", segment=_SEGMENT, method="The method."),
        *columns(
            Double,
            e_value="To erase the effect, a hidden confounder must raise both exposure and the "
            "outcome by this factor.",
            interval_e_value="The same, to bring the interval to zero.",
        ),
    ),
]
