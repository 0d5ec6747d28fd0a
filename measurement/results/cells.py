"""Results as short text, for a terminal or a page."""

from collections.abc import Mapping

from measurement.results.rows import Row


def number(value: float | None, digits: int = 4) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"


def corrected(row: Row) -> Row:
    """With the interval and p-value that decisions go by, which allow for many comparisons."""
    if row["adjusted_ci_lower"] is None:
        return row
    names = ("p_value", "ci_lower", "ci_upper", "relative_ci_lower", "relative_ci_upper")
    return row | {name: row.get(f"adjusted_{name}") for name in names}


def headline_cells(
    row: Row, truth: Mapping[tuple[str, ...], float] | None = None
) -> dict[str, str]:
    row = corrected(row)

    def share(name: str, form: str) -> str:
        return format(row[name], form) if row[name] else ""

    key, truth = (row["study"], row["metric"], row["estimand"]), truth or {}
    has_interval = row["ci_lower"] is not None
    return {
        "metric": row["metric"],
        "arm" if row["kind"] == "experiment" else "treatment": row["treatment"],
        "estimand": row["estimand"],
        "method": row["method"] if row["estimate"] is not None else "",
        "truth": number(truth.get(key, truth.get((*key, row["treatment"])))),
        "estimate": number(row["estimate"]),
        "interval": f"{number(row['ci_lower'], 3)} to {number(row['ci_upper'], 3)}" * has_interval,
        "lift": share("relative_lift", "+.1%"),
        "p": "<0.001"
        if row["p_value"] is not None and row["p_value"] < 0.001
        else share("p_value", ".3f"),
        "variance cut": share("variance_reduction", "z.0%"),
        "status": row["status"],
    }
