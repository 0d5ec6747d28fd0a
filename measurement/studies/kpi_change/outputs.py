"""An explanation as estimates, detail tables and one sentence."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from measurement.studies.common.details import Detail
from measurement.studies.common.findings import ALL, NOTHING, Diagnostic, Estimate
from measurement.studies.kpi_change.explanation import METHOD, Explanation, blank_rows, diagnostic
from measurement.studies.kpi_change.levels import THIN
from measurement.studies.kpi_change.parts import (
    NEW,
    OTHER,
    SUPPLY,
    TOTAL,
)

_SEGMENTS_KEPT = 50


def estimates(found: Explanation) -> list[Estimate]:
    split = found.split
    doubts = ("With one reference day there is no interval.",) * (len(split.reference.days) < 2)
    if (share := found.new_share) > 0.01:
        doubts += (f"{share:.0%} of the volume is in new segments, which count at their own rate.",)
    sizes = {"n_treated": len(split.analysis.days), "n_control": len(split.reference.days)}
    return [
        replace(
            row,
            numbers=replace(split.numbers(split.choose(row.estimand)), **sizes),
            interval_kind="fixed",
            status="warning" if doubts else "ok",
            reasons=(*doubts, *[sentence(found)] * (row.estimand == TOTAL and found.is_sound)),
        )
        for row in blank_rows(found.spec)
    ]


def watch(found: Explanation) -> Iterator[Diagnostic]:
    numbers = found.split.numbers(found.split.choose(TOTAL))
    if found.spec.rolling:
        p_value = float(not numbers.estimate) if numbers.p_value is None else numbers.p_value
        limit = found.spec.false_alarm_budget
        yield diagnostic(
            check="on_forecast",
            observed=p_value,
            limit=limit,
            assumption=NOTHING,
            detail=sentence(found),
        )


def sentence(found: Explanation) -> str:
    split, spec, ranked = found.split, found.spec, segments(found)
    before, after = split.reference.levels.sum(), split.analysis.levels.sum()
    days = " to ".join(map(str, dict.fromkeys([split.analysis.days[0], split.analysis.days[-1]])))
    against = f"a forecast of {before:.4g}" if spec.rolling else f"{before:.4g} in the reference"
    opening = f"{spec.kpi} was {after:.4g} on {days}, against {against}"
    if not found.is_sound:
        return f"{opening}; its traffic changed too much to say why."
    effects = split.analysis.levels - split.reference.levels
    groups = np.array([group for group, _ in split.names])
    clauses = []
    for group in spec.groups:
        effect, own = effects[groups == group].sum(), [r for r in ranked if r["part"] == group]
        clause, way = f"{effect:+.3g} comes from {group}", np.sign(effect)
        totals = {
            n: way * sum(r["effect"] for r in own if r["feature"] == n) for n in spec.groups[group]
        }
        feature = max(totals, key=lambda name: round(totals[name] / (abs(effect) or 1), 6))
        lead = max((r for r in own if r["feature"] == feature), key=lambda r: way * r["effect"])
        if abs(effect) > 0.05 * abs(after - before):
            segment = f"={lead['segment']}" * (lead["segment"] not in (OTHER, THIN))
            clause += f" (most of all {feature}{segment})"
        clauses.append(clause)
    rest = "from none of them" if len(clauses) > 1 else "is unexplained"
    return f"{opening}: {', '.join(clauses)}, and {effects[-1]:+.3g} {rest}."


def segments(found: Explanation) -> list[dict[str, Any]]:
    """Each feature's segments, largest effect first. Their effects add up to its part."""
    rates, split, rows = found.rates, found.split, []
    effects = split.analysis.levels - split.reference.levels
    (volume, _), (known, value) = found.after.totals.sum(0), found.after.known.sum(0)[:2]
    _, added_volume, added_value = found.after.flags.T
    added = (added_value - added_volume * value / known) / volume
    added += (effects[-2] - added.sum()) * added_volume / (added_volume.sum() or 1)
    reweighted = rates.shares + rates.gram @ found.supply_weights
    for place, (feature, block) in enumerate(
        zip(rates.layout.features, rates.layout.blocks, strict=False)
    ):
        shares, is_new = found.shares[block], rates.shares[block] <= 0
        if feature.group == SUPPLY:
            own = (shares - rates.shares[block]) * rates.by_supply[block]
            own += added[block]
        else:
            own = (shares - reweighted[block]) * rates.by_all[block]
            bearers = shares * is_new if shares @ is_new else shares
            own += (effects[place] - own.sum()) * bearers / bearers.sum()
        shown = (found.after.flags[block, :2].sum(1) / volume, rates.shares[block])
        order = np.argsort(-np.abs(own).round(14), kind="stable")
        ranked = [n for n in order if shown[0][n] or shown[1][n]]
        lumps = {feature.labels[n]: [n] for n in ranked[:_SEGMENTS_KEPT]}
        lumps |= {OTHER: ranked[_SEGMENTS_KEPT:]} if len(ranked) > _SEGMENTS_KEPT else {}
        rows += [
            {
                "metric": found.spec.kpi,
                "estimand": SUPPLY,
                "part": feature.group,
                "feature": feature.name,
                "segment": label,
                "is_new": bool(is_new[places].all()),
                "reference_share": float(shown[1][places].sum()),
                "analysis_share": float(shown[0][places].sum()),
                "effect": float(own[places].sum()),
            }
            for label, places in lumps.items()
        ]
    return rows


def details(found: Explanation) -> list[Detail]:
    split, keys = found.split, {"metric": found.spec.kpi, "estimand": SUPPLY}
    volume, earlier = (each.totals[:, 0].sum() for each in (found.after, found.before))
    parts: list[dict[str, Any]] = []
    for (group, name), own in zip(split.names, np.eye(len(split.names)), strict=True):
        numbers = split.numbers(own)
        cells = {
            column: getattr(numbers, column) for column in ("std_error", "ci_lower", "ci_upper")
        }
        effect = {"effect": numbers.estimate, "value_effect": (numbers.estimate or 0) * volume}
        if name != NEW or found.new_share:
            parts.append(keys | {"part": group, "feature": name} | effect | cells)
    usual = earlier * len(split.analysis.days) / len(split.reference.days)
    by_volume = (volume - usual) * split.reference.levels.sum()
    parts.append(keys | {"part": "volume", "feature": ALL, "value_effect": by_volume})
    days = [*split.reference.days, *split.analysis.days]
    totals, known = (
        np.vstack(
            [getattr(each, name)[each.known[:, 0] > 0] for each in (found.before, found.after)]
        )
        for name in ("totals", "known")
    )
    observed = totals[:, 1] / totals[:, 0]
    expected = observed - (known[:, 1] - known[:, 2]) / known[:, 0]
    series = [
        keys
        | {"treatment": ALL, "segment": ALL, "method": METHOD, "quantity": name, "date": day}
        | {"day": (day - split.analysis.days[0]).days, "value": float(value)}
        for name, values in (("observed", observed), ("counterfactual", expected))
        for day, value in zip(days, values, strict=True)
    ]
    tables = {"kpi_parts": parts, "kpi_segments": segments(found), "series": series}
    return [
        Detail(name, pa.Table.from_pylist(rows), holds_effects=True, keys=("metric", "estimand"))
        for name, rows in tables.items()
    ]
