"""Everything that a pass over the units' events needs to know. It travels to Spark's executors."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from measurement.clock import HOUR
from measurement.stats.moments import Floats
from measurement.stats.streams import Integers
from measurement.studies.common.findings import ALL

# An instrument counts what follows its bid for so many times a kernel's hours. The longest window
# holds nearly all of any effect that the kernels could describe, and weights it evenly. So the
# total is right even where the true decay is none of the kernels.
_WINDOW, _LONGEST_WINDOW = 1.5, 4


@dataclass(frozen=True)
class Attribute:
    """Its levels are numbered as `labels`. Those in `modelled` have an effect of their own, and
    the rest share that of the first."""

    name: str
    labels: list[str]
    modelled: list[int]


@dataclass(frozen=True)
class Outcome:
    metric: str
    slot: int
    is_money: bool


@dataclass(frozen=True)
class Design:
    """Times are microseconds since the study's start."""

    stop: int
    day_starts: list[int]
    outcomes: list[Outcome]
    kernel_hours: list[float]
    by_unit: bool = False
    kernel_shape: float = 1
    # The time between a unit's sampled negatives. None for the closed form.
    spacing: int | None = None
    logged: list[Attribute] = field(default_factory=list)
    repeat: int | None = None
    # The event's slot, and how long it makes a unit retargeted.
    retargeting: tuple[int, int] | None = None
    # For each fold of units, the coefficients of the chance of winning. Empty if it is logged.
    win_models: list[list[float]] = field(default_factory=list)
    # The spans of time in which outcomes are left out.
    gaps: list[tuple[int, int]] = field(default_factory=list)

    @cached_property
    def attributes(self) -> list[Attribute]:
        derived = {"repeat": self.repeat, "retargeted": self.retargeting}
        return self.logged + [
            Attribute(name, ["no", "yes"], [1]) for name in derived if derived[name]
        ]

    @cached_property
    def segments(self) -> list[str]:
        return [ALL, *(f"{each.name}={label}" for each in self.attributes for label in each.labels)]

    @cached_property
    def features(self) -> list[str]:
        named = (f"{each.name}={each.labels[n]}" for each in self.attributes for n in each.modelled)
        return [ALL, *named]

    def has_own_effect(self, segment: str) -> bool:
        """A rare level only borrows the effect of its attribute's first."""
        firsts = (f"{each.name}={each.labels[0]}" for each in self.attributes if each.modelled)
        return segment in (*self.features, *firsts)

    @property
    def scales(self) -> Floats:
        return np.array([hours * HOUR for hours in self.kernel_hours], float)

    @property
    def windows(self) -> list[int]:
        *shorter, longest = self.scales
        return [*(round(_WINDOW * each) for each in shorter), round(_LONGEST_WINDOW * longest)]

    @property
    def reach(self) -> int:
        """The age at which an impression has all but a millionth of its effect behind it."""
        return int(self.scales[-1] * np.log(1e6) ** (1 / self.kernel_shape))

    def remaining(self, ages: Integers) -> Floats:
        """By age and kernel, the share of an impression's effect that is still to come."""
        return np.asarray(
            np.exp(-((np.maximum(ages, 0)[:, None] / self.scales) ** self.kernel_shape))
        )

    def unobserved(self, times: Integers) -> Floats:
        """By impression and kernel, the share of the effect in a gap or after the end."""
        lost = (self.remaining(a - times) - self.remaining(b - times) for a, b in self.gaps)
        return sum(lost, self.remaining(self.stop - times))

    def density(self, ages: Integers) -> Floats:
        """The share that comes in an hour at that age. The kernels are Weibull densities."""
        hazard = self.kernel_shape * (ages[:, None] / self.scales) ** (self.kernel_shape - 1)
        return np.asarray(self.remaining(ages) * hazard / np.array(self.kernel_hours))
