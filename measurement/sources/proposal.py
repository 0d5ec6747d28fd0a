"""Looks at a file's or a table's columns, and proposes its role and mapping."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from measurement.config.roles import ROLES
from measurement.sources.columns import loosely, words

_UNIT = (
    "user_id user customer_id customer visitor_id account_id account member_id household_id "
    "household advertiser_id advertiser client_id user_pseudo_id domain_userid distinct_id uid"
    " hh_id"
)
_TIME = "timestamp event_timestamp event_time created_at datetime time ts date day datum"
# Other names for a role's column, the likeliest first.
_ALIASES = {
    "unit_id": _UNIT,
    "anonymous_id": "anon_id device_id cookie_id cookie user_pseudo_id domain_userid",
    "arm": "variant variation variation_id variation_name bucket group treatment version",
    "assigned_at": f"exposed_at exposure_time assignment_time enrolled_at first_seen {_TIME}",
    "experiment_id": "experiment experiment_name experiment_key test test_id test_name",
    "event": "event_name event_type action",
    "occurred_at": f"ordered_at purchased_at {_TIME} at on",
    "value": "event_value revenue amount total price order_value sales umsatz y",
    "session_id": "session visit_id",
    "event_id": "order_id transaction_id message_id",
    "campaign_id": "campaign campaign_name",
    "network": "channel station",
    "aired_at": "air_date air_datetime",
    "aired_time": "air_time",
    "duration_seconds": "duration length spot_length",
    "cost": "spend rate",
    "started_at": "start start_time tune_in",
    "ended_at": "end end_time tune_out",
    "spot_id": "spot",
    "opportunity_id": "request_id bid_request_id auction_id",
    "submit_probability": "bid_probability bid_prob",
    "bid": "bid_price max_cpc",
    "auction_id": "request_id",
    "advertiser_id": "advertiser account_id",
    "click_probability": "pctr predicted_ctr",
    "position": "slot rank",
    "price": "cpc",
    "randomised": "randomized explore",
    "date": "day week datum",
    "series": "region geo market store location dma",
    "volume": "visits sessions searches impressions queries clicks",
    "pair_id": "pair",
}
# In a series alone, since an event's cost is seldom its value.
_SERIES_ALIASES = {"value": "cost spend", "series": "campaign"}
# What a match of some of a header's words counts for, so that a signup date makes no event.
_GUESS = 0.6
# Their aliases are words of too many other columns, such as "age group" and "account name".
_EXACT = {"unit_id", "advertiser_id", "anonymous_id", "arm", "event", "session_id", "series"}


@dataclass(frozen=True)
class Proposal:
    role: str
    # By the role's name for it, each column that was found.
    columns: dict[str, str]
    missing: list[str]
    others: list[str]
    # The columns of which only some words matched.
    guessed: set[str]

    @property
    def rivals(self) -> list[str]:
        """Other columns that could as well be the value, or that it may need multiplying by."""
        if (
            self.role not in ("events", "series")
            or loosely(self.columns.get("value", "value")) == "value"
        ):
            return []
        names = set(_ALIASES["value"].split()) - {"price", "y"}
        if " price " in words(self.columns["value"]):
            return [each for each in self.others if loosely(each) in ("quantity", "qty", "units")]
        if "value" in self.guessed:
            return [each for each in self.others if any(words(n) in words(each) for n in names)]
        return [each for each in self.others if loosely(each) in map(loosely, names)]

    def settings(self) -> dict[str, Any]:
        renamed = {name: own for name, own in self.columns.items() if loosely(name) != loosely(own)}
        return {"columns": renamed} if renamed else {}


def known_headers() -> set[str]:
    return {
        *(n for role in ROLES.values() for n in role.fields),
        *" ".join(_ALIASES.values()).split(),
    }


def _as(role: str, headers: Sequence[str]) -> Proposal:
    free, found, guessed = list(headers), dict[str, str](), set()
    for step in ("name", "alias", "words"):
        for name in (name for name in ROLES[role].fields if name not in found):
            aliases = (
                f"{_ALIASES.get(name, '')} {_SERIES_ALIASES.get(name, '') * (role == 'series')}"
            )
            names = [name, *aliases.split() * (step != "name")]
            matches = (
                header
                for each in names
                for header in free
                if loosely(each) == loosely(header)
                or (step == "words" and words(each) in words(header) and name not in _EXACT)
            )
            if match := next(matches, None):
                found[name] = match
                free.remove(match)
                guessed |= {name} if step == "words" else set()
    missing = [name for name in ROLES[role].required if name not in found]
    return Proposal(role, found, missing, free, guessed)


def _is_unit(header: str) -> bool:
    return loosely(header) in map(loosely, ["unit_id", *_UNIT.split()])


def propose(headers: Sequence[str], role: str | None = None) -> Proposal:
    """The role that uses the most columns and lacks none. A topic can be filled by a constant."""

    def merit(proposal: Proposal) -> tuple[int, float]:
        role = ROLES[proposal.role]
        lacking = set(proposal.missing) - {role.topic, *role.constants}
        worth = sum(
            (3 if name in role.required else 1) * (_GUESS if name in proposal.guessed else 1)
            for name in proposal.columns
        )
        # Rows that each belong to a user are no series, whatever else they hold.
        has_users = proposal.role == "series" and any(map(_is_unit, proposal.others))
        return -len(lacking), worth - 2 * len(proposal.missing) - 9 * has_users

    proposals = [_as(each, headers) for each in ([role] if role else ROLES)]
    # A long log with a few odd names is still that log, and not a table of units.
    nearly = [e for e in proposals if len(e.columns) >= max(5, 1.5 * len(e.missing))]
    return max(nearly or proposals, key=merit)
