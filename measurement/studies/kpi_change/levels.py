"""Surveys each feature's values, and gives them levels that the reference period can support."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from measurement.errors import InputError
from measurement.sources.columns import attribute_field
from measurement.studies.common.bins import bin_edges, bin_labels
from measurement.studies.common.findings import NONE
from measurement.warehouse.base import Warehouse

THIN = "(thin values)"
MOST_VALUES, _MOST_LEVELS, _MOST_BINS = 5_000_000, 20_000, 64
# A value needs so many reference rows, or a large share, for a level of its own, and a bin about
# this many.
ROWS_FOR_A_LEVEL, _ROWS_FOR_A_BIN = 4, 40
# A value that the reference lacks is a new segment from this share on. Below it, it is one more
# thin value, if the reference has enough of those to stand for it.
LARGE_SHARE, _THIN_SHARE, _MOST_NEW = 0.005, 0.001, 200
# Whole numbers keep their own levels if nearly all the volume is in values with so many rows.
_ROWS_FOR_A_CODE, _CODED_SHARE = 20, 0.95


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

    def _tally(self, name: str) -> pd.DataFrame:
        double = self.warehouse.double
        found = self.warehouse.table(
            f"""select cell, count(case when is_reference then 1 end) as n_rows,
                cast(sum(case when is_reference then volume else 0 end) as {double}) as reference,
                cast(sum(case when is_reference then 0 else volume end) as {double}) as analysis
            from (select {attribute_field(name)} as cell, * from ({self.rows}) as own) as keyed
            group by cell limit {MOST_VALUES + 1}"""
        )
        if len(found) > MOST_VALUES:
            raise InputError(f"The feature {name!r} has over {MOST_VALUES:,} values. Group them.")
        tally: pd.DataFrame = found.to_pandas().sort_values("cell", ignore_index=True)
        volumes = ["reference", "analysis"]
        return tally.assign(**(tally[volumes] / tally[volumes].sum()).round(12))

    def feature(self, name: str, group: str, *, is_number: bool) -> Feature:
        field = attribute_field(name)
        sample = f"select distinct {field} from ({self.rows} limit {5 * _MOST_LEVELS}) as own"
        if is_number and not _could_be_codes(
            [each for (each,) in self.warehouse.execute(sample).rows]
        ):
            return self._binned(name, group)
        tally = self._tally(name)
        shares = tally[["reference", "analysis"]]
        is_large = (shares.max(axis=1) >= LARGE_SHARE) & (tally["reference"] > 0)
        supported = is_large | (tally["n_rows"] >= min(ROWS_FOR_A_LEVEL, self.reference_days))
        if is_number and len(tally) > _MOST_BINS:
            well_seen = shares[tally["n_rows"] >= _ROWS_FOR_A_CODE].sum().min() >= _CODED_SHARE
            if not (well_seen and _could_be_codes(list(tally["cell"].dropna()))):
                return self._binned(name, group)
        own = shares.sum(axis=1)[supported].nlargest(_MOST_LEVELS).index
        unseen = tally["analysis"][tally["reference"] == 0]
        if tally["reference"].drop(own).sum() >= _THIN_SHARE:
            unseen = unseen[unseen >= LARGE_SHARE]
        named = tally["cell"][own.union(unseen.nlargest(_MOST_NEW).index)]
        labels = [
            NONE if pd.isna(each) else f"{each:.15g}" if is_number else each for each in named
        ]
        values = pa.array(named, pa.float64() if is_number else pa.string(), from_pandas=True)
        return Feature(name, group, [*labels, THIN], values, False)

    def _binned(self, name: str, group: str) -> Feature:
        enough = f"{self.rows} and {attribute_field(name)} is not null"
        ((rows,),) = self.warehouse.execute(
            f"select count(*) from (select 1 as one from ({enough}) as own where is_reference "
            f"limit {_MOST_BINS * _ROWS_FOR_A_BIN}) as some_rows"
        ).rows
        count = max(rows // _ROWS_FOR_A_BIN, 2)
        edges = bin_edges(self.warehouse, self.rows, attribute_field(name), "volume", count)
        return Feature(name, group, [*bin_labels(edges), NONE], pa.array(edges, pa.float64()), True)


def _could_be_codes(values: list[float | None]) -> bool:
    """Whole numbers may be ids, whose neighbours have nothing in common."""
    whole = all(each is None or each % 1 == 0 for each in values)
    return len(values) <= (_MOST_LEVELS if whole else _MOST_BINS)
