"""Measure what really caused a business result."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from measurement.studies.advertiser_experiment.frames import causal_forest
    from measurement.studies.auction_tuning.frames import off_policy
    from measurement.studies.experiment.frames import readout
    from measurement.studies.impact.frames import causal_impact, synthetic_control
    from measurement.studies.incrementality.frames import instrumental_variables
    from measurement.studies.tv.frames import weighted_effect

__all__ = [
    "causal_forest",
    "causal_impact",
    "instrumental_variables",
    "off_policy",
    "readout",
    "synthetic_control",
    "weighted_effect",
]

# Loaded on first use, so that the command line and the DAG file start quickly.
_MODULES = {
    "causal_forest": "measurement.studies.advertiser_experiment.frames",
    "off_policy": "measurement.studies.auction_tuning.frames",
    "causal_impact": "measurement.studies.impact.frames",
    "synthetic_control": "measurement.studies.impact.frames",
    "instrumental_variables": "measurement.studies.incrementality.frames",
    "readout": "measurement.studies.experiment.frames",
    "weighted_effect": "measurement.studies.tv.frames",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'measurement' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
