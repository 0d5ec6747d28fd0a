"""Finds the dbt project and the suites, in a wheel or in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "_assets" if (_PACKAGE / "_assets").is_dir() else _PACKAGE.parent

DBT_PROJECT = _ROOT / "dbt_project"
EXPECTATIONS = _ROOT / "expectations"
