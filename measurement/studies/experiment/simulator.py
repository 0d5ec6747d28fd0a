"""Simulates a search product's sessions, with both potential outcomes and so a known truth.

Users differ widely in activity, skill and spending, and those who trigger most gain most. Nothing
here is linear or normal, as the estimators might wish.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from measurement.studies.common.simulation import Simulation, save_logs

WINDOW_DAYS, ENROLMENT_DAYS = 7, 14
_BEFORE_PER_WINDOW = 2


@dataclass(frozen=True)
class World:
    # The share of users who may ever trigger, and the Beta law of their sessions' trigger rate.
    reach: float = 0.4
    appetite: tuple[float, float] = (1.2, 0.9)
    # In log odds of a session's success: in triggered sessions, and wrongly in the others.
    effect: float = 0.5
    leak: float = 0.0
    treated_share: float = 0.5


@dataclass(frozen=True)
class Sessions:
    """One row for each user in `users`, and for each session in `sessions`."""

    users: dict[str, NDArray[Any]]
    sessions: dict[str, NDArray[Any]]

    def total(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(self.sessions["user"], values, len(self.users["treated"]))

    def truth(self) -> dict[tuple[str, str], float]:
        """The expected effects on these users, by metric and estimand."""
        sessions = self.sessions
        during = ~sessions["before"]
        gain = (sessions["chance_treated"] - sessions["chance_control"]) * during
        count, inside = self.total(during), self.total(during & sessions["triggered"])
        revenue, reached = self.total(gain * sessions["basket"]), inside > 0
        gain_inside = self.total(gain * sessions["triggered"])
        revenue_inside = self.total(gain * sessions["basket"] * sessions["triggered"])
        return {
            ("revenue", "overall"): revenue.mean(),
            ("revenue", "triggered"): revenue_inside[reached].mean(),
            ("success_rate", "overall"): (self.total(gain)[count > 0] / count[count > 0]).mean(),
            ("success_rate", "triggered"): (gain_inside[reached] / inside[reached]).mean(),
            ("session_success", "overall"): gain.sum() / count.sum(),
            ("session_success", "triggered"): gain_inside.sum() / inside.sum(),
        }


def draw(world: World, users: int, rng: np.random.Generator) -> Sessions:
    activity = rng.gamma(1.5, 3.0, users)
    skill = rng.normal(0.3, 0.9, users) + 0.15 * np.log(activity)
    appetite = rng.beta(*world.appetite, users) * (rng.random(users) < world.reach)
    spending = rng.lognormal(2.5, 0.4, users)
    treated = rng.random(users) < world.treated_share
    # A fifth are new, and have no history.
    earlier = rng.poisson(activity * _BEFORE_PER_WINDOW) * (rng.random(users) > 0.2)
    later = rng.poisson(activity) + (rng.random(users) < 0.9)

    user = np.repeat(np.tile(np.arange(users), 2), np.concatenate([earlier, later]))
    before = np.arange(len(user)) < earlier.sum()
    triggered = rng.random(len(user)) < appetite[user]
    odds = skill[user] + 0.4 * triggered
    lift = np.where(triggered, world.effect * 2 * appetite[user], world.leak)
    control, treatment = expit(odds), expit(odds + lift)
    success = rng.random(len(user)) < np.where(treated[user] & ~before, treatment, control)
    return Sessions(
        {"treated": treated, "tenure": np.round(activity * rng.lognormal(3, 0.8, users))},
        {
            "user": user,
            "before": before,
            "triggered": triggered,
            "success": success,
            "basket": np.round(spending[user] * rng.lognormal(0, 0.4, len(user)), 2),
            "chance_control": control,
            "chance_treated": treatment,
        },
    )


def logs(drawn: Sessions, start: date, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Raw logs with life's faults: repeated assignments, and events that were sent twice."""
    users, sessions = drawn.users, drawn.sessions
    ids = np.char.add("u", np.arange(len(users["treated"])).astype(str))
    day = 86_400
    assigned = np.datetime64(start, "s") + rng.integers(0, ENROLMENT_DAYS * day, len(ids))
    assignments = pd.DataFrame(
        {"unit_id": ids, "arm": np.where(users["treated"], "new", "old"), "assigned_at": assigned}
    )
    # A session's events follow within two minutes, and must stay on its side of the assignment.
    span = np.where(sessions["before"], -_BEFORE_PER_WINDOW, 1) * WINDOW_DAYS * day
    offset = rng.uniform(0.001, 0.999, len(span)) * span
    begins = pd.DataFrame(
        {
            "unit_id": ids[sessions["user"]],
            "session_id": np.arange(len(span)),
            "occurred_at": assigned[sessions["user"]] + offset.astype(int),
        }
    )

    def follow(event: str, seconds: int, rows: NDArray[Any], value: Any = None) -> pd.DataFrame:
        moment = begins["occurred_at"] + pd.Timedelta(seconds=seconds)
        return begins.assign(event=event, occurred_at=moment, value=value)[rows]

    events = pd.concat(
        [
            follow("session", 0, np.ones(len(span), dtype=bool), np.nan),
            follow("answer_shown", 20, sessions["triggered"], np.nan),
            follow("purchase", 90, sessions["success"], sessions["basket"]),
        ],
        ignore_index=True,
    ).reset_index(names="event_id")
    return {
        "assignments": pd.concat([assignments, assignments.sample(frac=0.03, random_state=rng)]),
        "events": pd.concat([events, events.sample(frac=0.01, random_state=rng)]),
        "users": pd.DataFrame({"unit_id": ids, "tenure": users["tenure"]}),
    }


METRICS: dict[str, dict[str, Any]] = {
    "revenue": {"event": "purchase", "aggregate": "sum"},
    "successes": {"event": "purchase", "aggregate": "count"},
    "sessions": {"event": "session", "aggregate": "count"},
    "success_rate": {"ratio": ["successes", "sessions"], "per_unit": True},
    "session_success": {"ratio": ["successes", "sessions"]},
}


def simulate(folder: Path, last_day: date) -> Simulation:
    rng = np.random.default_rng(2015)
    drawn = draw(World(), 20_000, rng)
    end = last_day - timedelta(WINDOW_DAYS)
    start = end - timedelta(ENROLMENT_DAYS - 1)
    sources = save_logs(folder, logs(drawn, start, rng), {"users": "units"})
    dates = {"kind": "experiment", "start": start, "end": end, "control": "old"}
    study = dates | {
        "metrics": ["revenue", "success_rate", "session_success"],
        "primary": ["revenue"],
        "guardrails": ["session_success"],
        "margins": {"session_success": "1%"},
        "segments": ["tenure"],
        "window_days": WINDOW_DAYS,
        "pre_days": _BEFORE_PER_WINDOW * WINDOW_DAYS,
        "covariates": ["tenure"],
        "trigger": {"event": "answer_shown", "scope": "session"},
    }
    return Simulation(
        {"sources": sources, "metrics": METRICS, "studies": {"instant_answer": study}},
        {("instant_answer", *key): float(value) for key, value in drawn.truth().items()},
        {"broken_split": dates | {"metrics": ["revenue"], "allocation": {"old": 55, "new": 45}}},
    )
