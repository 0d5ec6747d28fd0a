"""Runs a benchmark's two sides, each in a process of its own.

The peer is installed by uv in an environment of its own, and needs Python 3.12 or later.
If uv does not find one, set PEER_PYTHON to its path.
"""

import os
import resource
import subprocess
import sys
import time

import numpy as np

# Set on some machines, these slow imports and linear algebra severalfold.
_SLOWING = ("PYTHONDONTWRITEBYTECODE", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in _SLOWING}


def side_by_side(script, arguments, packages):
    """The script is given the arguments, and then `ours` or `theirs`."""
    peer = [os.environ.get("UV", "uv"), "run", "--quiet", "--no-project", "--isolated"]
    peer += ["--no-python-downloads", "--python", os.environ.get("PEER_PYTHON", ">=3.12")]
    peer += [word for package in packages for word in ("--with", package)]
    for python, side in (([sys.executable], "ours"), ([*peer, "python"], "theirs")):
        subprocess.run([*python, script, *arguments, side], env=ENVIRONMENT, check=True)


def report(name, analyse, repeats=5):
    """The median of warm calls, and the process's peak memory so far."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter(), time.process_time()
        effect = analyse()
        times.append((time.perf_counter() - started[0], time.process_time() - started[1]))
    wall, cpu = np.median(times[1:], axis=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"{name:40} {wall:.3f} s  {cpu:.3f} CPU s  first {times[0][0]:.2f} s  "
        f"peak {peak:.2f} GB  effect {effect:.6f}"
    )
