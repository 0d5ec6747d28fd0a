"""Which code produced a result."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

from measurement.assets import DBT_PROJECT, EXPECTATIONS


def package_version() -> str:
    return version("causal-measurement")


@cache
def code_version() -> str:
    """A hash of the code itself, since it can change while the version number does not."""
    digest = hashlib.sha256()
    for root, pattern in (
        (Path(__file__).parent, "*.py"),
        (DBT_PROJECT, "*.sql"),
        (EXPECTATIONS, "*"),
    ):
        for path in sorted(root.rglob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
