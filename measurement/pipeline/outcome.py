"""What passes from step to step."""

from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Any, Literal

from measurement.sources.bindings import Bindings
from measurement.sources.lineage import Watermark
from measurement.studies.common.details import Detail, Export
from measurement.studies.common.findings import Estimate, Exclusion, Verdict

# "checked" is still on its way to an estimate. The last two have no results, so the study's
# earlier ones stand.
type RunStatus = Literal[
    "checked", "published", "immature", "blocked", "error", "refused", "failed"
]
# The most serious first.
EXIT_STATUS = {"refused": 2, "error": 1, "failed": 1, "blocked": 3}


@dataclass(frozen=True)
class Batch:
    """The studies of one command or DAG run."""

    id: str
    as_of: date
    studies: list[str]
    started_at: datetime
    full_refresh: bool = False
    is_backfill: bool = False


@dataclass(frozen=True)
class Built:
    bindings: Bindings
    # Why each study that cannot run with its sources as they are was turned away.
    refusals: dict[str, str]


@dataclass(frozen=True)
class Outcome:
    study: str
    status: RunStatus
    reason: str | None = None
    verdicts: list[Verdict] = field(default_factory=list)
    exclusions: list[Exclusion] = field(default_factory=list)
    estimates: list[Estimate] = field(default_factory=list)
    details: list[Detail] = field(default_factory=list)
    exports: list[Export] = field(default_factory=list)
    watermarks: dict[str, Watermark] = field(default_factory=dict)
    # The run that this one follows, and what has changed since for the days that it covered.
    previous_run: str | None = None
    changes: dict[str, str] = field(default_factory=dict)
    # The earlier run whose results still stand, if nothing needed computing.
    reuses: str | None = None
    # The kind's statistics, between the checks and the estimates.
    inputs: Any = None

    def ended(self, status: RunStatus, reason: str) -> Outcome:
        return replace(self, status=status, reason=reason, inputs=None)


def exit_status(outcomes: list[Outcome]) -> int:
    seen = {outcome.status for outcome in outcomes}
    return next((code for status, code in EXIT_STATUS.items() if status in seen), 0)
