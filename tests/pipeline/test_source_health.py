import feeds
import numpy as np
import pandas as pd
from support import one, pick


def test_each_fault_of_a_feed_blocks_only_the_studies_that_read_it(shop):
    good = feeds.purchases()
    sources = {
        "good": good,
        "empty": good[:0],
        "stale": good[good.occurred_at < "2026-03-10"],
        "weekdays": good[(good.occurred_at.dt.weekday < 5) & (good.occurred_at < "2026-03-14")],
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


def test_a_feed_that_a_study_never_used_may_fail_without_it(shop):
    feeds.stock(shop).source("views", "events", feeds.purchases().assign(event="view"))
    assert shop.run("2026-03-08") == 0
    (shop.folder / "views.csv").unlink()
    assert shop.run("2026-03-09") == 0


def test_unreadable_input_is_refused_and_earlier_results_stand(shop):
    feeds.stock(shop).run("2026-03-14")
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
