"""Chooses advertisers, pairs them and draws their arms; and tries a design on its own history."""

import hashlib
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from measurement.config.project import Config
from measurement.errors import InputError
from measurement.stats.moments import Floats
from measurement.stats.pairs import match
from measurement.studies.advertiser_experiment.analysis import blank
from measurement.studies.advertiser_experiment.first_order import first_order
from measurement.studies.advertiser_experiment.marts import Marts
from measurement.studies.advertiser_experiment.paired import paired
from measurement.studies.advertiser_experiment.spec import Spec
from measurement.studies.common.auction_log import Log
from measurement.studies.common.findings import ALL, Estimate
from measurement.studies.common.kind import Bench, Tables
from measurement.studies.common.power import Precision, outlook
from measurement.studies.common.spec import Needs, Period
from measurement.studies.common.trials import Rehearsal

TREATED, _TRIALS, _DEALS, _FEWEST = "treated", 400, 20, 12
_PLACEBO = "The arms are drawn again within each pair."


class _BeforeLaunch(Spec):
    """It reads the auctions, and no pairs. Its own dates are the history that is planned from."""

    def needs(self, name: str, config: Config) -> Needs:
        topics = {
            role: own for role, own in super().needs(name, config).topics.items() if role != "pairs"
        }
        return Needs(topics | ({"auctions": {ALL}} if self.treatment else {}))


def _trial(
    outcomes: Floats, alpha: float, _: int, rng: np.random.Generator, dose: float
) -> tuple[Estimate, float]:
    order = np.arange(len(outcomes)) ^ np.repeat(rng.integers(0, 2, len(outcomes) // 2), 2)
    dealt = outcomes[order]
    dealt[::2, 1] *= 1 + dose
    row = paired(blank("", TREATED), dealt, alpha, int(rng.integers(2**32)))
    return row, dose * float(outcomes[:, 1].mean())


def _rehearsal(spec: Spec, metric: str, outcomes: Floats) -> Rehearsal:
    trial = partial(_trial, outcomes, 1 - spec.confidence)
    return Rehearsal(metric, _PLACEBO, len(outcomes), trial, _TRIALS)


def calibrate(bench: Bench) -> Iterator[Rehearsal]:
    spec, marts = bench.settings(Spec), Marts(bench.study(), bench.warehouse)
    if len(marts.members) < _FEWEST or not spec.is_over(bench.as_of):
        raise InputError("It can be calibrated once it is over. Until then, use `measure plan`.")
    for metric in spec.metrics:
        yield _rehearsal(spec, metric, marts.outcomes(metric, marts.members.index))


def forecast(bench: Bench) -> Tables:
    """History is the `pre_days` up to the as-of date, or up to the start if that has passed."""
    spec = bench.settings(Spec)
    last = min(bench.as_of, spec.start - timedelta(1))
    days = Period(last - timedelta(spec.pre_days - 1), last)
    # The history's second half rehearses the study, and its first half stands for the pre-period.
    later = (spec.pre_days + 1) // 2
    dates = {"start": last - timedelta(later - 1), "end": last, "pre_days": spec.pre_days - later}
    settings: dict[str, Any] = dict(spec) | dates
    study = bench.build(_BeforeLaunch.model_construct(**settings), bench.config.sources)
    marts = Marts(study, bench.warehouse)
    ids = pd.Index(sorted(set(marts.totals["unit_id"])))
    pool = pd.DataFrame({"prior_spend": marts.outcomes(spec.metrics[0], ids).sum(1)}, ids)
    pool = pool[pool["prior_spend"] > 0].assign(daily_loss=np.nan, strength=0.0)
    if spec.treatment:
        log = Log.of(study, bench.warehouse, spec.treatment, days, ", advertiser_id")
        pool.update(first_order(log, spec.treatment, log.days))
        pool = pool[pool["daily_loss"].notna()]
    pool = pool.sort_values(["strength", "prior_spend"], ascending=False, kind="stable")
    pool = pool[: (spec.advertisers or len(pool)) // 2 * 2].sort_index()
    if len(pool) < _FEWEST:
        raise InputError(
            f"Only {len(pool)} advertisers spent from {days.first} to {last}"
            f"{' and are in the auctions' * bool(spec.treatment)}. Check --as-of, and their ids."
        )
    features = marts.features(pool.index)
    return {
        "assignments": list(_assignments(bench, pool, features)),
        **outlook(_precisions(spec, marts, pool.index, features, later), bench.request),
    }


def _assignments(bench: Bench, pool: pd.DataFrame, features: Floats) -> Iterator[dict[str, object]]:
    spec = bench.settings(Spec)
    name = spec.experiment_id or bench.name
    rows = pool.astype(object).where(pool.notna(), None).to_dict("records")
    for number, pair in enumerate(match(pool["prior_spend"].to_numpy(), features), 1):
        first, second = sorted(pair)
        # The coin depends only on the names, so nobody can draw again until they like it.
        coin = hashlib.sha256(
            repr((name, pool.index[first], pool.index[second])).encode()
        ).digest()[0]
        for place, arm in zip(
            (first, second)[:: 1 if coin % 2 else -1], (TREATED, spec.control), strict=True
        ):
            keys = {
                "experiment_id": name,
                "pair_id": number,
                "unit_id": pool.index[place],
                "arm": arm,
            }
            yield keys | {str(column): cell for column, cell in rows[place].items()}


def _precisions(
    spec: Spec, marts: Marts, ids: pd.Index[str], features: Floats, days: int
) -> Iterator[Precision]:
    """The pairs are made again from the first half alone, or they would foresee the second."""
    earlier = marts.outcomes(spec.metrics[0], ids)[:, 0]
    order = match(earlier.clip(min(earlier[earlier > 0], default=1) / 2), features).ravel()
    for metric in spec.metrics:
        rehearsal = _rehearsal(spec, metric, marts.outcomes(metric, ids)[order])
        typical = rehearsal.typical(rehearsal.run(_DEALS, 0, marts.study.seed), 1 - spec.confidence)
        numbers = typical.baseline or 0, typical.std_error or 0
        yield Precision(metric, days, len(ids), *numbers, 1 - spec.confidence)
