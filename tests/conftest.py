import os
import shutil
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from helpers import feeds
from helpers.marks import require, slow
from helpers.servers import Mailbox, PostgresServer, Webhook
from helpers.shop import Shop
from measurement.warehouse import open_warehouse
from measurement.warehouse.duckdb import DuckDB

# Every test runs far from UTC, where anything that leans on the machine's clock shows.
os.environ["TZ"] = "America/Los_Angeles"
time.tzset()
# As in a shell that is set up for the user's own dbt project.
os.environ["DBT_TARGET"] = "production"
# On data this small, Java's optimising compiler costs more than it saves. Without it the code
# cache is by default too small for Spark.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=512m")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# A run waits on the disk for nearly half of its time, unless its files are in memory.
_MEMORY, _ROOM_NEEDED = Path("/dev/shm"), 8 * 2**30
if os.access(_MEMORY, os.W_OK) and shutil.disk_usage(_MEMORY).free > _ROOM_NEEDED:
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(_MEMORY))
_SERVERS = ("postgres", "spark")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        asked = [*item.fixturenames, *(each for each in parameters if isinstance(each, str))]
        if any(name in _SERVERS for name in asked):
            item.add_marker(slow)


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """Each core has a process of tests already."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session", autouse=True)
def _no_column_comments():
    """They take a tenth of a small run. Commands in processes of their own still write them."""

    def create_view(warehouse, relation, select, comments):
        warehouse.execute(f"create or replace view {relation} as {select}")

    with patch.object(DuckDB, "create_view", create_view):
        yield


@pytest.fixture(scope="session")
def postgres():
    require(find_spec("psycopg2"), "The extra `postgres`")
    server = PostgresServer()
    yield server
    server.remove()


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Starts the process's one session, with its catalog in a folder of its own."""
    require(find_spec("pyspark") and shutil.which("java"), "Spark or Java")
    warehouse = {
        "spark": "local-cluster[2,1,2048]",
        "spark_config": {"spark.sql.shuffle.partitions": 4},
    }
    shop = Shop(tmp_path_factory.mktemp("spark"), warehouse)
    shop.source("log", "assignments", "unit_id,arm\n")
    shop.settings["metrics"] = {"orders": {"event": "purchase", "aggregate": "count"}}
    shop.source("events", "events", "unit_id,event,occurred_at\n")
    shop.study("any", ["orders"])
    open_warehouse(shop.project).execute("show databases")
    return warehouse


@pytest.fixture(scope="session")
def new_shop(request, tmp_path_factory):
    def make(engine="duckdb"):
        warehouse = {}
        if engine != "duckdb":
            server = request.getfixturevalue(engine)
            warehouse = {"url": server.url()} if engine == "postgres" else dict(server)
            warehouse["results_schema"] = f"r{uuid4().hex[:12]}"
        return Shop(tmp_path_factory.mktemp("shop") / "it's a {{ shop }} [1]", warehouse)

    return make


@pytest.fixture
def shop(new_shop):
    return new_shop()


@pytest.fixture(scope="session")
def stock_run(new_shop):
    """`feeds.stock` after a run. On DuckDB each day is run once, and then copied."""

    def run(as_of, engine, **study):
        shop = feeds.stock(new_shop(engine), **study)
        shop.run(as_of)
        return shop

    first = cache(run)

    def make(as_of, engine="duckdb", **study):
        if engine != "duckdb":
            return run(as_of, engine, **study)
        return new_shop().copy(first(as_of, engine, **study))

    return make


@pytest.fixture
def webhook():
    hook = Webhook()
    yield hook
    hook.server.shutdown()


@pytest.fixture
def mailbox():
    box = Mailbox()
    yield box
    box.server.stop()
