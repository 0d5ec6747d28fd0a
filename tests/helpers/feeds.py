"""Small, steady logs for tests of the daily run."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2026-03-01")
METRICS = {
    "revenue": {"event": "purchase", "aggregate": "sum"},
    "orders": {"event": "purchase", "aggregate": "count"},
    "order_value": {"ratio": ["revenue", "orders"]},
}


def moments(rng, count, first_day, last_day):
    seconds = rng.integers(first_day * 86_400, (last_day + 1) * 86_400, count)
    return START + pd.to_timedelta(seconds, unit="s")


def assignments(units=600, days=10, seed=0, **columns):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "unit_id": [f"u{unit}" for unit in range(units)],
            "arm": rng.choice(["old", "new"], units),
            "assigned_at": moments(rng, units, 0, days - 1),
            **columns,
        }
    )


def purchases(units=600, days=20, count=6000, seed=1):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "unit_id": [f"u{unit}" for unit in rng.integers(0, units, count)],
            "event": "purchase",
            "occurred_at": moments(rng, count, -7, days - 1),
            "value": rng.gamma(2, 10, count).round(2),
        }
    )


def stock(shop, **study):
    """A healthy experiment that enrols from 1 to 10 March, with purchases until 20 March."""
    shop.source("log", "assignments", assignments())
    shop.source("orders", "events", purchases())
    shop.settings["metrics"] = dict(METRICS)
    settings = {"start": "2026-03-01", "end": "2026-03-10", "window_days": 3, "pre_days": 7}
    shop.study("checkout", ["revenue", "order_value"], **settings | study)
    return shop
