"""What `measure init` saw in the user's data, for each kind to draft a study from."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

TODO = "TODO"
type Drafts = dict[str, dict[str, Any]]
_MOST_STUDIES = 5
_CONTROLS = "control ctrl old a 0 baseline holdout off false original".split()


@dataclass
class Seen:
    # By role and column, the commonest values; and by role, the columns that it has no use for.
    values: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    others: dict[str, list[str]] = field(default_factory=dict)
    columns: set[tuple[str, str]] = field(default_factory=set)
    metrics: dict[str, dict[str, str]] = field(default_factory=dict)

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

    def control(self, role: str) -> str:
        return next((arm for arm in self.values[role, "arm"] if arm.lower() in _CONTROLS), TODO)
