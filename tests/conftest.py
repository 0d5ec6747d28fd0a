import os
import shutil
import time
from importlib.util import find_spec
from uuid import uuid4

import pytest
from hypothesis import settings
from servers import Mailbox, PostgresServer, Webhook
from support import Shop, require

from measurement.warehouse import open_warehouse

# Every test runs far from UTC, where anything that leans on the machine's clock shows.
os.environ["TZ"] = "America/Los_Angeles"
time.tzset()
# On data this small, Java's optimising compiler costs more than it saves. Without it the code
# cache is by default too small for Spark.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=512m")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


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
