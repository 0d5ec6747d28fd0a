"""Findings as rows of the result tables."""

from typing import Any

from measurement.studies.common.findings import Estimate, Exclusion, Verdict

type Row = dict[str, Any]


def estimate_row(found: Estimate, kind: str, evidence: str) -> Row:
    return {
        "kind": kind,
        "metric": found.metric,
        "treatment": found.treatment,
        "segment": found.segment,
        "estimand": found.estimand,
        "method": found.method,
        "is_headline": found.is_headline,
        **vars(found.numbers),
        "interval_kind": found.interval_kind,
        "evidence": evidence,
        "status": found.status,
        "reason": " ".join(found.reasons) or None,
        "correction": found.correction,
    }


def check_row(verdict: Verdict) -> Row:
    found = verdict.diagnostic
    return {
        "suite": found.suite,
        "check_name": found.check,
        "subject": found.subject,
        "source": found.source,
        "status": verdict.status,
        "observed": found.observed,
        "expected": verdict.expected,
        "assumption": found.assumption,
        "detail": None if verdict.passed else found.detail,
        "waiver": verdict.waiver,
    }


def exclusion_row(found: Exclusion) -> Row:
    return {
        "source": found.source,
        "reason": found.reason,
        "n_rows": found.rows,
        "n_units": found.units,
    }
