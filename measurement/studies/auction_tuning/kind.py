"""The tuning of an auction, as the pipeline sees it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from measurement.clock import day_number
from measurement.config.project import key_of
from measurement.studies.auction_tuning import checks
from measurement.studies.auction_tuning.analysis import AS_LOGGED, RECOMMENDED, Analysis, blank
from measurement.studies.auction_tuning.calibration import calibrate
from measurement.studies.auction_tuning.simulator import simulate
from measurement.studies.auction_tuning.spec import METRICS, Spec
from measurement.studies.auction_tuning.values import REPLAY, Replayer, Values
from measurement.studies.auction_tuning.weights import VALUE, diagnostic
from measurement.studies.common.auction_log import FEWEST_CLICKS, Log, Shown, faithfulness
from measurement.studies.common.details import Findings
from measurement.studies.common.drafts import TODO
from measurement.studies.common.feeds import Feeds
from measurement.studies.common.findings import INCLUDED, Diagnostic, Verdict
from measurement.studies.common.kind import Gathered, Kind
from measurement.studies.common.logs import not_on
from measurement.studies.common.study import Study
from measurement.warehouse.base import Warehouse

_TO_FILL = ("start", "end", "slots", "reserve", "lambda_user", "lambda_advertiser")


def gather(study: Study, warehouse: Warehouse, feeds: Feeds) -> Gathered[Findings]:
    spec = study.settings(Spec)
    period = spec.period("auctions", study.as_of)
    tallies = warehouse.execute(
        f"select source_key, sum(candidates), sum(invalid) from {warehouse.marts}.tuning_days "
        f"where day between {day_number(period.first)} and {day_number(period.last)} "
        f"and {not_on('day', feeds.excluded)} group by source_key"
    )
    counts = {key: (int(rows), int(invalid)) for key, rows, invalid in tallies.rows}
    found = list(_source_checks(feeds, counts)) if spec.start <= study.as_of else []
    waiting = (blank(name, RECOMMENDED, REPLAY, f"It ends on {spec.end}.") for name in METRICS)
    findings, shown = Findings([replace(row, status="immature") for row in waiting]), None
    if spec.is_over(study.as_of):
        shown = (log := Log.of(study, warehouse, spec, period)).shown()
        clicks = int(min(half.clicked.sum() for half in shown.halves)) if shown else 0
        detail = f"Half of its auctions have only {clicks} clicks. Check its dates, and `clicked`."
        found.append(diagnostic(check="enough_clicks", observed=clicks, detail=detail))
        if shown and clicks >= FEWEST_CLICKS:
            findings, tests = analyse(spec, log, shown)
            found += tests
    exclusions = []
    for source in feeds.logs("auctions"):
        rows, invalid = counts.get(key := key_of(source.name), (0, 0))
        fates = {INCLUDED: shown.used[key] if shown else rows - invalid, "invalid": invalid}
        exclusions += feeds.exclusions(source.name, fates, "repeated")
    return Gathered(findings, found, exclusions)


def analyse(spec: Spec, log: Log, shown: Shown) -> tuple[Findings, list[Diagnostic]]:
    models = [half.model() for half in shown.halves]
    replayer = Replayer(
        log.page, np.array(spec.grid, float), models, spec.max_weight, log.candidates
    )
    replayed = log.warehouse.map_units(log.select, replayer)
    assert replayed is not None
    analysis = Analysis(spec, Values.of(replayed, models, shown.outcomes))
    found = [*faithfulness(shown), checks.click_calibration(shown, models)]
    return analysis.findings(), [*found, *analysis.diagnostics()]


def _source_checks(feeds: Feeds, counts: dict[int, tuple[int, int]]) -> Iterator[Diagnostic]:
    yield from feeds.have_rows()
    yield from feeds.keys("auctions")
    study = feeds.study
    period = study.settings(Spec).period("auctions", study.as_of)
    yield from feeds.cover("auctions", period)
    yield from feeds.damage("auctions", period)
    for log in feeds.logs("auctions"):
        rows, invalid = counts.get(key_of(log.name), (0, 0))
        what = "rows have a bid, size, chance or click that cannot be, or a position with no price"
        yield log.gaps("values_in_range", invalid, rows, what)


def estimate(findings: Findings, verdicts: list[Verdict]) -> Findings:
    """The tables are those of one method: the recommendation's, or else the best that stands."""
    if all(each.passed for each in verdicts if each.diagnostic.assumption == checks.CLICK_MODEL):
        # Where replay stands and recommends nothing, another method gets no second try.
        rows = [
            replace(row, preference=None)
            if row.treatment == RECOMMENDED and row.method != REPLAY
            else row
            for row in findings.estimates
        ]
        findings = replace(findings, estimates=rows)
    gated = findings.gated(verdicts)
    standing = (row for row in gated.estimates if row.is_headline and row.published)
    methods = {row.treatment: row.method for row in standing}
    chosen = pc.field("method") == methods.get(RECOMMENDED, methods.get(AS_LOGGED, ""))
    details = [
        replace(each, rows=each.rows.filter(chosen)) for each in gated.details if len(each.rows)
    ]
    return replace(gated, details=details)


KIND: Kind[Findings] = Kind(
    evidence="observational",
    placeholder=(VALUE, REPLAY),
    gather=gather,
    estimate=estimate,
    simulate=simulate,
    draft=lambda seen: seen.studies("auctions", "", "tuning", **dict.fromkeys(_TO_FILL, TODO)),
    calibrate=calibrate,
    is_leading=lambda treatment: not treatment.startswith("user="),
)
