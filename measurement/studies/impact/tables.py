"""An impact study's own result tables."""

from sqlalchemy import BigInteger, Double, Text

from measurement.results.definitions import columns, details

_KEYS = {"metric": "The target.", "method": "How its counterfactual was made."}

TABLES = [
    details(
        "impact_controls",
        *columns(Text, **_KEYS, control="The control series."),
        *columns(
            Double,
            inclusion_probability="The chance that the structural model needs it.",
            weight="Its donor weight, or its mean coefficient on the model's scale.",
        ),
    ),
    details(
        "impact_targets",
        *columns(Text, **_KEYS, scale="linear or log."),
        *columns(
            Double,
            unadjusted_p_value="The p-value had this been the only target.",
            trend_probability="The chance that the model needs a steady drift.",
            season_probability="The chance that it needs a season.",
            autocorrelation="That of the noise, from one step to the next.",
            level_step="How far the level wanders in a step, in standard deviations of the noise.",
        ),
        *columns(BigInteger, backtests="Pretended starts that were tried."),
        *columns(
            Double,
            backtest_error="Their typical miss in standard errors; 1 is as it should be.",
            widening="The factor by which that widened the interval.",
        ),
    ),
]
