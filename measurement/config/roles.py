"""The source roles: which columns each has, and what they hold."""

from dataclasses import dataclass, field
from typing import Literal

# An attribute is a number or a category, whichever its cells turn out to be.
Content = Literal["text", "number", "time", "attribute"]


@dataclass(frozen=True)
class Role:
    required: dict[str, Content]
    optional: dict[str, Content] = field(default_factory=dict)
    # A row with one of these empty is set aside, if the source has the column at all.
    keys: tuple[str, ...] = ("unit_id",)
    # The column that says which study or metric a row is for.
    topic: str | None = None
    has_attributes: bool = False

    @property
    def fields(self) -> dict[str, Content]:
        return {**self.required, **self.optional, "loaded_at": "time"}


ROLES = {
    "assignments": Role(
        {"unit_id": "text", "arm": "text"},
        {"assigned_at": "time", "experiment_id": "text"},
        keys=("unit_id", "arm", "assigned_at", "experiment_id"),
        topic="experiment_id",
    ),
    "events": Role(
        {"unit_id": "text", "event": "text", "occurred_at": "time"},
        {"value": "number", "session_id": "text", "event_id": "text"},
        keys=("unit_id", "event", "occurred_at"),
        topic="event",
    ),
    "units": Role({"unit_id": "text"}, has_attributes=True),
}
