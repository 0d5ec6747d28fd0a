"""What all the targets of a study share: the times, the controls and the choices."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from measurement.errors import InputError
from measurement.stats.moments import Floats
from measurement.stats.structural import Structure
from measurement.studies.common.findings import Diagnostic, Estimate, Numbers, Status
from measurement.studies.common.numbers import SPEND, against_spend, scaled
from measurement.studies.impact.flight import Flight
from measurement.studies.impact.gaps import Controls, Flags
from measurement.studies.impact.spec import MOST_CONTROLS
from measurement.studies.impact.spend import Spend
from measurement.studies.impact.timeline import Timeline

AVERAGE, STRUCTURAL, SYNTHETIC = "average", "structural", "synthetic_control"
FEWEST_STEPS = 10
_PARTS = (
    "The intervention covers some steps only in part. The total counts those steps whole, and the "
    "average and the lift are for its own days."
)
_UNFINISHED = (
    "The weeks could be dated by their first day or their last, so the spend behind the effect is "
    "not known until all of them are in."
)

diagnostic = partial(Diagnostic, suite="impact")


@dataclass(frozen=True)
class Setting:
    timeline: Timeline
    # The first step of the intervention. The timeline ends with its last.
    start: int
    names: list[str]
    controls: Floats
    # The steps that can be used; and from the start on, those at which the controls were far out.
    counts: Flags
    excursions: Flags
    notes: tuple[str, ...]
    structure: Structure
    placebos: int
    alpha: float
    treatment: str
    flight: Flight
    is_final: bool = True
    spend: Spend | None = None
    # The steps from the start on that are left out on purpose.
    left_out: int = 0
    # What is known of each control's own course, by its name. Targets share the work.
    shifts: dict[str, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, timeline: Timeline, flight: Flight, controls: dict[str, Floats], **rest: Any
    ) -> Self:
        if len(controls) > MOST_CONTROLS:
            raise InputError(
                f"There are {len(controls):,} controls, and at most {MOST_CONTROLS} are allowed."
            )
        start, structure = flight.first, rest["structure"]
        own = Controls.of(controls, len(timeline.times), start, structure.season)
        counts, notes = own.covered, own.notes
        if structure.steps_into_week is not None and not own.names and start < 2 * structure.season:
            raise InputError(
                "With steps of under a day and no controls, the daily cycle needs two days of "
                "history. Add them or, if there is no such cycle, set `season` to 0."
            )
        if (flight.shares[: len(timeline.times) - start] < 1).any():
            notes += (_PARTS,)
        excursions = own.excursions(start) if 0 < start < len(counts) else np.zeros(0, bool)
        return cls(
            timeline, start, own.names, own.values, counts, excursions, notes, flight=flight, **rest
        )

    def require_cycles(self, season: int | None) -> None:
        """A season that the user asked for must have the history to be fitted."""
        if season and self.start < 2 * season:
            raise InputError(
                f"A `season` of {season} needs {2 * season} steps of history, and there are "
                f"{self.start}. Add earlier ones, or leave it out."
            )

    def counted(self, outcome: Floats) -> Floats:
        return np.where(self.counts, outcome, np.nan)

    def share_seen(self, outcome: Floats) -> float:
        """Of the steps from the start on. Those that never have values, such as weekends, aside."""
        before, after = np.split(~np.isnan(outcome), [self.start])
        usual = before[before.argmax() :].mean() if before.any() else 1
        due = len(after) - self.left_out
        return min(float(after.sum() / due / usual), 1) if due > 0 else 0

    def shortage(self, name: str, outcome: Floats) -> list[Diagnostic]:
        """Whether the target has enough values, before the start and after it."""
        seen = ~np.isnan(outcome)
        before, after = seen[: self.start], seen[self.start :]
        check, history = (
            partial(diagnostic, subject=name, metrics=(name,)),
            outcome[: self.start][before],
        )
        return [
            check(
                check="enough_history",
                observed=int(before.sum()),
                detail=f"{name} has only {before.sum()} values before the start. Add earlier ones.",
            ),
            check(
                check="target_complete",
                observed=1 - self.share_seen(outcome),
                detail=f"{name} has only {after.sum()} of {len(after)} values from the start on "
                "that the controls have too. Add the rest, or set `missing: zero` if an absent row "
                "means zero.",
            ),
            check(
                check="history_varies",
                observed=int(before.sum() - np.unique_counts(history).counts.max(initial=0)),
                detail=f"{name} hardly ever changed before the start, so its history cannot show "
                "what is chance. Sum it over longer steps, or add more history.",
            ),
        ]

    def blanks(self, name: str, method: str, **fields: Any) -> list[Estimate]:
        return self.estimates(name, method, Numbers(), None, **fields)

    def estimates(
        self, name: str, method: str, total: Numbers, outcome: Floats | None, **fields: Any
    ) -> list[Estimate]:
        steps = 1.0
        if outcome is not None:
            seen = ~np.isnan(outcome[self.start :])
            steps = float(self.flight.shares[: len(seen)] @ seen) or 1
            total = _for_share(total, steps / (total.n_treated or 1))
        cumulative = Estimate(
            metric=name,
            treatment=self.treatment,
            estimand="cumulative",
            method=method,
            numbers=total,
            preference=int(method == STRUCTURAL),
            rests_on=(method,),
            **fields,
        )
        average = replace(cumulative, estimand=AVERAGE, numbers=scaled(total, 1 / steps))
        return [average, cumulative, *self._returns(cumulative, outcome)]

    def _returns(self, total: Estimate, outcome: Floats | None) -> list[Estimate]:
        if not (spend := self.spend):
            return []
        change, fault = float(spend.changes.sum()), spend.fault
        if outcome is not None:
            change = spend.behind(outcome, self.start, self.timeline.season)
            if self.flight.is_ambiguous and len(outcome) < self.flight.stop:
                fault = _UNFINISHED
        if change < 0:
            total = replace(total, numbers=scaled(total.numbers, -1))
        row = against_spend(total, abs(change), is_money=True)
        if fault and row.published:
            status: Status = "immature" if fault == _UNFINISHED else "blocked"
            return [replace(row, status=status, numbers=Numbers(), reasons=(fault,), spend=None)]
        usual = spend.usual and spend.usual * (len(self.timeline.times) - 1)
        usual = usual and usual / (self.timeline.times[-1] - self.timeline.times[0]).days
        return [
            replace(row, spend=change, usual_daily_spend=usual, rests_on=(*row.rests_on, SPEND))
        ]

    def series(
        self,
        name: str,
        method: str,
        outcome: Floats,
        expected: list[Floats],
        doubt: list[Floats],
        first: int = 0,
    ) -> pa.Table:
        """`expected` is the counterfactual and its two ends, and `doubt` is how far below and above
        its running total the cumulative effect could be."""
        middle, low, high = expected
        running = np.r_[np.full(self.start, np.nan), np.nancumsum((outcome - middle)[self.start :])]
        below, above = (np.r_[np.zeros(self.start), each] for each in doubt)
        quantities = {
            "observed": (outcome, outcome * np.nan, outcome * np.nan),
            "counterfactual": (middle, low, high),
            "effect": (outcome - middle, outcome - high, outcome - low),
            "cumulative_effect": (running, running - below, running + above),
        }
        cells = np.hstack([np.array(each)[:, first:] for each in quantities.values()])
        steps = np.arange(first, len(outcome))
        rows = pa.table(
            {
                "metric": pa.repeat(name, cells.shape[1]),
                "treatment": pa.repeat(self.treatment, cells.shape[1]),
                "method": pa.repeat(method, cells.shape[1]),
                "quantity": pa.array(quantities).take(np.repeat(np.arange(4), len(steps))),
                "step": np.tile(steps, 4),
                **{
                    column: pa.array(own, from_pandas=True)
                    for column, own in zip(("value", "ci_lower", "ci_upper"), cells, strict=True)
                },
            }
        )
        return rows.filter(~np.isnan(cells[0]))

    def gap_note(self, outcome: Floats) -> tuple[str, ...]:
        missing = int(np.isnan(outcome[self.start :]).sum())
        return (
            (f"It covers only the steps with a value and with controls; {missing} lack one.",)
            if missing
            else ()
        )


def _for_share(total: Numbers, share: float) -> Numbers:
    """With the baseline of just the share of the steps' days that the intervention covers."""
    if share == 1 or total.baseline is None:
        return total
    names = ("relative_lift", "relative_ci_lower", "relative_ci_upper")
    lifts = {name: own / share for name in names if (own := getattr(total, name)) is not None}
    return replace(total, baseline=total.baseline * share, **lifts)
