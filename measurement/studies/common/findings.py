"""What every kind of study produces."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

type Status = Literal["ok", "warning", "blocked", "immature", "error"]
ALL = "all"
# The segments of those with no value, and of the values too rare to have their own.
NONE, OTHERS = "(none)", "(others)"
# The rows of a source that a study uses.
INCLUDED = "included"
EXCLUDED_DAY = "excluded_day"
# Every estimate rests on this assumption: sound sources and a sound design.
DESIGN = "design"
# No estimate rests on this one, so a check of it only alerts.
NOTHING = "nothing"


@dataclass(frozen=True, kw_only=True)
class Numbers:
    estimate: float | None = None
    std_error: float | None = None
    ci_lower: float | None = None
    ci_upper: float | None = None
    p_value: float | None = None
    baseline: float | None = None
    relative_lift: float | None = None
    relative_ci_lower: float | None = None
    relative_ci_upper: float | None = None
    n_treated: int | None = None
    n_control: int | None = None
    variance_reduction: float | None = None
    adjusted_p_value: float | None = None
    adjusted_ci_lower: float | None = None
    adjusted_ci_upper: float | None = None
    adjusted_relative_ci_lower: float | None = None
    adjusted_relative_ci_upper: float | None = None


@dataclass(frozen=True, kw_only=True)
class Estimate:
    metric: str
    treatment: str
    segment: str = ALL
    estimand: str
    method: str
    numbers: Numbers = Numbers()
    interval_kind: str | None = None
    status: Status = "ok"
    reasons: tuple[str, ...] = ()
    rests_on: tuple[str, ...] = ()
    # Of the methods that hold, the highest is the headline. None is never the headline.
    preference: int | None = 0
    is_headline: bool = False
    # How the adjusted numbers allow for the other comparisons.
    correction: str | None = None
    # What a return or a cost was worked out from.
    spend: float | None = None
    usual_daily_spend: float = 0.0

    @property
    def published(self) -> bool:
        return self.status in ("ok", "warning")

    def doubted(self, doubts: Sequence[str]) -> Self:
        """With a warning, if it has numbers and there are any doubts."""
        if not doubts or not self.published:
            return self
        return replace(self, status="warning", reasons=(*doubts, *self.reasons))


@dataclass(frozen=True, kw_only=True)
class Diagnostic:
    """One measured value, which the expectation named `check` judges."""

    suite: str
    check: str
    observed: float
    # What was seen and what to do about it, worded for the case that the check fails.
    detail: str
    limit: float | None = None
    subject: str = ALL
    source: str | None = None
    # A failure touches estimates that rest on the assumption, of these metrics (none: all).
    assumption: str = DESIGN
    metrics: tuple[str, ...] = ()
    treatment: str = ALL
    # The days of its source that a failure casts doubt on, as numbers, and of which topic.
    days: tuple[int, ...] = ()
    topic: str | None = None


@dataclass(frozen=True)
class Verdict:
    diagnostic: Diagnostic
    passed: bool
    expected: str
    warns_the_rest: bool = False
    # The owner's reason to publish in spite of a failure.
    waiver: str | None = None

    @property
    def status(self) -> str:
        return "passed" if self.passed else "waived" if self.waiver else "failed"


@dataclass(frozen=True)
class Exclusion:
    """Rows of a source that met one fate in a study. A source's fates add up to its rows."""

    source: str
    reason: str
    rows: int
    units: int | None = None
