"""Large logs with text ids, written as Parquet, and the projects that read them."""

import sys
import tempfile
from pathlib import Path

import duckdb
import yaml
from timing import timed

MEASURE = [sys.executable, "-m", "measurement"]
METRICS = {
    "revenue": {"event": "purchase", "aggregate": "sum"},
    "orders": {"event": "purchase", "aggregate": "count"},
    "views": {"event": "view", "aggregate": "count"},
    "order_value": {"ratio": ["revenue", "orders"]},
}
STUDY = {"kind": "experiment", "control": "old", "metrics": list(METRICS), "pre_days": 14}
_UNIT = "'user_' || lpad(({})::text, 9, '0') as unit_id"


def write(path, select):
    duckdb.connect().execute(f"set enable_progress_bar = false; copy ({select}) to '{path}'")


def events(count, units, first_day, days):
    """In order of time. Activity is skewed: the busiest tenth of units have a third of the rows."""
    return f"""select {_UNIT.format(f"floor(pow(hash(i, 1) / 2.0 ** 64, 2) * {units})::bigint")},
        ['purchase', 'view', 'view', 'click'][1 + (hash(i, 2) % 4)::int] as event,
        timestamp '{first_day}' + to_seconds(i * {days * 86_400} // {count}) as occurred_at,
        hash(i, 3) % 10000 / 100 as value
        from range({count}) as t(i)"""


def assignments(units, name, first_day, days, one_in=1):
    return f"""select '{name}' as experiment_id, {_UNIT.format("i")},
        if(hash(hash(i, '{name}', 1)) % 2 = 0, 'old', 'new') as arm,
        timestamp '{first_day}'
            + to_seconds((hash(hash(i, '{name}', 2)) % {days * 86_400})::bigint) as assigned_at
        from range({units}) as t(i) where hash(hash(i, '{name}', 3)) % {one_in} = 0"""


def configure(folder, studies, warehouse=None, tables=None):
    sources = {
        role: {"role": role} | ({"table": tables[role]} if tables else {"file": f"{role}*.parquet"})
        for role in ("assignments", "events")
    }
    settings = {
        "warehouse": warehouse or {},
        "sources": sources,
        "metrics": METRICS,
        "studies": studies,
    }
    (folder / "measurement.yml").write_text(yaml.safe_dump(settings))


def one_experiment(folder, count):
    """Ten events a unit. Returns the studies, which are complete as of 2026-03-21."""
    write(folder / "events.parquet", events(count, count // 10, "2026-02-15", 35))
    write(folder / "assignments.parquet", assignments(count // 10, "test", "2026-03-01", 14))
    return {"test": STUDY | {"start": "2026-03-01", "end": "2026-03-14", "window_days": 7}}


def write_study(folder, logs, settings, **sizes):
    """Writes each role's log from its SQL, and the project that reads them."""
    for role, sql in logs.items():
        write(folder / f"{role}.parquet", sql.format(folder=folder, **sizes))
    sources = {role: {"role": role, "file": f"{role}.parquet"} for role in logs}
    (folder / "measurement.yml").write_text(yaml.safe_dump({"sources": sources} | settings))


def run_study(title, logs, settings, days, folder=None, **sizes):
    """Times `measure run` as of each day in turn."""
    with tempfile.TemporaryDirectory() as scratch:
        write_study(folder := Path(folder or scratch), logs, settings, **sizes)
        for day in days:
            seconds, memory, _ = timed([*MEASURE, "run", "--as-of", day], folder)
            print(f"{title}, as of {day}: {seconds:.1f} s, {memory:.1f} GB")
            print((folder / "log.txt").read_text()[-3000:], file=sys.stderr)
