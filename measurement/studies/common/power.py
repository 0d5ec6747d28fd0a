"""From a planned study's precision to its power, its smallest effect and the days that it needs."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from math import copysign, sqrt
from typing import Any

from scipy import special

from measurement.studies.common.trials import Request

MOST_DAYS = 364
DAYS_SHOWN = (7, 14, 28, 56)


@dataclass(frozen=True)
class Precision:
    """What one metric's headline would have after so many days, if there were no effect."""

    metric: str
    days: int | None
    units: int
    baseline: float
    std_error: float
    alpha: float
    # False where it is scaled from another number of days.
    is_measured: bool = True
    is_planned: bool = False
    variance_reduction: float | None = None
    # The share of the variance that is the treated arm's, and so changes with the lift.
    treated_share: float = 0
    is_rate: bool = False
    # The share of the metric that the treatment can reach, and that must bear the whole lift.
    reach: float = 1

    def _error(self, lift: float) -> float:
        growth = 1 + lift / self.reach
        if self.is_rate and self.baseline < 1:
            growth *= (1 - self.baseline * growth) / (1 - self.baseline)
        return self.std_error * sqrt(max(1 + self.treated_share * (max(growth, 0) - 1), 1e-9))

    def power(self, lift: float) -> float:
        z = abs(lift * self.baseline) / self._error(lift)
        return float(special.ndtr(z + special.ndtri(self.alpha / 2)))

    def smallest_effect(self, power: float, direction: float) -> float:
        sharpness, effect = float(special.ndtri([1 - self.alpha / 2, power]).sum()), 0.0
        for _ in range(20):
            lift = copysign(effect / abs(self.baseline), direction) if self.baseline else 0
            effect = sharpness * self._error(lift)
        return effect


def outlook(found: Iterable[Precision], request: Request) -> dict[str, list[dict[str, Any]]]:
    by_metric = defaultdict(list)
    for each in found:
        by_metric[each.metric].append(each)
    lift, rows, needs = request.lift, [], []
    for metric, own in by_metric.items():
        for each in own:
            if each.is_measured or each.is_planned or each.days in DAYS_SHOWN:
                effect = each.smallest_effect(request.power, lift or 1)
                rows.append(
                    {
                        **{name: getattr(each, name) for name in ("metric", "days", "units")},
                        "baseline": each.baseline,
                        "variance_reduction": each.variance_reduction,
                        "std_error": each.std_error,
                        "alpha": each.alpha,
                        "smallest_effect": effect,
                        "smallest_lift": effect / abs(each.baseline) if each.baseline else None,
                        "power": each.power(lift) if lift else None,
                        "basis": "measured" if each.is_measured else "scaled",
                    }
                )
        if lift:
            first = next((each for each in own if each.power(lift) >= request.power), None)
            needs.append(
                {"metric": metric, "lift": lift, "power": request.power}
                | {"days_needed": first and first.days, "units_needed": first and first.units}
                | {"is_within_reach": first is not None}
            )
    return {"precision": rows} | ({"duration": needs} if needs else {})
