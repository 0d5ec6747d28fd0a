"""Simulates ad auctions with a randomised holdout, and the conversions around them.

Units convert most just before and after they browse, with or without ads. Those who mean to buy are
easier to win. A conversion stops the targeting for two days. An ad's effect is part sudden and
part delayed, which no mix of the model's kernels matches.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from measurement.studies.common.simulation import Simulation, save_logs

DAYS, HISTORY_DAYS, SEED = 21, 14, 2018
_HOUR, _DAY, _PAUSE, _BASKET = 3600, 86_400, 2 * 86_400, 40.0
_FORMATS = {"banner": 0.75, "video": 1.75}


@dataclass(frozen=True)
class World:
    units: int = 12_000
    by_unit: bool = False
    submit_probability: float = 0.7
    # Conversions that an impression causes, before its format is counted.
    effect: float = 0.03
    # The effect that is left to an impression within a day of another.
    repeat_share: float = 1.0
    delay_hours: float = 14.0
    logs_win_probability: bool = True


@dataclass(frozen=True)
class Drawn:
    """Times are seconds since the start. `effect` is what a bid causes if it wins."""

    bids: pd.DataFrame
    conversions: pd.DataFrame

    @property
    def per_impression(self) -> float:
        return float(self.bids["effect"][self.bids["won"]].mean())


def _has_recent(keys: Any, events: Any, seconds: int) -> Any:
    events = np.sort(events)
    return np.searchsorted(events, keys) > np.searchsorted(events, keys - seconds)


def draw(world: World, rng: np.random.Generator) -> Drawn:
    size, span = world.units, 10**8
    activity, intent = rng.lognormal(-1.1, 0.7, size), rng.normal(0, 1, size)
    visitor = np.repeat(np.arange(size), rng.poisson(activity * (DAYS + HISTORY_DAYS)))
    visits = rng.integers(-HISTORY_DAYS, DAYS, len(visitor)) * _DAY
    visits += (rng.normal(17, 4, len(visitor)) % 24 * _HOUR).astype(int)
    keenness = intent[visitor] + rng.normal(0, 0.7, len(visitor))
    prompted = rng.random(len(visitor)) < 0.03 * np.exp(0.6 * keenness)
    steady = np.repeat(np.arange(size), rng.poisson(0.15 * np.exp(0.6 * intent)))
    anyway = np.r_[
        visitor[prompted] * span + visits[prompted] + rng.normal(900, 1800, prompted.sum()),
        steady * span + rng.integers(-HISTORY_DAYS * _DAY, DAYS * _DAY, len(steady)),
    ].astype(int)

    visit = np.repeat(np.arange(len(visitor)), 1 + rng.poisson(2, len(visitor)))
    times = visits[visit] + rng.integers(0, 1200, len(visit))
    visit, times = (each[(times >= 0) & (times < DAYS * _DAY)] for each in (visit, times))
    unit, count = visitor[visit], len(visit)
    is_video, bid = rng.random(count) < 0.3, rng.lognormal(1, 0.5, count).round(2)
    odds = 2 * (np.log(bid) - 1) - 0.6 * is_video - 0.4
    coins = rng.random(size)[unit] if world.by_unit else rng.random(count)
    submitted = coins < world.submit_probability
    won = submitted & (rng.random(count) < expit(odds + 0.6 * keenness[visit]))
    delays = np.where(
        rng.random(count) < 0.25,
        rng.exponential(0.3 * _HOUR, count),
        rng.gamma(2, world.delay_hours * _HOUR / 2, count),
    )
    keys, luck = unit * span + times, rng.random(count)
    first = world.effect * np.where(is_video, *reversed(_FORMATS.values()))
    # Each round settles the bids that follow from one more conversion.
    targeted, earlier = np.ones(count, dtype=bool), None
    while earlier is None or (targeted != earlier).any():
        repeats = _has_recent(keys, keys[won & targeted], _DAY) if world.repeat_share != 1 else 0
        effect = first * np.where(repeats, world.repeat_share, 1)
        caused = (keys + 1 + delays.astype(int))[won & targeted & (luck < effect)]
        converted = np.r_[anyway, caused]
        targeted, earlier = ~_has_recent(keys, converted, _PAUSE), targeted
    bids = pd.DataFrame(
        {
            "unit": unit,
            "time": times,
            "submitted": submitted,
            "submit_probability": world.submit_probability,
            "won": won,
            "cost": won * bid * 0.1,
            "win_probability": expit(0.9 * odds),
            "bid": bid,
            "format": pd.Categorical.from_codes(is_video.astype(int), pd.Index(_FORMATS)),
            "effect": effect,
        }
    )
    buyer = (converted + span // 2) // span
    value = (_BASKET * rng.lognormal(-0.125, 0.5, len(buyer))).round(2)
    conversions = pd.DataFrame({"unit": buyer, "time": converted - buyer * span, "value": value})
    return Drawn(bids[targeted], conversions[conversions["time"] < DAYS * _DAY])


def logs(
    world: World, drawn: Drawn, start: date, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    """Raw logs, with some opportunities sent twice."""

    def raw(rows: pd.DataFrame, name: str) -> pd.DataFrame:
        times = np.datetime64(start, "s") + rows["time"].to_numpy()
        rows = rows.assign(unit_id="c" + rows["unit"].astype(str), occurred_at=times)
        return rows.drop(columns=["unit", "time"]).reset_index(names=name)

    unlogged = ["effect"] + ["win_probability"] * (not world.logs_win_probability)
    bids = (
        raw(drawn.bids, "opportunity_id").assign(campaign_id="retargeting").drop(columns=unlogged)
    )
    return {
        "bids": pd.concat([bids, bids.sample(frac=0.005, random_state=rng)]),
        "web_orders": raw(drawn.conversions, "event_id").assign(event="web_order"),
    }


def simulate(folder: Path, last_day: date, world: World | None = None) -> Simulation:
    world = world or World()
    rng = np.random.default_rng(SEED)
    start = last_day - timedelta(DAYS - 1)
    drawn = draw(world, rng)
    study = {
        "kind": "incrementality",
        "start": start,
        "end": last_day,
        "metrics": ["web_orders", "web_revenue"],
        "randomised_by": "unit" if world.by_unit else "bid",
        "kernel_hours": [3, 18],
        "attributes": ["format"],
    }
    each, impressions = drawn.per_impression, drawn.bids["won"].sum()
    truth = {
        ("web_orders", "per_impression"): each,
        ("web_orders", "incremental_total"): each * impressions,
        ("web_revenue", "per_impression"): each * _BASKET,
        ("web_revenue", "roas"): each * _BASKET * impressions / drawn.bids["cost"].sum(),
    }
    return Simulation(
        {
            "sources": save_logs(folder, logs(world, drawn, start, rng), {"web_orders": "events"}),
            "metrics": {
                "web_orders": {"event": "web_order", "aggregate": "count"},
                "web_revenue": {"event": "web_order", "aggregate": "sum"},
            },
            "studies": {"retargeting": study},
        },
        {("retargeting", *key): float(value) for key, value in truth.items()},
    )
