"""The experiments that `measure init` proposes."""

from datetime import UTC, date, datetime
from typing import Any

from measurement.studies.common.drafts import TODO, Drafts, Seen

# A log that has been silent for longer than this has ended.
_DAYS_OF_LAG = 2


def draft(seen: Seen) -> Drafts:
    names = seen.studies("assignments", "experiment_id", "test")
    for metric in seen.metrics.values() if names else ():
        metric["good"] = TODO
    primary = {"primary": [TODO]} if len(seen.outcomes) > 1 else {}
    return {
        # The id is written out, so that the study can be renamed.
        name: ({"experiment_id": name} if name in seen.arms else {})
        | {"control": seen.control(name), **_dates(seen.days.get(name, seen.days.get(None)))}
        | {"metrics": seen.outcomes, **primary}
        for name in names
    }


def _dates(days: tuple[date, date] | None) -> dict[str, Any]:
    if not days:
        return {"start": TODO, "end": TODO}
    first, last = days
    if (datetime.now(UTC).date() - last).days <= _DAYS_OF_LAG:
        return {"start": first}
    # Where all were assigned at once, the log does not show how long the treatment lasted.
    return {"start": first, "end": last if (last - first).days > _DAYS_OF_LAG else TODO}
