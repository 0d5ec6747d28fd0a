"""The power that `measure plan` gives from a history, beside that of real tests in new draws.

python benchmarks/calibration_plan.py [RUNS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from replication import replicate

# isort: split
from helpers import planned_shop
from helpers.shop import Shop

# How much more often the treated buy, and their share.
SETTINGS = {"5%, even": (0.05, 0.5), "8%, even": (0.08, 0.5), "12%, one in ten": (0.12, 0.1)}


def run(setting, seed):
    return [planned_shop.real_test(seed, *setting)]


def main(runs="3000"):
    simulated = replicate(run, SETTINGS, int(runs)).groupby("setting").mean()
    for seed, (name, (more, share)) in enumerate(SETTINGS.items()):
        with tempfile.TemporaryDirectory() as folder:
            shop = Shop(Path(folder), {})
            planned_shop.stock(shop, np.random.default_rng(seed), {"old": 1 - share, "new": share})
            for metric, lift in planned_shop.true_lifts(more).items():
                power = planned_shop.planned(shop, metric, lift)["power"]
                print(
                    f"{name:16} {metric:8} planned {power:.1%}, simulated "
                    f"{simulated[metric][name]:.1%}"
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
