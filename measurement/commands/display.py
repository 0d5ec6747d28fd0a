"""Tables and text for a terminal. Users' names are never read as markup."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from measurement.privacy import reveal
from measurement.results.cells import headline_cells, number
from measurement.results.rows import Row
from measurement.studies import load_kind
from measurement.studies.common.findings import ALL, INCLUDED

_ROWS_SHOWN, _NAMES_SHOWN = 100, 10


def _safe(text: str) -> str:
    """Control characters could drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", reveal(text))


def say(text: str = "") -> None:
    print(_safe(text))


def complain(text: str) -> None:
    print(_safe(text), file=sys.stderr)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    def cell(value: Any) -> Text:
        shown = (
            number(value, 6) if isinstance(value, float) else "" if value is None else str(value)
        )
        return Text(_safe(shown))

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in columns:
        table.add_column(cell(name), overflow="fold")
    for row in rows:
        table.add_row(*map(cell, row))
    console = Console()
    # A number that is cut or folded is worse than a long line.
    needed = console.measure(table, options=console.options.update(max_width=10_000)).maximum
    Console(width=max(needed, console.width)).print(table)


def print_headlines(
    rows: Sequence[Row],
    decisions: Sequence[Row],
    truth: Mapping[tuple[str, ...], float] | None = None,
) -> None:
    """A small table for each study, with the reasons under it."""
    by_study = defaultdict(list)
    for row in rows:
        if row["segment"] == ALL and load_kind(row["kind"]).is_leading(row["treatment"]):
            by_study[row["study"]].append(row)
    for study, own in by_study.items():
        own.sort(key=lambda row: (row["estimand"], row["metric"], row["treatment"]))
        kinds = {row["interval_kind"] for row in own if row["ci_lower"] is not None}
        kind = f", {' and '.join(sorted(filter(None, kinds)))} intervals" if any(kinds) else ""
        say(f"\n{study}, as of {own[0]['as_of']}{kind}")
        more, own = len(own) - _ROWS_SHOWN, own[:_ROWS_SHOWN]
        lines = [headline_cells(row, truth) for row in own]
        shown = [name for name in lines[0] if any(line[name] for line in lines)]
        print_table(shown, ([line[name] for name in shown] for line in lines))
        if more > 0:
            say(f"  {more:,} more rows are in results.estimates.")
        metrics: dict[str, dict[str, None]] = defaultdict(dict)
        for row in own:
            if row["reason"]:
                metrics[row["reason"]][row["metric"]] = None
        for reason, names in metrics.items():
            which = ", ".join(names) if len(names) <= _NAMES_SHOWN else f"{len(names)} metrics"
            say(f"  {which}: {reason}")
        for row in sorted(decisions, key=lambda row: row["treatment"]):
            if row["study"] == study and row["decision"]:
                say(f"  Decision on {row['treatment']}: {row['decision']}. {row['reason']}")


def print_account(exclusions: Iterable[Row]) -> None:
    """From rows of `exclusions`: what each study read of each source, used, and left out."""
    accounts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for row in exclusions:
        accounts[row["study"], row["source"]][row["reason"]] += row["n_rows"]
    lines = []
    for keys, counts in sorted(accounts.items()):
        read, used = counts.total(), counts.pop(INCLUDED, 0) + counts.pop("capped", 0)
        reasons = ", ".join(f"{reason} {rows:,}" for reason, rows in counts.most_common() if rows)
        lines.append([*keys, f"{read:,}", f"{used:,}", reasons])
    if lines:
        say("\nWhat became of the sources' rows:")
        print_table(["study", "source", "read", "used", "left out"], lines)
