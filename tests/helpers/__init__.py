"""What the tests share: projects, servers, simulated worlds and independent workings."""

import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
MEASURE = [sys.executable, "-m", "measurement"]
