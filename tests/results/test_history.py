"""Backfills, restatements and the stored schema."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from sqlalchemy import Column, MetaData, Text

from helpers import feeds
from helpers.marks import SERVERS, slow, together
from helpers.rows import assert_same_estimates, one, pick
from measurement.errors import InputError
from measurement.results import store, tables
from measurement.warehouse import open_warehouse

pytestmark = together("history")
on_servers = pytest.mark.parametrize("engine", SERVERS)


@on_servers
@slow
def test_a_backfill_gives_the_missed_rows_and_displaces_nothing(stock_run, engine):
    shop = stock_run("2026-03-08", engine)
    scheduled = shop.read("estimates")
    shop.run("2026-03-09")
    assert shop.command("backfill", "--from", "2026-03-07", "--to", "2026-03-08").returncode == 0
    assert set(shop.read("estimates").as_of.astype(str)) == {"2026-03-09"}
    again = shop.read(
        "estimate_history", f"as_of = '2026-03-08' and run_id <> '{scheduled.run_id[0]}'"
    )
    assert_same_estimates(again, scheduled)
    assert shop.read("restatements").empty


@on_servers
@slow
def test_a_finished_study_is_reused_until_its_rows_or_settings_change(stock_run, engine):
    shop = stock_run("2026-03-14", engine)
    first = shop.read("estimates")
    assert set(first.interval_kind) == {"fixed"}

    def add_order(unit, time):
        order = pd.DataFrame([[unit, "purchase", time, 500]], columns=feeds.purchases().columns)
        shop.source("orders", "events", pd.concat([feeds.purchases(), order]))

    add_order("u1", "2026-03-19 12:00:00")
    shop.run("2026-03-15")
    assert shop.outcomes["checkout"].reuses == first.run_id[0]
    assert_same_estimates(shop.read("estimates"), first, ["run_id", "as_of"])

    unit = next(pick(feeds.assignments(), arm="new").itertuples())
    add_order(unit.unit_id, unit.assigned_at)
    shop.run("2026-03-16")
    before, after = (
        one(t, metric="revenue", method="unadjusted") for t in (first, shop.read("estimates"))
    )
    assert after.estimate - before.estimate == pytest.approx(500 / after.n_treated)
    change = one(shop.read("restatements"), metric="revenue")
    assert (change.cause, change.detail) == ("late rows", "orders has 1 more row.")
    assert change.previous_estimate == one(first, metric="revenue", is_headline=True).estimate

    shop.settings["metrics"]["sales"] = shop.settings["metrics"]["revenue"]
    shop.settings["studies"]["checkout"] |= {"window_days": 2, "metrics": ["order_value", "sales"]}
    shop.run("2026-03-16")
    assert one(shop.read("restatements"), metric="sales").previous_estimate == change.estimate
    text = shop.command("explain", "checkout").stdout
    assert "study.window_days was 3 and is 2" in text
    assert "late rows: orders has 1 more row" in text


def test_a_change_of_code_is_named_as_the_cause_even_while_a_study_runs(stock_run):
    shop = stock_run("2026-03-08")
    shop.execute("""update results_store.runs set code_version = 'earlier',
        source_watermarks = replace(source_watermarks, '"checksum": "', '"checksum": "other');
        update results_store.estimates set estimate = estimate + 1""")
    shop.run("2026-03-09")
    assert set(shop.read("restatements").cause) == {"code"}


def test_results_survive_the_loss_of_the_work_folder(stock_run):
    shop = stock_run("2026-03-08")
    shutil.rmtree(shop.folder / ".measure")
    shop.publish("2026-03-09", *shop.outcomes.values())
    assert len(shop.read("estimate_history").as_of.unique()) == 2


@on_servers
def test_an_older_schema_is_upgraded_whole_and_a_newer_one_refused(stock_run, engine, monkeypatch):
    shop = stock_run("2026-03-08", engine)
    before = shop.read("estimates")
    with monkeypatch.context() as next_release, open_warehouse(shop.project) as warehouse:
        metadata = MetaData()
        for table in tables.metadata.tables.values():
            table.to_metadata(metadata)
        metadata.tables["estimates"].append_column(Column("unit", Text, comment="New."))
        fill = f"update {warehouse.store}.estimates set unit = 'USD'"
        next_release.setattr(tables, "metadata", metadata)
        next_release.setattr(tables, "estimates", metadata.tables["estimates"])
        next_release.setattr(tables, "SCHEMA_VERSION", newer := tables.SCHEMA_VERSION + 1)
        next_release.setitem(store.MIGRATIONS, newer, lambda target: target.execute(fill))
        store.Store(warehouse).prepare()
        store.Store(warehouse).share()
    assert_same_estimates(shop.read("estimates"), before.assign(unit="USD"), [])
    with pytest.raises(InputError, match=f"schema version {newer}"):
        shop.run("2026-03-09")
    assert len(shop.read("runs")) == 1


@on_servers
@pytest.mark.parametrize("version", [2, 3, 4, 5])
def test_every_kind_s_tables_of_a_schema_version_open_whole(new_shop, stock_run, engine, version):
    shop = feeds.stock(new_shop(engine))
    stored = Path(__file__).with_name(f"stored_version_{version}.sql").read_text()
    shop.execute(stored.replace("results_store", open_warehouse(shop.project).store))
    for name in re.findall(r"^\('(\w+)', '\w+', '(?:published|blocked)'", stored, re.MULTILINE):
        shop.settings["studies"][name] = shop.settings["studies"]["checkout"]
    shop.publish("2026-03-17", *stock_run("2026-03-14").outcomes.values())
    for name, rows in re.findall(r"insert into results_store.(\w+) values\n(.*?);\n", stored, re.S):
        if name != "versions":
            others = "true" if name == "source_profiles" else "study <> 'checkout'"
            assert len(shop.read(name, others)) == len(rows.splitlines())


@on_servers
def test_explain_opens_an_older_store_that_lacks_some_tables(new_shop, engine):
    shop = feeds.stock(new_shop(engine))
    stored = Path(__file__).with_name("stored_version_3.sql").read_text()
    stored += "drop table results_store.experiment_decisions; drop table results_store.lift_tests"
    shop.execute(stored.replace("results_store", open_warehouse(shop.project).store))
    done = shop.command("explain", "discount")
    assert (done.returncode, "+8.6%" in done.stdout) == (0, True), done.stderr


@on_servers
def test_results_stored_by_the_first_release_open_whole(new_shop, engine):
    shop = feeds.stock(new_shop(engine))
    stored = Path(__file__).with_name("stored_version_1.sql").read_text()
    shop.execute(stored.replace("results_store", open_warehouse(shop.project).store))
    assert shop.run("2026-03-17") == 0
    history = shop.read("estimate_history", "as_of < '2026-03-17'")
    assert len(history) == 4
    assert all(repr(estimate) in stored for estimate in history.estimate)
    assert list(shop.read("runs").sort_values("as_of").status) == [
        "published",
        "published",
        "refused",
        "published",
    ]
    assert list(shop.read("alerts").sort_values("raised_at").event) == ["opened", "resolved"]
    assert len(shop.read("restatements")) == 2


@slow
def test_a_window_left_open_by_a_clock_change_is_not_taken_for_finished(shop):
    """New York loses an hour on 8 March, so the last hour's windows close a day later."""
    feeds.stock(shop, end="2026-03-06").settings["timezone"] = "America/New_York"
    last = pd.DataFrame(
        [["late", "new", "2026-03-07 04:30:00"]], columns=feeds.assignments().columns
    )
    shop.source("log", "assignments", pd.concat([feeds.assignments(), last]))
    shop.run("2026-03-09")
    assert set(shop.read("estimates").interval_kind) == {"sequential"}
    shop.run("2026-03-10")
    assert set(shop.read("estimates").interval_kind) == {"fixed"}
