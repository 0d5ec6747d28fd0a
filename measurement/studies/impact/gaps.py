"""What can be made of controls that lack some steps, or that all leave their usual range."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from measurement.stats.moments import Floats

type Flags = NDArray[np.bool_]
_MOST_MISSING, _LONGEST_BRIDGE, _NAMES_SHOWN = 0.2, 3, 5
# An excursion is unlike any before if it is this many times the largest.
_UNPRECEDENTED = 1.5


@dataclass(frozen=True)
class Controls:
    names: list[str]
    values: Floats
    # Steps at which there are controls to compare a target with.
    covered: Flags
    notes: tuple[str, ...]

    @classmethod
    def of(cls, given: dict[str, Floats], length: int, start: int, season: int | None) -> Self:
        """Short gaps are bridged. A long one that most controls share leaves those steps out, and
        a control that then still stops early, or lacks much, is left out itself."""
        names, steps = sorted(given), np.arange(length)
        seen = np.array([~np.isnan(given[name]) for name in names]).reshape(len(names), length)
        common = 2 * seen.sum(0) >= len(names)
        covered = _bridged(common)
        sides = [common & side for side in (steps < start, steps >= start)]
        last = np.flatnonzero(common)[-1:]
        kept = [
            name
            for name, own in zip(names, seen, strict=True)
            if own.any()
            and own[last].all()
            and all(own[at].sum() >= (1 - _MOST_MISSING) * at.sum() for at in sides)
        ]
        dropped, notes = [name for name in names if name not in kept], []
        if dropped:
            shown = ", ".join(dropped[:_NAMES_SHOWN]) + ", ..." * (len(dropped) > _NAMES_SHOWN)
            notes.append(f"Controls that end early or have too many gaps are left out: {shown}.")
        values = np.array([_filled(given[name], season) for name in kept]).reshape(-1, length).T
        return cls(kept, values, covered | (not kept), tuple(notes))

    def excursions(self, start: int) -> Flags:
        """The steps from `start` on at which most controls briefly went where they had never
        been."""
        before, after = self.values[:start], self.values[start:]
        if not self.names:
            return np.zeros(len(after), bool)
        blocks = np.array_split(before, max(start // len(after), 1))
        usual = np.max([np.abs(each - np.median(each, 0)).max(0) for each in blocks], 0)
        far = np.abs(after - np.median(after, 0)) > _UNPRECEDENTED * usual
        return np.asarray(2 * far.sum(1) > len(self.names))


def _bridged(seen: Flags) -> Flags:
    places, covered = np.flatnonzero(seen), seen.copy()
    for gap in np.flatnonzero(np.isin(np.diff(places), range(2, _LONGEST_BRIDGE + 2))):
        covered[places[gap] : places[gap + 1]] = True
    return covered


def _filled(values: Floats, season: int | None) -> Floats:
    """By straight lines, about the control's own seasonal pattern."""
    seen, steps, pattern = ~np.isnan(values), np.arange(len(values)), np.zeros(len(values))
    if seen.all():
        return values
    if season and len(values) >= 4 * season:
        phases, deviations = steps % season, values[seen] - values[seen].mean()
        sums, counts = (np.bincount(phases[seen], each, season) for each in (deviations, None))
        pattern = (sums / np.maximum(counts, 1))[phases]
    filled = pattern + np.interp(steps, steps[seen], (values - pattern)[seen])
    return np.where(seen, values, filled.clip(values[seen].min(), values[seen].max()))
