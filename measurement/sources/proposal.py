"""Looks at a file's or a table's columns, and proposes its role and mapping."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from measurement.config.roles import ROLES
from measurement.sources.columns import loosely

_UNIT = (
    "user_id user customer_id customer visitor_id account_id account member_id household_id "
    "household advertiser_id advertiser client_id user_pseudo_id domain_userid distinct_id uid"
)
_TIME = "timestamp event_timestamp event_time created_at datetime time ts date day order_date"
# Other names for a role's column, the likeliest first.
_ALIASES = {
    "unit_id": _UNIT,
    "anonymous_id": "anon_id device_id cookie_id cookie user_pseudo_id domain_userid",
    "arm": "variant variation variation_id variation_name bucket group treatment version",
    "assigned_at": f"exposed_at exposure_time assignment_time enrolled_at first_seen {_TIME}",
    "experiment_id": "experiment experiment_name experiment_key test test_id test_name",
    "event": "event_name event_type action",
    "occurred_at": f"ordered_at purchased_at {_TIME}",
    "value": "event_value revenue amount total price order_value sales value_micros revenue_micros",
    "session_id": "session visit_id",
    "event_id": "order_id transaction_id message_id",
    "campaign_id": "campaign campaign_name",
    "network": "channel station",
    "aired_at": "air_date air_datetime",
    "aired_time": "air_time",
    "duration_seconds": "duration length spot_length",
    "cost": "spend rate net_cost cost_micros",
    "started_at": "start start_time tune_in",
    "ended_at": "end end_time tune_out",
    "opportunity_id": "request_id bid_request_id",
    "date": "day week",
    "series": "region geo market store",
    "volume": "visits sessions searches impressions queries",
    "pair_id": "pair",
}


@dataclass(frozen=True)
class Proposal:
    role: str
    # By the role's name for it, each column that was found.
    columns: dict[str, str]
    missing: list[str]
    others: list[str]

    def settings(self) -> dict[str, Any]:
        renamed = {name: own for name, own in self.columns.items() if loosely(name) != loosely(own)}
        return {"columns": renamed} if renamed else {}


def known_headers() -> set[str]:
    return {
        *(n for role in ROLES.values() for n in role.fields),
        *" ".join(_ALIASES.values()).split(),
    }


def _as(role: str, headers: Sequence[str]) -> Proposal:
    free, found = {loosely(header): header for header in reversed(headers)}, {}
    fields = ROLES[role].fields
    for exact in (True, False):
        for name in (name for name in fields if name not in found):
            names = [name] if exact else _ALIASES.get(name, "").split()
            if match := next((each for each in map(loosely, names) if each in free), None):
                found[name] = free.pop(match)
    missing = [name for name in ROLES[role].required if name not in found]
    return Proposal(role, found, missing, [header for header in headers if header in free.values()])


def propose(headers: Sequence[str]) -> Proposal:
    """The role that uses the most columns and lacks none. A topic can be filled by a constant."""

    def merit(proposal: Proposal) -> tuple[int, int]:
        role = ROLES[proposal.role]
        lacking = set(proposal.missing) - {role.topic, *role.constants}
        needed = len(proposal.columns.keys() & role.required.keys())
        return -len(lacking), 2 * needed + len(proposal.columns) - 2 * len(proposal.missing)

    proposals = [_as(role, headers) for role in ROLES]
    # A long log with one odd name is still that log, and not a table of units.
    nearly = [each for each in proposals if len(each.columns) >= 5 and len(each.missing) <= 2]
    return max(nearly or proposals, key=merit)
