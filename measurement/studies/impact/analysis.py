"""Turns a study's series into its estimates, details and checks."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from measurement.checks.gate import gate, waived
from measurement.checks.suites import judge_directly, share_budget
from measurement.clock import day_number
from measurement.stats.moments import Floats
from measurement.studies.details import Detail, Findings
from measurement.studies.findings import ALL, Diagnostic, Estimate
from measurement.studies.impact.many import Fitted, discoveries, fit_batch, fit_one
from measurement.studies.impact.marts import Grid, Roster, spec_of
from measurement.studies.impact.setting import STRUCTURAL, SYNTHETIC, Setting, diagnostic
from measurement.studies.impact.synthetic import weigh_donors

# Past so many targets, one that fails a check is withheld without an alert of its own.
_FEW_TARGETS = 10
_LIKELY = 0.01


def _fit(roster: Roster, setting: Setting, grid: Grid) -> list[Fitted]:
    spec, select = spec_of(roster.study), roster.select(roster.targets)
    nothing = np.full(len(grid.days), np.nan)
    if spec.sum_targets or len(roster.targets) == 1:
        columns = grid.columns(roster.warehouse.table(select))
        total: Floats = np.sum([columns.get(name, nothing) for name in roster.targets], axis=0)
        return [
            fit_one(setting, spec.outcomes[0] if spec.sum_targets else roster.targets[0], total)
        ]
    batch = roster.warehouse.map_units(select, partial(fit_batch, setting, grid))
    found = {each.name: each for each in (batch.targets if batch else ())}
    return [found.get(name) or fit_one(setting, name, nothing) for name in roster.targets]


def analyse(roster: Roster, setting: Setting, grid: Grid) -> tuple[Findings, list[Diagnostic]]:
    spec, fitted = spec_of(roster.study), _fit(roster, setting, grid)
    checks = {
        t.name: share_budget("impact", t.diagnostics, spec.false_alarm_budget) for t in fitted
    }
    verdicts = {
        name: [waived(each, spec.waivers, roster.study.as_of) for each in judge_directly(own)]
        for name, own in checks.items()
    }
    sound = [t for t in fitted if t.impact and all(v.status != "failed" for v in verdicts[t.name])]
    adjusted, alpha = discoveries([each.p_value for each in sound], setting.alpha)
    p_values = dict(zip((each.name for each in sound), map(float, adjusted), strict=True))
    note = f"Its p-value and interval hold the false discovery rate among {len(sound):,} targets."
    is_many = len(fitted) > _FEW_TARGETS
    estimates, rows = list[Estimate](), defaultdict[str, list[pa.Table]](list)
    summaries = []
    for target in fitted:
        name, impact = target.name, target.impact
        own = setting.blanks(
            name, STRUCTURAL, status="blocked", reasons=("It has too few values.",)
        )
        if impact:
            p_value, first = p_values.get(name, target.p_value), setting.start * is_many
            own, series = impact.report(setting, alpha, p_value, (note,) * (len(sound) > 1), first)
            likely = impact.controls.filter(pc.field("inclusion_probability") >= _LIKELY * is_many)
            rows["series"].append(series)
            rows["impact_controls"].append(_labelled(likely, name, STRUCTURAL))
            summaries.append(
                {"metric": name, "method": STRUCTURAL, "unadjusted_p_value": target.p_value}
                | impact.structure
            )
        estimates += (
            [replace(row, is_headline=False) for row in gate(own, verdicts[name])]
            if is_many
            else own
        )
    if len(fitted) == 1 and setting.names and (impact := fitted[0].impact):
        if setting.is_final:
            weighted = weigh_donors(setting, impact.name, impact.outcome)
            estimates += weighted.estimates
            rows["series"].append(weighted.series)
            rows["impact_controls"].append(_labelled(weighted.controls, impact.name, SYNTHETIC))
        else:
            reasons = ("Its interval holds for one look, so it waits for `end`.",)
            estimates += setting.blanks(impact.name, SYNTHETIC, status="immature", reasons=reasons)
    tables = {name: pa.concat_tables(own, promote_options="default") for name, own in rows.items()}
    if tables:
        days = np.array(grid.days, np.int32)[tables["series"]["step"].to_numpy()]
        dated = {"date": pa.array(days, pa.date32()), "day": days - day_number(spec.start)}
        for column, cells in (dated | {"segment": pa.repeat(ALL, len(days))}).items():
            tables["series"] = tables["series"].append_column(column, pa.array(cells))
        tables["impact_targets"] = pa.Table.from_pylist(summaries)
    details = [Detail(name, own, holds_effects=True) for name, own in tables.items()]
    if not is_many:
        return Findings(estimates, details), [each for own in checks.values() for each in own]
    withheld = len(fitted) - len(sound)
    refusals = diagnostic(
        check="targets_withheld",
        observed=withheld / len(fitted),
        assumption="nothing",
        detail=f"{withheld:,} of {len(fitted):,} targets failed a check. Their `reason` says "
        "which.",
    )
    return Findings(estimates, details), [refusals]


def _labelled(rows: pa.Table, metric: str, method: str) -> pa.Table:
    named = rows.append_column("metric", pa.repeat(metric, len(rows)))
    return named.append_column("method", pa.repeat(method, len(rows)))
