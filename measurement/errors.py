"""Faults that a user can act on. Their messages are shown without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_NAMES_LISTED = 12


class MeasurementError(Exception):
    exit_status = 1


class InputError(MeasurementError, ValueError):
    """The configuration, a source or an argument is wrong; a retry would not help."""

    exit_status = 2


class WarehouseError(MeasurementError):
    """The warehouse refused a statement, or could not be reached."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a wrong name to the right one."""
    names = sorted(known)
    folded = {candidate.casefold(): candidate for candidate in names}
    if close := get_close_matches(name.casefold(), folded, n=1, cutoff=0.7):
        return f"Did you mean {folded[close[0]]!r}?"
    if not names:
        return "There are none to choose from."
    more = ", ..." if len(names) > MOST_NAMES_LISTED else "."
    return "Choose from " + ", ".join(map(repr, names[:MOST_NAMES_LISTED])) + more
