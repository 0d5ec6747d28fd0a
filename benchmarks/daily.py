"""A daily run against a full rebuild: 60 days of history and 50 experiments.

python benchmarks/daily.py [EVENTS [WINDOW_DAYS]]

One experiment starts each day and enrols a fifth of all units over 14 days, so on the last day
some are finished, some are waiting for windows to close and some are enrolling. That day brings
its own events, and late ones for the three days before. A window of 0 days means none.
"""

import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

import workloads
from timing import timed

FIRST, DAYS, STUDIES = date(2026, 3, 1), 60, 50
MEASURE = [sys.executable, "-m", "measurement", "run", "--as-of"]


def main(count="5e7", window="7"):
    count, last = int(float(count)), FIRST + timedelta(DAYS - 1)
    starts = {f"test_{number}": FIRST + timedelta(3 + number) for number in range(STUDIES)}
    settings = workloads.STUDY | ({"window_days": int(window)} if int(window) else {})
    studies = {
        name: settings | {"start": day, "end": day + timedelta(13)} for name, day in starts.items()
    }
    logs = {
        "events": workloads.events(count, count // 10, FIRST, DAYS),
        "assignments": " union all ".join(
            workloads.assignments(count // 10, name, day, 14, one_in=5)
            for name, day in starts.items()
        ),
    }
    is_new = {
        "events": f"occurred_at >= date '{last}' - if(value < 1, 3, 0)",
        "assignments": f"assigned_at >= '{last}'",
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        workloads.configure(folder, studies)
        for role, rows in logs.items():
            workloads.write(
                folder / f"{role}_1.parquet", f"from ({rows}) where not ({is_new[role]})"
            )
        timed([*MEASURE, str(last - timedelta(1))], folder)
        for role, rows in logs.items():
            workloads.write(folder / f"{role}_2.parquet", f"from ({rows}) where {is_new[role]}")
        daily, daily_memory, _ = timed([*MEASURE, str(last)], folder)
        print((folder / "log.txt").read_text().split("Publishing")[0], file=sys.stderr)
        full, full_memory, _ = timed([*MEASURE, str(last), "--full-refresh"], folder)
    print(
        f"daily {daily:.1f} s, {daily_memory:.1f} GB; "
        f"full rebuild {full:.1f} s, {full_memory:.1f} GB; "
        f"{full / daily:.1f} times faster"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
