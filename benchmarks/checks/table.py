"""Runs a kind's worlds, and prints how its checks fared."""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

from replication import replicate

from measurement.checks.gate import gate
from measurement.checks.suites import judge_directly, share_budget
from measurement.results.notebook import Result

COLUMNS = ["Check", "False alarms", "Fault", "Check fails", "Withheld", "Coverage", "Bias"]


class Fault(NamedTuple):
    check: str
    words: str
    world: Callable


def judged(kind, diagnostics):
    return judge_directly(share_budget(kind, list(diagnostics)))


def gated(kind, estimates, diagnostics):
    verdicts = judged(kind, diagnostics)
    return Result.of(kind, "", gate(estimates, verdicts), verdicts)


def outcome(result, truth=None, **keys):
    """The checks that ran and that failed, and the fate of the headline that has these keys."""
    checks, rows = result.checks, result.estimates
    keys = {"is_headline": True, "segment": "all"} | keys
    (row,) = rows[(rows[list(keys)] == list(keys.values())).all(axis=1)].itertuples()
    found = {
        "ran": set(checks.check_name),
        "failed": set(checks.check_name[checks.status == "failed"]),
        "withheld": row.status not in ("ok", "warning"),
    }
    if found["withheld"] or truth is None:
        return found
    covered = float(row.ci_lower <= truth <= row.ci_upper)
    return found | {"covered": covered, "error": row.estimate - truth, "truth": truth}


def _run(world, seed):
    return [world(seed)]


def _fate(rows):
    through = rows.dropna(subset="covered") if "covered" in rows else rows[:0]
    cells = [f"{rows.withheld.mean():.0%}", "", ""]
    if len(through):
        cells[1] = f"{through.covered.mean():.0%} of {len(through)}"
        cells[2] = f"{through.error.mean() / abs(through.truth.mean()):+.0%}"
    return cells


def _alarms(rows, check=None):
    """Among the runs in which the check was made."""
    own = [failed for ran, failed in zip(rows.ran, rows.failed, strict=True) if check in ran]
    alarms = [check in failed for failed in own] if check else list(map(bool, rows.failed))
    return f"{sum(alarms)} of {len(alarms)}"


def report(kind, module, runs):
    runs, faults = ceil(runs * module.SHARE), module.FAULTS
    healthy = replicate(_run, module.HEALTHY, 3 * runs)
    broken = replicate(_run, {n: fault.world for n, fault in enumerate(faults)}, runs, 20_000)
    lines = [COLUMNS, ["---"] * len(COLUMNS)]
    for name, rows in healthy.groupby("setting", sort=False):
        lines.append(["Any", _alarms(rows), name, "", *_fate(rows)])
    for number, rows in broken.groupby("setting"):
        check, words, _ = faults[number]
        fails = sum(check in failed for failed in rows.failed) / runs
        lines.append([f"`{check}`", _alarms(healthy, check), words, f"{fails:.0%}", *_fate(rows)])
    print(f"### {kind}\n\n{module.__doc__.strip()}\n\nEach fault has {runs} runs.\n")
    print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)
