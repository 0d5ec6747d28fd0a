"""What each metric counts for in the decision."""

from collections.abc import Sequence
from typing import Literal

from measurement.config.base import Name, OneOrMore, Settings
from measurement.errors import suggest
from measurement.studies.common.amounts import Amount

type Role = Literal["primary", "secondary", "guardrail"]
Names = OneOrMore[Name]


class Rules(Settings):
    primary: Names | None = None
    guardrails: Names = []
    margins: dict[Name, Amount] = {}
    correction: Literal["bonferroni", "holm", "benjamini_hochberg", "none"] = "bonferroni"

    def role(self, metric: str) -> Role:
        if metric in self.guardrails:
            return "guardrail"
        return "primary" if self.primary is None or metric in self.primary else "secondary"

    def require_known(self, metrics: Sequence[str]) -> None:
        named = {"primary": self.primary or [], "guardrails": self.guardrails}
        for key, names in (named | {"margins": list(self.margins)}).items():
            for name in (name for name in names if name not in metrics):
                raise ValueError(f"`{key}`: {name!r} is not in `metrics`. {suggest(name, metrics)}")
        for name in set(self.primary or ()) & set(self.guardrails):
            raise ValueError(f"{name!r} is in both `primary` and `guardrails`. Choose one.")
        for name in (name for name in self.margins if self.role(name) == "secondary"):
            raise ValueError(f"`margins`: {name!r} decides nothing. Add it to `guardrails`.")
