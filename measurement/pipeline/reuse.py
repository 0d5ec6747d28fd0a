"""Decides whether a finished study's published result still stands."""

import json
import re
from collections.abc import Collection
from dataclasses import replace
from datetime import date, timedelta

from measurement.clock import day_number
from measurement.config.project import Config
from measurement.config.roles import ROLES
from measurement.pipeline.outcome import Batch, Built, Outcome
from measurement.results.restatements import changed_settings
from measurement.results.rows import Row
from measurement.sources.lineage import Watermark
from measurement.sources.retention import Ageing, ageing, ageing_unrecorded
from measurement.studies.common.spec import StudySpec
from measurement.version import code_version

# Where a source is and how it is checked, or a whole source that is added or removed.
_HARMLESS = re.compile(
    r"sources\..*(\.(file|table|waivers|real_days|expectations|max_\w+) was .*"
    r"| was (added|removed))",
    re.DOTALL,
)
# Until then, a source that is suddenly empty is taken to be broken.
_KEPT_AT_LEAST = timedelta(14)


def watermarks_of(run: Row | None) -> dict[str, Watermark]:
    stored = json.loads(run["source_watermarks"]) if run else {}
    return {name: Watermark(**mark) for name, mark in stored.items()}


def last_day_read(run: Row) -> date:
    day: date = run["read_until"] or run["as_of"]
    return day


def reuse(
    outcome: Outcome,
    earlier: Row,
    batch: Batch,
    built: Built,
    config: Config,
    doubtful: Collection[str],
) -> Outcome:
    """The outcome as it was given, if the study must be computed."""
    name, spec = outcome.study, config.studies[outcome.study]
    then, now = last_day_read(earlier), outcome.read_until or batch.as_of
    if earlier["status"] != "published" or not spec.is_over(then):
        return outcome
    kept = replace(outcome, status="published", reuses=earlier["computed_by"], changes={})
    if (aged := _aged(outcome, earlier, batch, config)) and not aged.is_corrected:
        gone = f"Rows that it read have aged out of {' and '.join(aged.sources)}"
        changes = changed_settings(json.loads(earlier["config"]), config.definition(name))
        if telling := [each for each in changes if not _HARMLESS.fullmatch(each)]:
            advice = "Restore the rows, undo the change, or make it a study with a new name."
            return outcome.ended(
                "refused", f"{gone}, so it cannot follow a change: {'; '.join(telling)}. {advice}"
            )
        return replace(kept, reason=f"{gone}, so its published result stands.", read_until=None)
    periods = {role: spec.period(role, now) for role in config.needs(name).topics}
    is_settled = all(period == spec.period(role, then) for role, period in periods.items())
    # Later days can show that one of the study's last was damaged.
    is_suspect = any(
        not each.days
        or (each.days[0] <= day_number(period.last) and each.days[-1] >= day_number(period.first))
        for each in built.damage
        if (mark := outcome.watermarks.get(each.source)) and mark.used
        if each.topic in (None, *config.needs(name).topics[config.sources[each.source].role])
        for period in [periods[config.sources[each.source].role]]
    )
    is_sound = earlier["computed_by"] not in doubtful and not is_suspect
    return (
        kept if is_settled and is_sound and not (outcome.changes or batch.full_refresh) else outcome
    )


def _aged(outcome: Outcome, earlier: Row, batch: Batch, config: Config) -> Ageing | None:
    spec, computing = config.studies[outcome.study], earlier["computing_run"]
    then, now = watermarks_of(computing), outcome.watermarks
    is_emptied = any(not now[name].rows for name, mark in then.items() if mark.days and name in now)
    if is_emptied and not (earlier["reason"] or spec.is_over(batch.as_of - _KEPT_AT_LEAST)):
        return None
    if any(mark.days for mark in then.values()):
        return ageing(then, now, same_code=computing["code_version"] == code_version())
    firsts = {
        name: max(spec.period(role, batch.as_of).first, _start(spec, role))
        for name in now
        if ROLES[role := config.sources[name].role].time
    }
    return ageing_unrecorded(then, now, {name: day_number(day) for name, day in firsts.items()})


def _start(spec: StudySpec, role: str) -> date:
    """A study also reads the assignments before its start, though there may be none."""
    start: date | None = getattr(spec, "start", None)
    return start if start and role == "assignments" else date.min
