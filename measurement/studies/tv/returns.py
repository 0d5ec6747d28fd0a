"""Scales the effect on a household to the population, and sets it against the spend."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from measurement.stats.moments import Floats
from measurement.studies.common.findings import ALL, Estimate, Numbers
from measurement.studies.common.numbers import SPEND, against_spend, scaled

_SPLIT = (
    "A household's effect is split equally among its impressions, so the totals of a dimension "
    "add up to the campaign's. Segments that share an audience are pulled toward each other."
)
_NO_UNIVERSE = (
    "Spend covers every household, and the outcomes only the panel. Set `universe` to the number "
    "of households that the spend could reach."
)


@dataclass(frozen=True)
class Population:
    panel: int
    universe: float | None
    spend: Mapping[str, float]
    # By segment, each exposed household's share in it.
    shares: Mapping[str, Floats]


def with_returns(effect: Estimate, population: Population, *, is_money: bool) -> Iterator[Estimate]:
    if effect.segment != ALL and effect.published:
        effect = replace(effect, reasons=(*effect.reasons, _SPLIT))
    total = replace(effect, estimand="incremental_total")
    if effect.published:
        reached = population.shares[effect.segment].sum() / population.panel
        factor = reached * (population.universe or population.panel)
        total = replace(total, numbers=scaled(effect.numbers, factor))
    spend = population.spend.get(effect.segment, 0)
    ratio = against_spend(total, spend, is_money=is_money)
    if not population.universe and effect.published:
        total = replace(total, reasons=(*total.reasons, "It is the total for the panel alone."))
        ratio = replace(
            ratio, status="blocked", numbers=Numbers(), reasons=(_NO_UNIVERSE,), spend=None
        )
    yield from (effect, total, replace(ratio, rests_on=(*effect.rests_on, SPEND)))
