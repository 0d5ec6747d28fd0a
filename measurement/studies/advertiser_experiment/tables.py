"""The result table of an experiment on advertisers."""

from sqlalchemy import Boolean, Double, Text

from measurement.results.definitions import columns, details

TABLES = [
    details(
        "advertiser_effects",
        *columns(
            Text,
            metric="The study's first metric.",
            unit_id="The advertiser.",
            pair_id="Its pair.",
            arm="Its arm.",
        ),
        *columns(
            Double,
            effect="The forest's effect over the whole study, with the advertiser's pair left out.",
            relative_effect="That effect as a share of its usual level.",
            cost="Its first-order loss, where the metric does not already bear it.",
        ),
        *columns(Boolean, treat="Whether the policy treats it: its effect exceeds its cost."),
    )
]
