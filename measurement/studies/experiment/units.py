"""What a readout asks of its units, whether they are in a warehouse or in memory."""

from collections.abc import Mapping, Sequence
from itertools import combinations_with_replacement
from typing import Any, ClassVar, Protocol, Self

from measurement.stats.cells import Cells
from measurement.stats.moments import Pair
from measurement.stats.quantiles import Ladder
from measurement.studies.experiment.features import Feature

# Keys: columns of small whole numbers.
ARM, TRIGGERED, STAGE = "arm_code", "triggered", "stage"
MOST_LABELS = 10_000
Blocks = Sequence[Sequence[Feature]]


class Units(Protocol):
    # Past so many cells in one grouping, a second pass is quicker.
    most_cells: ClassVar[int]

    @property
    def is_clustered(self) -> bool: ...

    def where(self, flag: Feature) -> Self: ...

    def with_keys(self, keys: Mapping[str, Feature]) -> Self: ...

    def tally(self, column: str, most: int) -> dict[Any, int] | None:
        """The units with each value. None if there are more values than `most`."""

    def cells(self, blocks: Blocks, keys: Sequence[str]) -> list[Cells]:
        """The moments of each block of features. With clusters, those of the clusters' sums."""

    def ladders(
        self,
        value: Feature,
        among: Feature | None,
        probability: float,
        keys: Sequence[str] = (),
        weight: Feature | None = None,
    ) -> dict[tuple[int, ...], Ladder]: ...


def features_and_pairs(blocks: Blocks) -> tuple[dict[Feature, int], list[Pair]]:
    """Every feature's place, and the pairs of places whose covariance some block needs."""
    features = dict.fromkeys(feature for block in blocks for feature in block)
    places = {feature: place for place, feature in enumerate(features)}
    owns = (sorted(places[feature] for feature in block) for block in blocks)
    return places, sorted({pair for own in owns for pair in combinations_with_replacement(own, 2)})
