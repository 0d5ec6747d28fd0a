"""What an intervention changed in spending, over the same steps as its effect."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from measurement.stats.moments import Floats
from measurement.stats.runs import middle
from measurement.studies.impact.flight import Flight

# The usual level is that of so many cycles, and may leave this share of the change in doubt.
_CYCLES, _DOUBT = 4, 0.1
_ADVICE = "Give `spend` as an amount: what was spent beyond the usual, or negative for a cut."


@dataclass(frozen=True)
class Spend:
    # For each step of the flight.
    changes: Floats
    # What a step would have cost without it.
    usual: float = 0.0
    # Why no return can be given.
    fault: str | None = None

    @classmethod
    def of_amount(cls, amount: float, flight: Flight) -> Self:
        return cls(amount * flight.shares / (flight.shares.sum() or 1))

    @classmethod
    def of_series(
        cls,
        amounts: Floats,
        flight: Flight,
        cycle: int,
        excluded: Sequence[int],
        *,
        has_zeros: bool,
    ) -> Self:
        """`amounts` is for each step, and NaN where there is no row."""
        amounts = amounts.copy()
        # A step that is left out has no outcome, and so no part in the return. It is no gap.
        for step in excluded:
            alike = amounts[step % cycle : flight.first : cycle][-_CYCLES:]
            amounts[step] = np.nan_to_num(middle(alike))
        before, during = amounts[: flight.first], amounts[flight.first : flight.stop]
        spent = np.nan_to_num(during)
        if not np.nan_to_num(before[-cycle:]).any():
            return cls(spent)
        recent = before[(~np.isnan(before)).argmax() :][-_CYCLES * cycle :]
        if len(recent) < cycle:
            return cls(spent, fault=f"The spend began just before `start`. {_ADVICE}")
        cycles = np.nan_to_num(recent[len(recent) % cycle :]).reshape(-1, cycle)
        usual = np.median(cycles, 0)
        changes, fault = spent - np.resize(usual, len(spent)), None
        noise = np.sqrt(
            np.mean((cycles - usual) ** 2) * len(spent) * (1 + len(spent) / cycles.size)
        )
        gaps = np.isnan(during) & (np.resize(usual, len(spent)) != 0)
        if gaps.any() and changes[~gaps].sum() > 0 and not has_zeros:
            fault = "The spend lacks some steps. Add them, or set `missing: zero`."
        elif noise >= _DOUBT * abs(changes.sum()):
            fault = f"The spend's usual level is too unsteady to measure a change from. {_ADVICE}"
        return cls(changes, float(usual.mean()), fault)

    def behind(self, outcome: Floats, start: int, season: int | None) -> float:
        """The part that goes with the steps that have an outcome.

        Steps that never have one, such as weekends, are taken to act through the others.
        """
        seen = ~np.isnan(outcome)
        phases = np.arange(start + len(self.changes)) % (season or 1)
        since = int(seen.argmax())
        ever = np.bincount(phases[since:start], seen[since:start], season or 1) > 0
        is_due = (ever | (start - since < 2 * (season or 1)))[phases[start:]]
        counted = np.pad(seen[start:], (0, len(self.changes)))[: len(self.changes)]
        return float(self.changes[counted | ~is_due].sum())
