"""Validates the daily profile in Great Expectations, and words what it finds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import yaml

from measurement.checks import validation
from measurement.checks.calendar import spell
from measurement.checks.daily_profile import COLUMNS
from measurement.checks.departures import RATIOS
from measurement.checks.suites import Rule, load_suite
from measurement.config.project import Project
from measurement.errors import InputError
from measurement.results.cells import number

LAST_DAY, OWN, AGED_OUT = "last_day_complete", "own_expectations", "rows_kept"
NEXT_STEP = (
    "Mend the feed and run again. If those days are real, list them under the source's "
    "`real_days`. To leave them out, list them under its `excluded_days`."
)
WAIT = (
    "Results are read up to the day before. Run again once the day is loaded or, if it is whole, "
    "list it under the source's `real_days`."
)
_VOLUME = "{volume} {counted} a day where about {usual_volume} are usual"
_SEEN = {
    "no_outage": f"has an outage on {{days}}: {_VOLUME}",
    "no_collapse": f"has fallen off on {{days}}: {_VOLUME}",
    LAST_DAY: "is only partly loaded on {days}: {volume} {counted} where about {usual_volume} are "
    "usual",
    "loaded_once": "seems to be loaded more than once on {days}: each row occurs {ratio} times "
    "where once is usual, here or in another source",
    "same_unit": "seems to change its unit or currency on {days}: some or all values are {ratio} "
    "times the usual, with a median of {median} against {usual_median}",
    "values_present": "has lost values on {days}: {lost} are zero or empty, and only {share} of "
    "the usual ones remain",
    "no_absurd_value": "has an absurd value on {days}: about {extreme} is {ratio} times the "
    "largest of a usual day",
    "wins_logged": "lacks wins on {days}: it has {share} of those that the chances of winning and "
    "its other days would suggest",
}


@dataclass(frozen=True)
class Damage:
    """A run of days that failed one expectation."""

    source: str
    check: str
    # None stands for every topic, and for every day.
    topic: str | None
    days: list[int] | None
    observed: float
    detail: str
    # An owner's expectation may ask only for a warning.
    withholds: bool = True


def profile_rules(role: str) -> list[Rule]:
    return [rule for rule in load_suite(role).values() if rule.of_profile]


def for_validation(days: pd.DataFrame) -> pd.DataFrame:
    """With dates for its days, and without those that the owner has accounted for."""
    kept = days[~days["note"].isin(["real", "excluded"])]
    return kept.assign(day=pd.to_datetime(kept["day"], unit="D"))


def find_damage(project: Project, profile: pd.DataFrame, as_of: int) -> list[Damage]:
    sources, found = project.config.sources, list[Damage]()
    days = profile[~(profile["day"] > as_of)]
    roles = days["source"].map({name: each.role for name, each in sources.items()})
    # One validation for all the sources of a role, since each has a fixed cost.
    for role, own in days[days["last_day_loaded"].notna()].groupby(roles):
        if rules := {rule.kwargs["column"]: rule for rule in profile_rules(str(role))}:
            suite = validation.as_suite(str(role), rules.values())
            for result, rows in validation.failures(suite, own):
                rule = rules[result.expectation_config.kwargs["column"]]
                found += [_worded(str(role), rule, run) for run in _runs(own.loc[rows])]
    for name, own in days.groupby("source"):
        if sources[str(name)].expectations:
            found += _against_own(project, str(name), own)
    return found


def _runs(days: pd.DataFrame) -> Iterator[pd.DataFrame]:
    for _, own in days.groupby(["source", "topic"], dropna=False):
        yield from (run for _, run in own.groupby((own["day"].diff() != 1).cumsum()))


def _place(run: pd.DataFrame) -> tuple[str, str | None, list[int] | None]:
    source, topic = run["source"].iloc[0], run["topic"].iloc[0]
    days = [int(day) for day in run["day"].dropna()]
    return source, topic if isinstance(topic, str) else None, days or None


def _worded(role: str, rule: Rule, run: pd.DataFrame) -> Damage:
    source, topic, days = _place(run)
    ratios = run[rule.kwargs["column"]]
    ratio = float(ratios.quantile(0.5, interpolation="lower"))
    means: Mapping[Any, float] = run.select_dtypes("number").mean().to_dict()
    ends = [run["largest"].max(), run["smallest"].min()]
    seen = _SEEN[rule.check].format(
        **{name: number(value, 3) for name, value in means.items()}
        | {"days": spell(days or ()), "ratio": number(ratio, 3), "share": f"{ratio:.0%}"}
        | {"counted": "of volume" if role == "traffic" else "rows"}
        | {"lost": f"{np.nan_to_num(means['zero_share'] + means['empty_share']):.0%}"}
        | {"extreme": number(float(f"{max(ends, key=abs):.3g}"), 3)}
    )
    what = f"{topic!r} in the source {source}" if topic else f"The source {source}"
    detail = f"{what} {seen}. {WAIT if rule.check == LAST_DAY else NEXT_STEP}"
    return Damage(source, rule.check, topic, days, ratio, detail)


def own_suite(project: Project, name: str) -> Any:
    """The owner's expectations of a source. Raises InputError if they cannot be used."""
    given: Any = project.config.sources[name].expectations
    where = f"sources.{name}.expectations"
    if isinstance(given, str) and not (project.folder / given).is_file():
        raise InputError(f"{where}: there is no file {given}.")
    try:
        if isinstance(given, str):
            given = yaml.safe_load((project.folder / given).read_bytes())["expectations"]
        # An id would tie a saved expectation to the suite that it was saved in.
        unbound = [{key: each[key] for key in each if key != "id"} for each in given]
        suite = validation.suite_of(f"{name}: own expectations", unbound)
    except Exception as error:
        # Great Expectations has no one error for a faulty expectation.
        cause = " ".join(str(error).split())[:300]
        raise InputError(
            f"{where}: they are not a suite in Great Expectations' format. "
            f"{type(error).__name__}: {cause}"
        ) from None
    for each in suite.expectations:
        for key in ("column", "column_A", "column_B"):
            if (column := getattr(each, key, None)) not in (None, *COLUMNS):
                raise InputError(
                    f"{where}: they are validated on the daily profile, which has no column "
                    f"{column!r}. It has {', '.join(COLUMNS[1 : -len(RATIOS)])}."
                )
    return suite


def _against_own(project: Project, name: str, days: pd.DataFrame) -> Iterator[Damage]:
    try:
        suite = own_suite(project, name)
        failures = list(validation.failures(suite, for_validation(days)))
    except InputError as error:
        yield Damage(name, OWN, None, None, 1, str(error))
        return
    for result, rows in failures:
        config, seen = result.expectation_config, result.result.get("observed_value")
        terms = {k: v for k, v in config.kwargs.items() if k not in ("batch_id", "row_condition")}
        stated = config.description or " ".join(
            [config.type, *(f"{key}={value}" for key, value in terms.items())]
        )
        opening = f"The source {name} fails its owner's expectation ({stated.rstrip('.')})"
        withholds = str(getattr(config.severity, "value", config.severity)) == "critical"
        if not rows:
            detail = f"{opening}: it has {str(seen)[:100]}. Mend the feed, or the expectation."
            yield Damage(name, OWN, None, None, 1, detail, withholds)
        for run in _runs(days.loc[rows]):
            _, topic, numbers = _place(run)
            column = terms.get("column") or terms.get("column_A")
            where = f" for {topic!r}" * bool(topic) + (f" on {spell(numbers)}" if numbers else "")
            first = run[column].iloc[0] if column else None
            value = f": {column} is {number(first, 3)}" if isinstance(first, float) else ""
            detail = f"{opening}{where}{value}. {NEXT_STEP if numbers else 'Mend the feed.'}"
            yield Damage(name, OWN, topic, numbers, len(run), detail, withholds)
