"""An experiment's statistics, and one arm of one metric set against control."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from measurement.stats.delta import CONTROL, TREATED, Linear, TwoArms
from measurement.stats.intervals import Looks
from measurement.stats.moments import PLENTY, Floats, Moments
from measurement.studies.experiment.design import Design, Level
from measurement.studies.experiment.features import Feature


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
        shares = {arm: (rest.select(own), inside.select(own)) for arm, (rest, inside) in arms.items()}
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
                pair = [summary.arms.get(arm, (nobody, nobody)) for arm in (self.control, treatment)]
                yield Comparison(
                    summary.design,
                    treatment,
                    Sample(summary.design, TwoArms(*(rest + inside for rest, inside in pair))),
                    Sample(summary.design, TwoArms(*(inside for _, inside in pair))),
                )

    def looks(self, sample: "Sample") -> Looks:
        return Looks(self.alpha, self.progress(sample) if self.running else None)

    def progress(self, sample: "Sample") -> float:
        return float(sample.arms.sizes.sum()) / self.planned_units


@dataclass(frozen=True)
class Sample:
    design: Design
    arms: TwoArms

    def defines(self, level: Level) -> bool:
        if self.arms.sizes.min() < 2:
            return False
        return level.bottom is None or all(
            self.arms[arm].mean[self.design.features[level.bottom]] for arm in (CONTROL, TREATED)
        )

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
        return np.rint(self.arms.sizes * shares)

    def support(self, level: Level) -> Floats:
        """The units that inform the level: for a ratio, only those with a denominator."""
        if level.bottom is None:
            return self.arms.sizes
        carriers = self._nonzero(self._places(level)[-1])
        return np.where(carriers < PLENTY, carriers, self.units(level))

    def active(self, level: Level) -> Floats:
        """The units whose numerator is not zero, up to `PLENTY`."""
        return self._nonzero(self._places(level)[0])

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
