"""The source roles: which columns each has, and what they hold."""

from dataclasses import dataclass, field
from typing import Literal

# An attribute is a number or a category, whichever its cells turn out to be.
type Content = Literal["text", "number", "time", "attribute"]
_AS_ID = "\0id"


def as_id(attribute: str) -> str:
    """The name under which an attribute is read as text, however much it looks like a number."""
    return attribute + _AS_ID


def plain_name(attribute: str) -> str:
    return attribute.removesuffix(_AS_ID)


@dataclass(frozen=True)
class Role:
    required: dict[str, Content]
    optional: dict[str, Content] = field(default_factory=dict)
    # A row with one of these empty is set aside, if the source has the column at all.
    keys: tuple[str, ...] = ("unit_id",)
    # The column that says which study or metric a row is for.
    topic: str | None = None
    # The column that dates a row.
    time: str | None = None
    # For the daily profile: the column that rows are counted and sampled by, the one that holds
    # an amount, and any id by which the marts count a repeated row once.
    unit: str | None = "unit_id"
    value: str | None = None
    row_id: str | None = None
    has_attributes: bool = False
    # Whether a campaign's end or the end of enrolment stops its rows.
    may_stop: bool = False
    # Columns besides the topic that a source's settings may fill.
    constants: tuple[str, ...] = ()
    # Whether its clock may run past midnight, to 25:30 and beyond.
    has_broadcast_days: bool = False
    # Whether its CSV is this product's own, where an apostrophe may guard a formula.
    has_guards: bool = False

    @property
    def fields(self) -> dict[str, Content]:
        return {**self.required, **self.optional, "loaded_at": "time"}


_SCORED = """bid click_probability user_satisfaction advertiser_satisfaction lambda_user
lambda_advertiser""".split()

ROLES = {
    "assignments": Role(
        {"unit_id": "text", "arm": "text"},
        {"assigned_at": "time", "experiment_id": "text"},
        keys=("unit_id", "arm", "assigned_at", "experiment_id"),
        topic="experiment_id",
        time="assigned_at",
        may_stop=True,
    ),
    "events": Role(
        {"unit_id": "text", "event": "text", "occurred_at": "time"},
        {"value": "number", "session_id": "text", "event_id": "text"},
        keys=("unit_id", "event", "occurred_at"),
        topic="event",
        time="occurred_at",
        value="value",
        has_attributes=True,
    ),
    "units": Role({"unit_id": "text"}, has_attributes=True),
    "identities": Role(
        {"anonymous_id": "text", "unit_id": "text"}, keys=("anonymous_id", "unit_id")
    ),
    "tv_spots": Role(
        {
            **dict.fromkeys(("spot_id", "campaign_id", "network"), "text"),
            "aired_at": "time",
            **dict.fromkeys(("duration_seconds", "cost"), "number"),
        },
        {"creative": "text", "feed": "text", "aired_time": "text"},
        keys=("spot_id", "campaign_id", "network", "aired_at"),
        topic="campaign_id",
        time="aired_at",
        unit="spot_id",
        value="cost",
        may_stop=True,
        constants=("feed",),
        has_broadcast_days=True,
    ),
    "tv_viewing": Role(
        {"unit_id": "text", "network": "text", "started_at": "time", "ended_at": "time"},
        {"broadcast_at": "time", "feed": "text"},
        keys=("unit_id", "network", "started_at", "ended_at"),
        time="started_at",
        constants=("feed",),
        has_broadcast_days=True,
    ),
    "bids": Role(
        {
            **dict.fromkeys(("opportunity_id", "campaign_id", "unit_id"), "text"),
            "occurred_at": "time",
            **dict.fromkeys(("submitted", "submit_probability", "won", "cost"), "number"),
        },
        {"win_probability": "number", "bid": "number"},
        keys=(
            "opportunity_id",
            "campaign_id",
            "unit_id",
            "occurred_at",
            "submitted",
            "submit_probability",
        ),
        topic="campaign_id",
        time="occurred_at",
        value="cost",
        row_id="opportunity_id",
        may_stop=True,
        has_attributes=True,
    ),
    "auctions": Role(
        {
            **dict.fromkeys(("auction_id", "advertiser_id"), "text"),
            "occurred_at": "time",
            **dict.fromkeys((*_SCORED, "position", "price", "clicked"), "number"),
        },
        {
            "ad_id": "text",
            **dict.fromkeys(("size", "randomised", "position_probability"), "number"),
            **dict.fromkeys(("user_outcome", "advertiser_outcome"), "number"),
        },
        keys=("auction_id", "advertiser_id", "occurred_at", *_SCORED),
        time="occurred_at",
        unit="auction_id",
        value="bid",
    ),
    "pairs": Role(
        dict.fromkeys(("unit_id", "pair_id", "arm"), "text"),
        {"experiment_id": "text", "daily_loss": "number"},
        keys=("unit_id", "pair_id", "arm"),
        topic="experiment_id",
        has_guards=True,
    ),
    "series": Role(
        {"date": "time", "series": "text", "value": "number"},
        keys=("date", "series"),
        time="date",
        unit="series",
        value="value",
        constants=("series",),
    ),
    "traffic": Role(
        {"date": "time", "volume": "number", "value": "number"},
        keys=("date", "volume"),
        time="date",
        unit=None,
        value="value",
        has_attributes=True,
    ),
}
