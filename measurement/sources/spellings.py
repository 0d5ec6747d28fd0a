"""DuckDB expressions that read numbers and times as people write them, or give NULL."""

from itertools import product

from measurement.clock import HOUR
from measurement.warehouse.base import literal

# How a time was written. dbt's staging macros use the same codes.
LOCAL, INSTANT, DATE, PAST_MIDNIGHT = 0, 1, 2, 3

_NOT_GIVEN = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-", "--", "—")
_TRUE, _FALSE = ("true", "yes", "t", "y"), ("false", "no", "f", "n")
_CLOCKS = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p")
_PLAIN_DATES = (
    *("%d.%m.%y", "%d.%m.%Y", "%d-%b-%y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y"),
    *("%b %d %Y", "%B %d %Y", "%Y%m%d"),
)
_ORDERS = {"day_first": "%d/%m/", "month_first": "%m/%d/"}
_OFFSET = r":\d\d(\.\d+)? ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)$"
_LENGTH = r"^(?:0?0:)?(\d?\d?):([0-5]\d)$"
_EPOCH = r"\d{9,19}(\.\d+)?"


def _among(text: str, words: tuple[str, ...]) -> str:
    return f"lower({text}) in ({', '.join(map(literal, words))})"


def not_given(cell: str) -> str:
    return f"({cell} is null or {_among(cell, _NOT_GIVEN)})"


def plain_number(cell: str) -> str:
    return f"case when isfinite(try_cast({cell} as double)) then try_cast({cell} as double) end"


def number(cell: str, decimal: str) -> str:
    """Allows for currency signs, thousands, accountants' brackets, and words for true and false."""
    point, thousands = (r"\.", ",") if decimal == "." else (",", r"\.")
    unwrapped = rf"regexp_replace(replace({cell}, '−', '-'), '^\((.*)\)$', '-\1')"
    bare = rf"regexp_replace({unwrapped}, '[\p{{Sc}}\p{{Z}}''’]|USD|EUR|GBP|JPY|CHF', '', 'g')"
    grouped = rf"[1-9]\d{{0,2}}(({thousands}\d\d)*{thousands}\d{{3}})+"
    shape = rf"[-+]?({grouped}|\d*)({point}\d*)?([eE][-+]?\d+)?"
    digits = f"replace(replace({bare}, '{thousands[-1]}', ''), ',', '.')"
    return f"""case when regexp_full_match({bare}, '{shape}') then {plain_number(digits)}
        when {_among(cell, _TRUE)} then 1 when {_among(cell, _FALSE)} then 0 end"""


def percentage(cell: str, decimal: str) -> str:
    return f"case when suffix({cell}, '%') then {number(f'{cell}[:-2]', decimal)} / 100 end"


def seconds(cell: str) -> str:
    """A spot's length, written :30, 1:00 or 00:00:30."""
    parts = (f"regexp_extract({cell}, '{_LENGTH}', {n})" for n in (1, 2))
    return "try_cast('0' || {} as double) * 60 + try_cast({} as double)".format(*parts)


def _parsed(cell: str, dates: tuple[str, ...]) -> str:
    formats = ", ".join(literal(day + clock) for day, clock in product(dates, _CLOCKS))
    return f"epoch_us(try_strptime(replace({cell}, ',', ''), [{formats}]))"


def _is_plain_iso(cell: str) -> str:
    return f"{cell} like '____-__-_____:__:__'"


def time(cell: str, date_order: str | None) -> str:
    """Microseconds since 1970: on the wall clock, or in UTC where `time_form` is INSTANT."""
    iso = rf"regexp_replace({cell}, '^(\d{{4}})[/.](\d+)[/.]', '\1-\2-')"
    # An offset is only read after seconds.
    with_seconds = rf"regexp_replace({iso}, '([ T]\d+:\d\d) ?([Z+-]|UTC|GMT)', '\1:00\2')"
    instant = f"regexp_replace({with_seconds}, ' ([+-])', '\\1')"
    epoch = f"cast({cell} as decimal(38, 6))"
    slashed = "null"
    if date_order:
        dates = tuple(_ORDERS[date_order] + year for year in ("%y", "%Y"))
        slashed = _parsed(f"replace({cell}, '-', '/')", dates)
    return rf"""case
        when {_is_plain_iso(cell)} then epoch_us(try_cast({cell} as timestamp))
        when regexp_matches({cell}, '^\d{{4}}[-/.]') then case
            when regexp_matches({cell}, '{_OFFSET}')
                then epoch_us(try_cast({instant} as timestamptz))
            when regexp_matches({cell}, '[AaPp][Mm]$') then {_parsed(iso, ("%Y-%m-%d",))}
            when not regexp_matches({cell}, '[A-Za-z]{{2}}')
                then epoch_us(try_cast({iso} as timestamp))
            end
        when regexp_full_match({cell}, '{_EPOCH}') then case
            when {epoch} < 1e10 then cast({epoch} * 1000000 as bigint)
            when {epoch} between 1e11 and 1e13 then cast({epoch} * 1000 as bigint)
            when {epoch} between 1e14 and 1e16 then cast({epoch} as bigint)
            when {epoch} between 1e17 and 9e18 then cast({epoch} as bigint) // 1000 end
        when regexp_matches({cell}, '^\d\d?[/-]\d') then {slashed}
        when not regexp_full_match({cell}, '\d{{1,7}}') then {_parsed(cell, _PLAIN_DATES)} end"""


def broadcast_time(cell: str, date_order: str | None) -> tuple[str, str]:
    """The time and its form, where 25:30 is half past one on the next day."""
    late = r"([ T])(2[4-9]|3\d)(:\d\d)"
    hours = f"cast(regexp_extract({cell}, '{late}', 2) as bigint)"
    midnight = rf"regexp_replace({cell}, '{late}', '\1' || '00\3')"
    is_late = f"regexp_matches({cell}, '{late}')"
    return (
        f"case when {is_late} then {time(midnight, date_order)} + {hours} * {HOUR} "
        f"else {time(cell, date_order)} end",
        f"case when {is_late} and {time_form(cell)} = {LOCAL} then {PAST_MIDNIGHT} "
        f"else {time_form(cell)} end",
    )


def time_form(cell: str) -> str:
    return f"""case when {_is_plain_iso(cell)} then {LOCAL}
        when regexp_matches({cell}, '{_OFFSET}|^{_EPOCH}$') then {INSTANT}
        when contains({cell}, ':') then {LOCAL} else {DATE} end"""
