"""Invokes dbt. As a script it imports nothing else of the package, to start quickly."""

import gc
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

Report = Callable[[str], None]
PROGRESS, FAILURE = "progress: ", "failure: "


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


def _leave_with_parent() -> None:
    """An orphan would go on changing the marts under the next run."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    # This process is too short-lived to gain from collecting garbage.
    gc.disable()
    failure = invoke(sys.argv[1:], lambda model: print(PROGRESS + model, flush=True))
    if failure:
        print(FAILURE + failure, flush=True)
    os._exit(1 if failure else 0)
