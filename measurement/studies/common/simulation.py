"""What a kind's simulator returns, and how it writes its logs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Simulation:
    """Settings for a simulated project, and its true effects by (study, metric, estimand).

    Where a study has several treatments, that comes fourth.
    """

    settings: dict[str, dict[str, Any]]
    truth: dict[tuple[str, ...], float]
    # Studies of the same logs that a check must block, for the demo.
    broken: dict[str, dict[str, Any]] = field(default_factory=dict)


def save_logs(
    folder: Path, logs: Mapping[str, pd.DataFrame], roles: Mapping[str, str]
) -> dict[str, Any]:
    """Returns the sources' settings. A log's role is its name, unless `roles` says otherwise."""
    for name, frame in logs.items():
        frame.to_parquet(folder / f"{name}.parquet", index=False)
    return {
        name: {"role": roles.get(name, name), "file": f"{folder.name}/{name}.parquet"}
        for name in logs
    }
