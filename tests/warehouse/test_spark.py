import json
import subprocess
from contextlib import suppress

import psutil
import pytest

from helpers import MEASURE, feeds
from helpers.marks import on_spark, slow
from measurement.errors import WarehouseError
from measurement.warehouse import open_warehouse

pytestmark = [slow, on_spark]


def test_results_outlive_the_process_and_the_loss_of_the_cluster(shop, spark):
    feeds.stock(shop).settings["warehouse"] = {"spark": "local-cluster[2,1,1024]"}
    done = shop.process("run", "--as-of", "2026-03-15")
    assert done.returncode == 0, done.stderr
    assert "Exception" not in done.stderr

    with subprocess.Popen(
        [*MEASURE, "run"], cwd=shop.folder, stderr=subprocess.PIPE, text=True
    ) as running:
        assert any("dbt: exposures" in line for line in running.stderr)
        for each in psutil.Process(running.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if each.name() == "java":
                    each.kill()
        rest = running.stderr.read()
    assert running.returncode == 1
    assert rest.count("\nError:") == 1
    assert "Spark is not running" in rest
    assert "Traceback" not in rest

    asked = shop.process("query", "--format", "json", "select status from results.estimates")
    assert json.loads(asked.stdout) == [{"status": "ok"}] * 4


def test_the_cluster_has_two_executors_and_a_query_cannot_write(new_shop):
    warehouse = open_warehouse(feeds.stock(new_shop("spark")).project)
    warehouse.execute("select count(*) from range(100)")
    # The driver is listed too.
    assert len(warehouse.session._jsc.sc().statusTracker().getExecutorInfos()) == 3
    with pytest.raises(WarehouseError, match="Spark: "):
        warehouse.read_only("drop database default")


def test_a_second_run_restates_for_a_changed_file(new_shop):
    shop = feeds.stock(new_shop("spark"))
    shop.run("2026-03-15")
    shop.source("orders", "events", feeds.purchases()[100:])
    assert shop.run("2026-03-15") == 0
    assert set(shop.read("restatements").cause) == {"late rows"}
    assert len(shop.read("estimates")) == 4


def test_only_statistics_come_back_to_python(new_shop, monkeypatch):
    shop, sizes = feeds.stock(new_shop("spark")), []
    frame_type = type(open_warehouse(shop.project).session.range(1))
    for method in ("collect", "toArrow"):
        original = getattr(frame_type, method)

        def counted(frame, fetch=original):
            sizes.append(len(rows := fetch(frame)))
            return rows

        monkeypatch.setattr(frame_type, method, counted)
    assert shop.run("2026-03-15") == 0
    # The sources have 600 units and 6,000 events, on 37 days between them.
    assert 0 < max(sizes) < 100
