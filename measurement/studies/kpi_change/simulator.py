"""Simulates a search product's traffic, before and after its mix, its bids or its system change.

Rates multiply, so features interact. Queries have a long tail, and every day has shocks of its own
to the mix and to the rate, on top of a weekly pattern.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from measurement.studies.common.simulation import Simulation, save_logs

REFERENCE_DAYS, ANALYSIS_DAYS = 28, 14
SUPPLY = ["device", "country", "query", "query_length"]
_COUNTRIES, _QUERIES = {"US": 1.4, "DE": 1.0, "BR": 0.5, "IN": 0.3}, 500


@dataclass(frozen=True)
class World:
    rows_per_day: int = 3000
    # Toward mobile, Brazil, long queries and a few in the news; and India's share, which is new.
    supply: float = 1.0
    new_country: float = 0.0
    # In the log odds of a high bid; and the share that a worse ranker gets, which is new.
    demand: float = 0.0
    rollout: float = 0.0
    # In every segment's rate, by a cause that no feature shows.
    lift: float = 0.05
    autocorrelation: float = 0.0
    reference_days: int = REFERENCE_DAYS


def _rows(world: World, days: Any, shocks: Any, rng: np.random.Generator) -> pd.DataFrame:
    """`days` count from the analysis period's first. `shocks` move the mix, the bids and the
    rate."""
    size, after = len(days), days >= 0
    shift = world.supply * after
    is_mobile = rng.random(size) < expit(0.7 * shift + shocks[0] + 0.2 * (days % 7 > 4))
    country = np.where(
        rng.random(size) < 0.2 + 0.1 * is_mobile + 0.05 * shift, 2, rng.integers(0, 2, size)
    )
    country[rng.random(size) < world.new_country * after] = 3
    query = (_QUERIES * rng.random(size) ** 3).astype(int)
    query = np.where(rng.random(size) < 0.03 * shift, rng.integers(20, 25, size), query)
    length = rng.gamma(4, 5 * (1 + 0.1 * shift), size).round(1)
    is_high = rng.random(size) < expit(world.demand * after + shocks[1] - 0.8 * is_mobile)
    is_new = rng.random(size) < world.rollout * after
    rate = np.where(is_mobile, 0.6, 1) * np.array(list(_COUNTRIES.values()))[country]
    rate *= np.exp(0.4 * np.sin(query**2) - length / 100 + shocks[2] + 0.04 * np.cos(days % 7))
    rate *= np.where(is_high, 1.5, 1) * np.where(is_new, 0.8, 1) * (1 + world.lift * after)
    return pd.DataFrame(
        {
            "day": days,
            "device": np.where(is_mobile, "mobile", "desktop"),
            "country": np.array(list(_COUNTRIES))[country],
            "query": np.char.add("q", query.astype(str)),
            "query_length": length,
            "bid_level": np.where(is_high, "high", "low"),
            "ranker": np.where(is_new, "v2", "v1"),
            "rate": rate,
        }
    )


def draw(world: World, rng: np.random.Generator) -> pd.DataFrame:
    days = np.arange(-world.reference_days, ANALYSIS_DAYS)
    fresh = rng.normal(0, [[0.05], [0.05], [0.015]], (3, len(days) + 20))
    shocks = lfilter([1], [1, -world.autocorrelation], fresh)[:, 20:]
    each = np.repeat(np.arange(len(days)), rng.poisson(world.rows_per_day, len(days)))
    rows = _rows(world, days[each], shocks[:, each], rng)
    volume = rng.integers(1, 40, len(rows))
    return rows.assign(volume=volume, value=rng.poisson(volume * rows.pop("rate")).astype(float))


def truth(world: World, size: int = 1_400_000) -> dict[str, float]:
    """The expected parts, by making one change after another to the same random rows."""
    days, steps = np.arange(size) % 7, []
    changes = {
        "supply": ["supply", "new_country"],
        "demand": ["demand"],
        "rest": ["lift"],
        "system": ["rollout"],
    }
    settings = dict.fromkeys((name for names in changes.values() for name in names), 0.0)
    for names in ([], *changes.values()):
        settings |= {name: getattr(world, name) for name in names}
        rows = _rows(World(**settings), days, np.zeros(3), np.random.default_rng(0))  # type: ignore[arg-type]
        steps.append(rows["rate"].mean())
    parts = dict(zip(changes, map(float, np.diff(steps)), strict=True))
    total = sum(parts.values())
    return parts | {"total_change": total, "unexplained": total - parts["supply"]}


def simulate(folder: Path, last_day: date, world: World | None = None) -> Simulation:
    world, start = world or World(), last_day - timedelta(ANALYSIS_DAYS - 1)
    rows = draw(world, np.random.default_rng(2019))
    rows = rows.assign(date=np.datetime64(start) + rows.pop("day").to_numpy())
    study = {
        "kind": "kpi_change",
        "kpi": "revenue_per_search",
        "reference": [start - timedelta(REFERENCE_DAYS), start - timedelta(1)],
        "analysis": [start, last_day],
        "supply": list(SUPPLY),
    }
    parts = truth(world, 280_000)
    return Simulation(
        {
            "sources": save_logs(folder, {"searches": rows}, {"searches": "traffic"}),
            "studies": {"search_revenue": study},
        },
        {
            ("search_revenue", "revenue_per_search", name): parts[name]
            for name in ("total_change", "supply", "unexplained")
        },
    )
