"""An experiment's statistics, and one arm of one metric set against control."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from measurement.stats.delta import CONTROL, TREATED, Linear, TwoArms
from measurement.stats.intervals import Looks
from measurement.stats.moments import PLENTY, Floats, Moments
from measurement.studies.experiment.design import Design, Level
from measurement.studies.experiment.features import Feature

_EARLY_UNITS = 200


@dataclass(frozen=True)
class Summary:
    """One metric's moments in each arm: of the untriggered units, and of the triggered."""

    design: Design
    arms: dict[str, tuple[Moments, Moments]]


def split_by_metric(
    designs: list[Design], features: list[Feature], arms: Mapping[str, tuple[Moments, Moments]]
) -> list[Summary]:
    """Gives each metric its own share of the moments of all `features`."""
    places = {feature: place for place, feature in enumerate(features)}
    summaries = []
    for design in designs:
        own = [places[feature] for feature in design.features]
        shares = {
            arm: (rest.select(own), inside.select(own)) for arm, (rest, inside) in arms.items()
        }
        summaries.append(Summary(design, shares))
    return summaries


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

    def comparisons(self) -> Iterator["Comparison"]:
        for summary in self.summaries:
            nobody = Moments.empty(len(summary.design.features))
            for treatment in self.treatments:
                pair = [
                    summary.arms.get(arm, (nobody, nobody)) for arm in (self.control, treatment)
                ]
                yield Comparison(
                    summary.design,
                    treatment,
                    Sample(summary.design, TwoArms(*(rest + inside for rest, inside in pair))),
                    Sample(summary.design, TwoArms(*(inside for _, inside in pair))),
                )

    def looks(self, sample: "Sample") -> Looks:
        if not self.running:
            return Looks(self.alpha)
        # A little weight on a small sample keeps the first days' intervals of some use.
        tightest_at = {self.planned_units: 0.9, min(_EARLY_UNITS, self.planned_units - 1): 0.1}
        return Looks.continual(self.alpha, max(float(sample.arms.sizes.sum()), 1), tightest_at)


@dataclass(frozen=True)
class Sample:
    design: Design
    arms: TwoArms

    def defines(self, level: Level) -> bool:
        if self.arms.sizes.min() < 2:
            return False
        if level.bottom is None:
            return True
        place = self.design.features[level.bottom]
        means = [self.arms[arm].mean[place] for arm in (CONTROL, TREATED)]
        return all(means) and self.arms.pooled_mean(place).value != 0

    def level(self, level: Level, arm: int | None) -> Linear:
        """The level in one arm or, with None, in both together."""
        top, *bottom = (
            self.arms.pooled_mean(place) if arm is None else self.arms.mean(arm, place)
            for place in self._places(level)
        )
        return top / bottom[0] if bottom else top

    def difference(self, level: Level) -> Linear:
        return self.level(level, TREATED) - self.level(level, CONTROL)

    def differences(self, levels: Mapping[str, Level]) -> dict[str, Linear]:
        return {name: self.difference(each) for name, each in levels.items() if self.defines(each)}

    def units(self, level: Level) -> Floats:
        """The units that the level describes, in each arm."""
        if not level.flags_units:
            return self.arms.sizes
        place = self._places(level)[-1]
        shares = [self.arms[arm].mean[place] for arm in (CONTROL, TREATED)]
        return np.asarray(np.rint(self.arms.sizes * shares), dtype=float)

    def support(self, level: Level) -> Floats:
        """The units that inform the level: for a ratio, only those with a denominator."""
        if level.bottom is None:
            return self.arms.sizes
        carriers = self._nonzero(self._places(level)[-1])
        return np.where(carriers < PLENTY, carriers, self.units(level))

    def active(self, level: Level) -> Floats:
        """The units whose numerator stands out from the crowd, up to `PLENTY`."""
        return np.array(
            [self.arms[arm].minority(self._places(level)[0]) for arm in (CONTROL, TREATED)]
        )

    def skewness(self, level: Level) -> float:
        """Of the difference between arms. Equal arms cancel each other's."""
        places = self.design.features[level.top], self.design.features[level.top * level.top]
        control, treated = 1 / self.arms.sizes
        per_unit = (self.arms.control + self.arms.treated).skewness(*places)
        return float(per_unit * (treated**2 - control**2) / (treated + control) ** 1.5)

    def _nonzero(self, place: int) -> Floats:
        return np.array([self.arms[arm].nonzero[place] for arm in (CONTROL, TREATED)])

    def _places(self, level: Level) -> list[int]:
        return [self.design.features[part] for part in (level.top, level.bottom) if part]


@dataclass(frozen=True)
class Comparison:
    design: Design
    treatment: str
    everyone: Sample
    triggered: Sample
