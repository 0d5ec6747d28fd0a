"""Surveys each feature's values, and gives them levels that the reference period can support."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from measurement.errors import InputError
from measurement.sources.columns import attribute_field
from measurement.warehouse.base import Warehouse

NONE, THIN = "(none)", "(thin values)"
MOST_VALUES, _MOST_LEVELS, _MOST_BINS = 5_000_000, 20_000, 64
# A value needs so many reference rows for a level of its own, and a bin about this many.
ROWS_FOR_A_LEVEL, _ROWS_FOR_A_BIN = 4, 40
# A value that the reference lacks is a new segment from this share on. Below it, it is one more
# thin value, if the reference has enough of those to stand for it.
_NEW_SHARE, _THIN_SHARE, _MOST_NEW = 0.005, 0.001, 200
_FINENESS = 1024


@dataclass(frozen=True)
class Feature:
    name: str
    group: str
    labels: list[str]
    # For categories, the values that have a level; any other has the last. For numbers, the bins'
    # inner edges; the last level is for gaps.
    values: pa.Array
    is_binned: bool

    @property
    def field(self) -> str:
        return attribute_field(self.name)

    def codes(self, cells: pa.ChunkedArray) -> NDArray[np.int32]:
        last = len(self.labels) - 1
        if not self.is_binned:
            found = pc.index_in(cells.cast(self.values.type), self.values)
            return np.asarray(found.fill_null(last).to_numpy(), np.int32)
        numbers = cells.to_numpy()
        bins = np.searchsorted(self.values.to_numpy(), numbers, side="right")
        return np.where(np.isnan(numbers), last, bins).astype(np.int32)


@dataclass(frozen=True)
class Survey:
    warehouse: Warehouse
    # A select of both periods' rows, with `is_reference`.
    rows: str
    reference_days: int

    def _tally(self, name: str, key: str) -> pd.DataFrame:
        double = self.warehouse.double
        found = self.warehouse.table(
            f"""select cell, count(case when is_reference then 1 end) as n_rows,
                cast(sum(case when is_reference then volume else 0 end) as {double}) as reference,
                cast(sum(case when is_reference then 0 else volume end) as {double}) as analysis
            from (select {key} as cell, is_reference, volume from ({self.rows}) as own) as keyed
            group by cell limit {MOST_VALUES + 1}"""
        )
        if len(found) > MOST_VALUES:
            raise InputError(f"The feature {name!r} has over {MOST_VALUES:,} values. Group them.")
        tally: pd.DataFrame = found.to_pandas().sort_values("cell", ignore_index=True)
        volumes = ["reference", "analysis"]
        return tally.assign(**(tally[volumes] / tally[volumes].sum()).round(12))

    def feature(self, name: str, group: str, *, is_number: bool) -> Feature:
        field = attribute_field(name)
        if is_number:
            distinct = f"select distinct {field} from ({self.rows}) as own"
            sample = f"select distinct {field} from ({self.rows} limit 100000) as own"
            for values in (sample, distinct):
                if (
                    len(self.warehouse.execute(f"{values} limit {_MOST_BINS + 1}").rows)
                    > _MOST_BINS
                ):
                    return self._binned(name, group)
        tally = self._tally(name, field)
        supported = tally["n_rows"] >= min(ROWS_FOR_A_LEVEL, self.reference_days)
        own = tally["reference"][supported].nlargest(_MOST_LEVELS).index
        unseen = tally["analysis"][tally["reference"] == 0]
        if tally["reference"].drop(own).sum() >= _THIN_SHARE:
            unseen = unseen[unseen >= _NEW_SHARE]
        named = tally["cell"][own.union(unseen.nlargest(_MOST_NEW).index)]
        labels = [
            NONE if pd.isna(each) else f"{each:.15g}" if is_number else each for each in named
        ]
        values = pa.array(named, pa.float64() if is_number else pa.string(), from_pandas=True)
        return Feature(name, group, [*labels, THIN], values, False)

    def _binned(self, name: str, group: str) -> Feature:
        """Bins of about equal volume, from a fine grid that is the same on every engine."""
        field = attribute_field(name)
        ((mean, spread),) = self.warehouse.execute(
            f"select avg({field}), stddev_pop({field}) from ({self.rows}) as own"
        ).rows
        digits = 2 - int(np.floor(np.log10(spread)))
        mean, spread = round(mean, digits), round(spread, digits)
        grid = f"floor(asinh(({field} - {mean:.15e}) / {spread:.15e}) * {_FINENESS} + 0.5e0)"
        tally = self._tally(name, f"cast({grid} as {self.warehouse.double})").dropna()
        count = int(np.clip(tally["n_rows"].sum() // _ROWS_FOR_A_BIN, 2, _MOST_BINS))
        below = (tally["reference"] + tally["analysis"]).cumsum().to_numpy()
        cuts = below.searchsorted(below[-1] * (np.arange(1, count) - 1e-6) / count)
        steps = np.unique(tally["cell"].to_numpy()[cuts[cuts < len(below) - 1]]) + 0.5
        edges = mean + spread * np.sinh(steps / _FINENESS)
        shown = ["lowest", *(f"{round(edge, digits + 1):.15g}" for edge in edges), "highest"]
        labels = [f"{low} to {high}" for low, high in pairwise(shown)]
        return Feature(name, group, [*labels, NONE], pa.array(edges), True)
