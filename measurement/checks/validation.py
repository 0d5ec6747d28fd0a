"""Runs the suites in Great Expectations, on small tables of diagnostics."""

import logging
import os
import warnings
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import pandas as pd

from measurement.checks.suites import LIMIT, Rule, load_suite
from measurement.errors import MeasurementError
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
    verdicts = {}
    for suite in dict.fromkeys(each.suite for each in diagnostics):
        rules = load_suite(suite)
        own = {row: each for row, each in enumerate(diagnostics) if each.suite == suite}
        failed = _failed_rows(suite, own, {each.check: rules[each.check] for each in own.values()})
        for row, each in own.items():
            verdicts[row] = rules[each.check].verdict(each, passed=row not in failed)
    return [verdicts[row] for row in range(len(diagnostics))]


def as_suite(name: str, rules: Iterable[Rule]) -> Any:
    from great_expectations import ExpectationSuite
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    expectations = [
        ExpectationConfiguration(r.type, r.kwargs, description=r.description) for r in rules
    ]
    return ExpectationSuite(name, expectations=expectations)


def _failed_rows(
    suite: str, diagnostics: dict[int, Diagnostic], rules: dict[str, Rule]
) -> set[int]:
    batches = prepare()
    # A row for each diagnostic, with its value in its check's column.
    rows = [{each.check: each.observed, LIMIT: each.limit} for each in diagnostics.values()]
    frame = pd.DataFrame(rows, index=list(diagnostics), dtype=float)
    outcome = batches.get_batch({"dataframe": frame}).validate(
        as_suite(suite, rules.values()), result_format="COMPLETE"
    )
    failed: set[int] = set()
    for result in outcome.results:
        unexpected = result.result.get("unexpected_index_list")
        # An expectation that crashed reports failure, with no rows to show for it.
        if not result.success and not unexpected:
            raise MeasurementError(f"The suite {suite} could not run: {result.exception_info}")
        failed.update(unexpected or ())
    return failed
