"""Divides the units by an attribute."""

from dataclasses import dataclass

import numpy as np

from measurement.studies.common.bins import bin_labels
from measurement.studies.common.findings import NONE, OTHERS
from measurement.studies.experiment.attributes import Attribute
from measurement.studies.experiment.features import Feature, band, code
from measurement.studies.experiment.units import Units

MOST_VALUES, _QUARTILES = 20, (0.25, 0.5, 0.75)
_FEW_NUMBERS = 12


@dataclass(frozen=True)
class Segmentation:
    attribute: str
    key: str
    codes: Feature
    # By code. Some may have no units.
    segments: list[str]


def segmentation(attribute: Attribute, place: int, units: Units) -> Segmentation:
    column = attribute.column
    if (counts := attribute.categories) is not None:
        named = sorted(sorted(counts, key=lambda each: (-counts[each], each))[:MOST_VALUES])
        shown = (f'"{each}"' if each in (OTHERS, NONE) else each for each in named)
        codes, labels = code(column, named), [*shown, OTHERS]
    elif values := sorted(units.tally(column, _FEW_NUMBERS) or ()):
        codes, labels = band(column, values[1:]), [f"{float(value):.15g}" for value in values]
    else:
        part = attribute.part(attribute.name)
        ladders = (units.ladders(part.value, part.known, share).get(()) for share in _QUARTILES)
        edges = _rounded(sorted({each.quantile for each in ladders if each}))
        codes, labels = band(column, edges), bin_labels(np.array(edges))
    segments = [f"{attribute.name}={label}" for label in (*labels, NONE)]
    return Segmentation(attribute.name, f"segment_{place}", codes, segments)


def _rounded(edges: list[float]) -> list[float]:
    """To the fewest digits that keep each close, and just above a lone one that most units
    share."""
    if len(edges) < 2:
        return [float(f"{edge + 1e-6 * (abs(edge) or 1):.7g}") for edge in edges]
    digits = 2 - int(np.floor(np.log10(np.diff(edges).min())))
    return [round(edge, digits) for edge in edges]
