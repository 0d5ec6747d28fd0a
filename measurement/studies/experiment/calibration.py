"""Deals an experiment's own units out afresh, with and without a planted effect."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from measurement.stats.moments import Floats
from measurement.studies.common.findings import Estimate
from measurement.studies.common.kind import Bench
from measurement.studies.common.trials import Rehearsal, headline
from measurement.studies.experiment import diagnostics, methods
from measurement.studies.experiment.census import Census
from measurement.studies.experiment.design import Split
from measurement.studies.experiment.features import column, constant
from measurement.studies.experiment.frame_units import CLUSTER, FrameUnits
from measurement.studies.experiment.history import units_to_try
from measurement.studies.experiment.inputs import Inputs
from measurement.studies.experiment.layout import Layout
from measurement.studies.experiment.marts import Marts
from measurement.studies.experiment.recipes import Recipe
from measurement.studies.experiment.spec import Spec
from measurement.studies.experiment.summaries import summarise
from measurement.studies.experiment.units import ARM, STAGE, TRIGGERED

_MOST_ROWS, _TRIALS = 1_000_000, 1000
_DOSE, _ARMS = "dose", ["control", "treated"]


def stage_chances(spec: Spec, census: Census) -> Floats:
    """By stage, the chance of control and that of the smallest other arm."""
    arms = {spec.control, *census.arms} if len(census.arms) > 1 else {spec.control, ""}
    plans = [spec.allocation or dict.fromkeys(arms, 1.0), *spec.ramp.values()]
    least = min(plans[-1].keys() - {spec.control}, key=lambda arm: (plans[-1][arm], arm))
    return np.array([[own[a] / sum(own.values()) for a in (spec.control, least)] for own in plans])


@dataclass(frozen=True)
class Deck:
    """One metric's units, for control and the smallest other arm."""

    spec: Spec
    recipe: Recipe
    units: FrameUnits
    chances: Floats

    @classmethod
    def of(
        cls, spec: Spec, marts: Marts, census: Census, metric: str, *, with_ramp: bool = True
    ) -> Deck:
        recipe = marts.recipe(metric)
        rows = marts.events(marts.units).get(metric, marts.units)
        units = rows.sample({*recipe.columns(), STAGE, TRIGGERED}, _MOST_ROWS)
        chances = stage_chances(spec, census)
        keys = {name: column(name) for name in (STAGE, TRIGGERED)}
        # Units from history have no stages of their own.
        if not (with_ramp and marts.study.settings(Spec).ramp):
            chances, keys[STAGE] = chances[-1:], constant(0)
        return cls(spec, recipe, units.with_keys(keys), chances)

    @property
    def is_rate(self) -> bool:
        plain = not (self.recipe.metric.quantile or self.recipe.metric.ratio)
        return plain and bool(np.isin(self.units.values(self.recipe.parts[0].value), (0, 1)).all())

    def rehearsal(self) -> Rehearsal:
        arrays, is_rate, dosed = self.units.arrays, self.is_rate, _dosed(self.recipe)
        rows = len(arrays[STAGE])
        draws = arrays.get(CLUSTER, np.arange(rows))
        edges = self.chances.cumsum(1)[arrays[STAGE]].T

        def doses(dose: float) -> tuple[float, float]:
            """For each arm. A rate cannot be scaled up, so control's is thinned instead."""
            return (-dose / (1 + dose), 0) if is_rate and dose > 0 else (0, max(dose, -1))

        @cache
        def truth(dose: float) -> float:
            twice = np.tile(np.arange(rows), 2)
            arms = np.repeat(np.arange(2, dtype=np.uint8), rows)
            both = {name: cells[twice] for name, cells in arrays.items()}
            both |= {ARM: arms, _DOSE: np.take(doses(dose), arms)}
            inputs = self._inputs(replace(dosed, attributes=[]), FrameUnits(both))
            return methods.estimate(inputs)[0].numbers.estimate or 0

        def trial(_: int, rng: np.random.Generator, dose: float) -> tuple[Estimate, float]:
            luck = rng.random(draws.max() + 1)[draws]
            arms = (luck >= edges[0]).astype(np.uint8)
            own = np.take(doses(dose), arms).astype(float)
            own = -1.0 * (rng.random(rows) < -own) if is_rate else own
            dealt = FrameUnits(arrays | {ARM: arms, _DOSE: own, "in_either": luck < edges[1]})
            dealt = dealt.where(column("in_either")) if edges[1].min() < 1 - 1e-9 else dealt
            inputs = self._inputs(dosed if dose else self.recipe, dealt)
            checks = diagnostics.moved_covariates(inputs)
            row = headline(self.spec, methods.estimate(inputs), checks, methods.OVERALL)
            return row, truth(dose) if dose else 0

        what = "clusters" if self.spec.cluster else "units"
        placebo = f"The {what} are randomised again, into control and the smallest other arm."
        return Rehearsal(self.recipe.name, placebo, int(draws.max()) + 1, trial, _TRIALS)

    def _inputs(self, recipe: Recipe, units: FrameUnits) -> Inputs:
        sizes = (
            np.bincount(units.arrays[STAGE], minlength=len(self.chances))[:, None] * self.chances
        )
        found = summarise([recipe], units, Layout(_ARMS, sizes))
        alpha, theta = 1 - self.spec.confidence, self.spec.theta == "control"
        return Inputs(found.metrics, _ARMS[0], _ARMS[1:], alpha, False, 10, theta)


def _dosed(recipe: Recipe) -> Recipe:
    """The dose scales whatever the treatment could reach of the metric, or of its numerator."""
    dose, one, (top, *rest) = column(_DOSE), constant(1), recipe.parts
    split = top.split if recipe.triggered else None
    value = top.value + dose * (split.reachable if split else top.value)
    grown = split and Split(
        split.triggered * (one + dose), split.untriggered, split.reachable * (one + dose)
    )
    events = recipe.events
    if events and events.triggered:
        reach = events.triggered.among if recipe.triggered else None
        whole = replace(events.whole, value=events.whole.value * (one + dose * reach))
        events = replace(
            events, whole=whole, triggered=replace(events.triggered, value=whole.value)
        )
    return replace(recipe, parts=[replace(top, value=value, split=grown), *rest], events=events)


def calibrate(bench: Bench) -> Iterator[Rehearsal]:
    spec = bench.settings(Spec)
    marts, census = units_to_try(bench)
    yield from (Deck.of(spec, marts, census, name).rehearsal() for name in spec.metrics)
