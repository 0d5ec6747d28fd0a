import pytest

from measurement.checks.suites import share_budget
from measurement.studies.common.findings import Diagnostic


def test_the_tests_of_one_check_divide_its_share_of_the_budget():
    checks = ["sample_ratio", *["pre_period_balance"] * 4]
    found = [Diagnostic(suite="experiment", check=each, observed=1, detail="") for each in checks]
    limits = [each.limit for each in share_budget("experiment", found, 0.02)]
    assert limits == pytest.approx([0.02 * 0.25, *[0.02 * 0.1 / 4] * 4])
