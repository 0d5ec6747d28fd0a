"""How often a damaged feed becomes a number, and how often a healthy one is withheld.

python benchmarks/calibration_feeds.py damaged|healthy [STUDIES [FIRST_SEED [WORLD...]]]

Every result is from the pipeline's own steps. The checks were tuned on seeds under 2,000.
"""

import json
import os
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from damaged.worlds import DAY, WORLDS

from measurement.checks.suites import load_suite
from measurement.config.loading import load_project
from measurement.pipeline.build import build
from measurement.pipeline.check import examine
from measurement.pipeline.estimate import estimate
from measurement.pipeline.runner import new_batch
from measurement.warehouse import open_warehouse

FAULTS_OF_A_STUDY, STUDIES_OF_A_PROJECT = 12, 45
CHECKS = """no_outage no_collapse last_day_complete loaded_once same_unit values_present
no_absurd_value wins_logged arms_logged rows_kept fresh covers_period""".split()
TOPICS = {"events": "event", "assignments": "experiment_id", "bids": "campaign_id"}


class Lab:
    """A project to which each study brings sources of its own."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.settings = {"report": None, "sources": {}, "metrics": {}, "studies": {}}

    def add(self, name, case, logs, *, unguarded=False):
        study = json.dumps(case.study, default=str).replace("NAME", name)
        self.settings["studies"][name] = json.loads(study)
        self.settings["metrics"][name] = {"event": name, "aggregate": "sum"}
        for role, rows in logs.items():
            if role == "series":
                rows = rows.assign(series=f"{name} " + rows.series)
            rows.to_parquet(self.folder / (file := f"{name}_{role}.parquet"))
            source = {"role": role, "file": file}
            if role in TOPICS:
                source["constants"] = {TOPICS[role]: name}
            waived = [check for check in CHECKS if unguarded and check in load_suite(role)]
            source["waivers"] = [
                {"check": c, "reason": "To see", "until": "2100-01-01"} for c in waived
            ]
            self.settings["sources"][f"{name} {role}"] = source

    def run(self, day, names):
        """Traffic and series name no study, so a run has only its own studies' sources."""
        own = {key: {n: self.settings[key][n] for n in names} for key in ("metrics", "studies")}
        own["sources"] = {
            n: s for n, s in self.settings["sources"].items() if n.split()[0] in names
        }
        (self.folder / "measurement.yml").write_text(yaml.safe_dump(self.settings | own))
        project = load_project(self.folder)
        batch = new_batch(project, day.date())
        with open_warehouse(project) as warehouse:
            checked = examine(warehouse, batch, build(warehouse, batch))
        return {each.study: (each, partial(estimate, project, batch.as_of)) for each in checked}

    def run_all(self, day, names):
        roles = {each["role"] for each in self.settings["sources"].values()}
        groups = [[name] for name in names] if "traffic" in roles else [names]
        return {name: each for own in groups for name, each in self.run(day, own).items()}


def headline(outcome, case, method=None):
    own = (
        row for row in outcome.estimates if row.estimand == case.estimand and row.segment == "all"
    )
    row = next((r for r in own if (r.method == method if method else r.is_headline)), None)
    return row if row and row.published else None


def failures(outcome):
    return sorted({each.diagnostic.check for each in outcome.verdicts if not each.passed})


def damaged(world, seed):
    rng = np.random.default_rng([seed, len(world)])
    case = WORLDS[world](rng)
    kinds = rng.choice(case.kinds, FAULTS_OF_A_STUDY)
    faults = [case.damage(kind, np.random.default_rng([seed, n])) for n, kind in enumerate(kinds)]
    with tempfile.TemporaryDirectory() as folder:
        (lab := Lab(folder)).add("clean", case, case.logs)
        for n, fault in enumerate(faults):
            lab.add(f"guarded{n}", case, case.logs | dict([fault]))
            if kinds[n] == "last day":
                lab.add(f"unguarded{n}", case, case.logs | dict([fault]), unguarded=True)
        checked = lab.run_all(case.last, list(lab.settings["studies"]))

    def outcome(name, ignored=()):
        own, finish = checked[name]
        kept = [each for each in own.verdicts if each.diagnostic.check not in ignored]
        return finish(replace(own, verdicts=kept))

    if not (clean := headline(outcome("clean"), case)) or not clean.numbers.std_error:
        return []

    def move(row):
        return row and abs(row.numbers.estimate - clean.numbers.estimate) / clean.numbers.std_error

    rows = []
    for n, kind in enumerate(kinds):
        guarded = outcome(f"guarded{n}")
        unguarded = outcome(f"unguarded{n}" if kind == "last day" else f"guarded{n}", CHECKS)
        # A study that stops at the day before, and says so, has not read the damaged day.
        is_spared = kind == "last day" and guarded.read_until
        bare = move(headline(unguarded, case, clean.method) or headline(unguarded, case))
        rows.append(
            {
                "world": world,
                "seed": seed,
                "fault": n,
                "kind": kind,
                # Where another check withholds it even so, the move is not known.
                "matters": (bare or 0) > 1,
                "move": bare,
                "silent": (move(headline(guarded, case)) or 0) > 1 and not is_spared,
                "noticed": bool(set(failures(guarded)) & set(CHECKS)),
                "error": guarded.status in ("error", "failed", "refused"),
                "failed": " ".join(failures(guarded)),
            }
        )
    return rows


def healthy(world, seeds):
    """Each study is read on every day of its life."""
    cases = {f"s{seed}": WORLDS[world](np.random.default_rng([seed, len(world)])) for seed in seeds}
    seen = defaultdict(set)
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(folder)
        for name, case in cases.items():
            lab.add(name, case, case.logs)
        lives = {
            name: pd.date_range(case.first, case.last, freq=DAY) for name, case in cases.items()
        }
        for day in sorted(set().union(*lives.values())):
            for name, (outcome, _) in lab.run_all(
                day, [n for n in lives if day in lives[n]]
            ).items():
                assert outcome.status == "checked", outcome.reason
                seen[name].update(failures(outcome))
    return [
        {
            "world": world,
            "seed": name,
            "withheld": bool(own & set(CHECKS) - {"last_day_complete"}),
            "day held back": "last_day_complete" in own,
            "other checks": bool(own - set(CHECKS)),
            "failed": " ".join(sorted(own)),
        }
        for name, own in seen.items()
    ]


def _batches(world, seeds):
    """Studies that run at the same time share their runs."""
    firsts = {s: WORLDS[world](np.random.default_rng([s, len(world)])).first for s in seeds}
    ordered = sorted(seeds, key=firsts.get)
    return [list(own) for own in np.array_split(ordered, -(-len(seeds) // STUDIES_OF_A_PROJECT))]


def main(mode, count="30", first="2000", *worlds):
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    seeds, worlds = range(int(first), int(first) + int(count)), worlds or WORLDS
    if mode == "damaged":
        work, jobs = damaged, [(world, seed) for world in worlds for seed in seeds]
    else:
        work, jobs = healthy, [(world, own) for world in worlds for own in _batches(world, seeds)]
    with get_context("spawn").Pool() as pool:
        rows = pd.DataFrame(row for own in pool.starmap(work, jobs, chunksize=1) for row in own)
    flags = list(rows.select_dtypes(bool))
    wrong = (
        rows[rows.silent | rows.error] if mode == "damaged" else rows[rows[flags[:2]].any(axis=1)]
    )
    print(wrong.to_string(index=False), file=sys.stderr)
    for key in ("world", "kind") if mode == "damaged" else ("world",):
        table = rows.groupby(key, sort=False)[flags].sum().assign(runs=rows[key].value_counts())
        table.loc["all"] = table.sum()
        print(table.to_string(), end="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
