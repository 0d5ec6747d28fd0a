"""Draws a campaign's holdout and its wins again, over the conversions that really happened."""

from collections import Counter
from collections.abc import Iterator
from copy import replace
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from math import sqrt
from typing import Any

import numpy as np
import pyarrow as pa

from measurement.clock import HOUR
from measurement.errors import InputError
from measurement.stats.intervals import Looks
from measurement.stats.moments import Floats
from measurement.studies.common.findings import Estimate
from measurement.studies.common.kind import Bench, Tables
from measurement.studies.common.power import MOST_DAYS, Precision, outlook
from measurement.studies.common.study import Study
from measurement.studies.common.trials import Rehearsal, headline, sample_rows
from measurement.studies.incrementality import methods
from measurement.studies.incrementality.analysis import EFFECT, like_row
from measurement.studies.incrementality.design import Design
from measurement.studies.incrementality.marts import Marts
from measurement.studies.incrementality.model import Model, Tests
from measurement.studies.incrementality.moments import summarise
from measurement.studies.incrementality.spec import Spec
from measurement.studies.incrementality.timeline import OPPORTUNITY, Timeline

_MOST_ROWS, _TRIALS, _DEALS, _USUAL_HOLDOUT = 500_000, 100, 8, 0.1
_PLACEBO = "The holdout and the wins are drawn again, so no conversion follows from them."


@dataclass(frozen=True)
class _Log:
    study: Study
    design: Design
    rows: pa.Table
    share: float

    @classmethod
    def of(cls, bench: Bench, study: Study, *, new_holdout: bool = False) -> _Log:
        marts = Marts(study, bench.warehouse, "is_valid" if new_holdout else "is_used")
        counts = sum(marts.bid_counts().values(), Counter[str]())
        if not counts["impressions"]:
            raise InputError("The campaign has no wins to try. Check its dates, and --as-of.")
        design, streams = marts.design(counts, sum(row[2] for row in marts.event_counts()))
        rows, share = sample_rows(bench.warehouse, streams.everything, _MOST_ROWS)
        timeline, chances = Timeline(rows, design), np.zeros(len(rows))
        chances[timeline.bid_rows] = timeline.chances
        columns = {"win_probability": chances}
        if new_holdout:
            held = 1 - timeline.of_bids("submit_probability").mean()
            holdout = bench.request.holdout or (held if held > 1e-9 else _USUAL_HOLDOUT)
            columns["submit_probability"] = np.full(len(rows), 1 - holdout)
        return cls(study, replace(design, win_models=[]), _with(rows, columns), share)

    def column(self, name: str) -> Floats:
        return np.asarray(self.rows[name].to_numpy())

    def rehearsals(self) -> Iterator[Rehearsal]:
        ids = self.rows["unit_id"].chunk(0).dictionary_encode().indices.to_numpy()
        for outcome in self.design.outcomes:
            trial = partial(self._trial, replace(self.design, outcomes=[outcome]), ids)
            yield Rehearsal(outcome.metric, _PLACEBO, int(ids.max()) + 1, trial, _TRIALS)

    def _trial(
        self, design: Design, units: Any, _: int, rng: np.random.Generator, dose: float
    ) -> tuple[Estimate, float]:
        """The dose adds that share of the conversions, each some hours after an impression."""
        spec, (outcome,) = self.study.settings(Spec), design.outcomes
        slots, times, values = map(self.column, ("slot", "time_us", "value"))
        luck = rng.random(units.max() + 1)[units] if design.by_unit else rng.random(len(units))
        submitted = (slots == OPPORTUNITY) & (luck < self.column("submit_probability"))
        won = submitted & (rng.random(len(units)) < self.column("win_probability"))
        rows = _with(self.rows, {"submitted": submitted, "won": won})
        real = values[(slots == outcome.slot) & (times >= 0) & (outcome.is_money | (values >= 0))]
        baseline = (real.sum() if outcome.is_money else len(real)) / max(won.sum(), 1)
        if dose < 0:
            raise InputError(
                "Only a gain can be planted among conversions. Give a positive --lift."
            )
        if dose and len(real):
            causes = rng.choice(np.flatnonzero(won), rng.poisson(dose * len(real)))
            delays = rng.exponential(np.median(design.kernel_hours) * HOUR, len(causes))
            added = {"time_us": times[causes] + delays.astype(np.int64) + 1}
            added |= {"slot": np.full(len(causes), outcome.slot)}
            added |= {"value": rng.choice(real, len(causes))}
            seen = added["time_us"] < design.stop
            order = np.argsort(np.r_[units, units[causes[seen]]], kind="stable")
            rows = pa.concat_tables([rows, _with(rows.take(causes), added).filter(seen)]).take(
                order
            )
        model, looks = Model(design, summarise(design, rows), 0), Looks(1 - spec.confidence)
        like = like_row(self.study, outcome.metric)
        found = list(methods.rows(model.solution, 0, like, looks, model.products.clusters - 1))
        sound = any(row.published and row.method == model.method for row in found)
        daily = Looks.continual(looks.alpha, 1, {1: 1})
        row = headline(spec, found, list(model.checks(Tests(daily, True))) if sound else [], EFFECT)
        numbers = replace(row.numbers, baseline=float(baseline))
        return replace(row, numbers=numbers), float(dose * baseline)


def _with(rows: pa.Table, columns: dict[str, Any]) -> pa.Table:
    own = {name: rows[name] for name in rows.column_names}
    cast = {n: pa.array(c).cast(own[n].type) if n in own else c for n, c in columns.items()}
    return pa.table(own | cast)


def calibrate(bench: Bench) -> Iterator[Rehearsal]:
    return _Log.of(bench, bench.study()).rehearsals()


def forecast(bench: Bench) -> Tables:
    """From the campaign's latest days, whether or not they had a holdout."""
    spec = bench.settings(Spec)
    days = bench.request.days_for(spec.start, spec.end)
    end = bench.as_of - timedelta(spec.window_days)
    end = min(end, spec.end) if spec.end and spec.start <= end else end
    past = replace(spec, start=end - timedelta(days - 1), end=end)
    log = _Log.of(bench, bench.build(past, bench.config.sources), new_holdout=True)
    is_bid = log.column("slot") == OPPORTUNITY
    seen = int(np.ptp(log.column("time_us")[is_bid]) // (24 * HOUR)) + 1
    found = []
    for rehearsal in log.rehearsals():
        typical = rehearsal.typical(rehearsal.run(_DEALS, 0, log.study.seed), 1 - spec.confidence)
        found += [
            Precision(
                rehearsal.metric,
                each,
                round(is_bid.sum() / log.share * each / seen),
                typical.baseline or 0,
                (typical.std_error or 0) * sqrt(log.share * seen / each),
                1 - spec.confidence,
                is_measured=each == seen,
                is_planned=each == days,
            )
            for each in range(1, max(MOST_DAYS, days) + 1)
        ]
    return outlook(found, bench.request)
