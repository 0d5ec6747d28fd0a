"""Turns a study's series into its estimates, details and checks."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from measurement.checks.gate import gate, waived
from measurement.checks.suites import judge_directly, share_budget
from measurement.clock import day_number
from measurement.config.base import Waiver
from measurement.stats.moments import Floats
from measurement.stats.multiplicity import corrected
from measurement.studies.common.details import Detail, Findings
from measurement.studies.common.findings import ALL, NOTHING, Diagnostic, Estimate, Verdict
from measurement.studies.impact.damage import Inspector
from measurement.studies.impact.many import Fitted, fit_batch, fit_one
from measurement.studies.impact.marts import Grid, Roster, spec_of
from measurement.studies.impact.setting import STRUCTURAL, SYNTHETIC, Setting, diagnostic
from measurement.studies.impact.structural import Impact
from measurement.studies.impact.synthetic import weigh_donors

# Past so many targets, one that fails a check is withheld without an alert of its own.
_FEW_TARGETS = 10
_LIKELY, _TOO_FEW = 0.01, "It has too few values, or too few that differ."


def _fit(roster: Roster, setting: Setting, grid: Grid, inspector: Inspector) -> list[Fitted]:
    spec, select = spec_of(roster.study), roster.select(roster.targets)
    nothing = np.full(len(grid.days), np.nan)
    if spec.sum_targets or len(roster.targets) == 1:
        columns = grid.columns(roster.warehouse.table(select))
        total: Floats = np.sum([columns.get(name, nothing) for name in roster.targets], axis=0)
        name = spec.outcomes[0] if spec.sum_targets else roster.targets[0]
        damage = inspector.of_target(name, total, columns if spec.sum_targets else {})
        return [fit_one(setting, name, total, damage)]
    batch = roster.warehouse.map_units(select, partial(fit_batch, setting, grid, inspector))
    found = {each.name: each for each in (batch.targets if batch else ())}
    return [found.get(name) or fit_one(setting, name, nothing) for name in roster.targets]


def analyse(
    roster: Roster, setting: Setting, grid: Grid, inspector: Inspector
) -> tuple[Findings, list[Diagnostic]]:
    spec, fitted = spec_of(roster.study), _fit(roster, setting, grid, inspector)
    budget, is_many = spec.false_alarm_budget, len(fitted) > _FEW_TARGETS
    checks = {each.name: share_budget("impact", each.diagnostics, budget) for each in fitted}

    def waivers(verdict: Verdict) -> list[Waiver]:
        source = verdict.diagnostic.source
        return (roster.study.config.sources[source] if source else spec).waivers

    verdicts = {
        name: [waived(each, waivers(each), roster.study.as_of) for each in judge_directly(own)]
        for name, own in checks.items()
    }
    sound = [t for t in fitted if t.impact and all(v.status != "failed" for v in verdicts[t.name])]
    adjusted, levels = corrected([t.p_value for t in sound], "benjamini_hochberg", setting.alpha)
    alpha = float(levels.min(initial=setting.alpha))
    p_values = dict(zip((each.name for each in sound), map(float, adjusted), strict=True))
    note = f"Its p-value and interval hold the false discovery rate among {len(sound):,} targets."
    estimates, rows = list[Estimate](), defaultdict[str, list[pa.Table]](list)
    for target in fitted:
        name, impact = target.name, target.impact
        own = setting.blanks(name, STRUCTURAL, status="blocked", reasons=(_TOO_FEW,))
        if impact:
            p_value, first = p_values.get(name, target.p_value), setting.start * is_many
            own, series = impact.report(setting, alpha, p_value, (note,) * (len(sound) > 1), first)
            likely = impact.controls.filter(pc.field("inclusion_probability") >= _LIKELY * is_many)
            summary = pa.Table.from_pylist(
                [impact.structure | {"unadjusted_p_value": target.p_value}]
            )
            rows["series"].append(series)
            rows["impact_controls"].append(_labelled(likely, name, STRUCTURAL))
            rows["impact_targets"].append(_labelled(summary, name, STRUCTURAL))
        if is_many:
            own = [replace(row, is_headline=False) for row in gate(own, verdicts[name])]
        estimates += own
    if len(fitted) == 1 and setting.names and (impact := fitted[0].impact):
        estimates += _synthetic(setting, impact, rows)
    findings = Findings(estimates, list(_details(rows, grid, spec.start)))
    if is_many:
        # Each damaged target is withheld already, and its source's owner is told of a few.
        failed = (v.diagnostic for own in verdicts.values() for v in own if not v.passed)
        damage = islice((each for each in failed if each.source), _FEW_TARGETS)
        return findings, [_refusals(len(fitted) - len(sound), len(fitted)), *damage]
    return findings, [each for own in checks.values() for each in own]


def _synthetic(setting: Setting, impact: Impact, rows: dict[str, list[pa.Table]]) -> list[Estimate]:
    """Adds its details to `rows`."""
    if not setting.is_final:
        reasons = ("The synthetic control holds for one look, so it waits for `end`.",)
        return setting.blanks(impact.name, SYNTHETIC, status="immature", reasons=reasons)
    weighted = weigh_donors(setting, impact.name, impact.outcome)
    rows["series"].append(weighted.series)
    rows["impact_controls"].append(_labelled(weighted.controls, impact.name, SYNTHETIC))
    return weighted.estimates


def _details(rows: dict[str, list[pa.Table]], grid: Grid, start: date) -> Iterator[Detail]:
    for name, parts in rows.items():
        table = pa.concat_tables(parts, promote_options="default")
        if name == "series":
            days = np.array(grid.days, np.int32)[table["step"].to_numpy()]
            table = table.append_column("date", pa.array(days, pa.date32()))
            table = table.append_column("day", pa.array(days - day_number(start)))
            table = table.append_column("segment", pa.repeat(ALL, len(days)))
        yield Detail(name, table, holds_effects=True)


def _refusals(withheld: int, targets: int) -> Diagnostic:
    return diagnostic(
        check="targets_withheld",
        observed=withheld / targets,
        assumption=NOTHING,
        detail=f"{withheld:,} of {targets:,} targets failed a check. Their `reason` says which.",
    )


def _labelled(rows: pa.Table, metric: str, method: str) -> pa.Table:
    named = rows.append_column("metric", pa.repeat(metric, len(rows)))
    return named.append_column("method", pa.repeat(method, len(rows)))
