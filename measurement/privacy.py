"""Keeps the cells of a user's data out of alerts, logs, reports and stored rows.

Every message is worded without the cell. Only the terminal swaps in the wording that has it.
"""

import re
from collections.abc import Iterable

from measurement.errors import suggest

FEWEST_UNITS = 5
_FULLER: dict[str, str] = {}
_DATA_FAULT = re.compile(
    r"conver(t|sion)|cast|pars(e|ing)|invalid (input|value|byte)|out of range|malformed", re.I
)
_QUOTED = re.compile(r"""(?<!\w)['"].*['"]""", re.DOTALL)


def private(public: str, on_terminal: str) -> str:
    """Returns `public`, which `reveal` turns into `on_terminal`."""
    _FULLER[public] = on_terminal
    return public


def reveal(text: str) -> str:
    for public, on_terminal in _FULLER.items():
        text = text.replace(public, on_terminal)
    return text


def suggest_from_data(name: str, cells: Iterable[str]) -> str:
    """Like `suggest`. A cell that is almost the configured name tells nothing new."""
    hint = suggest(name, cells)
    if not hint.startswith("Choose"):
        return hint
    return private(f"`measure validate` shows what there is in place of {name!r}.", hint)


def without_cells(message: str) -> str:
    """An engine quotes the value that it could not convert."""
    if not _DATA_FAULT.search(message):
        return message
    return private(_QUOTED.sub("(a cell)", message), message)


def shown(label: str, units: int, number: int) -> str:
    """A category's name in the results. A rare one could be a person's name, or a stray cell."""
    return label if units >= FEWEST_UNITS else f"(rare value {number})"
