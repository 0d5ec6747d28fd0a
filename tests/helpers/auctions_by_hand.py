"""Runs a tuning study on a DataFrame, with no warehouse."""

from dataclasses import dataclass
from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from measurement.checks.suites import judge_directly, share_budget
from measurement.results.notebook import Result
from measurement.studies.auction_tuning import kind, simulator
from measurement.studies.auction_tuning.spec import METRICS, Spec
from measurement.studies.common.auction_log import Log, page_of

START = date(2026, 3, 1)


@dataclass
class InMemory:
    rows: pa.Table

    def map_units(self, _, summarise):
        return summarise(self.rows)


def candidates(log):
    """As the mart has them, in one block."""
    times = log.occurred_at.astype("datetime64[us]").astype("int64")
    rows = log.drop(columns="occurred_at").astype(float).fillna(0)
    rows = rows.assign(auction_id=log.auction_id, ad_id=log.advertiser_id, occurred_at_us=times)
    return pa.Table.from_pandas(rows.assign(unit_id=0, source_key=0), preserve_index=False)


def tune(log, **settings):
    spec = Spec.model_validate(simulator.study(START) | settings)
    own = Log(InMemory(candidates(log)), "", page_of(spec), len(log), simulator.DAYS)
    findings, checks = kind.analyse(spec, own, own.shown())
    verdicts = judge_directly(share_budget(spec.kind, checks))
    findings = kind.estimate(findings, verdicts)
    details = {each.table: each.rows.to_pandas() for each in findings.details}
    return Result.of(spec.kind, "observational", findings.estimates, verdicts, details)


@cache
def truth(auctions=400_000):
    """By the name of each setting in the simulator's grid, and of the logged mix."""
    rng = np.random.default_rng(1)
    ads, grid = simulator.Candidates.draw(auctions, 6, rng), Spec(**simulator.study(START)).grid
    lambdas = {f"user={a:g}, advertiser={b:g}": np.array([a, b]) for a, b in grid}
    lambdas["logged"] = simulator.random_lambdas(auctions, rng)[0]
    return pd.DataFrame({name: ads.expected(own) for name, own in lambdas.items()}, METRICS).T
