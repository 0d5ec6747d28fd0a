"""`measure run` with 50 metrics and segments, against 10 metrics with none.

python benchmarks/segments.py [UNITS]    # each has 20 events, of 25 kinds
"""

import sys

import workloads

METRICS = {
    f"{aggregate}_{event}": {"event": f"event {event}", "aggregate": aggregate}
    for event in range(25)
    for aggregate in ("sum", "count")
}
CASES = {
    "10 metrics": (10, []),
    "50 metrics, 10 segments of one attribute": (50, ["region"]),
    "50 metrics, 10 attributes of 3 segments": (50, [f"trait_{n}" for n in range(10)]),
}


def main(count="1e6"):
    units = int(float(count))
    events = workloads.events(20 * units, units, "2026-02-15", 35)
    traits = "".join(f", 'v' || hash(hash(unit_id, {n})) % 3 as trait_{n}" for n in range(10))
    logs = {
        "assignments": workloads.assignments(units, "test", "2026-03-01", 14),
        "events": f"select * replace ('event ' || hash(occurred_at, unit_id) % 25 as event) "
        f"from ({events})",
        "units": f"select unit_id, 'r' || hash(unit_id) % 10 as region{traits} "
        "from '{folder}/assignments.parquet'",
    }
    for title, (metrics, segments) in CASES.items():
        study = workloads.STUDY | {"start": "2026-03-01", "end": "2026-03-14", "window_days": 7}
        study |= {"metrics": list(METRICS)[:metrics], "segments": segments}
        workloads.run_study(
            title, logs, {"metrics": METRICS, "studies": {"test": study}}, ["2026-03-21"]
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
