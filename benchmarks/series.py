"""An impact study of many targets from nothing on DuckDB: 365 + 28 days, with backtests.

python benchmarks/series.py [TARGETS [CONTROLS]]
"""

import sys

from workloads import run_study

SERIES = """select date '2025-03-01' + cast(day as int) as date,
        case when n < {controls} then 'control ' else 'store ' end || n as series,
        (100 + n % 50) * (1 + 0.1 * sin(day * 2 * pi() / 7) + 0.002 * (1 + n % 3) * walk
            + 0.1 * (random() + random())
            + 0.1 * (day >= 365 and n >= {controls} and n % 10 = 0)::int) as value
    from range({targets} + {controls}) as names(n), (
        select day, sum(step) over (order by day) as walk
        from (select range as day, 6 * random() - 3 as step from range(393))
    )"""
STUDY = {"kind": "impact", "target": "store *", "start": "2026-03-01", "end": "2026-03-28"}


def main(targets="1000", controls="20"):
    title, settings = f"{targets} targets, {controls} controls", {"studies": {"stores": STUDY}}
    run_study(
        title, {"series": SERIES}, settings, ["2026-03-28"], targets=targets, controls=controls
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
