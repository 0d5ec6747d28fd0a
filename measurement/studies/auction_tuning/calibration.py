"""Values one setting on two random halves of the auctions, which can differ only by noise."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from measurement.errors import InputError
from measurement.stats.intervals import Looks
from measurement.studies.auction_tuning.analysis import GAIN, blank
from measurement.studies.auction_tuning.spec import METRICS, Spec
from measurement.studies.auction_tuning.values import CHOOSING, REPLAY, VALUING, Replayer, Values
from measurement.studies.common.auction_log import Impressions, Log, Shown
from measurement.studies.common.auctions import CLUSTERS, Auctions
from measurement.studies.common.findings import Estimate
from measurement.studies.common.kind import Bench
from measurement.studies.common.numbers import with_interval
from measurement.studies.common.trials import Rehearsal, sample_rows

_MOST_ROWS, _TRIALS = 300_000, 100
_PLACEBO = "Two random halves of the auctions are replayed at the middle setting, and compared."


def calibrate(bench: Bench) -> Iterator[Rehearsal]:
    spec, study = bench.settings(Spec), bench.study()
    log = Log.of(study, bench.warehouse, spec, spec.period("auctions", study.as_of))
    select = log.select.replace("as unit_id", "as block, auction_id as unit_id")
    rows = sample_rows(bench.warehouse, select, _MOST_ROWS)[0]
    rows = rows.drop_columns("unit_id").append_column("unit_id", [np.zeros(len(rows), np.int64)])
    auctions, (shown,) = Auctions(rows, log.page), Shown.of(log.page, 1, rows).samples
    if Impressions(shown).clicked.sum() < 200:
        raise InputError("There are too few clicks to try. Check the study's dates, and --as-of.")
    middle = np.array([[np.median(each) for each in (spec.lambda_user, spec.lambda_advertiser)]])
    count = len(auctions.counts)

    def trial(_: int, rng: np.random.Generator, dose: float) -> tuple[Estimate, float]:
        clusters = rng.integers(0, CLUSTERS, count)
        halves = clusters[shown[:, 0].astype(int)] % 2
        models = [Impressions(shown[halves == half]).model() for half in range(2)]
        replayer = Replayer(log.page, middle, models, spec.max_weight, len(rows))
        found = replayer.replay(
            auctions, clusters, np.zeros((count, 2), np.int64), np.zeros((0, 2))
        )
        values = Values.of(found, models, shown[:, 3:5])
        first, second = (values.replayed(0, 0, half) for half in (CHOOSING, VALUING))
        gap = second * (1 + dose) + first * -1
        numbers = with_interval(
            gap.estimate, gap.error**2, Looks(1 - spec.confidence), values.freedom
        )
        row = blank(METRICS[0], "placebo", REPLAY, estimand=GAIN)
        numbers = replace(numbers, baseline=first.estimate)
        return replace(row, numbers=numbers), dose * values.replayed(0, 0).estimate

    yield Rehearsal(METRICS[0], _PLACEBO, count, trial, _TRIALS)
