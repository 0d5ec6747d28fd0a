"""Series with no effect: ten wandering controls, three of which matter, and a weekly season."""

import numpy as np
import pandas as pd

AFTER = 28
# The level's step and the noise's autocorrelation. The noise has a standard deviation of 1.
SCENARIOS = {"quiet level": (0.03, 0), "drifting level": (0.1, 0), "AR(1) noise": (0.03, 0.6)}


def series(seed, step=0.03, correlation=0, before=365, controls=10):
    """The frame, with the target `y`, and its start."""
    rng, length = np.random.default_rng(seed), before + AFTER
    others = (
        100 + rng.normal(0, 0.3, (length, controls)).cumsum(0) + rng.normal(size=(length, controls))
    )
    noise = rng.normal(size=length)
    for day in range(1, length):
        noise[day] = correlation * noise[day - 1] + np.sqrt(1 - correlation**2) * noise[day]
    week = 2 * np.sin(2 * np.pi * np.arange(length) / 7)
    y = others[:, :3] @ [1, 0.5, -0.3] + rng.normal(0, step, length).cumsum() + week + noise
    days = pd.date_range("2025-01-01", periods=length)
    frame = pd.DataFrame(others, days, [f"x{number}" for number in range(controls)])
    frame.insert(0, "y", y)
    return frame, days[before]


def page_windows(views, offset=0):
    """Each page on the rest: 112 days and then 28, every 56 days."""
    for first in range(offset, len(views) - 139, 56):
        window = views.iloc[first : first + 140]
        yield from ((window, page, window.index[112]) for page in views)


def panel(seed, before=365, controls=20):
    """Regions that all follow one wandering trend, each in its own proportion and with much
    noise."""
    rng, length = np.random.default_rng(seed), before + AFTER
    trend = rng.normal(0, 0.15, (length, 1)).cumsum(0) * rng.uniform(0.5, 1.5, controls + 1)
    week = 2 * np.sin(2 * np.pi * np.arange(length) / 7)[:, None]
    days, names = pd.date_range("2025-01-01", periods=length), [f"x{n}" for n in range(controls)]
    values = 100 + trend + week + rng.normal(size=trend.shape)
    return pd.DataFrame(values, days, ["y", *names]), days[before]
