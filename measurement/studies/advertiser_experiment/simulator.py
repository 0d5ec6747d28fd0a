"""Simulates advertisers whose spend is very skewed, and who get a discount.

Those with automatic bidding spend the saving and more. The others only pay less.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from measurement.stats.pairs import match
from measurement.studies.common.simulation import Simulation, save_logs

DAYS, DISCOUNT = 14, 0.08


@dataclass(frozen=True)
class World:
    advertisers: int = 2000
    skew: float = 1.3
    # The response of those with automatic bidding, and of the rest.
    responses: tuple[float, float] = (0.35, 0.0)


def draw(world: World, rng: np.random.Generator) -> pd.DataFrame:
    """Each advertiser's spend before, and both of its possible spends during the study."""
    count = world.advertisers
    size, automatic = rng.lognormal(5, world.skew, count), rng.random(count) < 0.6
    tenure = rng.gamma(2, 12, count).round()
    # Young accounts grow, small ones are erratic, and a few pause.
    noise = 0.08 + 0.5 / np.sqrt(1 + size / 20)
    before, after = (size * rng.lognormal(-(noise**2) / 2, noise) for _ in range(2))
    after *= (1 + 0.4 * np.exp(-tenure / 12)) * (rng.random(count) > 0.1 / (1 + size / 100))
    response = np.where(automatic, *world.responses)
    columns = {"automatic": automatic, "tenure": tenure, "before": before, "untreated": after}
    return pd.DataFrame(columns).assign(treated=after * (1 + response) * (1 - DISCOUNT))


def paired_up(units: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """In pairs, with the treated one first."""
    pairs = match(units["before"].to_numpy(), units[["automatic", "tenure"]].to_numpy(float))
    units = units.iloc[rng.permuted(pairs, axis=1).ravel()]
    is_treated = np.arange(len(units)) % 2 == 0
    return units.assign(
        pair_id=np.arange(len(units)) // 2,
        arm=np.where(is_treated, "discount", "control"),
        during=units["treated"].where(is_treated, units["untreated"]),
    )


def simulate(folder: Path, last_day: date) -> Simulation:
    rng, start = np.random.default_rng(2019), last_day - timedelta(DAYS - 1)
    units = paired_up(draw(World(), rng), rng).reset_index(names="unit_id")
    units["unit_id"] = "advertiser " + units["unit_id"].astype(str)
    shares = rng.dirichlet(np.full(DAYS, 4.0), (len(units), 2))
    charges = pd.DataFrame(
        {
            "unit_id": np.repeat(units["unit_id"].to_numpy(), 2 * DAYS),
            "event": "charge",
            "occurred_at": np.tile(np.datetime64(start) + np.arange(-DAYS, DAYS), len(units)),
            "value": (units[["before", "during"]].to_numpy()[:, :, None] * shares).ravel().round(2),
        }
    )
    logs = {
        "pairs": units[["unit_id", "pair_id", "arm"]].assign(
            daily_loss=DISCOUNT * units["before"] / DAYS
        ),
        "charges": charges,
        "advertisers": units[["unit_id", "automatic", "tenure"]].rename(
            columns={"tenure": "months"}
        ),
    }
    study = {
        "kind": "advertiser_experiment",
        "start": start,
        "end": last_day,
        "pre_days": DAYS,
        "metrics": ["ad_spend"],
        "covariates": ["automatic", "months"],
    }
    effects, key = units["treated"] - units["untreated"], ("discount", "ad_spend")
    return Simulation(
        {
            "sources": save_logs(folder, logs, {"charges": "events", "advertisers": "units"}),
            "metrics": {"ad_spend": {"event": "charge", "aggregate": "sum"}},
            "studies": {"discount": study},
        },
        {
            (*key, "overall"): float(effects.mean()),
            (*key, "policy_value", "treat all"): float(effects.mean()),
        },
    )
