"""Which target runs a test. conftest.py also marks as slow each test that asks for a server."""

import os
from math import sqrt
from typing import NamedTuple

import pytest

slow = pytest.mark.slow
thorough = pytest.mark.thorough
# Keeps tests in one process, which then builds their shared fixture once.
together = pytest.mark.xdist_group
on_spark = together("spark")

SERVERS = ["duckdb", "postgres"]
ENGINES = [*SERVERS, pytest.param("spark", marks=on_spark)]
GROUPED_ENGINES = [pytest.param(name, marks=together(name)) for name in (*SERVERS, "spark")]
ENGINES_WITH_SPARK_SPARED = [*SERVERS, pytest.param("spark", marks=[on_spark, thorough])]


class Runs(NamedTuple):
    count: int
    # The simulation's own standard error, as a multiple of that of the full count.
    noise: float

    @property
    def seeds(self):
        return range(self.count)


def simulation(full, quick):
    """Gives a test `runs`: a few in `make test`, and all of them in `make test-slow`."""
    sizes = [
        pytest.param(Runs(quick, sqrt(full / quick)), id="quick"),
        pytest.param(Runs(full, 1), id="full", marks=slow),
    ]
    return pytest.mark.parametrize("runs", sizes)


def require(available, what):
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
