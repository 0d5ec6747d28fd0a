"""A KPI's change from nothing on DuckDB: 28 + 14 days, with six text features of 3 to 5,000 values
and two numeric ones.

python benchmarks/kpi_change.py [ROWS [FOLDER]]
"""

import sys

from workloads import run_study

SIZES = {"device": 3, "browser": 8, "hour": 24, "country": 50, "category": 200, "query": 5000}
TEXTS = ", ".join(
    f"'{name} ' || cast(floor({size} * random() ^ (2 + 0.3 * (day >= 28)::int)) as int) as {name}"
    for name, size in SIZES.items()
)
TRAFFIC = f"""select * exclude (day), date '2026-02-01' + cast(day as int) as date, 1 as volume,
        random() * (1 + hash(device) % 3 + hash(query) % 2 + length / 50) as value
    from (
        select day, {TEXTS}, -20 * ln(random()) as length, 100 * random() as score
        from (select range % 42 as day from range({{n}}))
    )"""
STUDY = {"kind": "kpi_change", "supply": [*SIZES, "length", "score"]}
STUDY |= {"reference": ["2026-02-01", "2026-02-28"], "analysis": ["2026-03-01", "2026-03-14"]}


def main(rows="5e7", folder=None):
    count, settings = int(float(rows)), {"studies": {"revenue": STUDY}}
    run_study(f"{count:,} rows", {"traffic": TRAFFIC}, settings, ["2026-03-14"], folder, n=count)


if __name__ == "__main__":
    main(*sys.argv[1:])
