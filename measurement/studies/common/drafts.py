"""What `measure init` saw in the user's data, for each kind to draft a study from."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date
from typing import Any

TODO = "TODO"
type Drafts = dict[str, dict[str, Any]]
_MOST_STUDIES = 5
_CONTROLS = "control ctrl old baseline holdout off false original 0".split()


@dataclass
class Seen:
    # By role and column, the commonest values; and by role, the columns that it has no use for.
    values: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    others: dict[str, list[str]] = field(default_factory=dict)
    metrics: dict[str, dict[str, Any]] = field(default_factory=dict)
    # By experiment, or None for a log that names none: its arms, and its first and last day.
    arms: dict[str | None, list[str]] = field(default_factory=dict)
    days: dict[str | None, tuple[date, date] | None] = field(default_factory=dict)

    def add(self, role: str, values: dict[str, list[str]], others: list[str]) -> None:
        self.others[role] = self.others.get(role, []) + others
        for name, own in values.items():
            self.values[role, name] += own

    def studies(self, role: str, topic: str, name: str, **settings: Any) -> Drafts:
        """One for each of the role's topics, if the role was seen at all."""
        names = self.values[role, topic][:_MOST_STUDIES] or [name]
        return dict.fromkeys(names, settings) if role in self.others else {}

    def dated(self) -> dict[str, Any]:
        return {"start": TODO, "end": TODO, "metrics": self.outcomes}

    @property
    def outcomes(self) -> list[str]:
        return list(self.metrics) or [TODO]

    def control(self, experiment: str) -> str:
        """Only where just one arm has a name that says so."""
        arms = self.arms.get(experiment, self.arms.get(None, []))
        named = [arm for arm in arms if arm.lower() in _CONTROLS]
        return named[0] if len(named) == 1 else TODO
