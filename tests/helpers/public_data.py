"""The public data sets and example projects, which are kept beside the repository."""

import json

import pytest

from helpers import ROOT
from helpers.marks import require
from helpers.rows import one


def shared(path):
    found = ROOT.parent / "shared" / path
    require(found.exists(), "The folder ../shared, with the public data sets,")
    return found


def published_answers(data_set):
    answers = json.loads(shared("reference/answers.json").read_text())["data_sets"][data_set]
    return {answer["id"]: answer for answer in answers["answers"]}


def assert_expected(rows, expected):
    """`expected` is an example's expected.json."""
    for case in expected["rows"]:
        row = one(rows, **case["where"])
        for column, (value, tolerance) in case["values"].items():
            assert getattr(row, column) == pytest.approx(value, abs=tolerance)
