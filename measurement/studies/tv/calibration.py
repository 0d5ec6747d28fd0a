"""Pretends that households which saw no spot were exposed."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from measurement.errors import InputError
from measurement.stats.intervals import Looks
from measurement.stats.moments import Floats
from measurement.studies.common.findings import Estimate
from measurement.studies.common.kind import Bench
from measurement.studies.common.trials import Rehearsal, headline
from measurement.studies.tv.campaign import read_campaign
from measurement.studies.tv.comparison import EFFECT, HEADLINE, Columns, Sample, compare
from measurement.studies.tv.households import read_households
from measurement.studies.tv.spec import Spec

_MOST_HOUSEHOLDS, _TRIALS = 100_000, 200
_PLACEBO = "Both groups are drawn from the controls, the exposed by the weights that match them."


def calibrate(bench: Bench) -> Iterator[Rehearsal]:
    spec, study = bench.settings(Spec), bench.study()
    campaign = read_campaign(study, bench.warehouse)
    if not spec.is_over(study.as_of) or min(map(campaign.count, ("exposed", "control"))) < 2:
        raise InputError("A TV study can be calibrated once it is over, and has both groups.")
    sample = replace(read_households(study, bench.warehouse, campaign).sample(), segments={})
    sample = replace(sample, audiences=dict(list(sample.audiences.items())[:1]))
    weights = compare(sample, study.name, Looks()).weights[HEADLINE]
    size = min(len(sample.is_exposed), _MOST_HOUSEHOLDS)
    for metric in spec.metrics:
        trial = partial(_trial, spec, sample, weights / weights.sum(), size, metric)
        yield Rehearsal(metric, _PLACEBO, size, trial, _TRIALS)


def _trial(
    spec: Spec,
    real: Sample,
    weights: Floats,
    size: int,
    metric: str,
    _: int,
    rng: np.random.Generator,
    dose: float,
) -> tuple[Estimate, float]:
    controls, exposed = np.flatnonzero(~real.is_exposed), round(size * real.is_exposed.mean())
    rows = np.r_[rng.choice(controls, exposed, p=weights), rng.choice(controls, size - exposed)]
    is_exposed, outcome = np.arange(size) < exposed, real.outcomes[metric]

    def drawn(columns: Columns) -> Columns:
        return {name: cells[rows] for name, cells in columns.items()}

    sample = Sample(
        is_exposed,
        {metric: outcome[rows] * (1 + dose * is_exposed)},
        drawn(real.covariates),
        real.propensity if real.propensity is None else real.propensity[rows],
        drawn({name: cells for name, cells in real.placebos.items() if name == metric}),
        audiences=drawn(real.audiences),
    )
    found = compare(sample, "placebo", Looks(1 - spec.confidence))
    row = headline(spec, found.estimates, found.diagnostics, EFFECT)
    return row, dose * float(weights @ outcome[controls])
