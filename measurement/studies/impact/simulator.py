"""Simulates regions' daily sales, and a promotion in one of them.

The regions share seasons and wandering trends in their own proportions. Each also drifts alone, has
autocorrelated noise that grows with its size, and lacks a few days.
"""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from measurement.studies.common.simulation import Simulation, save_logs

_HISTORY_DAYS, _DAYS, _REGIONS, _LIFT = 365, 28, 25, 0.2


def simulate(folder: Path, last_day: date) -> Simulation:
    rng, length = np.random.default_rng(2015), _HISTORY_DAYS + _DAYS
    days = pd.date_range(end=last_day, periods=length)
    week = 0.1 * np.sin(2 * np.pi * np.arange(length) / 7)
    shared = np.column_stack([week, rng.normal(0, 0.01, (length, 2)).cumsum(0)])
    noise = lfilter([0.02], [1, -0.4], rng.standard_t(6, (length, _REGIONS)), axis=0)
    drift = rng.normal(0, 0.001, (length, _REGIONS)).cumsum(0)
    loadings, sizes = rng.uniform(0.5, 1.5, (3, _REGIONS)), rng.normal(8, 0.5, _REGIONS)
    names = ["north", *(f"region {number:02}" for number in range(1, _REGIONS))]
    sales = pd.DataFrame(np.exp(sizes + shared @ loadings + noise + drift), days, names)
    effect = _LIFT * sales["north"].to_numpy() * (np.arange(length) >= _HISTORY_DAYS)
    sales["north"] += effect
    rows = sales.round(2).reset_index(names="date").melt("date", var_name="series")
    rows = rows[(rng.random(len(rows)) > 0.01) | (rows["series"] == "north")]
    start, spend = last_day - timedelta(_DAYS - 1), 2500
    study = {"kind": "impact", "target": "north", "controls": "region *", "spend": spend}
    truth = {
        "average": effect.sum() / _DAYS,
        "cumulative": effect.sum(),
        "roas": effect.sum() / spend,
    }
    return Simulation(
        {
            "sources": save_logs(folder, {"regional_sales": rows}, {"regional_sales": "series"}),
            "studies": {"north_promotion": study | {"start": start, "end": last_day}},
        },
        {("north_promotion", "north", name): float(value) for name, value in truth.items()},
    )
