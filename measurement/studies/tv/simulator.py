"""Simulates households' viewing to the second, a campaign's spots, and purchases.

Viewing comes in sessions, so minutes within an hour are correlated. Heavy viewers, the audiences of
the campaign's networks, the rich, and those who stay at home during the campaign all buy more
anyway. None of those traits is logged but income, and none acts linearly.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from measurement.studies.common.simulation import Simulation, save_logs

NETWORKS = np.array(["Arts", "Drama", "Food", "Kids", "News", "Sport"])
HISTORY_DAYS, CAMPAIGN_DAYS, WINDOW_DAYS = 84, 21, 7
SEED = 2017
_DAY, _LONGEST_SESSION, _BASKET = 86_400, 4 * 3600, 30.0


@dataclass(frozen=True)
class World:
    households: int = 8_000
    sessions_per_day: float = 0.6
    spots: int = 150
    # In revenue, on a household that sees one spot. Further spots add a little.
    effect: float = 14.0
    # The pull on buying of a trait that steers viewing to the campaign's very minutes.
    hidden_targeting: float = 0.0


@dataclass(frozen=True)
class Drawn:
    """Times are seconds since the campaign's start, and networks and households are numbers."""

    viewing: pd.DataFrame
    spots: pd.DataFrame
    purchases: pd.DataFrame
    income: NDArray[np.float64]
    # Each household's impressions, and the revenue that they are expected to cause.
    impressions: NDArray[np.int64]
    effects: NDArray[np.float64]


def _viewing(
    world: World, rates: dict[int, NDArray[Any]], tastes: NDArray[Any], rng: np.random.Generator
) -> pd.DataFrame:
    """`rates` has each household's sessions a day, by the day on which they come into force."""
    bedtime, parts = rng.normal(20, 1.5, world.households), []
    edges = [*rates, CAMPAIGN_DAYS + 1]
    for first, last in zip(rates, edges[1:], strict=True):
        counts = rng.poisson(rates[first] * (last - first))
        household = np.repeat(np.arange(world.households), counts)
        size = len(household)
        evening = bedtime[household] + rng.normal(0, 1.2, size)
        hour = np.where(rng.random(size) < 0.7, evening, rng.uniform(6, 18, size))
        started = rng.integers(first, last, size) * _DAY + (hour * 3600).astype(int)
        length = np.minimum(rng.lognormal(7.4, 0.7, size), _LONGEST_SESSION).astype(int) + 1
        network = (rng.random((size, 1)) > tastes.cumsum(1)[household, :-1]).sum(1)
        columns = {"household": household, "network": network, "started": started}
        parts.append(pd.DataFrame(columns | {"ended": started + length - 1}))
    return pd.concat(parts, ignore_index=True)


def sightings(viewing: pd.DataFrame, spots: pd.DataFrame) -> pd.DataFrame:
    """Each household and spot whose start one of its sessions covers."""
    span = 10**9
    times = (spots["network"] * span + spots["aired"]).sort_values()
    first, last = (
        np.searchsorted(times, viewing["network"] * span + viewing[end])
        for end in ("started", "ended")
    )
    counts = last - first
    places = np.repeat(first - counts.cumsum() + counts, counts) + np.arange(counts.sum())
    households = np.repeat(viewing["household"].to_numpy(), counts)
    return pd.DataFrame({"household": households, "spot": times.index[places]}).drop_duplicates()


def draw(world: World, rng: np.random.Generator) -> Drawn:
    size = world.households
    heaviness, at_home = rng.lognormal(-0.25, 0.7, size), rng.lognormal(-0.045, 0.3, size)
    tastes, income = rng.dirichlet(np.ones(len(NETWORKS)), size), rng.lognormal(11, 0.5, size)
    usual = world.sessions_per_day * heaviness
    viewing = _viewing(world, {-HISTORY_DAYS: usual, 0: usual * at_home}, tastes, rng)
    hour = np.where(rng.random(world.spots) < 0.7, 18, 12) + rng.uniform(0, 5, world.spots)
    spots = pd.DataFrame(
        {
            "network": rng.integers(0, 3, world.spots),
            "aired": rng.integers(0, CAMPAIGN_DAYS, world.spots) * _DAY + (hour * 3600).astype(int),
            "creative": rng.choice(["Launch", "Offer"], world.spots),
            "cost": np.round(np.where(hour > 18, 3.0, 1.0) * rng.uniform(8e3, 12e3, world.spots)),
        }
    )
    impressions = np.bincount(sightings(viewing, spots)["household"], minlength=size)
    effects = world.effect * np.where(impressions > 0, 1 + 0.15 * np.log(impressions.clip(1)), 0)
    daily = 0.035 * heaviness**0.8 * (0.5 + tastes[:, :3].sum(1)) * np.sqrt(income / 6e4)
    daily *= rng.gamma(4, 0.25, size) * (1 + world.hidden_targeting * (impressions > 0))
    after = CAMPAIGN_DAYS + WINDOW_DAYS
    expected = {
        (-HISTORY_DAYS, 0): daily * HISTORY_DAYS,
        (0, after): daily * after * np.sqrt(at_home) + effects / _BASKET,
    }
    purchases = []
    for (first, last), means in expected.items():
        buyer = np.repeat(np.arange(size), rng.poisson(means))
        bought = rng.integers(first * _DAY, last * _DAY, len(buyer))
        value = np.round(_BASKET * rng.lognormal(-0.125, 0.5, len(buyer)), 2)
        purchases.append(pd.DataFrame({"household": buyer, "bought": bought, "value": value}))
    return Drawn(viewing, spots, pd.concat(purchases), income, impressions, effects)


def logs(drawn: Drawn, start: date, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Raw logs with life's faults: repeated rows, another spelling of the networks, and buyers
    who are not in the panel."""
    ids = pd.Series(np.arange(len(drawn.income))).astype(str).radd("h").array
    zero, viewing, spots = np.datetime64(start, "s"), drawn.viewing, drawn.spots
    sessions = pd.DataFrame(
        {
            "unit_id": ids.take(viewing["household"].to_numpy()),
            "network": pd.array(NETWORKS, "str").take(viewing["network"].to_numpy()),
            "started_at": zero + viewing["started"].to_numpy(),
            "ended_at": zero + viewing["ended"].to_numpy(),
        }
    )
    aired = pd.DataFrame(
        {
            "spot_id": spots.index,
            "campaign_id": "spring_tv",
            "network": np.char.upper(NETWORKS[spots["network"]]),
            "aired_at": zero + spots["aired"].to_numpy(),
            "duration_seconds": 30,
            **{name: spots[name] for name in ("cost", "creative")},
        }
    )
    sales = pd.DataFrame(
        {
            "unit_id": ids.take(drawn.purchases["household"].to_numpy()),
            "event": "store_sale",
            "occurred_at": zero + drawn.purchases["bought"].to_numpy(),
            "value": drawn.purchases["value"].to_numpy(),
        }
    )
    strangers = sales.sample(frac=0.2, random_state=rng).assign(unit_id=lambda x: "x" + x.unit_id)
    return {
        "tv_viewing": pd.concat([sessions, sessions.sample(frac=0.01, random_state=rng)]),
        "tv_spots": pd.concat([aired, aired.sample(frac=0.05, random_state=rng)]),
        "store_sales": pd.concat([sales, strangers]),
        "households": pd.DataFrame({"unit_id": ids, "income": drawn.income.round()}),
    }


def simulate(folder: Path, last_day: date, world: World | None = None) -> Simulation:
    rng, universe = np.random.default_rng(SEED), 1_500_000
    drawn = draw(world or World(), rng)
    end = last_day - timedelta(WINDOW_DAYS)
    start = end - timedelta(CAMPAIGN_DAYS - 1)
    roles = {"store_sales": "events", "households": "units"}
    study = {
        "kind": "tv",
        "start": start,
        "end": end,
        "metrics": ["store_revenue"],
        "window_days": WINDOW_DAYS,
        "history_days": HISTORY_DAYS,
        "universe": universe,
        "panel": "households",
        "covariates": ["income"],
    }
    total = drawn.effects.mean() * universe
    truth = {
        "effect_on_exposed": drawn.effects[drawn.impressions > 0].mean(),
        "incremental_total": total,
        "roas": total / drawn.spots["cost"].sum(),
    }
    return Simulation(
        {
            "sources": save_logs(folder, logs(drawn, start, rng), roles),
            "metrics": {"store_revenue": {"event": "store_sale", "aggregate": "sum"}},
            "studies": {"spring_tv": study},
        },
        {("spring_tv", "store_revenue", name): float(value) for name, value in truth.items()},
    )
