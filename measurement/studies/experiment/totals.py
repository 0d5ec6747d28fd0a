"""The aggregates of a unit's events that a metric is made from, as SQL over phased events."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from measurement.clock import DAY
from measurement.config.metrics import OWN_IDS, OWN_NUMBERS, Metric
from measurement.config.project import key_of
from measurement.config.roles import as_id
from measurement.sources.columns import attribute_field
from measurement.studies.common.study import Study
from measurement.studies.experiment.spec import Spec
from measurement.warehouse.base import Warehouse

type Phase = Literal["pre", "triggered", "rest", "whole"]
_PHASES = {"pre": "phase = 0", "triggered": "phase = 1", "rest": "phase = 2", "whole": "phase > 0"}
_FLAGS = (("true", "yes", "1"), ("false", "no", "0"))


@dataclass(frozen=True, order=True)
class Total:
    """A column of the conversions mart."""

    name: str
    sql: str


def totals_of(study: Study, part: Metric, warehouse: Warehouse) -> dict[Phase, Total]:
    spec = study.settings(Spec)
    phases: list[Phase] = ["rest"]
    phases += ["pre"] if spec.pre_days else []
    if spec.trigger and spec.trigger.scope != "unit":
        # A value seen both inside and outside the trigger must count once.
        phases += ["triggered", "whole"] if part.of else ["triggered"]
    slot = spec.events(study.config).index(str(part.event))
    aggregate = "sum" if part.aggregate == "sum" else "count"
    counted = "value" if aggregate == "sum" else "1"
    if part.of:
        counted = part.of if part.of in (*OWN_IDS, *OWN_NUMBERS) else _text(part.of)
    found = {}
    for phase in phases:
        condition = f"{matching(study, part, warehouse)} and {_PHASES[phase]}"
        sql = f"{aggregate}({'distinct ' * bool(part.of)}case when {condition} then {counted} end)"
        found[phase] = Total(f"{phase}_{aggregate}_{slot}_{key_of(sql):x}", sql)
    return found


def matching(study: Study, part: Metric, warehouse: Warehouse) -> str:
    """True for the events that the metric counts. Its days do not narrow the pre-period."""
    tests = [f"slot = {study.settings(Spec).events(study.config).index(str(part.event))}"]
    if part.from_day:
        tests.append(f"(phase = 0 or age_us >= {part.from_day * DAY})")
    if part.to_day:
        tests.append(f"age_us < {part.to_day * DAY}")
    return " and ".join([*tests, *_filters(part, warehouse)])


def _text(name: str) -> str:
    return f"{attribute_field(as_id(name))}_text"


def _filters(part: Metric, warehouse: Warehouse) -> Iterator[str]:
    def among(cell: str, values: list[str]) -> str:
        """True and false are spelled in many ways, and any other value in just one."""
        tests = [f"{cell} in ({', '.join(map(warehouse.literal, values))})"]
        given = {value.lower() for value in values}
        tests += [f"lower({cell}) in {spelled}" for spelled in _FLAGS if spelled[0] in given]
        return f"coalesce({' or '.join(tests)}, false)"

    for name, condition in sorted(part.where.items()):
        number = name if name in OWN_NUMBERS else f"{attribute_field(name)}_number"
        if condition.one_of:
            yield among(_text(name), condition.one_of)
        if condition.none_of:
            yield f"not {among(_text(name), condition.none_of)}"
        for sign, bound in ((">=", condition.at_least), ("<", condition.below)):
            if bound is not None:
                yield f"{number} {sign} {bound:.17e}"
