"""All that a readout needs once its units have been read."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from measurement.stats.intervals import Looks
from measurement.studies.common.details import Detail
from measurement.studies.common.findings import ALL
from measurement.studies.experiment.comparison import Comparison, Sample, Summary
from measurement.studies.experiment.rules import Rules

_EARLY_UNITS = 200


@dataclass(frozen=True)
class Daily:
    """One metric's statistics on each day of one axis. Its segments are the days' numbers."""

    quantity: str
    summary: Summary
    # The number of the first date, if the days are dates.
    origin: int | None = None


@dataclass(frozen=True)
class Inputs:
    summaries: list[Summary]
    control: str
    treatments: list[str]
    alpha: float
    running: bool
    planned_units: int
    control_theta: bool
    # Why there may be too few units to compare.
    waiting_for: str = "Each arm needs at least two units."
    is_rolled_out: bool = False
    # What a reader of any of its numbers should know.
    doubts: tuple[str, ...] = ()
    rules: Rules = Rules()  # noqa: RUF009
    # The metrics that are better when lower.
    lower_is_better: tuple[str, ...] = ()
    # The attribute of each segment.
    attributes: dict[str, str] = field(default_factory=dict)
    daily: list[Daily] = field(default_factory=list)
    details: list[Detail] = field(default_factory=list)

    def comparisons(self, *, with_segments: bool = False) -> Iterator[Comparison]:
        for summary in self.summaries:
            for segment in summary.segments if with_segments else [ALL]:
                for treatment in self.treatments:
                    yield summary.comparison(self.control, treatment, segment)

    def looks(self, sample: Sample) -> Looks:
        if not self.running:
            return Looks(self.alpha)
        # A little weight on a small sample keeps the first days' intervals of some use.
        tightest_at = {self.planned_units: 0.9, min(_EARLY_UNITS, self.planned_units - 1): 0.1}
        member = sample.design.member
        shares = [
            each.moments.mean[sample.design.features[member]] if member else 1
            for each in sample.sides
        ]
        units = sum(each.count * share for each, share in zip(sample.sides, shares, strict=True))
        return Looks.continual(self.alpha, max(float(units), 1), tightest_at)
