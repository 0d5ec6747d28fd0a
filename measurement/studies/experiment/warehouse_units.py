"""Units in the warehouse. Only their statistics leave it, but for a calibration's sample."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from measurement.stats.cells import Cells
from measurement.stats.moments import Floats
from measurement.stats.quantiles import FINEST, STEEPNESS, Ladder
from measurement.studies.common.trials import sample_rows
from measurement.studies.experiment.features import Feature, constant
from measurement.studies.experiment.frame_units import CLUSTER, FrameUnits
from measurement.studies.experiment.units import Blocks, features_and_pairs
from measurement.warehouse.base import Warehouse

# PostgreSQL allows 1,664 columns in a select.
_AGGREGATES_PER_QUERY = 1500


@dataclass(frozen=True)
class WarehouseUnits:
    most_cells: ClassVar[int] = 2500
    warehouse: Warehouse
    select: str
    # The column that names each row's cluster.
    cluster: str | None = None

    @property
    def is_clustered(self) -> bool:
        return self.cluster is not None

    @property
    def rows(self) -> str:
        return f"({self.select}) as units"

    def sql(self, feature: Feature) -> str:
        return feature.sql(self.warehouse.double, self.warehouse.literal)

    def where(self, flag: Feature) -> Self:
        return replace(self, select=f"select * from {self.rows} where {self.sql(flag)} <> 0")

    def with_keys(self, keys: Mapping[str, Feature]) -> Self:
        more = "".join(f", cast({self.sql(each)} as int) as {name}" for name, each in keys.items())
        return replace(self, select=f"select *{more} from {self.rows}")

    def tally(self, column: str, most: int) -> dict[Any, int] | None:
        counts = self.warehouse.execute(
            f"select {column}, count(*) from {self.rows} where {column} is not null "
            f"group by {column} limit {most + 1}"
        )
        return dict(counts.rows) if len(counts.rows) <= most else None

    def cells(self, blocks: Blocks, keys: Sequence[str]) -> list[Cells]:
        places, pairs = features_and_pairs(blocks)
        aggregates: dict[str, tuple[int, ...]] = {"count(*)": ()}
        for place in places.values():
            aggregates |= dict.fromkeys([f"avg(f{place})", _nonzero(place)], (place,))
        # The engines' covariances update a running mean, so large values lose no precision.
        aggregates |= {_covariance(*pair): pair for pair in pairs}
        codes, found = self._aggregate(list(places), aggregates, keys)
        n = found["count(*)"]

        def cells(block: Sequence[Feature]) -> Cells:
            own = [places[feature] for feature in block]
            scatter = np.array([[found[_covariance(a, b)] * n for a in own] for b in own])
            mean = np.column_stack([found[f"avg(f{place})"] for place in own])
            nonzero = np.column_stack([found[_nonzero(place)] for place in own])
            return Cells(codes, n, mean, scatter.T, nonzero)

        return [cells(block) for block in blocks]

    def _aggregate(
        self, features: list[Feature], aggregates: Mapping[str, Sequence[int]], keys: Sequence[str]
    ) -> tuple[dict[str, Any], dict[str, Floats]]:
        """The cells' keys, and each aggregate. `aggregates` has the features that each reads."""
        by = ", ".join(keys)
        grouping = f"group by {self.cluster}, {by}" if self.cluster else ""
        # Without the offset, PostgreSQL works a feature out again for each aggregate of it.
        fence = "offset 0" * (self.warehouse.name == "postgres")
        found: dict[str, Floats] = {}
        for batch in batched(aggregates, _AGGREGATES_PER_QUERY, strict=False):
            read = dict.fromkeys(place for each in batch for place in aggregates[each])
            inputs = "".join(f", {self._input(features[place])} as f{place}" for place in read)
            answer = self.warehouse.execute(
                f"""select {by}, {", ".join(batch)} from (
                    select {by}{inputs} from {self.rows} {grouping} {fence}
                ) as inputs group by {by}"""
            )
            table = np.array(sorted(answer.rows), float).reshape(-1, len(keys) + len(batch)).T
            found |= dict(zip(batch, table[len(keys) :], strict=True))
        return dict(zip(keys, table.astype(np.int64), strict=False)), found

    def _input(self, feature: Feature) -> str:
        if not self.cluster:
            return self.sql(feature)
        if feature.operation == "squared":
            return f"power({self._input(feature.operands[0])}, 2)"
        return f"sum({self.sql(feature)})"

    def ladders(
        self,
        value: Feature,
        among: Feature | None,
        probability: float,
        keys: Sequence[str] = (),
        weight: Feature | None = None,
    ) -> dict[tuple[int, ...], Ladder]:
        """Ranks the values, and fetches only those that have a rung within one step of them."""
        by = f"partition by {', '.join(keys)}" if keys else ""
        named = "".join(f"{k}, " for k in keys)
        weighted = (weight or constant(1)) * among
        order = f"{by} order by value{', weight' * bool(weight)} rows unbounded preceding"
        span = f"nullif(sum(weight) over ({by}) - avg(weight) over ({by}), 0)"

        def rung(sign: str) -> str:
            return (
                f"floor(asinh((place {sign} step - {probability:.17e}) / {FINEST:e}) * {STEEPNESS})"
            )

        answer = self.warehouse.execute(
            f"""select {named}n, coalesce(place, 0), value from (
                select {named}value, count(*) over ({by}) as n,
                    (sum(weight) over ({order}) - (weight + avg(weight) over ({by})) / 2) / {span}
                        as place,
                    1.01e0 * max(weight) over ({by}) / {span} as step
                from (
                    select {named}{self.sql(value)} as value, {self.sql(weighted)} as weight
                    from {self.rows}
                ) as weighted where weight <> 0
            ) as ranked
            where n = 1 or place < step or place > 1 - step or {rung("-")} <> {rung("+")}"""
        )
        groups = defaultdict(list)
        for row in sorted(answer.rows):
            groups[row[:-2]].append(row[-2:])
        return {
            key[:-1]: Ladder.of(probability, key[-1], *np.array(rows, float).T)
            for key, rows in groups.items()
        }

    def sample(self, columns: Collection[str], most: int) -> FrameUnits:
        """Whole clusters, chosen by their ids alone."""
        listed = "".join(f", {name}" for name in sorted(columns))
        select = f"select {self.cluster or 'unit_id'} as unit_id{listed} from {self.rows}"
        rows = sample_rows(self.warehouse, select, most)[0].to_pandas()
        arrays = {
            name: rows[name].to_numpy(float, na_value=np.nan)
            if pd.api.types.is_numeric_dtype(rows[name])
            else pd.Categorical(rows[name])
            for name in columns
        }
        clusters = {CLUSTER: pd.factorize(rows["unit_id"])[0]} if self.cluster else {}
        return FrameUnits(arrays | clusters)


def _nonzero(place: int) -> str:
    return f"count(case when f{place} <> 0 then 1 end)"


def _covariance(a: int, b: int) -> str:
    return f"covar_pop(f{min(a, b)}, f{max(a, b)})"
