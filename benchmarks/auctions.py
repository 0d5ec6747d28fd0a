"""`measure run` on auctions of 10 candidates with text ids, under 100 settings.

python benchmarks/auctions.py [AUCTIONS]    # 60% of them have a random λ
"""

import sys
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import workloads
from timing import timed

from measurement.studies.auction_tuning import simulator

START, PART = date(2026, 3, 1), 100_000


def write_project(folder, count):
    for first in range(0, count, PART):
        log = simulator.log(min(PART, count - first), START, np.random.default_rng(), width=10)
        log.assign(auction_id=log.auction_id + first).to_parquet(folder / f"part {first}.parquet")
    grid = {
        name: np.geomspace(centre / 2.5, centre * 2.5, 10).round(3).tolist()
        for name, centre in zip(simulator.GRID, simulator.CENTRE, strict=True)
    }
    select = "select * replace (md5(auction_id::text) as auction_id) from '{folder}/part *.parquet'"
    workloads.write_study(
        folder, {"auctions": select}, {"studies": {"tuning": simulator.study(START) | grid}}
    )


def main(count="1e6"):
    with tempfile.TemporaryDirectory() as name:
        write_project(Path(name), int(float(count)))
        seconds, memory, _ = timed([*workloads.MEASURE, "run", "--as-of", "2026-03-07"], Path(name))
        print(f"{count} auctions: {seconds:.1f} s, {memory:.1f} GB")


if __name__ == "__main__":
    main(*sys.argv[1:])
