"""Says why a headline changed for days that had already been reported."""

from collections.abc import Iterator, Mapping, Sequence
from math import isclose
from typing import Any

from measurement.results.rows import Row
from measurement.sources.lineage import Watermark

_KEY = ("metric", "treatment", "segment", "estimand")


def changed_sources(
    before: Mapping[str, Watermark], after: Mapping[str, Watermark], *, new_code: bool
) -> Iterator[str]:
    """Where other rows were chosen, or read another way or by new code, checksums say nothing."""
    for name in sorted(before.keys() & after.keys()):
        comparable = before[name].selection == after[name].selection
        added = after[name].rows_in_period - before[name].rows_in_period
        if comparable and (added if new_code else before[name].checksum != after[name].checksum):
            change = f"{abs(added):,} {'more' if added > 0 else 'fewer'}" if added else "corrected"
            yield f"{name} has {change} {'row' if abs(added) == 1 else 'rows'}"


def changed_settings(before: Any, after: Any, path: str = "") -> Iterator[str]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in sorted(before.keys() | after.keys()):
            yield from changed_settings(
                before.get(key), after.get(key), f"{path}.{key}".lstrip(".")
            )
    elif isinstance(before, dict) or isinstance(after, dict):
        yield f"{path} was {'removed' if after is None else 'added'}"
    elif before != after:
        old, new = ("unset" if value is None else value for value in (before, after))
        yield f"{path} was {old} and is {new}"


def renamed(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, str]:
    """From two definitions of a study, the new name of each metric that has lost its old one."""
    old, new = (each["study"].get("metrics") or _named(each["study"]) for each in (before, after))
    gone, come = ([name for name in a if name not in b] for a, b in ((old, new), (new, old)))
    names = {}
    for name in list(gone):
        alike = [each for each in come if after["metrics"].get(each) == before["metrics"].get(name)]
        if alike:
            names[name] = alike[0]
            gone.remove(name)
            come.remove(alike[0])
    # Those whose definition changed as well are known by their place in the list.
    return names | {a: b for a, b in zip(old, new, strict=False) if a in gone and b in come}


def _named(study: Mapping[str, Any]) -> list[str]:
    """For the kinds that have no list of metrics."""
    return [" + ".join(study["target"])[:200]] if "target" in study else [study.get("kpi", "kpi")]


def restated(
    before: Sequence[Row], after: Sequence[Row], causes: Mapping[str, str]
) -> Iterator[Row]:
    """A row for each headline whose number or status differs."""
    earlier = {tuple(row[name] for name in _KEY): row for row in before if row["is_headline"]}
    for row in after:
        old = earlier.get(tuple(row[name] for name in _KEY))
        if not row["is_headline"] or not old or old["status"] == "immature" or _same(old, row):
            continue
        yield {name: row[name] for name in (*_KEY, "method", "status", "estimate")} | {
            "previous_status": old["status"],
            "previous_estimate": old["estimate"],
            "cause": ", ".join(causes),
            "detail": "; ".join(causes.values()) + ".",
        }


def _same(old: Row, new: Row) -> bool:
    if old["estimate"] is None or new["estimate"] is None:
        return bool(old["estimate"] == new["estimate"])
    # Parallel sums differ in their last digits from run to run.
    noise = 1e-9 * (new["std_error"] or 0)
    return all(
        isclose(old[name] or 0, new[name] or 0, rel_tol=1e-9, abs_tol=noise)
        for name in ("estimate", "std_error")
    )
