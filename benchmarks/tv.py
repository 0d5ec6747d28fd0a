"""A TV study from nothing on DuckDB, with 100 viewing rows for each household.

python benchmarks/tv.py [HOUSEHOLDS [FOLDER]]
"""

import sys
import tempfile
from pathlib import Path

import duckdb
import yaml
from timing import timed

MEASURE = [sys.executable, "-m", "measurement"]
# In no order, with text ids, skewed viewing and skewed networks. 40 of 100 networks air spots.
LOGS = {
    "viewing": """select *, started_at + to_seconds(60 + floor(-1800 * ln(random()))) as ended_at
        from (
            select 'hh-' || cast(floor({n} * random() ^ 1.4) as int) as unit_id,
                'Network ' || cast(floor(100 * random() ^ 2) as int) as network,
                timestamp '2025-12-07' + to_days(cast(floor(112 * random()) as int))
                    + to_seconds(floor(86400 * sqrt(random()))) as started_at
            from range(100 * {n})
        )""",
    "spots": """select range as spot_id, 'tv' as campaign_id,
        'NETWORK ' || cast(floor(40 * random()) + 2 as int) as network,
        timestamp '2026-03-01' + to_days(cast(floor(28 * random()) as int))
            + to_seconds(floor(86400 * sqrt(random()))) as aired_at,
        30 as duration_seconds, 1000 * random() as cost, 'Film ' || range % 4 as creative
        from range(5000)""",
    "sales": """select 'hh-' || cast(floor({n} * random() ^ 1.2) as int) as unit_id,
        'sale' as event, timestamp '2025-12-07' + to_seconds(floor(119 * 86400 * random()))
        as occurred_at, 60 * random() as value from range(5 * {n})""",
}
ROLES = {"viewing": "tv_viewing", "spots": "tv_spots", "sales": "events"}
STUDY = {"kind": "tv", "start": "2026-03-01", "end": "2026-03-28", "universe": 1e8}


def main(households="1000000", folder=None):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(folder or scratch)
        for name, sql in LOGS.items():
            duckdb.execute(f"copy ({sql.format(n=households)}) to '{folder / name}.parquet'")
        settings = {
            "sources": {name: {"role": ROLES[name], "file": f"{name}.parquet"} for name in LOGS},
            "metrics": {"revenue": {"event": "sale", "aggregate": "sum"}},
            "studies": {"tv": STUDY | {"metrics": ["revenue"]}},
        }
        (folder / "measurement.yml").write_text(yaml.safe_dump(settings))
        for run, day in (("first run", "2026-04-04"), ("next day", "2026-04-05")):
            seconds, memory, _ = timed([*MEASURE, "run", "--as-of", day], folder)
            print(f"{int(households):,} households, {run}: {seconds:.1f} s, {memory:.1f} GB")
            print((folder / "log.txt").read_text(), file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
