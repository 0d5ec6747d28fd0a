"""`synthetic_control` with its interval, against one fit by pysyncon, with none. The sizes are
donors, over 365 + 28 days."""

import numpy as np
import replication  # noqa: F401  # Puts the scenarios on the path.

# isort: split
from helpers import scenarios

PEER = ["pysyncon"]
SIZES = (5, 20, 200)


def draw(donors, rng):
    return scenarios.panel(rng, controls=donors)


def ours(data):
    from measurement import synthetic_control as fit

    frame, start = data
    yield "synthetic_control", lambda: fit(frame, target="y", start=start).estimates.estimate[0]


def theirs(data):
    from pysyncon import Synth

    frame, start = data
    before, after = frame[frame.index < start], frame[frame.index >= start]
    donors, target = before.drop(columns="y"), before.y

    def analyse():
        # The peer divides each row by its spread, which these weights undo.
        weights = np.square(before.std(axis=1).to_numpy())
        (model := Synth()).fit(X0=donors, X1=target, Z0=donors, Z1=target, custom_V=weights)
        return (after.y - after.drop(columns="y") @ model.W).mean()

    yield "pysyncon", analyse
