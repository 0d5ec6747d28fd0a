"""A shop's history, to plan a test from; and many real tests in shops like it."""

from datetime import date

import numpy as np
import pandas as pd

from measurement import readout
from measurement.pipeline import bench
from measurement.studies.common.trials import Request

USERS, WINDOW, BEFORE, DAYS = 30_000, 7, 14, 10
TODAY = date(2026, 3, 31)
SPAN = BEFORE + DAYS + WINDOW
METRICS = {
    "revenue": {"event": "purchase", "aggregate": "sum"},
    "bought": {"event": "purchase", "aggregate": "any"},
}


def shoppers(rng):
    """Each one's visits a day, purchases a day, and usual basket."""
    visits = rng.gamma(0.8, 0.2, USERS)
    return visits, visits * rng.gamma(1, 0.4, USERS), rng.lognormal(3, 0.4, USERS)


def stock(shop, rng, allocation):
    visits, purchases, baskets = shoppers(rng)
    logs = []
    for event, rate in (("visit", visits), ("purchase", purchases)):
        user = np.repeat(np.arange(USERS), rng.poisson(rate * SPAN))
        ago = pd.to_timedelta(rng.integers(1, SPAN * 86_400, len(user)), unit="s")
        moments = pd.Timestamp(TODAY) + pd.Timedelta(days=1) - ago
        value = baskets[user] * rng.gamma(4, 0.25, len(user))
        columns = {"unit_id": user, "event": event, "occurred_at": moments, "value": value}
        logs.append(pd.DataFrame(columns))
    shop.source("events", "events", pd.concat(logs))
    # The test has not begun, so this file does not exist.
    shop.settings["sources"]["log"] = {"role": "assignments", "file": "log.csv"}
    shop.settings["metrics"] = METRICS
    for metric in METRICS:
        shop.study(metric, [metric], window_days=WINDOW, pre_days=BEFORE, allocation=allocation)


def planned(shop, metric, lift):
    request = Request(lift=lift, days=DAYS, arrival="visit")
    with shop.sharing_the_parse():
        rows = bench.plan(shop.project, metric, TODAY, request)["precision"]
    return next(row for row in rows if row["days"] == DAYS)


def true_lifts(more):
    """Of a treatment that makes purchases more frequent by that share."""
    visits, purchases, _ = np.hstack([shoppers(np.random.default_rng(n)) for n in range(50)])
    arrives = -np.expm1(-visits * DAYS)
    before, after = (arrives @ -np.expm1(-purchases * WINDOW * each) for each in (1, 1 + more))
    return {"revenue": more, "bought": after / before - 1}


def real_test(seed, more, treated_share):
    rng = np.random.default_rng(seed)
    visits, purchases, baskets = shoppers(rng)
    frame = pd.DataFrame({"arm": 1 * (rng.random(USERS) < treated_share)})
    for prefix, days in (("", WINDOW * (1 + more * frame.arm)), ("pre_", BEFORE)):
        orders = rng.poisson(purchases * days)
        frame[prefix + "revenue"] = baskets * rng.gamma(4 * orders, 0.25)
        frame[prefix + "bought"] = orders > 0
    covariates = {name: [f"pre_{name}"] for name in METRICS}
    arrived = frame[rng.poisson(visits * DAYS) > 0]
    rows = readout(arrived, arm="arm", control=0, metrics=list(METRICS), covariates=covariates)
    return {row.metric: row.ci_lower > 0 for row in rows.summary().itertuples()}
