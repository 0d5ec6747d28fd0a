"""A quantile's readout against tea-tasting's bootstrap; then whether the two agree on the rest.

python benchmarks/quantiles.py [UNITS]
"""

import sys

import numpy as np
import pandas as pd
from peers import report, side_by_side
from readout import PEER


def units(count):
    rng = np.random.default_rng(0)
    arm, habit = rng.integers(0, 2, count), rng.normal(size=count)
    before, after = (np.exp(habit + rng.normal(size=count)) for _ in range(2))
    frame = pd.DataFrame({"arm": arm, "before": before, "y": after * (1 + 0.02 * arm)})
    return frame.assign(**{f"m{n}": rng.normal(0.004 * n * arm) for n in range(4)})


def ours(frame):
    from measurement import readout

    def read(**options):
        return readout(frame, arm="arm", control=0, **options).estimates

    quantile = {"y": {"column": "y", "quantile": 0.9}}
    report("readout", lambda: read(metrics=quantile).estimate[0])
    report("readout, with CUPED", lambda: read(metrics=quantile, covariates="before").estimate[0])
    print("interval", read(metrics=quantile)[["ci_lower", "ci_upper"]].to_numpy()[0])
    for correction in ("holm", "benjamini_hochberg"):
        rows = read(metrics=[f"m{n}" for n in range(4)], correction=correction)
        print(correction, rows.adjusted_p_value.to_numpy())


def theirs(frame):
    import polars
    import tea_tasting

    data, found = polars.from_pandas(frame), []
    quantile = tea_tasting.Experiment(
        {"y": tea_tasting.Quantile("y", 0.9, n_resamples=1000)}, "arm"
    )

    def analyse():
        found.append(quantile.analyze(data)["y"])
        return found[-1].effect_size

    report("tea-tasting, 1,000 resamples", analyse, repeats=1)
    print("interval", [found[-1].effect_size_ci_lower, found[-1].effect_size_ci_upper])
    means = tea_tasting.Experiment({f"m{n}": tea_tasting.Mean(f"m{n}") for n in range(4)}, "arm")
    result = means.analyze(data)
    holm = tea_tasting.adjust_fwer(result, arbitrary_dependence=True, method="bonferroni")
    fdr = tea_tasting.adjust_fdr(result, arbitrary_dependence=False)
    for name, own in (("holm", holm), ("benjamini_hochberg", fdr)):
        print(name, [row["pvalue_adj"] for row in own.to_dicts()])


def main(count="1000000", side=None):
    if side:
        {"ours": ours, "theirs": theirs}[side](units(int(count)))
    else:
        side_by_side(__file__, [count], PEER)


if __name__ == "__main__":
    main(*sys.argv[1:])
