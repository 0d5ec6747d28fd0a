import numpy as np
import pandas as pd
import pytest

from helpers import feeds
from helpers.marks import slow
from helpers.rows import one, pick


def test_each_fault_of_a_feed_blocks_only_the_studies_that_read_it(shop):
    good = feeds.purchases()
    sources = {
        "good": good,
        "empty": good[:0],
        "stale": good[good.occurred_at < "2026-03-10"],
        "weekdays": good[(good.occurred_at.dt.day_of_week < 5) & (good.occurred_at < "2026-03-14")],
        "anonymous": good.assign(unit_id=good.unit_id.where(good.index % 5 > 0)),
        "undated": good.assign(occurred_at=good.occurred_at.where(good.index % 5 > 0)),
        "valueless": good.drop(columns="value"),
        "nearly_whole": good.assign(unit_id=good.unit_id.where(good.index % 100 > 0)),
    }
    shop.source("log", "assignments", feeds.assignments())
    for name, rows in sources.items():
        shop.source(name, "events", rows.assign(event=name))
        shop.settings["metrics"][name] = {"event": name, "aggregate": "sum"}
        shop.study(name, [name], start="2026-03-01")
    assert shop.run("2026-03-15") == 3
    failures = pick(shop.read("checks"), status="failed")
    assert set(zip(failures.study, failures.source, failures.check_name, strict=True)) == {
        ("empty", "empty", "has_rows"),
        ("stale", "stale", "fresh"),
        ("anonymous", "anonymous", "missing_keys"),
        ("undated", "undated", "missing_keys"),
        ("valueless", "valueless", "missing_values"),
    }
    rows = shop.read("estimates")
    assert set(pick(rows, status="ok").study) == {"good", "weekdays", "nearly_whole"}
    assert "The source empty is empty" in one(rows, study="empty").reason
    assert one(shop.read("exclusions"), study="nearly_whole", reason="missing_key").n_rows == 60


def test_an_empty_feed_that_might_hold_a_study_s_events_blocks_it(shop):
    feeds.stock(shop).source("in_store", "events", feeds.purchases()[:0])
    assert shop.run("2026-03-15") == 3


@slow
def test_a_feed_that_a_study_never_used_may_fail_without_it(shop):
    feeds.stock(shop).source("views", "events", feeds.purchases().assign(event="view"))
    assert shop.run("2026-03-08") == 0
    (shop.folder / "views.csv").unlink()
    assert shop.run("2026-03-09") == shop.run("2026-03-10") == 0


def test_unreadable_input_is_refused_and_earlier_results_stand(stock_run):
    shop = stock_run("2026-03-14")
    before = shop.read("estimates")
    shop.source("orders", "events", feeds.purchases().rename(columns={"occurred_at": "occured_at"}))
    done = shop.command("run", "--as-of", "2026-03-15")
    assert done.returncode == 2
    assert "orders.csv has no column 'occurred_at'. Did you mean 'occured_at'?" in done.stderr
    assert "Traceback" not in done.stderr
    pd.testing.assert_frame_equal(shop.read("estimates"), before)
    assert set(shop.read("runs").status) == {"published", "refused"}


def test_gaps_and_conflicts_in_unit_columns(shop):
    shop.source("log", "assignments", feeds.assignments()[["unit_id", "arm"]])
    people = feeds.assignments()[["unit_id"]].assign(
        spend=np.arange(600) % 7, age=np.arange(600) % 9
    )
    people["tips"] = people.spend.where(people.spend > 3)
    shop.source("people", "units", pd.concat([people, people[:1].assign(age=50)]))
    versions = [
        people[["unit_id"]].assign(score=s, loaded_at=f"2026-03-0{d}") for s, d in ((9, 1), (2, 2))
    ]
    shop.source("scores", "units", pd.concat(versions))
    shop.settings["metrics"] = {
        "spend": {"column": "spend"},
        "score": {"column": "score"},
        "unsaid": {"column": "tips"},
        "zero": {"column": "tips", "missing": "zero"},
        "exclude": {"column": "tips", "missing": "exclude"},
    }
    shop.study("gaps", ["unsaid", "zero", "exclude", "score"])
    shop.study("conflict", ["spend"], covariates=["age"])
    shop.study("typo", ["spend"], covariates=["agee"])
    assert shop.run() == 2
    assert "Did you mean 'age'" in shop.outcomes["typo"].reason
    rows = shop.read("estimates")
    assert one(rows, metric="unsaid").status == "blocked"
    assert one(rows, metric="zero").baseline < 3 < 4 < one(rows, metric="exclude").baseline
    assert one(rows, metric="score").baseline == 2
    assert one(rows, study="conflict", is_headline=True).method == "unadjusted"


def test_a_feed_must_span_the_study_and_share_its_ids(shop):
    good = feeds.purchases()
    early = good.occurred_at < "2026-03-05"
    shop.source("log", "assignments", feeds.assignments())
    shop.source("starts_late", "events", good[~early].assign(event="starts_late"))
    shop.source("mixed", "events", good.assign(event=np.where(early, "stops", "view")))
    shop.source("foreign", "events", good.assign(event="foreign", unit_id="x" + good.unit_id))
    shop.source("archive", "events", good[early].assign(event="handed_over"))
    shop.source("live", "events", good[~early].assign(event="handed_over"))
    for name in ("starts_late", "stops", "foreign", "handed_over"):
        shop.settings["metrics"][name] = {"event": name, "aggregate": "sum"}
        shop.study(name, [name], start="2026-03-01", window_days=3)
    shop.run("2026-03-15")
    failures = pick(shop.read("checks"), status="failed")
    assert set(zip(failures.study, failures.check_name, strict=True)) == {
        ("starts_late", "covers_start"),
        ("stops", "fresh"),
        ("stops", "no_collapse"),
        ("foreign", "ids_match"),
    }


@slow
def test_dates_stored_in_any_form_keep_the_day_of_assignment(shop):
    orders, zone = feeds.purchases(), "America/New_York"
    days = orders.occurred_at.dt.normalize()
    forms = {
        "dates": days.dt.date,
        "midnights": days.mask(orders.occurred_at == orders.occurred_at.max(), orders.occurred_at),
        "zoned": days.dt.tz_localize(zone),
    }
    shop.settings["timezone"] = zone
    shop.source("log", "assignments", log := feeds.assignments())
    shop.source(
        "shown",
        "events",
        log.assign(
            event="shown",
            occurred_at=log.assigned_at.dt.tz_localize("UTC").dt.tz_convert(zone).dt.date,
        ),
    )
    shop.source("timed", "events", orders)
    shop.settings["metrics"]["timed"] = {"event": "purchase", "aggregate": "sum"}
    for name, times in forms.items():
        shop.source(name, "events", orders.assign(event=name, occurred_at=times))
        shop.settings["metrics"][name] = {"event": name, "aggregate": "sum"}
    orders.assign(event="typed", occurred_at=forms["zoned"]).to_parquet(
        shop.folder / "typed.parquet"
    )
    shop.settings["sources"]["typed"] = {"role": "events", "file": "typed.parquet"}
    shop.settings["metrics"]["typed"] = {"event": "typed", "aggregate": "sum"}
    shop.study("grain", [*forms, "typed"], window_days=3)
    shop.study(
        "dated_trigger", ["timed"], window_days=3, trigger={"event": "shown", "scope": "onward"}
    )
    assert shop.run("2026-03-15") == 0
    rows = shop.read("estimates")
    assert pick(rows, study="grain").baseline.round(9).nunique() == 1
    # Every unit triggers on its day of assignment, so nothing is left outside the trigger.
    triggered = one(rows, study="dated_trigger", estimand="triggered")
    assert triggered.baseline == pytest.approx(
        one(rows, study="dated_trigger", method="unadjusted").baseline
    )
