"""The result tables of a study that tunes an auction."""

from sqlalchemy import Boolean, Double, Text

from measurement.results.definitions import columns, details

_METHOD = "The headline method, which gave these values."
_LAMBDAS = {
    "lambda_user": "The weight on user satisfaction.",
    "lambda_advertiser": "The weight on advertiser satisfaction.",
}

TABLES = [
    details(
        "auction_frontier",
        *columns(Text, treatment="The setting's name in estimates.", method=_METHOD),
        *columns(
            Double,
            **_LAMBDAS,
            revenue="For each auction.",
            user_satisfaction="For each auction.",
            advertiser_satisfaction="For each auction.",
            unexplored_share="The share of auctions in which no random λ gave its slate.",
            effective_auctions="How many equal auctions its importance weights are worth.",
        ),
        *columns(
            Boolean,
            is_on_frontier="Whether no other setting is as good in all three.",
            meets_floors="Whether its estimates meet the floors, with no allowance for noise.",
        ),
    ),
    details(
        "auction_optimum",
        *columns(Text, method=_METHOD),
        *columns(
            Double,
            **_LAMBDAS,
            user_floor="The floor on user satisfaction, as an amount for each auction.",
            user_shadow_price="The revenue lost for each unit that it is raised.",
            advertiser_floor="The floor on advertiser satisfaction, as an amount for each auction.",
            advertiser_shadow_price="The revenue lost for each unit that it is raised.",
        ),
    ),
]
