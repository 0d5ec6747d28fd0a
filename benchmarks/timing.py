"""Times a command, and watches the memory of all its processes."""

import os
import subprocess
import time
from collections import Counter
from contextlib import suppress

import psutil

# Set on some machines, these slow imports and linear algebra severalfold.
_SLOWING = ("PYTHONDONTWRITEBYTECODE", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in _SLOWING}


def timed(command, folder):
    """Seconds, and the peak resident gigabytes of the Python processes together and of Java's."""
    started, peaks = time.perf_counter(), Counter()
    with (folder / "log.txt").open("w") as log:
        process = psutil.Popen(
            command, cwd=folder, env=ENVIRONMENT, stdout=log, stderr=subprocess.STDOUT
        )
        while process.poll() is None:
            now = Counter()
            with suppress(psutil.Error):
                for each in (process, *process.children(recursive=True)):
                    # By program, since a JVM's brief forks bear the names of its threads.
                    now["python" if "python" in each.exe() else "java"] += (
                        each.memory_info().rss / 1e9
                    )
            peaks |= now
            time.sleep(0.1)
    if process.returncode:
        raise SystemExit((folder / "log.txt").read_text()[-3000:])
    return time.perf_counter() - started, peaks["python"], peaks["java"]
