"""Every kind through the command line and the DAG, at three sizes; then the awkward shapes.

python benchmarks/scorecard.py [WORD...]    # the words choose among the rows

Each run starts from nothing, on DuckDB. The DAG runs its tasks in one process, with no scheduler.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import auctions
import incrementality
import kpi_change
import series
import tv
import workloads
from timing import ENVIRONMENT, timed
from workloads import write_study

DAGS = Path(__file__).parent.parent / "dags"
RUN_THE_DAG = """import sys
sys.path.insert(0, sys.argv[1])
from measurement_daily import dag
sys.exit(dag.test(run_conf={"as_of": sys.argv[2]}).state != "success")"""
TEST = workloads.STUDY | {"start": "2026-03-01", "end": "2026-03-14", "window_days": 7}
PAIRS = """select 'advertiser ' || range as unit_id, range // 2 as pair_id,
    if((range + hash(range // 2)) % 2 = 0, 'control', 'treated') as arm from range({n})"""
CHARGES = """select unit_id, 'charge' as event,
    date '2026-02-01' + cast(range as int) as occurred_at,
    random() * 1e4 / (10 + pair_id) as value from '{folder}/pairs.parquet', range(56)"""


def experiment(folder, count, studies=("test",), ids="unit_id", busiest=0):
    events = workloads.events(count, count // 10, "2026-02-15", 35)
    if busiest:
        events += f" union all {workloads.events(busiest, 1, '2026-02-15', 35)}"
    logs = (
        workloads.assignments(count // 10, name, "2026-03-01", 14, 10 - 9 * (len(studies) == 1))
        for name in studies
    )
    logs = {"assignments": " union all ".join(logs), "events": events}
    logs = {role: f"select * replace ({ids} as unit_id) from ({sql})" for role, sql in logs.items()}
    # Or among hundreds of studies, a check would block one by chance.
    test = TEST | {"false_alarm_budget": 0.01 / len(studies)}
    write_study(
        folder, logs, {"metrics": workloads.METRICS, "studies": dict.fromkeys(studies, test)}
    )
    return "2026-03-21"


def television(folder, count):
    spots = tv.LOGS["tv_spots"].replace("range(5000)", "range(1000)")
    write_study(folder, tv.LOGS | {"tv_spots": spots}, tv.SETTINGS, n=count)
    return "2026-04-04"


def bids(folder, count):
    logs = {"bids": incrementality.BIDS, "events": incrementality.ORDERS}
    write_study(folder, logs, incrementality.settings(), n=count, sites=0)
    return "2026-03-28"


def targets(folder, count):
    write_study(
        folder,
        {"series": series.SERIES},
        {"studies": {"stores": series.STUDY}},
        targets=count,
        controls=20,
    )
    return "2026-03-28"


def traffic(folder, count):
    write_study(
        folder, {"traffic": kpi_change.TRAFFIC}, {"studies": {"revenue": kpi_change.STUDY}}, n=count
    )
    return "2026-03-14"


def tuning(folder, count):
    auctions.write_project(folder, count)
    return "2026-03-07"


def advertisers(folder, count):
    study = {
        "kind": "advertiser_experiment",
        "start": "2026-03-01",
        "end": "2026-03-28",
        "metrics": ["spend"],
    }
    settings = {
        "metrics": {"spend": {"event": "charge", "aggregate": "sum"}},
        "studies": {"test": study},
    }
    write_study(folder, {"pairs": PAIRS, "events": CHARGES}, settings, n=count)
    return "2026-03-28"


# The small size and the usual one.
KINDS = {
    "experiment, events": (experiment, 10_000, 2_000_000),
    "tv, households": (television, 3000, 15_000),
    "incrementality, opportunities": (bids, 100_000, 1_000_000),
    "impact, targets": (targets, 1, 50),
    "kpi_change, rows": (traffic, 50_000, 1_000_000),
    "auction_tuning, auctions": (tuning, 5000, 50_000),
    "advertiser_experiment, advertisers": (advertisers, 200, 10_000),
}
SHAPES = {
    "one unit with a million more events": {"busiest": 1_000_000},
    "ids of 200 characters": {"ids": "rpad(unit_id, 200, md5(unit_id))"},
    "200 studies, each of a tenth of the units": {"studies": [f"test {n}" for n in range(200)]},
}


def measure(title, write, *, with_dag=True):
    with tempfile.TemporaryDirectory() as name:
        day, folder = write(Path(name)), Path(name)
        ENVIRONMENT["MEASUREMENT_PROJECT"] = name
        commands = {"command": [*workloads.MEASURE, "run", "--as-of", day]}
        commands |= {"DAG": [sys.executable, "-c", RUN_THE_DAG, DAGS, day]} if with_dag else {}
        cells = []
        for interface, command in commands.items():
            shutil.rmtree(folder / ".measure", ignore_errors=True)
            (folder / "measurement.duckdb").unlink(missing_ok=True)
            try:
                seconds, memory, _ = timed(command, folder)
                cells.append(f"{interface} {seconds:.1f} s, {memory:.1f} GB")
            except SystemExit as fault:
                cells.append(f"{interface} did not publish: {str(fault)[-600:]}")
        print(f"{title:50} {'; '.join(cells)}", flush=True)


def main(*words):
    def is_chosen(title):
        return not words or any(word in title for word in words)

    with tempfile.TemporaryDirectory() as home:
        ENVIRONMENT.update(AIRFLOW_HOME=home, AIRFLOW__CORE__DAGS_FOLDER=str(DAGS))
        ENVIRONMENT["AIRFLOW__CORE__LOAD_EXAMPLES"] = "false"
        migrate = [sys.executable, "-m", "airflow", "db", "migrate"]
        subprocess.run(migrate, env=ENVIRONMENT, check=True, capture_output=True)
        for title, (write, small, usual) in KINDS.items():
            for size in (small, usual, 10 * usual) * is_chosen(title):
                measure(
                    f"{title}: {size:,}", lambda folder, write=write, size=size: write(folder, size)
                )
        for title in filter(is_chosen, SHAPES):
            shape = SHAPES[title]
            measure(
                title,
                lambda folder, shape=shape: experiment(folder, 2_000_000, **shape),
                with_dag=False,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
