"""Invokes dbt. As a script it imports nothing else of the package, to start quickly."""

import gc
import json
import os
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from itertools import count
from queue import SimpleQueue
from typing import Any

import psutil

type Report = Callable[[str], None]
PROGRESS, FAILURE, READY = "progress: ", "failure: ", "ready for more"
_MOST_BYTES_KEPT = 500e6


def invoke(arguments: list[str], report: Report) -> str | None:
    """Returns what went wrong, on one line."""
    from dbt.cli.main import dbtRunner

    def on_event(event: Any) -> None:
        if event.info.name == "LogStartLine" and event.data.node_info.resource_type == "model":
            report(event.data.node_info.node_name)

    outcome = dbtRunner(callbacks=[on_event]).invoke(arguments)
    if outcome.success:
        return None
    faults = [
        f"{each.node.name}: {each.message}"
        for each in getattr(outcome.result, "results", ())
        if each.status in ("error", "fail")
    ]
    fault = faults[0] if faults else str(outcome.exception)
    lines = fault.split("LINE ")[0].split("compiled code at")[0].splitlines()[:4]
    return " ".join(" ".join(lines).split()).rstrip(".") + "."


def _listen(requests: SimpleQueue[str]) -> None:
    for line in sys.stdin:
        requests.put(line)
    # An orphan would go on changing the marts under the next run.
    os._exit(1)


def _serve() -> None:
    """Runs one request after another. Loading dbt takes longer than a small build does."""
    requests: SimpleQueue[str] = SimpleQueue()
    threading.Thread(target=_listen, args=[requests], daemon=True).start()
    # Garbage is collected between requests, while nobody waits.
    gc.disable()
    import_module("dbt.cli.main")
    # dbt parses each model only to find its outermost `with`, for which brackets are enough.
    # The rest of the grammar takes a sixth of a small build.
    grouping: Any = import_module("sqlparse.engine.grouping")
    grouping.group = lambda statement: grouping.group_parenthesis(statement) or statement
    gc.freeze()
    for served in count():
        cwd, arguments, environment = json.loads(requests.get())
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(environment)
        failure = invoke(arguments, lambda model: print(PROGRESS + model, flush=True))
        if failure:
            print(FAILURE + failure, flush=True)
        if failure or psutil.Process().memory_info().rss > _MOST_BYTES_KEPT:
            os._exit(1 if failure else 0)
        if adapter := sys.modules.get("dbt.adapters.duckdb.connections"):
            # Or the file would stay locked.
            adapter.DuckDBConnectionManager.close_all_connections()
        print(READY, flush=True)
        gc.collect()
        if not served:
            # What the first request loaded lasts as long as the process.
            gc.freeze()


if __name__ == "__main__":
    _serve()
