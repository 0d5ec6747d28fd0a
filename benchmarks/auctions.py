"""`measure run` on auctions of 10 candidates with text ids, under 100 settings.

python benchmarks/auctions.py [AUCTIONS]    # 60% of them have a random λ
"""

import sys
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import workloads

from measurement.studies.auction_tuning import simulator

START, PART = date(2026, 3, 1), 100_000


def main(count="1e6"):
    grid = {
        name: np.geomspace(centre / 2.5, centre * 2.5, 10).round(3).tolist()
        for name, centre in zip(simulator.GRID, simulator.CENTRE, strict=True)
    }
    with tempfile.TemporaryDirectory() as parts:
        for part in range(max(int(float(count)) // PART, 1)):
            log = simulator.log(PART, START, np.random.default_rng(part), width=10)
            log.assign(auction_id=log.auction_id + part * PART).to_parquet(
                Path(parts) / f"{part}.parquet"
            )
        select = f"select * replace (md5(auction_id::text) as auction_id) from '{parts}/*.parquet'"
        settings = {"studies": {"tuning": simulator.study(START) | grid}}
        workloads.run_study(f"{count} auctions", {"auctions": select}, settings, ["2026-03-07"])


if __name__ == "__main__":
    main(*sys.argv[1:])
