"""The rows of a TV study's detail tables."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from measurement.stats.moments import Floats
from measurement.stats.weighting import effective_size, weighted_percentiles
from measurement.studies.common.findings import ALL, Diagnostic, Estimate
from measurement.studies.tv.campaign import DIMENSIONS, Campaign
from measurement.studies.tv.comparison import HEADLINE, Comparison, sensitivity
from measurement.studies.tv.fairness import WEIGHTS, diagnostic
from measurement.studies.tv.households import Households

_PERCENTS = np.arange(1.0, 100)


def viewing_percentiles(
    households: Households, comparison: Comparison
) -> tuple[pa.Table, list[Diagnostic]]:
    """The exposed households' hours of viewing over the controls', at each percentile."""
    hours = households.viewing[["before_hours", "during_hours"]].sum(axis=1).to_numpy()
    is_exposed = households.viewing["impressions"].to_numpy() > 0
    exposed = weighted_percentiles(hours[is_exposed], np.ones(is_exposed.sum()), _PERCENTS)
    controls = {
        method: weighted_percentiles(hours[~is_exposed], weights, _PERCENTS)
        for method, weights in comparison.weights.items()
        if weights.any()
    }
    table = pa.concat_tables(
        pa.table(
            {
                "method": [method] * len(own),
                "percentile": _PERCENTS,
                "exposed_hours": exposed,
                "control_hours": own,
                "ratio": exposed / own,
            }
        )
        for method, own in controls.items()
    )
    gap = float(np.abs(exposed / controls[HEADLINE] - 1)[4:-4].mean())
    smaller = min(effective_size(comparison.weights[HEADLINE]), int(is_exposed.sum()))
    check = diagnostic(
        check="viewing_percentiles",
        observed=gap,
        # Percentiles of few households are noisy.
        limit=0.1 + 3 / float(np.sqrt(smaller)),
        assumption=WEIGHTS,
        detail=f"Even when weighted, the controls' percentiles of viewing are {gap:.0%} from the "
        "exposed households' on average. See results.tv_percentiles.",
    )
    return table, [check]


def sensitivity_rows(effects: list[Estimate]) -> pa.Table:
    return pa.Table.from_pylist(
        [
            {
                "metric": row.metric,
                "segment": row.segment,
                "method": row.method,
                "e_value": values[0],
                "interval_e_value": values[1],
            }
            for row in effects
            if row.method == HEADLINE and (values := sensitivity(row.numbers))
        ]
    )


def reach(campaign: Campaign, impressions: dict[str, Floats]) -> pa.Table:
    def row(
        segment: str, own: pd.DataFrame, seen: int | None, reached: int | None
    ) -> dict[str, Any]:
        return {
            "segment": segment,
            "is_matched": bool(own["is_matched"].all()),
            "spots": int((~(own["cost"] < 0)).sum()),
            "spend": float(own["cost"].sum()),
            "impressions": seen,
            "households": reached,
            "reach": None if reached is None else reached / max(campaign.panel_size, 1),
            "frequency": seen / reached if seen and reached else None,
        }

    total = sum(seen * n for (_, seen), n in campaign.households.items())
    rows = [row(ALL, campaign.matched, total, campaign.count("exposed"))]
    for dimension in DIMENSIONS:
        for segment, own in campaign.matched.groupby(f"{dimension}_segment"):
            if (seen := impressions.get(str(segment))) is not None:
                rows.append(
                    row(str(segment), own, int(seen.sum(dtype=float)), int((seen > 0).sum()))
                )
    lost = campaign.airings[~campaign.airings["is_matched"]]
    rows += [row(f"network={name}", own, None, None) for name, own in lost.groupby("network")]
    return pa.Table.from_pylist(rows)
