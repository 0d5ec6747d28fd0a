"""Sources that keep only their recent rows."""

import json

import pandas as pd
import pytest

from helpers import feeds
from helpers.marks import SERVERS, slow, together
from helpers.rows import assert_same_estimates, one

pytestmark = together("history")
ORDERS = feeds.purchases()
RECENT = ORDERS[ORDERS.occurred_at >= "2026-03-04 13:00"]


@pytest.mark.parametrize("engine", SERVERS)
@slow
def test_a_finished_study_keeps_its_result_until_a_row_is_corrected(stock_run, engine):
    shop = stock_run("2026-03-14", engine)
    final = shop.read("estimates")
    shop.source("orders", "events", RECENT, real_days="2026-03-05")
    shop.run("2026-03-15", "checkout", full_refresh=True)
    assert_same_estimates(shop.read("estimates"), final, ["run_id", "as_of"])
    assert "aged out of orders" in shop.outcomes["checkout"].reason
    assert (shop.read("restatements").empty, shop.read("alerts").empty) == (True, True)

    shop.settings["studies"]["checkout"]["confidence"] = 0.9
    assert shop.run("2026-03-16") == 2
    assert_same_estimates(shop.read("estimates"), final, ["run_id", "as_of"])

    del shop.settings["studies"]["checkout"]["confidence"]
    shop.source("orders", "events", RECENT.assign(value=RECENT.value * 0.9))
    assert shop.run("2026-03-17") == 3
    change = one(shop.read("restatements"), metric="revenue")
    assert (change.status, pd.isna(change.estimate)) == ("blocked", True)
    assert "no longer has the rows of 2026-03-01 to 2026-03-03" in shop.outcomes["checkout"].reason


@slow
def test_a_result_of_an_earlier_release_is_kept_too(stock_run):
    shop = stock_run("2026-03-14")
    final, marks = shop.read("estimates"), json.loads(shop.read("runs").source_watermarks[0])
    old = {
        name: {k: v for k, v in own.items() if k not in ("days", "beginnings")}
        for name, own in marks.items()
    }
    shop.execute(f"""update results_store.runs
        set code_version = 'old', source_watermarks = '{json.dumps(old)}'""")
    shop.source("orders", "events", RECENT)
    assert shop.run("2026-03-15") == 0
    assert_same_estimates(shop.read("estimates"), final, ["run_id", "as_of"])


@slow
def test_a_running_study_whose_first_days_are_gone_stays_withheld(stock_run):
    shop = stock_run("2026-03-08")
    shop.source("orders", "events", ORDERS[ORDERS.occurred_at >= "2026-03-02"])
    assert shop.run("2026-03-09") == shop.run("2026-03-10") == 3
    assert one(shop.read("checks"), status="failed").check_name == "rows_kept"
