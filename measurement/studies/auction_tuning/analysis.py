"""Turns the settings' values into estimates, a frontier and a recommendation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from measurement.checks.suites import judge_directly
from measurement.results.rows import Row
from measurement.stats.importance import Bounded
from measurement.stats.intervals import Looks
from measurement.studies.auction_tuning import checks
from measurement.studies.auction_tuning.optimum import best_above, on_frontier, shadow_prices
from measurement.studies.auction_tuning.spec import METRICS, Spec
from measurement.studies.auction_tuning.values import (
    BOTH,
    CHOOSING,
    LOGGED,
    REPLAY,
    VALUING,
    Values,
)
from measurement.studies.auction_tuning.weights import (
    PREFERENCE,
    VALUE,
    WEIGHTS,
    effective_size,
    explored,
    numbers_of,
)
from measurement.studies.common.amounts import read_amount
from measurement.studies.common.details import Detail, Findings
from measurement.studies.common.findings import Diagnostic, Estimate
from measurement.studies.common.numbers import with_interval

RECOMMENDED, AS_LOGGED, GAIN = "recommended", "logged", "gain"
_NOT_RANDOM = "No auction is flagged as `randomised`, so there is nothing to weight."
_MODEL_ALONE = "No random λ came near this one, so it rests on the click model alone."
_NO_SHUFFLES = (
    "Too few clicks have a `position_probability`, so the effect of position is observational."
)


def blank(
    metric: str, treatment: str, method: str, *reasons: str, estimand: str = VALUE
) -> Estimate:
    return Estimate(
        metric=metric,
        treatment=treatment,
        estimand=estimand,
        method=method,
        status="blocked" if reasons else "ok",
        reasons=reasons,
        rests_on=(checks.CLICK_MODEL if method == REPLAY else WEIGHTS,),
        preference=PREFERENCE[method],
    )


@dataclass(frozen=True)
class Analysis:
    spec: Spec
    values: Values

    @cached_property
    def names(self) -> dict[int, str]:
        named = (f"user={user:.12g}, advertiser={other:.12g}" for user, other in self.spec.grid)
        return dict(enumerate(named)) | {LOGGED: AS_LOGGED}

    @cached_property
    def outside(self) -> dict[int, str]:
        """Why the weights cannot speak for each of some settings."""
        if not self.values.is_randomised:
            return dict.fromkeys(self.names, _NOT_RANDOM)
        tests = (
            (n, each)
            for n in self.names
            for each in (
                effective_size(self.values.effective_size(n)),
                explored(self.values.unexplored(n)),
            )
        )
        return {n: each.detail for n, each in tests if not judge_directly([each])[0].passed}

    def _refusal(self, setting: int, method: str) -> str | None:
        is_free = self.spec.extrapolate or setting == LOGGED or LOGGED in self.outside
        return None if method == REPLAY and is_free else self.outside.get(setting)

    def _critical(self, tail: float = 1) -> float:
        return Looks((1 - self.spec.confidence) * tail).critical_value(self.values.freedom)

    def diagnostics(self) -> Iterator[Diagnostic]:
        values, grid = self.values, range(len(self.spec.grid))
        if values.is_randomised:
            yield effective_size(max(map(values.effective_size, self.names)))
        if LOGGED not in self.outside:
            assumption = WEIGHTS if self.spec.extrapolate else "design"
            yield explored(min(map(values.unexplored, grid)), assumption)
            inside = {n: name for n, name in self.names.items() if n not in self.outside}
            yield from checks.against_random_lambdas(values, inside)

    def _row(
        self, setting: int, metric: int, method: str, halves: tuple[int, ...] = BOTH
    ) -> Estimate:
        like = METRICS[metric], self.names[setting], method
        if refusal := self._refusal(setting, method):
            return blank(*like, refusal)
        numbers = numbers_of(self.values.methods(setting, metric, halves)[method], self._critical())
        counts = self.values.auctions(setting, method).reshape(-1, 2).sum(0)
        numbers = replace(numbers, n_treated=int(counts[list(halves)].sum()))
        doubts = [_MODEL_ALONE] * (setting in self.outside and setting != LOGGED)
        doubts += [_NO_SHUFFLES] * (not all(each.is_explored for each in self.values.models))
        row = replace(blank(*like), numbers=numbers, interval_kind="fixed")
        return row.doubted(doubts if method == REPLAY else [])

    def _above_floors(self, setting: int, method: str, halves: tuple[int, ...]) -> list[Bounded]:
        found = []
        for name, floor in self.spec.floors.items():
            (size, is_share), metric = read_amount(floor), METRICS.index(name)
            own, logged = (
                self.values.methods(n, metric, halves)[method] for n in (setting, LOGGED)
            )
            # A share of a negative level is as far from it as that of a positive one would be.
            factor = 1 + (size - 1) * np.sign(logged.value.estimate)
            fixed = replace(logged.value * 0, estimate=size)
            found.append(own.less(logged.value * factor if is_share else fixed))
        return found

    def _logged_beats(self, revenue: float, method: str) -> bool:
        margins = self._above_floors(LOGGED, method, CHOOSING)
        own = self.values.methods(LOGGED, 0, CHOOSING)[method].value.estimate
        return own > revenue and all(each.interval(self._critical())[0] >= 0 for each in margins)

    def _recommend(self, method: str) -> tuple[list[Estimate], list[Row]]:
        """One half of the auctions chooses, and the other says what the choice is worth."""
        allowed = [n for n in range(len(self.spec.grid)) if not self._refusal(n, method)]
        critical = self._critical(2 / max(len(allowed), 1))
        margins = [
            [each.interval(critical)[0] for each in self._above_floors(n, method, CHOOSING)]
            for n in allowed
        ]
        revenue = [self.values.methods(n, 0, CHOOSING)[method].value.estimate for n in allowed]
        place = best_above(np.array(revenue), np.array(margins)) if allowed else None
        reason = "No setting is sure to meet the floors. Lower them, widen the grid, or add days."
        if place is not None and self._logged_beats(revenue[place], method):
            reason = "No setting that is sure to meet the floors earns more. Keep the logged λ's."
        elif place is not None:
            again = self._above_floors(allowed[place], method, VALUING)
            if all(each.interval(self._critical())[1] >= 0 for each in again):
                return self._chosen(allowed[place], method, allowed)
            reason = "The setting that one half of the auctions chose misses a floor in the other."
        reason = reason if allowed else self.outside[0]
        return [
            blank(metric, RECOMMENDED, method, reason, estimand=estimand)
            for metric in METRICS
            for estimand in (VALUE, GAIN)
        ], []

    def _chosen(
        self, setting: int, method: str, allowed: list[int]
    ) -> tuple[list[Estimate], list[Row]]:
        rows, looks = [], Looks(1 - self.spec.confidence)
        note = f"It is {self.names[setting]}, valued on the auctions that did not choose it."
        for metric in range(len(METRICS)):
            row = self._row(setting, metric, method, VALUING)
            rows.append(row := replace(row, treatment=RECOMMENDED, reasons=(*row.reasons, note)))
            own, logged = (
                self.values.methods(n, metric, VALUING)[method] for n in (setting, LOGGED)
            )
            gain, baseline = own.less(logged.value), logged.value.estimate
            numbers = with_interval(
                gain.value.estimate, gain.value.error**2, looks, self.values.freedom
            )
            if method != REPLAY:
                numbers = numbers_of(gain, self._critical())
            lift = gain.value.estimate / abs(baseline) if baseline else None
            numbers = replace(
                numbers, baseline=baseline, relative_lift=lift, n_treated=row.numbers.n_treated
            )
            rows.append(replace(row, estimand=GAIN, numbers=numbers))
        revenue = [self.values.methods(n, 0)[method].value.estimate for n in allowed]
        slack = [[e.value.estimate for e in self._above_floors(n, method, BOTH)] for n in allowed]
        prices = shadow_prices(np.array(revenue), np.array(slack))
        optimum: Row = {"method": method, **self._lambdas(setting)}
        for place, name in enumerate(self.spec.floors):
            level = self.values.methods(setting, METRICS.index(name))[method].value.estimate
            side = name.removesuffix("_satisfaction")
            optimum[f"{side}_floor"] = level - slack[allowed.index(setting)][place]
            optimum[f"{side}_shadow_price"] = None if prices is None else float(prices[place])
        return rows, [optimum]

    def _lambdas(self, setting: int) -> Row:
        return dict(zip(("lambda_user", "lambda_advertiser"), self.spec.grid[setting], strict=True))

    def _frontier(self, method: str) -> Iterator[Row]:
        allowed = [n for n in range(len(self.spec.grid)) if not self._refusal(n, method)]
        levels = [
            [self.values.methods(n, m)[method].value.estimate for m in range(3)] for n in allowed
        ]
        for setting, own, is_best in zip(
            allowed, levels, on_frontier(np.array(levels)), strict=True
        ):
            is_random = self.values.is_randomised
            yield {
                "treatment": self.names[setting],
                "method": method,
                **self._lambdas(setting),
                **dict(zip(METRICS, own, strict=True)),
                "is_on_frontier": bool(is_best),
                "meets_floors": all(
                    each.value.estimate >= 0 for each in self._above_floors(setting, method, BOTH)
                ),
                "unexplored_share": self.values.unexplored(setting) if is_random else None,
                "effective_auctions": self.values.effective_size(setting) if is_random else None,
            }

    def findings(self) -> Findings:
        rows = [
            self._row(n, m, method) for n in self.names for m in range(3) for method in PREFERENCE
        ]
        optima, frontier = list[Row](), list[Row]()
        for method in (name for name, rank in PREFERENCE.items() if rank is not None):
            own, optimum = self._recommend(method)
            rows, optima = rows + own, optima + optimum
            frontier += self._frontier(method)
        tables = {"auction_frontier": frontier, "auction_optimum": optima}
        return Findings(
            rows, [Detail(name, pa.Table.from_pylist(own)) for name, own in tables.items()]
        )
