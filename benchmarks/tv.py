"""A TV study from nothing on DuckDB, with 100 viewing rows for each household.

python benchmarks/tv.py [HOUSEHOLDS [FOLDER]]
"""

import sys

from workloads import run_study

# In no order, with text ids, skewed viewing and skewed networks. 40 of 100 networks air spots.
LOGS = {
    "tv_viewing": """select *, started_at + to_seconds(60 + floor(-1800 * ln(random()))) as ended_at
        from (
            select 'hh-' || cast(floor({n} * random() ^ 1.4) as int) as unit_id,
                'Network ' || cast(floor(100 * random() ^ 2) as int) as network,
                timestamp '2025-12-07' + to_days(cast(floor(112 * random()) as int))
                    + to_seconds(floor(86400 * sqrt(random()))) as started_at
            from range(100 * {n})
        )""",
    "tv_spots": """select range as spot_id, 'tv' as campaign_id,
        'NETWORK ' || cast(floor(40 * random()) + 2 as int) as network,
        timestamp '2026-03-01' + to_days(cast(floor(28 * random()) as int))
            + to_seconds(floor(86400 * sqrt(random()))) as aired_at,
        30 as duration_seconds, 1000 * random() as cost, 'Film ' || range % 4 as creative
        from range(5000)""",
    "events": """select 'hh-' || cast(floor({n} * random() ^ 1.2) as int) as unit_id,
        'sale' as event, timestamp '2025-12-07' + to_seconds(floor(119 * 86400 * random()))
        as occurred_at, 60 * random() as value from range(5 * {n})""",
}
STUDY = {"kind": "tv", "start": "2026-03-01", "end": "2026-03-28", "universe": 1e8}
SETTINGS = {
    "metrics": {"revenue": {"event": "sale", "aggregate": "sum"}},
    "studies": {"tv": STUDY | {"metrics": ["revenue"]}},
}


def main(households="1000000", folder=None):
    title = f"{int(households):,} households"
    run_study(title, LOGS, SETTINGS, ["2026-04-04", "2026-04-05"], folder, n=households)


if __name__ == "__main__":
    main(*sys.argv[1:])
