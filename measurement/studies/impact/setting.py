"""What all the targets of a study share: the times, the controls and the choices."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from measurement.errors import InputError
from measurement.stats.moments import Floats
from measurement.stats.structural import Structure
from measurement.studies.findings import Diagnostic, Estimate, Numbers
from measurement.studies.impact.spec import MOST_CONTROLS
from measurement.studies.impact.timeline import Timeline
from measurement.studies.numbers import against_spend, scaled

AVERAGE, STRUCTURAL, SYNTHETIC = "average", "structural", "synthetic_control"
FEWEST_STEPS = 10
_MOST_MISSING = 0.2

diagnostic = partial(Diagnostic, suite="impact")


@dataclass(frozen=True)
class Setting:
    timeline: Timeline
    # The first step of the intervention. The timeline ends with its last.
    start: int
    names: list[str]
    controls: Floats
    notes: tuple[str, ...]
    structure: Structure
    placebos: int
    alpha: float
    treatment: str
    is_final: bool = True
    spend: float | None = None
    # What is known of each control's own course, by its name. Targets share the work.
    shifts: dict[str, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, timeline: Timeline, start: int, controls: dict[str, Floats], **rest: Any) -> Self:
        """A control's gaps are bridged by straight lines, unless it has too many."""
        if len(controls) > MOST_CONTROLS:
            raise InputError(
                f"There are {len(controls):,} controls, and at most {MOST_CONTROLS} are allowed."
            )
        steps, kept, dropped = np.arange(len(timeline.times)), {}, []
        # Steps that nothing has, such as weekends, are no one control's gaps.
        usual = np.any([~np.isnan(each) for each in controls.values()], axis=0)
        for name in sorted(controls):
            seen = ~np.isnan(controls[name])
            parts = (slice(start), slice(start, None))
            if all(seen[at].sum() >= max((1 - _MOST_MISSING) * usual[at].sum(), 1) for at in parts):
                kept[name] = np.interp(steps, steps[seen], controls[name][seen])
            else:
                dropped.append(name)
        shown = ", ".join(dropped[:5]) + ", ..." * (len(dropped) > 5)
        notes = (f"Controls with too many gaps are left out: {shown}.",) if dropped else ()
        cells = np.array(list(kept.values())).reshape(len(kept), len(steps)).T
        return cls(timeline, start, list(kept), cells, notes, **rest)

    def shortage(self, name: str, outcome: Floats) -> list[Diagnostic]:
        """Whether the target has enough values, before the start and after it."""
        seen = ~np.isnan(outcome)
        before, after = seen[: self.start], seen[self.start :]
        usual = before[before.argmax() :].mean() if before.any() else 1
        lost = max(1 - after.mean() / usual, 0) if len(after) else 1
        check = partial(diagnostic, subject=name, metrics=(name,))
        return [
            check(
                check="enough_history",
                observed=int(before.sum()),
                detail=f"{name} has only {before.sum()} values before the start. Add earlier ones.",
            ),
            check(
                check="target_complete",
                observed=float(lost),
                detail=f"{name} has only {after.sum()} of {len(after)} values from the start on. "
                "Add the rest, or set `missing: zero` if an absent row means zero.",
            ),
        ]

    def blanks(self, name: str, method: str, **fields: Any) -> list[Estimate]:
        return self.estimates(name, method, Numbers(), 1, **fields)

    def estimates(
        self, name: str, method: str, total: Numbers, steps: int, **fields: Any
    ) -> list[Estimate]:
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
        average = Estimate(
            **vars(cumulative) | {"estimand": AVERAGE, "numbers": scaled(total, 1 / steps)}
        )
        returns = (
            [] if self.spend is None else [against_spend(cumulative, self.spend, is_money=True)]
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
            (f"It covers only the steps that have a value; {missing} have none.",)
            if missing
            else ()
        )
