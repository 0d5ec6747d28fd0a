"""20,000 users arrive over 28 days, and a third trigger. A healthy test is read daily, and an alarm
on any day counts. A broken one is read at its end. The headline is revenue, unless a row says so.
A check counts as failed if it does so for any of the four metrics.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from calibration import DAYS, MIDDLE, USERS, part, unit_columns

from checks.table import Fault, gated, judged, outcome
from measurement.config.metrics import Metric
from measurement.studies.experiment import diagnostics, methods
from measurement.studies.experiment.attributes import Attribute
from measurement.studies.experiment.features import column
from measurement.studies.experiment.frame_units import FrameUnits
from measurement.studies.experiment.inputs import Inputs
from measurement.studies.experiment.recipes import Recipe
from measurement.studies.experiment.segments import segmentation
from measurement.studies.experiment.simulator import METRICS, draw
from measurement.studies.experiment.spec import PLANNED_UNITS
from measurement.studies.experiment.summaries import Layout, summarise
from measurement.studies.experiment.units import ARM

SHARE, ARMS, EVEN = 1, ["old", "new"], {"old": 1, "new": 1}
TENURE, RATING = [Attribute("tenure", "tenure")], Attribute("rating", "rating", has_gaps=True)
PARTS = {"revenue": ["revenue"]} | {n: m["ratio"] for n, m in METRICS.items() if "ratio" in m}
RECIPES = [
    Recipe(name, Metric(**METRICS[name]), list(map(part, own)), TENURE, column("triggered"))
    for name, own in PARTS.items()
] + [Recipe("rating", Metric(column="rating", missing="exclude"), [RATING.part("rating")], TENURE)]


class Trial:
    """A draw with its truth. A fault changes `units`, and `kept` for those that it loses."""

    def __init__(self, seed, **changes):
        self.rng = rng = np.random.default_rng(seed)
        self.drawn = drawn = draw(replace(MIDDLE, **changes), USERS, rng)
        self.treated, self.kept = drawn.users["treated"], np.ones(USERS, bool)
        self.truth = {name: each for (name, of), each in drawn.truth().items() if of == "overall"}
        self.truth["rating"] = 0.1
        # A survey, which a fifth do not answer.
        rating = rng.normal(3 + 0.1 * self.treated)
        self.units = unit_columns(drawn, "session") | {
            ARM: self.treated.astype(np.uint8),
            "day": np.arange(USERS) * DAYS // USERS,
            "regular": 1.0 * (drawn.users["tenure"] > 100),
            "rating": np.where(rng.random(USERS) < 0.2, np.nan, rating),
        }

    def total(self, name):
        return self.units[f"in_{name}"] + self.units[f"out_{name}"]

    def some_treated(self, share, among):
        """That share of all the treated, drawn from those of them that are flagged."""
        count = round(share * self.treated.sum())
        return self.rng.choice(np.flatnonzero(self.treated & among), count, replace=False)

    def look(self, days=DAYS):
        seen = self.kept & (self.units["day"] < days)
        own = {name: cells[seen] for name, cells in self.units.items()}
        counts = np.bincount(own["day"] * 2 + own[ARM], minlength=2 * days).reshape(-1, 2)
        units = FrameUnits(own | {"triggered": own["triggered"].astype(np.uint8)})
        division = segmentation(Attribute("regular", "regular"), 0, units)
        layout = Layout(ARMS, counts.sum(0, keepdims=True, dtype=float), [division])
        found = summarise(RECIPES, units.with_keys({division.key: division.codes}), layout)
        settings = {"control_theta": False, "attributes": layout.attributes}
        inputs = Inputs(found.metrics, "old", ["new"], 0.05, days < DAYS, PLANNED_UNITS, **settings)
        *daily, whole = ((dict(zip(ARMS, n, strict=True)), EVEN) for n in [*counts, counts.sum(0)])
        tests = diagnostics.moved_covariates(inputs)
        tests += diagnostics.moved_segments(inputs, found.segment_shares)
        tests.append(diagnostics.sample_ratio({"": whole}, is_final=days == DAYS))
        if days > 1:
            tests.append(diagnostics.sample_ratio(dict(enumerate(daily)), "daily_sample_ratio"))
        return inputs, tests

    def end(self, metric="revenue", **keys):
        inputs, tests = self.look()
        result = gated("experiment", methods.estimate(inputs), tests)
        return outcome(result, self.truth[metric], metric=metric, estimand="overall", **keys)


def healthy(seed):
    trial = Trial(seed)
    found = trial.end()
    for days in range(1, DAYS):
        verdicts = judged("experiment", trial.look(days)[1])
        found["failed"] |= {each.diagnostic.check for each in verdicts if not each.passed}
    return found


def lost_users(share, seed):
    trial = Trial(seed)
    trial.kept[trial.some_treated(share, trial.total("revenue") == 0)] = False
    return trial.end()


def lost_day(seed):
    trial = Trial(seed)
    trial.kept = ~(trial.treated & (trial.units["day"] == 10) & (trial.rng.random(USERS) < 0.5))
    return trial.end()


def late_segment(seed):
    trial = Trial(seed)
    sessions, regular = trial.drawn.sessions, trial.units["regular"]
    gains = (sessions["chance_treated"] - sessions["chance_control"]) * sessions["basket"]
    trial.truth["revenue"] = trial.drawn.total(gains * ~sessions["before"])[regular > 0].mean()
    regular[trial.some_treated(0.03, (regular == 0) & (trial.total("successes") > 0))] = 1
    return trial.end(segment="regular=1")


def carry_over(seed):
    trial = Trial(seed)
    for name in ("pre_revenue", "in_revenue", "out_revenue"):
        trial.units[name] *= 1 + 0.05 * trial.treated
    return trial.end()


def late_covariate(seed):
    trial = Trial(seed)
    trial.units["tenure"] = trial.units["pre_successes"] + trial.total("successes")
    return trial.end()


def lost_triggers(seed):
    trial = Trial(seed)
    sessions = trial.drawn.sessions
    is_logged = trial.rng.random(len(sessions["user"])) > 0.1
    sessions["triggered"] &= is_logged | trial.treated[sessions["user"]]
    trial.units |= unit_columns(trial.drawn, "session")
    return trial.end()


def leak(size, seed):
    return Trial(seed, leak=size).end()


def idle_sessions(seed):
    trial = Trial(seed)
    for name in ("in_sessions", "out_sessions"):
        trial.units[name] += trial.rng.poisson(0.05 * trial.units[name] * trial.treated)
    sessions = trial.drawn.sessions
    level = sessions["chance_treated"][~sessions["before"]].mean()
    trial.truth["session_success"] -= level * (1 - 1 / 1.05)
    return trial.end("session_success")


def lost_ratings(seed):
    trial = Trial(seed)
    trial.units["rating"][trial.some_treated(0.03, trial.units["rating"] < 3)] = np.nan
    return trial.end("rating")


def lost_visitors(seed):
    trial = Trial(seed)
    gone = trial.some_treated(0.02, (trial.total("successes") == 0) & (trial.total("sessions") > 0))
    for name in ("in_sessions", "out_sessions", "triggered"):
        trial.units[name][gone] = 0
    return trial.end("success_rate")


HEALTHY = {"None": healthy}
FAULTS = [
    Fault("sample_ratio", "5% of the treated are lost, all non-buyers", partial(lost_users, 0.05)),
    Fault("sample_ratio", "2% are", partial(lost_users, 0.02)),
    Fault("daily_sample_ratio", "Half of one day's treated are lost", lost_day),
    Fault("segment_balance", "3% of the treated change segment; that segment", late_segment),
    Fault("pre_period_balance", "An earlier test left the treated spending 5% more", carry_over),
    Fault("covariate_balance", "A covariate counts purchases up to the end", late_covariate),
    Fault("trigger_rate", "Control fails to log 10% of its triggers", lost_triggers),
    Fault("untriggered_complement", "Other sessions gain 1 point of success", partial(leak, 0.05)),
    Fault("untriggered_complement", "They gain 2 points", partial(leak, 0.1)),
    Fault("denominator", "The treated add 5% idle sessions; success per session", idle_sessions),
    Fault("attrition", "3% of the treated, all unhappy, skip a survey; its rating", lost_ratings),
    Fault("ratio_population", "2% of the treated stay away; success per user", lost_visitors),
]
