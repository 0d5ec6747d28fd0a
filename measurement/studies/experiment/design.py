"""Turns a metric into the statistics that the methods compare between arms.

A triggered metric is split in two: the part that the treatment can reach, and the complement,
which holds only noise. docs/experiments.md gives each split.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from measurement.studies.experiment.features import Feature

_UNEVEN = 1.5


@dataclass(frozen=True)
class Level:
    """An arm's mean of `top`, or its ratio of totals `top` / `bottom`."""

    top: Feature
    bottom: Feature | None = None
    # `bottom` flags the units that count, so this is a plain mean over them.
    flags_units: bool = False
    # It is the share of values up to the arm's quantile, and stands for that quantile.
    is_quantile: bool = False


@dataclass(frozen=True)
class Split:
    triggered: Feature
    untriggered: Feature
    # Adds to `untriggered` to give the whole. It differs from `triggered` only for `any`.
    reachable: Feature


@dataclass(frozen=True)
class Part:
    """An event or column metric: a metric of its own, or one side of a ratio."""

    name: str
    value: Feature
    known: Feature | None = None
    before: Feature | None = None
    split: Split | None = None

    def split_by_unit(self, triggered: Feature) -> Part:
        inside = self.value * triggered
        return replace(self, split=Split(inside, self.value * triggered.zero, inside))


@dataclass(frozen=True)
class TriggerDesign:
    reachable: Level
    complement: Level
    # Measured on the triggered units alone.
    on_triggered: Level
    # The dilution formula is this level's difference, times the pooled `rate` if there is one.
    formula: Level
    rate: Level | None
    untriggered: Level
    rates: dict[str, Level]
    denominator: Level | None


@dataclass(frozen=True)
class Design:
    metric: str
    response: Level
    pre_period: dict[str, Level] = field(default_factory=dict)
    attributes: dict[str, Level] = field(default_factory=dict)
    trigger: TriggerDesign | None = None
    # The share of units with a value, where some lack one; and with a per-unit denominator.
    known: Level | None = None
    defined: Level | None = None
    # Skew only matters where the arms differ in size, and measuring it takes more features.
    uneven_split: bool = False
    # With clusters, whose sums the features then are: the feature that counts their units.
    member: Feature | None = None
    notes: tuple[str, ...] = ()

    @property
    def outcomes(self) -> list[Level]:
        """The levels whose differences are estimates."""
        trigger = self.trigger
        more = [trigger.reachable, trigger.formula, trigger.on_triggered] if trigger else []
        return [self.response, *more]

    @property
    def covariates(self) -> dict[str, Level]:
        return self.pre_period | self.attributes

    @cached_property
    def features(self) -> dict[Feature, int]:
        """Each feature's place in this metric's moments."""
        used = [part for level in self._levels() for part in (level.top, level.bottom) if part]
        used += [level.top.squared for level in self.outcomes if self.uneven_split]
        if self.member:
            used += [self.member, *(each.bottom.squared for each in self.outcomes if each.bottom)]
        return {feature: place for place, feature in enumerate(dict.fromkeys(used))}

    def by_cluster(self, member: Feature) -> Design:
        """Each mean over units becomes a ratio of the clusters' sums."""

        def converted(part: Any) -> Any:
            if isinstance(part, Level) and not part.bottom:
                return replace(part, top=part.top * member, bottom=member, flags_units=True)
            if isinstance(part, dict):
                return {name: converted(each) for name, each in part.items()}
            if isinstance(part, Design | TriggerDesign):
                return replace(
                    part, **{f.name: converted(getattr(part, f.name)) for f in fields(part)}
                )
            return part

        design: Design = converted(self)
        return replace(design, member=member)

    def _levels(self) -> Iterator[Level]:
        yield self.response
        yield from self.covariates.values()
        yield from filter(None, (self.known, self.defined))
        if self.trigger:
            yield from self.trigger.rates.values()
            yield from (each for each in vars(self.trigger).values() if isinstance(each, Level))


def design_metric(
    metric: str,
    parts: Sequence[Part],
    *,
    per_unit: bool = False,
    attributes: dict[str, Level],
    triggered: Feature | None = None,
    arm_sizes: Collection[float],
) -> Design:
    """`parts` is the metric itself, or its numerator and denominator."""
    flags = [part.known for part in parts if part.known]
    known = flags[0] * flags[-1] if flags else None
    if not triggered or not all(part.split for part in parts):
        parts = [replace(part, split=None) for part in parts]
    pre_period = {f"pre-period {part.name}": Level(part.before) for part in parts if part.before}
    top, bottom = parts[0], parts[-1]
    if len(parts) == 1:
        response, trigger = _additive(top, known, triggered)
    elif per_unit:
        response, trigger = _mean_of_ratios(top, bottom, known, triggered)
        if top.before and bottom.before:
            pre_period = {
                f"pre-period {metric}": Level(top.before / bottom.before),
                f"any pre-period {bottom.name}": Level(bottom.before.nonzero),
            }
    else:
        response, trigger = _ratio_of_totals(top, bottom, known, triggered)
    return Design(
        metric,
        response,
        pre_period,
        attributes,
        trigger,
        known=Level(known) if known else None,
        defined=_mean(bottom.value.nonzero, known) if per_unit else None,
        uneven_split=is_uneven(arm_sizes),
    )


def is_uneven(arm_sizes: Collection[float]) -> bool:
    return bool(max(arm_sizes, default=0) > _UNEVEN * min(arm_sizes, default=0))


type Designed = tuple[Level, TriggerDesign | None]


def _mean(feature: Feature, among: Feature | None) -> Level:
    return Level(feature * among, among, flags_units=among is not None)


def _additive(part: Part, known: Feature | None, triggered: Feature | None) -> Designed:
    response = _mean(part.value, known)
    if not part.split or not triggered:
        return response, None
    rate, untriggered = _mean(triggered, known), _mean(part.split.untriggered, known)
    return response, TriggerDesign(
        reachable=_mean(part.split.reachable, known),
        complement=untriggered,
        on_triggered=_mean(part.split.triggered, known),
        formula=_mean(part.split.reachable, triggered * known),
        rate=rate,
        untriggered=untriggered,
        rates={"trigger_rate": rate},
        denominator=None,
    )


def _mean_of_ratios(
    top: Part, bottom: Part, known: Feature | None, triggered: Feature | None
) -> Designed:
    defined = bottom.value.nonzero * known
    response = _mean(top.value / bottom.value, defined)
    if not top.split or not bottom.split or not triggered:
        return response, None
    reachable = _mean(top.split.reachable / bottom.value, defined)
    inside = top.split.triggered / bottom.split.triggered
    return response, TriggerDesign(
        reachable=reachable,
        complement=_mean(top.split.untriggered / bottom.value, defined),
        on_triggered=_mean(inside, bottom.split.triggered.nonzero * known),
        formula=reachable,
        rate=None,
        untriggered=_mean(top.split.untriggered / bottom.split.untriggered, defined),
        rates={
            "trigger_rate": _mean(bottom.split.reachable / bottom.value, defined),
            "always_triggered": _mean(bottom.split.untriggered.zero, defined),
        },
        denominator=_mean(bottom.value, known),
    )


def _ratio_of_totals(
    top: Part, bottom: Part, known: Feature | None, triggered: Feature | None
) -> Designed:
    def ratio(numerator: Feature, denominator: Feature) -> Level:
        return Level(numerator * known, denominator * known)

    response = ratio(top.value, bottom.value)
    if not top.split or not bottom.split or not triggered:
        return response, None
    rate = ratio(bottom.split.reachable, bottom.value)
    return response, TriggerDesign(
        reachable=ratio(top.split.reachable, bottom.value),
        complement=ratio(top.split.untriggered, bottom.value),
        on_triggered=ratio(top.split.triggered, bottom.split.triggered),
        formula=ratio(top.split.reachable, bottom.split.reachable),
        rate=rate,
        untriggered=ratio(top.split.untriggered, bottom.split.untriggered),
        rates={"trigger_rate": rate},
        denominator=_mean(bottom.value, known),
    )
