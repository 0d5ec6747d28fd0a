"""`measure run` from nothing, against one hand-written DuckDB query for the same moments.

python benchmarks/pipeline.py [EVENTS...]
"""

import sys
import tempfile
from pathlib import Path

import workloads
from timing import timed

BY_HAND = """
with totals as (
    select
        unit_id,
        sum(value) filter (event = 'purchase' and occurred_at >= assigned_at) as r,
        sum(value) filter (event = 'purchase' and occurred_at < assigned_at) as pr,
        count(*) filter (event = 'purchase' and occurred_at >= assigned_at) as o,
        count(*) filter (event = 'purchase' and occurred_at < assigned_at) as po,
        count(*) filter (event = 'view' and occurred_at >= assigned_at) as v,
        count(*) filter (event = 'view' and occurred_at < assigned_at) as pv
    from 'events.parquet' join 'assignments.parquet' using (unit_id)
    where event in ('purchase', 'view')
        and occurred_at >= assigned_at - interval 14 day
        and occurred_at < assigned_at + interval 7 day
    group by unit_id
)
select
    arm, count(*), avg(columns(* exclude arm)), var_samp(columns(* exclude arm)),
    covar_samp(r, pr), covar_samp(o, po), covar_samp(v, pv), covar_samp(r, o),
    covar_samp(r, po), covar_samp(o, pr), covar_samp(pr, po)
from (
    select arm, coalesce(columns('^p?[rov]$'), 0)
    from 'assignments.parquet' left join totals using (unit_id)
)
group by arm
"""


def main(sizes):
    for count in sizes:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            workloads.configure(folder, workloads.one_experiment(folder, count))
            script = "import duckdb, sys; duckdb.execute(sys.argv[1]).fetchall()"
            query, query_memory, _ = timed([sys.executable, "-c", script, BY_HAND], folder)
            seconds, memory, _ = timed([*workloads.MEASURE, "run", "--as-of", "2026-03-21"], folder)
            print(
                f"{count:>11,} events: measure run {seconds:.1f} s, {memory:.1f} GB; "
                f"by hand {query:.1f} s, {query_memory:.1f} GB; allowed {2 * query + 10:.1f} s"
            )


if __name__ == "__main__":
    main([int(float(size)) for size in sys.argv[1:]] or [10_000, 5_000_000, 50_000_000])
