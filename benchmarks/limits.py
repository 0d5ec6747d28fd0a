"""Input far past each kind of limit, through `measure run` under a cap on memory and time.

python benchmarks/limits.py    # exits with 1 unless every one is refused with its limit named
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import kpi_change
import series
import workloads
from timing import ENVIRONMENT

MOST_BYTES, MOST_SECONDS = 4 * 10**9, 60
LOG = workloads.assignments(200_000, "test", "2026-03-01", 14, 1)
LOGS = {"assignments": LOG, "events": workloads.events(10**6, 200_000, "2026-02-15", 35)}
USERS = {"units": f"select unit_id, unit_id as email from ({LOG})"}
MANY = {f"metric {n}": {"event": f"event {n}", "aggregate": "count"} for n in range(5000)}


def experiment(logs=None, metrics=workloads.METRICS, **settings):
    study = workloads.STUDY | {"metrics": list(metrics)} | settings
    return LOGS | (logs or {}), {"metrics": metrics, "studies": {"test": study}}


def alone(role, sql, study):
    return {role: sql}, {"studies": {"test": study}}


CASES = {
    "200,000 arms": (
        "100",
        experiment({"assignments": f"select * replace (unit_id as arm) from ({LOG})"}),
    ),
    "5,000 metrics": ("100", experiment(metrics=MANY)),
    "200,000 values of a segment": ("10,000", experiment(USERS, segments=["email"])),
    "a window of a million days": ("3660", experiment(window_days=10**6)),
    "5,000 controls": (
        "500",
        alone("series", series.SERIES.format(targets=1, controls=5000), series.STUDY),
    ),
    "a series that starts in the year 100": (
        "20,000",
        alone(
            "series",
            series.SERIES.format(targets=1, controls=5)
            + " union all select date '0100-01-01', 'store 5', 1",
            series.STUDY,
        ),
    ),
    "1,000 features": (
        "20",
        alone(
            "traffic",
            kpi_change.TRAFFIC.format(n=1000),
            kpi_change.STUDY | {"supply": [f"feature {n}" for n in range(1000)]},
        ),
    ),
}


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))


def is_refused(title, limit, logs, settings):
    with tempfile.TemporaryDirectory() as folder:
        workloads.write_study(Path(folder), logs, settings)
        command, started = [*workloads.MEASURE, "run", "--as-of", "2026-03-28"], time.perf_counter()
        done = subprocess.run(
            command,
            cwd=folder,
            env=ENVIRONMENT,
            capture_output=True,
            text=True,
            timeout=MOST_SECONDS,
            preexec_fn=cap,
        )
    said = " ".join(done.stderr.rpartition("Error:")[2].split())
    print(f"{title}: {time.perf_counter() - started:.1f} s. {said[:160]}", flush=True)
    return done.returncode == 1 and limit in said


if __name__ == "__main__":
    found = [is_refused(title, limit, *project) for title, (limit, project) in CASES.items()]
    sys.exit(not all(found))
