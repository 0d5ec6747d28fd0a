"""Runs the suites in Great Expectations, on daily profiles and on small tables of diagnostics."""

import logging
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cache
from typing import Any

import pandas as pd

from measurement.checks.suites import LIMIT, Rule, judge_directly, load_suite
from measurement.errors import InputError
from measurement.startup import importing
from measurement.studies.common.findings import Diagnostic, Verdict


@cache
def prepare() -> Any:
    """Loads Great Expectations, which takes seconds, so call this while waiting for dbt."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    logging.getLogger("great_expectations").setLevel(logging.WARNING)
    with importing(), warnings.catch_warnings():
        # Its optional backends warn as they load.
        warnings.simplefilter("ignore")
        import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("measurement").add_dataframe_asset("diagnostics")
    return asset.add_batch_definition_whole_dataframe("all")


def judge(diagnostics: Sequence[Diagnostic]) -> list[Verdict]:
    """One verdict for each diagnostic, in order."""
    failed: set[int] = set()
    rules = [load_suite(each.suite)[each.check] for each in diagnostics]
    # The others report what the validation of the daily profile found.
    rows = [row for row, rule in enumerate(rules) if not rule.of_profile]
    for suite in dict.fromkeys(diagnostics[row].suite for row in rows):
        own = [row for row in rows if diagnostics[row].suite == suite]
        # A row for each diagnostic, with its value in its check's column.
        cells = [
            {(each := diagnostics[row]).check: each.observed, LIMIT: each.limit} for row in own
        ]
        used = {rules[row].check: rules[row] for row in own}
        frame = pd.DataFrame(cells, index=own, dtype=float)
        for _, unexpected in failures(as_suite(suite, used.values()), frame):
            failed.update(unexpected)
    return [
        judge_directly([each])[0]
        if rule.of_profile
        else rule.verdict(each, passed=row not in failed)
        for row, (each, rule) in enumerate(zip(diagnostics, rules, strict=True))
    ]


def as_suite(name: str, rules: Iterable[Rule]) -> Any:
    return suite_of(
        name, [{"type": r.type, "kwargs": r.kwargs, "description": r.description} for r in rules]
    )


def suite_of(name: str, expectations: Iterable[Mapping[str, Any]]) -> Any:
    prepare()
    from great_expectations import ExpectationSuite
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    configured = [ExpectationConfiguration(**deepcopy(dict(each))) for each in expectations]
    return ExpectationSuite(name, expectations=[each.to_domain_obj() for each in configured])


def validate(suite: Any, frame: pd.DataFrame, **result_format: Any) -> Any:
    batch = prepare().get_batch({"dataframe": frame})
    return batch.validate(suite, result_format={"result_format": "COMPLETE", **result_format})


def failures(suite: Any, frame: pd.DataFrame) -> Iterator[tuple[Any, list[int]]]:
    """Each failed expectation's result, with the frame's rows that it names, if any."""
    for result in validate(suite, frame).results:
        # An expectation that crashed reports failure, with nothing to show for it.
        if not result.success and not result.result:
            crashes = result.exception_info.values()
            causes = {each["exception_message"] for each in crashes if isinstance(each, dict)}
            cause = " ".join(sorted(causes)) or result.exception_info.get("exception_message")
            raise InputError(f"The suite {suite.name} could not run: {cause}")
        if not result.success:
            yield result, result.result.get("unexpected_index_list") or []
