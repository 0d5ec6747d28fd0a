"""False alarms and power of every check that can fail by chance, as Markdown tables.

python benchmarks/calibration_checks.py [RUNS [KIND...]]

RUNS is for each broken world, and a healthy one gets three times as many. Slow kinds take a share.
"""

import sys
from importlib import import_module

from checks.table import report

KINDS = "experiment tv incrementality impact kpi_change auction_tuning advertiser_experiment"

if __name__ == "__main__":
    for kind in sys.argv[2:] or KINDS.split():
        report(kind, import_module(f"checks.{kind}"), int(*sys.argv[1:2] or [100]))
