"""Coverage and false alarms of the experiment readout, on simulated truth.

python benchmarks/calibration.py [RUNS [daily]]    # `daily` runs only the A/A tests
"""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from measurement.checks.gate import gate
from measurement.checks.suites import judge_directly, share_budget
from measurement.stats.moments import grouped_moments
from measurement.studies.experiment import diagnostics, methods
from measurement.studies.experiment.comparison import Arm, Summary
from measurement.studies.experiment.design import Level, Part, Split, design_metric
from measurement.studies.experiment.features import column
from measurement.studies.experiment.inputs import Inputs
from measurement.studies.experiment.simulator import World, draw
from measurement.studies.experiment.spec import PLANNED_UNITS

USERS, DAYS = 20_000, 28
# Tuned to the shares of users and of sessions that trigger in Deng and Hu's three experiments.
WORLDS = {
    "5% of users, 1% of sessions": World(0.253, (1.506, 28.49), effect=3),
    "33% of users, 21% of sessions": World(0.458, (0.910, 1.090)),
    "65% of users, 60% of sessions": World(0.681, (1.773, 0.227)),
}
MIDDLE = WORLDS["33% of users, 21% of sessions"]


def unit_columns(drawn, scope):
    sessions, total = drawn.sessions, drawn.total
    during = ~sessions["before"]
    triggered = total(during & sessions["triggered"]) > 0
    inside = sessions["triggered"] if scope == "session" else triggered[sessions["user"]]
    columns = {"triggered": triggered * 1.0, "tenure": drawn.users["tenure"]}
    for name, values in {
        "revenue": sessions["success"] * sessions["basket"],
        "successes": sessions["success"],
        "sessions": np.ones(len(during)),
    }.items():
        columns[f"pre_{name}"] = total(values * ~during)
        columns[f"in_{name}"] = total(values * (during & inside))
        columns[f"out_{name}"] = total(values * (during & ~inside))
    return columns


def part(name):
    inside, outside = column(f"in_{name}"), column(f"out_{name}")
    split = Split(inside, outside, inside)
    return Part(name, inside + outside, before=column(f"pre_{name}"), split=split)


design = partial(
    design_metric,
    attributes={"tenure": Level(column("tenure"))},
    triggered=column("triggered"),
    arm_sizes=(9, 1),
)
DESIGNS = [
    design("revenue", [part("revenue")]),
    design("success_rate", [part("successes"), part("sessions")], per_unit=True),
    design("session_success", [part("successes"), part("sessions")]),
]
FEATURES = list(dict.fromkeys(feature for each in DESIGNS for feature in each.features))


def looks(world, seed, scope="session", days=1):
    """The moments by (arm, triggered) that each day would show, as users arrive evenly."""
    drawn = draw(world, USERS, np.random.default_rng(seed))
    columns = unit_columns(drawn, scope)
    group = np.arange(USERS) * days // USERS * 4 + drawn.users["treated"] * 2 + columns["triggered"]
    moments = grouped_moments(
        lambda rows: [feature.values(columns, rows) for feature in FEATURES],
        len(FEATURES),
        group.astype(np.uint8),
        4 * days,
    )
    so_far = moments[:4]
    yield so_far
    for day in range(1, days):
        so_far = [a + b for a, b in zip(so_far, moments[4 * day : 4 * day + 4], strict=True)]
        yield so_far


def inputs_of(moments, designs=DESIGNS, *, running=False):
    def sides(design, rest, inside):
        own = [FEATURES.index(feature) for feature in design.features]
        return tuple(Arm(each.select(own), each.n) for each in (rest + inside, inside))

    summaries = [
        Summary(each, {"all": {"old": sides(each, *moments[:2]), "new": sides(each, *moments[2:])}})
        for each in designs
    ]
    return Inputs(summaries, "old", ["new"], 0.05, running, PLANNED_UNITS, control_theta=False)


def verdicts_of(moments, world, *, running=False):
    units = {"old": moments[0].n + moments[1].n, "new": moments[2].n + moments[3].n}
    planned = {"old": 1 - world.treated_share, "new": world.treated_share}
    tests = diagnostics.moved_covariates(inputs_of(moments, running=running))
    tests.append(diagnostics.sample_ratio({"": (units, planned)}, is_final=not running))
    return judge_directly(share_budget("experiment", tests))


def one_readout(world, scope, seed):
    (moments,) = looks(world, seed, scope)
    return [
        {"run": seed, "metric": row.metric, "estimand": row.estimand, "method": row.method}
        | vars(row.numbers)
        for row in methods.estimate(inputs_of(moments))
    ]


def true_effects(world, count=10):
    draws = [draw(world, 400_000, np.random.default_rng([1, k])).truth() for k in range(count)]
    return pd.DataFrame(draws).mean()


def coverage(pool, runs):
    cells, reductions, worse, worst = {}, {}, Counter(), Counter()
    for number, (name, base) in enumerate(WORLDS.items()):
        truth = true_effects(base)
        for scope, share in (("session", 0.5), ("session", 0.1), ("unit", 0.5)):
            world = replace(base, treated_share=share)
            seeds = range(number * runs, (number + 1) * runs)
            found = pool.map(partial(one_readout, world, scope), seeds, chunksize=25)
            rows = pd.DataFrame([row for run in found for row in run])
            if scope == "unit":
                # The simulator's truth for the triggered is that of their triggered sessions.
                rows = rows[rows.estimand == "overall"]
            true = truth[list(zip(rows.metric, rows.estimand, strict=True))].to_numpy()
            rows["covers"] = (rows.ci_lower <= true) & (true <= rows.ci_upper)
            keys = ["estimand", "method", "metric"]
            cells[name[:3].strip(), scope, f"{share:.0%}"] = rows.groupby(keys).covers.mean() * 100
            overall = rows[rows.estimand == "overall"]
            errors = overall.pivot(index=["run", "metric"], columns="method", values="std_error")
            for other in ("unadjusted", "dilution"):
                ratio = errors.diluted_vr / errors[other]
                worse[name[:3].strip(), other] += int((ratio > 1).sum())
                spread = overall.groupby(["method", "metric"]).estimate.var()
                worst[other] = max(worst[other], (spread["diluted_vr"] / spread[other]).max())
            if share == 0.5:
                spread = overall[overall.metric == "success_rate"].groupby("method").estimate.var()
                reductions[name, scope] = 100 * (1 - spread / spread["unadjusted"])
    table = pd.DataFrame(cells)
    print(f"Coverage, %, by users triggered, scope and treated share\n{table.round(1)}")
    values = table.stack([0, 1, 2]).dropna()
    inside = values.between(93.5, 96.5).sum()
    print(
        f"{inside} of {len(values)} in 93.5 to 96.5; from {values.min():.1f} to {values.max():.1f}"
    )
    print(
        f"\nVariance of success_rate removed across runs, %\n{pd.DataFrame(reductions).T.round(1)}"
    )
    print(
        f"\nReadouts, of {9 * runs} each, where diluted_vr's error exceeds another's\n{dict(worse)}"
    )
    print(f"Largest ratio of its variance across runs to another's\n{dict(worst)}")


def one_life(world, seed):
    """What ever happens to an A/A test that is read every day."""
    seen = set()
    for day, moments in enumerate(looks(world, seed, days=DAYS), 1):
        verdicts = verdicts_of(moments, world, running=day < DAYS)
        failed = {each.diagnostic.assumption for each in verdicts if not each.passed}
        seen |= {"any check fails"} if failed else set()
        seen |= {"blocked"} if "design" in failed else set()
        rows = gate(methods.estimate(inputs_of(moments, DESIGNS[:1], running=True)), verdicts)
        seen |= {"significant while running"} if is_significant(rows) else set()
    final = gate(methods.estimate(inputs_of(moments, DESIGNS[:1])), verdicts)
    seen |= {"significant at the fixed final look"} if is_significant(final) else set()
    return seen | ({"significant at any look"} if any("significant" in s for s in seen) else set())


def is_significant(rows):
    headline = next(row for row in rows if row.is_headline and row.estimand == "overall")
    return headline.numbers.p_value is not None and headline.numbers.p_value < 0.05


def main(runs, part=None):
    pd.set_option("display.width", 200, "display.max_columns", 20)
    with ProcessPoolExecutor() as pool:
        if part != "daily":
            coverage(pool, runs)
        for share in (0.5, 0.1):
            world = replace(MIDDLE, effect=0, treated_share=share)
            lives = pool.map(partial(one_life, world), range(runs), chunksize=25)
            counts = Counter(event for life in lives for event in life)
            rates = {event: f"{count / runs:.2%}" for event, count in sorted(counts.items())}
            print(f"\nA/A read daily for {DAYS} days, {share:.0%} treated\n{rates}")


if __name__ == "__main__":
    main(int(*sys.argv[1:2] or [2000]), *sys.argv[2:])
