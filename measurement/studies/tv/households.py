"""Reads one row of numbers for each exposed household and control."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from measurement.config.metrics import Metric
from measurement.config.project import key_of
from measurement.errors import InputError
from measurement.sources.columns import attribute_field
from measurement.stats.moments import Floats
from measurement.studies.common.columns import encode, joined
from measurement.studies.common.findings import ALL
from measurement.studies.common.study import Study
from measurement.studies.tv.campaign import DIMENSIONS, Campaign, own_rows
from measurement.studies.tv.comparison import Sample
from measurement.studies.tv.plan import spec_of
from measurement.warehouse.base import Warehouse

MOST_HOUSEHOLDS = 5_000_000
VIEWING = ("propensity", "before_hours", "during_hours", "network_hours", "expected_spots")
_HOURS = {
    "before_hours": "hours before",
    "during_hours": "hours during",
    "network_hours": "hours on its networks",
}
PHASES = ("history", "placebo", "campaign")


@dataclass(frozen=True)
class Households:
    # The columns in VIEWING, and `impressions`.
    viewing: pd.DataFrame
    attributes: pd.DataFrame
    # By metric, a column for each of PHASES.
    outcomes: dict[str, Floats]
    # By segment: the exposed households' impressions, and the spots that habit would bring each.
    impressions: dict[str, Floats]
    expected: dict[str, Floats]

    def sample(self) -> Sample:
        viewing = {name: self.viewing[name].to_numpy(float) for name in self.viewing}
        is_exposed = viewing["impressions"] > 0
        covariates = {"propensity": viewing["propensity"]}
        # Viewing during the campaign shows who was at home, and is blind to when spots aired.
        for name, label in _HOURS.items():
            covariates |= {label: viewing[name], f"log {label}": np.log1p(viewing[name])}
        # These foretell exposure so well that balancing them would leave few controls.
        expected = {ALL: viewing["expected_spots"], **self.expected}
        for metric, phases in self.outcomes.items():
            covariates[f"prior {metric}"] = phases[:, 0]
            covariates[f"any prior {metric}"] = phases[:, 0] != 0
        return Sample(
            is_exposed,
            {metric: phases[:, 2] for metric, phases in self.outcomes.items()},
            joined(covariates, encode(self.attributes, list(self.attributes.columns))),
            viewing["propensity"],
            {metric: each[:, 1] for metric, each in self.outcomes.items() if each[:, 1].any()},
            {
                segment: seen / viewing["impressions"][is_exposed]
                for segment, seen in self.impressions.items()
                if seen.any()
            },
            {segment: np.sqrt(spots) for segment, spots in expected.items()},
        )


def read_households(study: Study, warehouse: Warehouse, campaign: Campaign) -> Households:
    spec = spec_of(study)
    if (size := campaign.count("exposed") + campaign.count("control")) > MOST_HOUSEHOLDS:
        raise InputError(
            f"There are {size:,} exposed households and controls, and at most {MOST_HOUSEHOLDS:,} "
            "are allowed. List a random sample in a units source, and name it as the `panel`."
        )
    totals = {
        f"y{number}_{phase}": _total(metric, phase)
        for number, metric in enumerate(spec.parts(study.config).values())
        for phase in range(len(PHASES))
    }
    habits = dict(_habits(warehouse, campaign))
    expected = {
        f"e{number}": f"sum(case when {condition} then expected_spots else 0 end)"
        for number, condition in enumerate(habits.values())
    }

    def by_unit(mart: str, columns: dict[str, str]) -> str:
        named = "".join(f", {sql} as {name}" for name, sql in columns.items())
        return (
            f"left join (select unit_id{named} from {own_rows(study, warehouse, mart)} as own "
            f"group by unit_id) as {mart} using (unit_id)"
        )

    fields = [attribute_field(name) for name in spec.covariates]
    numbers = [
        f"cast(coalesce({name}, 0) as {warehouse.double}) as {name}"
        for name in (*VIEWING, "impressions", *totals, *expected)
    ]
    table = warehouse.table(
        f"""select {", ".join(["unit_id", *numbers, *dict.fromkeys(fields)])}
        from {own_rows(study, warehouse, "tv_households")} as households
        {by_unit("tv_outcomes", totals)}
        {by_unit("tv_habits", expected) if expected else ""}
        {f"left join {warehouse.marts}.unit_attributes using (unit_id)" if fields else ""}
        where status <> 'not_eligible'"""
    )
    exposed = table["unit_id"].filter(pc.greater(table["impressions"], 0))
    return Households(
        table.select([*VIEWING, "impressions"]).to_pandas(),
        pd.DataFrame({n: table[attribute_field(n)].to_pandas() for n in spec.covariates}),
        {
            metric: np.column_stack([table[f"y{n}_{phase}"] for phase in range(len(PHASES))])
            for n, metric in enumerate(spec.metrics)
        },
        _impressions(study, warehouse, campaign, exposed),
        {segment: table[name].to_numpy() for segment, name in zip(habits, expected, strict=True)},
    )


def _total(metric: Metric, phase: int) -> str:
    column = "total" if metric.aggregate == "sum" else "conversions"
    own = f"event_key = {key_of(str(metric.event))} and phase = {phase}"
    total = f"sum(case when {own} then {column} else 0 end)"
    return f"least({total}, 1)" if metric.aggregate == "any" else total


def _habits(warehouse: Warehouse, campaign: Campaign) -> Iterator[tuple[str, str]]:
    """Each network and daypart segment, with the condition for its rows of `tv_habits`."""
    for segment, own in campaign.matched.groupby("network_segment"):
        yield str(segment), f"network_key in ({', '.join(map(str, own['network_key'].unique()))})"
    for segment, own in campaign.matched.groupby("daypart_segment"):
        yield str(segment), f"daypart = {warehouse.literal(own['daypart'].iloc[0])}"


def _impressions(
    study: Study, warehouse: Warehouse, campaign: Campaign, exposed: pa.ChunkedArray
) -> dict[str, Floats]:
    airings = campaign.matched
    labels = [airings[f"{name}_segment"] for name in DIMENSIONS]
    coded = [pd.factorize(each, sort=True) for each in labels if each.notna().any()]
    counts = [np.zeros((len(segments), len(exposed))) for _, segments in coded]
    if coded:
        exposures = own_rows(study, warehouse, "tv_exposures")
        pairs = warehouse.table(f"select unit_id, airing_key from {exposures} as own")
        household = pc.index_in(pairs["unit_id"], exposed.combine_chunks()).to_numpy()
        airing = pd.Index(airings["airing_key"]).get_indexer(pairs["airing_key"].to_pandas())
        for (codes, _), cells in zip(coded, counts, strict=True):
            np.add.at(cells.reshape(-1), codes[airing] * len(exposed) + household, 1.0)
    return {
        str(segment): row
        for (_, segments), cells in zip(coded, counts, strict=True)
        for segment, row in zip(segments, cells, strict=True)
    }
