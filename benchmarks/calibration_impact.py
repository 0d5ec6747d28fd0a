"""False alarms and power of the impact methods, on simulated series and on real page views.

python benchmarks/calibration_impact.py [RUNS [PAGE_VIEWS_CSV]]

The page views have a date and then a column for each page. They are left out if there is no file.
"""

import sys
from pathlib import Path

import pandas as pd
from replication import replicate, summarise

# isort: split
from helpers import scenarios
from measurement import causal_impact, synthetic_control

PAGE_VIEWS = Path(__file__).parents[2] / "shared/reference/wikipedia_views.csv"
SETTINGS = {
    f"{name}, {before} days": (*scenario, before)
    for before in (365, 112)
    for name, scenario in scenarios.SCENARIOS.items()
} | {"shared trend, 365 days": None}


def trial(method, frame, target, start, planted):
    """`planted` gives the target's values with an effect."""
    treated = frame[target].where(frame.index < start, planted(frame[target]))
    null, effect = (
        method(each, target=target, start=start).summary().iloc[0]
        for each in (frame, frame.assign(**{target: treated}))
    )
    if pd.isna(null.estimate):
        return {"method": null.method, "withheld": 1}
    found = {"false_alarms": float(null.p_value < 0.05), "power": float(effect.ci_lower > 0)}
    return {"method": null.method, "withheld": 0, "width": null.ci_upper - null.ci_lower} | found


def run(setting, seed):
    frame, start = scenarios.series(seed, *setting) if setting else scenarios.panel(seed)
    methods = [causal_impact] + [synthetic_control] * (len(frame) > 365)
    return [trial(method, frame, "y", start, lambda y: y + 1) for method in methods]


def main(runs="500", path=PAGE_VIEWS):
    summarise(replicate(run, SETTINGS, int(runs)), ["setting", "method"])
    if Path(path).exists():
        views = pd.read_csv(path, index_col=0, parse_dates=True).astype(float)
        rows = [
            {"offset": offset, **trial(method, *window, lambda y: 2 * y)}
            for offset in (0, 9, 19, 28, 37, 47)
            for window in scenarios.page_windows(views, offset)
            for method in (causal_impact, synthetic_control)
        ]
        summarise(pd.DataFrame(rows), ["method", "offset"])
        summarise(pd.DataFrame(rows), ["method"])


if __name__ == "__main__":
    main(*sys.argv[1:])
