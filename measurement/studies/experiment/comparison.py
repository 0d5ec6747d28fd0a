"""An experiment's statistics, and one arm of one metric set against control."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np

from measurement.stats.delta import CONTROL, TREATED, Linear, TwoArms
from measurement.stats.moments import PLENTY, Floats, Moments
from measurement.stats.quantiles import Ladder
from measurement.studies.common.findings import ALL
from measurement.studies.experiment.design import Design, Level

_SIDES = CONTROL, TREATED


@dataclass(frozen=True)
class Arm:
    """Under a ramp, `moments` are those of a simple sample that would be as precise."""

    moments: Moments
    # The units, or clusters, that it really stands for.
    count: float
    freedom: float | None = None
    # Those in a stage that some other arm lacks.
    left_out: float = 0
    # Its moments if, within each stage, it varied as all arms together do.
    borrowed: Moments | None = None
    ladder: Ladder | None = None


# By name, each arm: of everyone, and of the units that triggered.
type Arms = dict[str, tuple[Arm, Arm]]


@dataclass(frozen=True)
class Summary:
    design: Design
    segments: dict[str, Arms]

    def comparison(self, control: str, treatment: str, segment: str = ALL) -> Comparison:
        nobody = Arm(Moments.empty(len(self.design.features)), 0)
        pair = (self.segments[segment].get(arm, (nobody, nobody)) for arm in (control, treatment))
        everyone, triggered = (Sample(self.design, each) for each in zip(*pair, strict=True))
        return Comparison(self.design, treatment, segment, everyone, triggered)


@dataclass(frozen=True)
class Sample:
    design: Design
    sides: tuple[Arm, Arm]

    @cached_property
    def arms(self) -> TwoArms:
        return TwoArms(*(each.moments for each in self.sides))

    @property
    def ladders(self) -> list[Ladder]:
        return [each.ladder for each in self.sides if each.ladder]

    def defines(self, level: Level) -> bool:
        if self.arms.sizes.min() < 2 or (level.is_quantile and len(self.ladders) < 2):
            return False
        if level.bottom is None:
            return True
        place = self.design.features[level.bottom]
        return all(self._means(place)) and self.arms.pooled_mean(place).value != 0

    def level(self, level: Level, arm: int | None) -> Linear:
        """The level in one arm or, with None, in both together."""
        mean = self._mean(level, arm)
        if not level.is_quantile or arm is None:
            return mean
        ladder = self.ladders[arm]
        return Linear(ladder.quantile, -ladder.slope * mean.gradient)

    def _mean(self, level: Level, arm: int | None) -> Linear:
        top, *bottom = (
            self.arms.pooled_mean(place) if arm is None else self.arms.mean(arm, place)
            for place in self._places(level)
        )
        return top / bottom[0] if bottom else top

    def difference(self, level: Level) -> Linear:
        return self.level(level, TREATED) - self.level(level, CONTROL)

    def differences(self, levels: Mapping[str, Level]) -> dict[str, Linear]:
        return {name: self.difference(each) for name, each in levels.items() if self.defines(each)}

    def variance_in_jumps(self, level: Level, critical: float) -> float | None:
        """For a quantile among many equal values, which has no density. Otherwise None."""
        if not level.is_quantile:
            return None
        doubts = []
        for arm, ladder in enumerate(self.ladders):
            plain = ladder.probability * (1 - ladder.probability) / ladder.count
            doubts.append(
                critical * sqrt(max(self.arms.variances(self._mean(level, arm))[arm], plain))
            )
        pairs = list(zip(self.ladders, doubts, strict=True))
        if not any(ladder.is_lumpy(doubt) for ladder, doubt in pairs):
            return None
        # A little more, so that an interval of just one jump still holds its end.
        return sum((1.001 * ladder.reach(doubt) / critical) ** 2 for ladder, doubt in pairs)

    def units(self, level: Level) -> Floats:
        """The units that the level describes, in each arm."""
        counted = level.bottom if level.flags_units else self.design.member
        shares = self._means(self.design.features[counted]) if counted else 1
        return np.asarray(np.rint(np.array([each.count for each in self.sides]) * shares), float)

    def support(self, level: Level) -> Floats:
        """How many equal, independent units the level is worth."""
        worth = self.arms.sizes
        if level.bottom is not None:
            place = self.design.features[level.bottom]
            if self.design.member:
                worth = worth * self._means(place) ** 2 / self._squares(place).clip(1e-300)
            elif level.flags_units:
                worth = np.rint(worth * self._means(place))
            carriers = np.array([self.arms[arm].nonzero[place] for arm in _SIDES])
            worth = np.where(carriers < PLENTY, np.minimum(carriers, worth), worth)
        return np.minimum(worth, [(each.freedom or np.inf) + 1 for each in self.sides])

    def inflation(self, level: Level) -> Floats:
        """What each arm's variance lacks because its own mean was fitted."""
        sizes, features = self.arms.sizes, self.design.features
        if level.is_quantile and not self.design.member and self.sides[CONTROL].freedom:
            # A small stage may have no value beyond the quantile, and would then show no noise.
            seen = np.array([self.arms.variances(self._mean(level, arm))[arm] for arm in _SIDES])
            counted = sizes * (self._means(features[level.bottom]) if level.bottom else 1)
            share = self.ladders[CONTROL].probability
            return np.asarray(
                np.maximum(share * (1 - share) / counted / seen.clip(1e-300), 1).clip(max=100)
            )
        if not level.bottom or not (self.design.member or level.flags_units):
            return np.ones(2)
        place = features[level.bottom]
        leverage = 1 / (sizes * self._means(place))
        if self.design.member:
            # Large clusters pull the mean toward themselves, and so hide their own noise.
            square = features[level.bottom.squared]
            skew = np.array([self.arms[arm].scatter[place, square] for arm in _SIDES]) / sizes
            leverage *= self._means(place) + skew / self._squares(place)
        return np.asarray((1 - 1 / sizes) / (1 - leverage.clip(0, 0.75)))

    def active(self, level: Level) -> Floats:
        """The units whose numerator stands out from the crowd, up to `PLENTY`."""
        if level.is_quantile:
            worth = [min((each.freedom or np.inf) / each.count, 1) for each in self.sides]
            in_the_tail = np.array([each.in_the_tail for each in self.ladders])
            return np.asarray(np.minimum(in_the_tail * worth, PLENTY))
        return np.array([self.arms[arm].minority(self._places(level)[0]) for arm in _SIDES])

    def skewness(self, level: Level) -> float:
        """Of the difference between arms. Equal arms cancel each other's."""
        places = self.design.features[level.top], self.design.features[level.top.squared]
        control, treated = weights = 1 / self.arms.sizes
        per_unit = (self.arms.control + self.arms.treated).skewness(*places)
        # Under a ramp, an arm is as skewed as the small stage that brings most of its noise.
        boosts = [sqrt(e.moments.n / (e.freedom + 1)) if e.freedom else 1 for e in self.sides]
        return float(per_unit * (weights**2 * boosts @ [-1, 1]) / (treated + control) ** 1.5)

    def pooled_variance(self, difference: Linear) -> float:
        control, treated = (each.borrowed for each in self.sides)
        if control and treated:
            return float(TwoArms(control, treated).variances(difference).sum())
        return self.arms.pooled_variance(difference)

    def _means(self, place: int) -> Floats:
        return np.array([self.arms[arm].mean[place] for arm in _SIDES])

    def _squares(self, place: int) -> Floats:
        spreads = np.array([self.arms[arm].scatter[place, place] for arm in _SIDES])
        return np.asarray(spreads / self.arms.sizes.clip(1) + self._means(place) ** 2)

    def _places(self, level: Level) -> list[int]:
        return [self.design.features[part] for part in (level.top, level.bottom) if part]


@dataclass(frozen=True)
class Comparison:
    design: Design
    treatment: str
    segment: str
    everyone: Sample
    triggered: Sample
