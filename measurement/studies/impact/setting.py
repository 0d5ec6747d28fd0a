"""What all the targets of a study share: the times, the controls and the choices."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from measurement.errors import InputError
from measurement.stats.moments import Floats
from measurement.stats.structural import Structure
from measurement.studies.common.findings import Diagnostic, Estimate, Numbers
from measurement.studies.common.numbers import against_spend, scaled
from measurement.studies.impact.gaps import Controls, Flags
from measurement.studies.impact.spec import MOST_CONTROLS
from measurement.studies.impact.timeline import Timeline

AVERAGE, STRUCTURAL, SYNTHETIC = "average", "structural", "synthetic_control"
FEWEST_STEPS = 10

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
    is_final: bool = True
    # From the start to the timeline's end.
    spend: float | None = None
    # What is known of each control's own course, by its name. Targets share the work.
    shifts: dict[str, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, timeline: Timeline, begins: Any, controls: dict[str, Floats], **rest: Any) -> Self:
        if len(controls) > MOST_CONTROLS:
            raise InputError(
                f"There are {len(controls):,} controls, and at most {MOST_CONTROLS} are allowed."
            )
        start = timeline.place_of(begins, "start")
        own = Controls.of(controls, len(timeline.times), start, rest["structure"].season)
        counts, notes = own.covered.copy(), own.notes
        if timeline.straddles(begins):
            counts[start - 1] = False
            notes += ("The step in which the start falls is left out.",)
        excursions = own.excursions(start) if 0 < start < len(counts) else np.zeros(0, bool)
        return cls(timeline, start, own.names, own.values, counts, excursions, notes, **rest)

    def counted(self, outcome: Floats) -> Floats:
        return np.where(self.counts, outcome, np.nan)

    def share_seen(self, outcome: Floats) -> float:
        """Of the steps from the start on. Those that never have values, such as weekends, aside."""
        before, after = np.split(~np.isnan(outcome), [self.start])
        usual = before[before.argmax() :].mean() if before.any() else 1
        return min(float(after.mean() / usual), 1) if len(after) else 0

    def shortage(self, name: str, outcome: Floats) -> list[Diagnostic]:
        """Whether the target has enough values, before the start and after it."""
        seen = ~np.isnan(outcome)
        before, after = seen[: self.start], seen[self.start :]
        check = partial(diagnostic, subject=name, metrics=(name,))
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
        ]

    def blanks(self, name: str, method: str, **fields: Any) -> list[Estimate]:
        return self.estimates(name, method, Numbers(), None, **fields)

    def estimates(
        self, name: str, method: str, total: Numbers, outcome: Floats | None, **fields: Any
    ) -> list[Estimate]:
        """The spend is cut to the share of the steps that the effect covers."""
        steps, share = total.n_treated or 1, 1 if outcome is None else self.share_seen(outcome)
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
        returns = (
            []
            if self.spend is None
            else [against_spend(cumulative, self.spend * share, is_money=True)]
        )
        return [average, cumulative, *returns]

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
