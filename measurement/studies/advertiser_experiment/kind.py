"""The experiment on advertisers, as the pipeline sees it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from measurement.config.project import key_of
from measurement.studies.advertiser_experiment.analysis import Pairs, blank
from measurement.studies.advertiser_experiment.design import calibrate, forecast
from measurement.studies.advertiser_experiment.marts import Marts, plan
from measurement.studies.advertiser_experiment.paired import OVERALL, PAIRED, SUITE, balance
from measurement.studies.advertiser_experiment.policy import FOREST
from measurement.studies.advertiser_experiment.simulator import simulate
from measurement.studies.advertiser_experiment.spec import Spec
from measurement.studies.common.details import Detail, Findings
from measurement.studies.common.feeds import Feeds
from measurement.studies.common.findings import ALL, INCLUDED, Diagnostic, Exclusion
from measurement.studies.common.kind import Gathered, Kind, Names
from measurement.studies.common.study import Study
from measurement.warehouse.base import Warehouse

_FEWEST_PAIRS = 6


def names(study: Study) -> Names:
    spec, topics = study.settings(Spec), study.config.needs(study.name).topics
    return {("events", "event"): topics["events"], ("pairs", "arm"): {spec.control}}


def gather(study: Study, warehouse: Warehouse, feeds: Feeds) -> Gathered[Findings]:
    spec, marts = study.settings(Spec), Marts(study, warehouse)
    members, reasons = marts.members, (f"It is read once, when it ends on {spec.end}.",)
    arm = members["arm"].iloc[0] if len(members) else ALL
    findings = Findings(
        [replace(blank(n, arm), status="immature", reasons=reasons) for n in spec.metrics]
    )
    found = list(_checks(feeds, marts)) if spec.start <= study.as_of else []
    if spec.start <= study.as_of and len(members) >= 2 * _FEWEST_PAIRS:
        outcomes = {name: marts.outcomes(name, members.index) for name in spec.metrics}
        found.append(balance(spec.metrics[0], outcomes[spec.metrics[0]], study.seed))
        if spec.is_over(study.as_of):
            daily = members["daily_loss"].astype(float)
            days = spec.days - sum(day >= spec.start for day in feeds.excluded)
            losses = np.asarray(daily.fillna(0) * days, float) if daily.notna().any() else None
            pairs = Pairs(spec, arm, outcomes, marts.features(members.index), losses, study.seed)
            rows, effects = pairs.analyse()
            findings = Findings(rows, [_effects(marts, effects)] if effects else [])
    return Gathered(findings, found, list(_exclusions(feeds, marts)))


def _effects(marts: Marts, effects: pa.Table) -> Detail:
    members, metric = marts.members.reset_index(), marts.study.settings(Spec).metrics[0]
    keys = {name: members[name].to_numpy(str) for name in ("unit_id", "pair_id", "arm")}
    keys |= {"metric": np.full(len(members), metric), "method": np.full(len(members), FOREST)}
    columns = dict(zip(effects.column_names, effects.columns, strict=True))
    return Detail("advertiser_effects", pa.table(keys | columns), holds_effects=True)


def _checks(feeds: Feeds, marts: Marts) -> Iterator[Diagnostic]:
    spec, fates = feeds.study.settings(Spec), marts.roster["fate"]
    yield from feeds.have_rows()
    yield from feeds.keys("pairs")
    yield from feeds.metrics(spec, spec.period("events", feeds.study.as_of))
    yield from feeds.attributes(marts.warehouse, f"select unit_id from {marts.enrolled}")
    whole, broken = int((fates == INCLUDED).sum()), int((fates == "broken_pair").sum())
    detail = f"It has {whole // 2} whole pairs. Check `experiment_id`, and the pairs' source."
    yield Diagnostic(suite=SUITE, check="enough_pairs", observed=whole // 2, detail=detail)
    detail = f"{broken:,} advertisers are not in just one pair of one treated and one control."
    share = broken / max(whole + broken, 1)
    yield Diagnostic(suite=SUITE, check="broken_pairs", observed=share, detail=detail)
    yield from feeds.ids_match(spec, marts.events_used("event_key")) if whole else ()


def _exclusions(feeds: Feeds, marts: Marts) -> Iterator[Exclusion]:
    for log in feeds.logs("pairs"):
        fates = marts.roster["fate"][marts.roster["source_key"] == key_of(log.name)].value_counts()
        yield from feeds.exclusions(
            log.name, {str(k): n for k, n in fates.items()}, "other_experiment"
        )
    used = marts.events_used("source_key")
    for log in feeds.logs("events"):
        yield from feeds.exclusions(log.name, {INCLUDED: used[key_of(log.name)]}, "not_enrolled")
    yield from feeds.unit_exclusions(marts.warehouse, f"select unit_id from {marts.enrolled}")


KIND: Kind[Findings] = Kind(
    evidence="randomised",
    placeholder=(OVERALL, PAIRED),
    verify=lambda study: study.require_attributes("units"),
    names=names,
    plan=plan,
    gather=gather,
    simulate=simulate,
    draft=lambda seen: {
        name: own | {"control": seen.control(name)}
        for name, own in seen.studies(
            "pairs", "experiment_id", "advertisers", **seen.dated()
        ).items()
    },
    calibrate=calibrate,
    forecast=forecast,
)
