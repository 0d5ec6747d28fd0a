"""Whatever happens to the sources, a daily run equals a rebuild from nothing."""

import numpy as np
import pandas as pd
import pytest

from helpers import feeds
from helpers.marks import SERVERS, slow
from helpers.rows import assert_same_estimates
from measurement.warehouse import open_warehouse


def disturb(log, events, rng, loaded_at):
    """Late, repeated, corrected, moved, future-dated and deleted rows, each on a day of its own."""

    def some(rows, count=2):
        return rows.sample(count, random_state=rng)

    def fresh(rows):
        return rows.assign(event_id=rng.integers(10**6, 10**9, len(rows)))

    day = pd.Timedelta(days=int(rng.integers(1, 5)))
    moved, late = some(events), some(log, 1)
    additions = [
        fresh(some(events)),
        some(events),
        some(events).assign(value=99.0),
        moved.assign(occurred_at=moved.occurred_at - day),
        fresh(some(events)).assign(occurred_at=pd.Timestamp("2099-01-01 12:00:00.999999")),
    ]
    chosen = [rows.assign(loaded_at=loaded_at) for rows in additions if rng.random() < 0.6]
    events = pd.concat([events.drop(some(events, 1).index), *chosen], ignore_index=True)
    events.loc[some(events, 1).index, "value"] += 7
    if rng.random() < 0.5:
        log = pd.concat(
            [log, late.assign(assigned_at=late.assigned_at - day, arm=rng.choice(["old", "new"]))]
        )
    return log, events


@pytest.mark.parametrize(
    ("engine", "seed", "zone", "steps"),
    [
        ("duckdb", 0, "UTC", [1, 4]),
        pytest.param("duckdb", 0, "America/New_York", range(6), marks=slow),
        ("postgres", 1, "America/New_York", range(6)),
    ],
)
def test_incremental_equals_full(new_shop, engine, seed, zone, steps):
    rng = np.random.default_rng(seed)
    log, events = feeds.assignments(), feeds.purchases(count=12_000).reset_index(names="event_id")
    events["event"] = rng.choice(["purchase", "shown"], len(events), p=[0.8, 0.2])
    events = events.assign(session_id=events.event_id % 3, loaded_at=feeds.START)
    daily = feeds.stock(new_shop(engine), end=None)
    daily.settings["timezone"] = zone
    daily.study(
        "to_date", ["orders"], start="2026-03-03", trigger={"event": "shown", "scope": "onward"}
    )
    daily.study(
        "short",
        ["revenue"],
        start="2026-03-01",
        end="2026-03-04",
        window_days=2,
        trigger={"event": "shown", "scope": "session"},
    )
    for step in steps:
        day = [8, 9, 10, 6, 11, 12][step]
        log, events = disturb(log, events, rng, feeds.START + pd.Timedelta(days=step + 1))
        if step == 4:
            daily.settings["studies"]["checkout"]["metrics"] = ["views", "revenue"]
            daily.settings["metrics"]["views"] = {"event": "shown", "aggregate": "count"}
        rebuilt = new_shop()
        rebuilt.settings = daily.settings | {"warehouse": {}}
        for shop in (daily, rebuilt):
            shop.source("log", "assignments", log)
            shop.source("orders", "events", events)
            assert shop.run(f"2026-03-{day:02}", *(["short"] if step == 2 else [])) == 0
        latest = daily.read("estimate_history", f"as_of = '2026-03-{day:02}'")
        assert_same_estimates(latest, rebuilt.read("estimates"))


@pytest.mark.parametrize("engine", SERVERS)
@slow
def test_a_daily_run_leaves_the_settled_cohorts_alone(stock_run, engine):
    shop = stock_run("2026-03-09", engine)
    with open_warehouse(shop.project) as warehouse:
        mart = f"{warehouse.marts}.conversions"
        column = next(name for name in warehouse.columns(mart) if name.startswith("pre_count"))
    # A mark that any rebuild of these rows would wipe.
    shop.execute(f"update {mart} set {column} = -1")

    def marked():
        return shop.execute(f"select count(*) from {mart} where {column} = -1").rows[0][0]

    settled = marked()
    shop.run("2026-03-10")
    assert marked() == settled > 0
    shop.run("2026-03-10", full_refresh=True)
    assert marked() == 0
