"""What each metric counts for in the decision."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from measurement.config.base import Name, Settings, as_list
from measurement.errors import suggest

Role = Literal["primary", "secondary", "guardrail"]
Names = Annotated[list[Name], BeforeValidator(as_list)]


def read_margin(text: str) -> tuple[float, bool]:
    """Its size, and whether that is a share of the baseline."""
    is_relative = text.endswith("%")
    try:
        size = float(text.removesuffix("%"))
    except ValueError:
        size = 0
    if not 0 < size < 1e100:
        raise ValueError("Write a margin as a share, such as 2%, or as an amount, such as 0.5.")
    return size / (100 if is_relative else 1), is_relative


Margin = Annotated[
    str, BeforeValidator(str), AfterValidator(lambda text: read_margin(text) and text)
]


class Rules(Settings):
    primary: Names | None = None
    guardrails: Names = []
    margins: dict[Name, Margin] = {}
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
