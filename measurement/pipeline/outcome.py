"""What passes from step to step."""

from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Any, Literal

from measurement.checks.damage import Damage
from measurement.config.project import Config
from measurement.sources.bindings import Bindings
from measurement.sources.lineage import Watermark
from measurement.studies.common.details import Detail, Export
from measurement.studies.common.findings import Estimate, Exclusion, Verdict
from measurement.studies.common.study import Study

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
    # The sources' daily profile, and what its validation found.
    profile: Detail | None = None
    damage: list[Damage] = field(default_factory=list)
    # For a study whose last day is only partly loaded, the day before.
    read_until: dict[str, date] = field(default_factory=dict)

    def study(self, name: str, config: Config, batch: Batch) -> Study:
        return Study(name, config, self.read_until.get(name, batch.as_of), self.bindings)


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
    # By role and topic, the day on which earlier runs saw its rows begin.
    began: dict[str, int] = field(default_factory=dict)
    # Where the last day was only partly loaded, the day before.
    read_until: date | None = None
    # What a reader of any of its numbers should know.
    doubts: tuple[str, ...] = ()
    # The kind's statistics, between the checks and the estimates.
    inputs: Any = None

    def ended(self, status: RunStatus, reason: str) -> Outcome:
        return replace(self, status=status, reason=reason, inputs=None)


def exit_status(outcomes: list[Outcome]) -> int:
    seen = {outcome.status for outcome in outcomes}
    return next((code for status, code in EXIT_STATUS.items() if status in seen), 0)
