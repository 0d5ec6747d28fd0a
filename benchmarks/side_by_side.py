"""Each DataFrame function against its peer, at three sizes, on the same newly drawn data.

python benchmarks/side_by_side.py [WORK...]    # the modules of frames/

Each side runs in a process of its own. uv installs the peer in an environment of its own, on
this Python. bsts-causalimpact has no build for it, so for `impact` set PEER_PYTHON to Python 3.12.
"""

import json
import os
import pkgutil
import resource
import secrets
import subprocess
import sys
import time
from importlib import import_module

import frames
import numpy as np

MOST_CALLS, ENOUGH_SECONDS = 8, 5


def time_calls(work, size, seed, side):
    """A slow call is not repeated, since warming up is then no part of its time."""
    module = import_module(f"frames.{work}")
    data = module.draw(int(size), np.random.default_rng(int(seed)))
    for name, call in getattr(module, side)(data):
        times = []
        while len(times) < MOST_CALLS and sum(times[1:]) < ENOUGH_SECONDS:
            started = time.perf_counter()
            answer = call()
            times.append(time.perf_counter() - started)
            if times[0] > 2 * ENOUGH_SECONDS:
                break
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        found = [np.median(times[1:] or times), name, times[0], peak, np.ravel(answer).tolist()]
        print(json.dumps(found), flush=True)


def compare(work, size):
    from timing import ENVIRONMENT

    peer = [os.environ.get("UV", "uv"), "run", "--quiet", "--no-project", "--isolated"]
    peer += ["--no-python-downloads", "--python", os.environ.get("PEER_PYTHON", sys.executable)]
    peer += [f"--with={package}" for package in import_module(f"frames.{work}").PEER]
    arguments, best = [__file__, "--time", work, str(size), str(secrets.randbits(32))], {}
    for side, python in {"ours": [sys.executable], "theirs": [*peer, "python"]}.items():
        printed = subprocess.check_output([*python, *arguments, side], env=ENVIRONMENT, text=True)
        calls = [json.loads(line) for line in printed.splitlines() if line.startswith("[")]
        best[side] = min(calls)[0]
        for seconds, name, first, peak, answer in calls:
            print(
                f"    {name:36} {seconds:8.4f} s, first call {first:.2f} s, {peak:.2f} GB so far:",
                *(f"{number:.5g}" for number in answer),
            )
    print(f"{work}, {size:,}: {best['theirs'] / best['ours']:.2f} times the peer's best speed")


def main(*chosen):
    for work in chosen or [module.name for module in pkgutil.iter_modules(frames.__path__)]:
        for size in import_module(f"frames.{work}").SIZES:
            compare(work, size)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--time"]:
        time_calls(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
