"""Roles, grants and outages on a real server."""

import re
import subprocess
import sys
import threading
from importlib.util import find_spec

import pyarrow as pa
import pytest

from helpers import MEASURE, feeds
from helpers.marks import require, slow
from helpers.servers import PASSWORD, PostgresServer
from measurement.warehouse import open_warehouse


@pytest.fixture
def server():
    require(find_spec("psycopg2"), "The extra `postgres`")
    own = PostgresServer()
    yield own
    own.remove()


@pytest.fixture
def shop(new_shop, server):
    """The roles and grants of docs/warehouses.md."""
    shop = feeds.stock(new_shop())
    shop.settings["warehouse"] = {"url": server.url()}
    with open_warehouse(shop.project) as warehouse:
        warehouse.create_schema("product")
        orders = pa.table(feeds.purchases().astype({"occurred_at": "datetime64[us]"}))
        types = [pa.string(), pa.string(), pa.timestamp("us"), pa.float64()]
        warehouse.replace_table(
            "product.orders", orders.cast(pa.schema(zip(orders.column_names, types, strict=True)))
        )
    admin = server.connect()
    admin.execute(
        "create role measure login password %s; create role analyst login password %s",
        [PASSWORD] * 2,
    )
    admin.execute("""
        grant usage on schema product to measure;
        grant select on all tables in schema product to measure;
        create schema results authorization measure;
        create schema results_store authorization measure;
        create schema results_marts authorization measure;
        grant usage on schema results to analyst;
        alter default privileges for role measure in schema results
            grant select on tables to analyst;
        create schema mine authorization analyst""")
    shop.settings["warehouse"] = {"url": server.url("measure")}
    shop.settings["sources"]["orders"] = {"role": "events", "table": "product.orders"}
    return shop


def assert_one_clear_message(done, status, message):
    assert done.returncode == status
    assert message in done.stderr
    assert len(re.findall("^Error:", done.stderr, re.MULTILINE)) == 1
    assert "Traceback" not in done.stderr
    assert "s3cret" not in done.stderr + done.stdout


@slow
def test_analysts_keep_their_views_and_never_see_half_a_run(shop, server):
    assert shop.run("2026-03-08") == 0
    analyst, seen, finished = server.connect(user="analyst"), set(), threading.Event()
    analyst.execute("create view mine.numbers as select * from results.estimates")

    def watch():
        while not finished.wait(0.002):
            analyst.execute(
                "select count(*), count(distinct run_id), max(as_of)::text from mine.numbers"
            )
            seen.add(analyst.fetchone())

    (watcher := threading.Thread(target=watch)).start()
    shop.run("2026-03-09", full_refresh=True)
    shop.run("2026-03-10")
    finished.set()
    watcher.join()
    assert {(4, 1, "2026-03-08"), (4, 1, "2026-03-09")} <= seen
    assert {row[:2] for row in seen} == {(4, 1)}
    # Nothing of ours hangs on the source, and nothing stored holds the password.
    server.connect().execute("drop table product.orders")
    assert "s3cret" not in shop.read("runs").to_csv()
    stored = [file for file in (shop.folder / ".measure").rglob("*") if file.is_file()]
    assert not [file for file in stored if b"s3cret" in file.read_bytes()]
    assert "read-only" in shop.process("query", "delete from results_store.runs").stderr


@slow
def test_ids_with_two_collations_and_a_url_with_channel_binding(shop, server):
    shop.settings["warehouse"]["url"] += "?channel_binding=disable"
    server.connect().execute(
        """alter table product.orders alter unit_id type text collate "POSIX";
        create table product.log as select distinct unit_id collate "C" as unit_id,
            case when right(unit_id, 1) < '5' then 'old' else 'new' end as arm from product.orders;
        grant select on product.log to measure"""
    )
    shop.settings["sources"]["log"] = {"role": "assignments", "table": "product.log"}
    assert shop.run("2026-03-15") == 0


@slow
def test_each_fault_gives_one_message_and_leaves_the_results_whole(shop, server):
    shop.run("2026-03-08")
    before, url, admin = shop.read("estimates"), shop.settings["warehouse"]["url"], server.connect()

    shop.settings["warehouse"]["url"] = server.url("measure", "s3cret but wrong")
    assert_one_clear_message(shop.process("run"), 1, "password authentication failed")
    shop.settings["warehouse"]["url"] = url

    admin.execute("revoke select on product.orders from measure")
    assert_one_clear_message(shop.process("run"), 2, "permission denied for table orders")
    admin.execute("grant select on product.orders to measure")

    with subprocess.Popen(
        [*MEASURE, "run"], cwd=shop.folder, stderr=subprocess.PIPE, text=True
    ) as running:
        next(line for line in running.stderr if "dbt: exposures" in line)
        server.stop()
        rest = running.stderr.read()
    assert_one_clear_message(
        subprocess.CompletedProcess([], running.returncode, "", rest), 1, "server"
    )
    assert_one_clear_message(shop.process("run"), 1, "that the server is up")

    server.start()
    assert shop.read("estimates").equals(before)
    assert shop.run("2026-03-09") == 0


@pytest.mark.parametrize(
    ("extra", "module", "warehouse"),
    [
        ("[postgres]", "psycopg2", {"url": "postgresql://127.0.0.1/x"}),
        ("[spark]", "pyspark", {"spark": "local"}),
    ],
)
def test_a_missing_extra_is_named(new_shop, monkeypatch, extra, module, warehouse):
    shop = feeds.stock(new_shop())
    shop.settings["warehouse"] = warehouse
    monkeypatch.setitem(sys.modules, module, None)
    assert_one_clear_message(shop.command("run"), 2, f"causal-measurement{extra}")
