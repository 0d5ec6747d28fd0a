"""Time and peak memory of `measure run` on one engine, with the logs already in its tables.

python benchmarks/engines.py duckdb|spark|POSTGRESQL_URL [EVENTS...]

On PostgreSQL it fills, and then drops, schemas whose names start with `benchmark`.
"""

import sys
import tempfile
from pathlib import Path

import workloads
from timing import timed

from measurement.config.loading import load_project
from measurement.warehouse import open_warehouse

MEASURE = [sys.executable, "-m", "measurement"]
WAREHOUSES = {
    "duckdb": {},
    "spark": {"spark": "local-cluster[2,1,4096]", "spark_config": {"spark.executor.memory": "4g"}},
}
# In a process of its own, since Spark's catalog admits only one.
LOAD = """
from pathlib import Path
from measurement.config.loading import load_project
from measurement.warehouse import open_warehouse
with open_warehouse(load_project('.')) as warehouse:
    warehouse.create_schema(warehouse.marts)
    for role in ('assignments', 'events'):
        warehouse.land(role, [Path(f'{role}.parquet').resolve()])
"""


def main(engine, *sizes):
    warehouse = WAREHOUSES.get(engine, {"url": engine}) | {"results_schema": "benchmark"}
    tables = {role: f"benchmark_marts.{role}" for role in ("assignments", "events")}
    for count in [int(float(size)) for size in sizes] or [10**6, 10**7, 10**8]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            workloads.configure(folder, workloads.one_experiment(folder, count), warehouse, tables)
            loading, loading_memory, _ = timed([sys.executable, "-c", LOAD], folder)
            seconds, python, java = timed([*MEASURE, "run", "--as-of", "2026-03-21"], folder)
            print(
                f"{count:,} events: {seconds:.1f} s, Python {python:.2f} GB, Java {java:.1f} GB; "
                f"loading the files took {loading:.1f} s and {loading_memory:.2f} GB"
            )
            if engine not in WAREHOUSES:
                with open_warehouse(load_project(folder)) as server:
                    server.execute(
                        "drop schema benchmark, benchmark_store, benchmark_marts cascade"
                    )


if __name__ == "__main__":
    main(*sys.argv[1:])
