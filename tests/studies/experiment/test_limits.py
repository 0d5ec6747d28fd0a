import numpy as np
import pytest

from helpers import feeds
from helpers.marks import SERVERS, slow
from helpers.rows import one


@pytest.mark.parametrize("engine", SERVERS)
@slow
def test_a_study_at_the_limit_of_metrics_runs_and_too_many_arms_are_refused(new_shop, engine):
    shop, events = new_shop(engine), feeds.purchases(count=60_000)
    names = [f"event {number}" for number in range(100)]
    events["event"] = np.resize([*names, "shown"], len(events))
    log = feeds.assignments(experiment_id="wide")
    shop.source("log", "assignments", log)
    shop.source("crowd", "assignments", log.assign(experiment_id="crowded", arm=log.unit_id))
    shop.source("events", "events", events.assign(session_id=events.index % 3))
    shop.settings["timezone"] = "Europe/Berlin"
    shop.settings["metrics"] = {name: {"event": name, "aggregate": "sum"} for name in names}
    shop.study("wide", names, pre_days=7, trigger={"event": "shown", "scope": "session"})
    shop.study("crowded", names[:1])
    assert shop.run("2026-03-15") == 1
    rows = shop.read("estimates")
    assert rows[rows.study == "wide"].estimate.notna().sum() == 700
    assert "more than 100 arms" in one(rows, study="crowded").reason
