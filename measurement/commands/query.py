"""`measure query`."""

import csv
import json
import math
import re
import sys
from decimal import Decimal
from typing import Any

from measurement.commands.display import print_table
from measurement.commands.opening import reading
from measurement.config.project import Project
from measurement.errors import InputError
from measurement.warehouse.base import Answer

_PLAIN_ID = re.compile(r"[-+@][\w-]*")


def print_query(project: Project, sql: str, form: str) -> None:
    if not sql.strip():
        raise InputError("Give a query, such as: select * from results.estimates")
    print_answer(reading(project, lambda warehouse: warehouse.read_only(sql)), form)


def print_answer(answer: Answer, form: str, *, keeps_ids: bool = False) -> None:
    """`keeps_ids` leaves an id such as -Xq10 as it is, for a file that programs will read."""
    if form == "json":
        if len(set(answer.columns)) < len(answer.columns):
            raise InputError("Two columns have the same name, which JSON cannot hold. Rename one.")
        records = [{name: _json(cell) for name, cell in row.items()} for row in answer.records()]
        print(json.dumps(records, indent=1, default=str))
    elif form == "csv":
        lines = [answer.columns, *answer.rows]
        csv.writer(sys.stdout, lineterminator="\n").writerows(
            [
                cell if keeps_ids and _PLAIN_ID.fullmatch(str(cell)) else _inert(cell)
                for cell in line
            ]
            for line in lines
        )
    else:
        print_table(answer.columns, answer.rows)


def _json(cell: Any) -> Any:
    if isinstance(cell, Decimal):
        cell = int(cell) if cell.is_finite() and cell == int(cell) else float(cell)
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell
