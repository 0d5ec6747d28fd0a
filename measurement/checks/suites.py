"""The suites in expectations/, as rules."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import yaml

from measurement.assets import EXPECTATIONS
from measurement.studies.common.findings import Diagnostic, Verdict
from measurement.studies.common.spec import FALSE_ALARM_BUDGET

LIMIT = "limit"


@dataclass(frozen=True)
class Rule:
    """One expectation. It bounds its check's column by a constant, or by the row's own limit."""

    type: str
    kwargs: dict[str, Any]
    check: str
    description: str
    budget_share: float | None = None
    warns_the_rest: bool = False
    # Another check that fails for the same causes, and whose waiver covers this one.
    waived_with: str | None = None
    # Whether it is validated on the source's daily profile, and not on a study's diagnostics.
    of_profile: bool = False

    def bounds(self, diagnostic: Diagnostic) -> tuple[float | None, float | None]:
        if self.kwargs.get("column_A") == LIMIT:
            return None, diagnostic.limit
        if self.kwargs.get("column_B") == LIMIT:
            return diagnostic.limit, None
        return self.kwargs.get("min_value"), self.kwargs.get("max_value")

    def verdict(self, diagnostic: Diagnostic, *, passed: bool) -> Verdict:
        least, most = self.bounds(diagnostic)
        ends = {"at least": least, "at most": most}
        expected = " and ".join(
            f"{side} {end:.3g}" for side, end in ends.items() if end is not None
        )
        # Great Expectations skips missing values, and a diagnostic that is one is no pass.
        sound = passed and math.isfinite(diagnostic.observed)
        return Verdict(diagnostic, sound, expected, self.warns_the_rest)


@cache
def load_suite(name: str) -> dict[str, Rule]:
    suite = yaml.safe_load((EXPECTATIONS / f"{name}.yml").read_bytes())
    rules = [
        Rule(each["type"], each["kwargs"], description=each["description"], **each["meta"])
        for each in suite["expectations"]
    ]
    return {rule.check: rule for rule in rules}


def share_budget(
    suite: str, diagnostics: list[Diagnostic], budget: float = FALSE_ALARM_BUDGET
) -> list[Diagnostic]:
    """Gives each statistical test that has no limit yet its part of a study's false-alarm
    budget."""
    rules, tests = load_suite(suite), Counter(each.check for each in diagnostics)
    return [
        replace(each, limit=budget * share / tests[each.check])
        if each.suite == suite and each.limit is None and (share := rules[each.check].budget_share)
        else each
        for each in diagnostics
    ]


def judge_directly(diagnostics: Iterable[Diagnostic]) -> list[Verdict]:
    """The suites' verdicts for the DataFrame functions, which do not load Great Expectations."""
    verdicts = []
    for diagnostic in diagnostics:
        rule = load_suite(diagnostic.suite)[diagnostic.check]
        least, most = rule.bounds(diagnostic)
        too_low = least is not None and diagnostic.observed < least
        too_high = most is not None and diagnostic.observed > most
        verdicts.append(rule.verdict(diagnostic, passed=not (too_low or too_high)))
    return verdicts
