{#
    A TV log's time. Its clock may run to 25:30 and beyond, or may show the small hours under the
    date on which the broadcast day began. `clock` is a column with the time of day, if there is one.
#}
{% macro as_air_time(column, source, clock) -%}
    {%- set day = 86400000000 -%}
    {%- set cell = as_text(column) if column.storage in ('text', 'other') else column.sql -%}
    {%- set is_text = column.storage in ('text', 'other') -%}
    {%- if column.storage in ('instant', 'integer') and not clock -%}
        {{ epoch_micros(cell) if column.storage == 'integer' else micros(cell, true) }}
    {%- elif not (clock or is_text or source.day_starts_us) -%}
        {{ as_instant(dict(column, dates_at=none), source, false) }}
    {%- else -%}
        {%- if is_text -%}
            {%- set midnight = micros('substr(' ~ cell ~ ', 1, 10)', false) -%}
            {%- set since = time_of_day("nullif(substr(" ~ cell ~ ", 12), '')") -%}
        {%- else -%}
            {%- set wall = cell if column.storage == 'converted'
                else epoch_micros(cell) if column.storage == 'integer' else micros(cell, false) -%}
            {%- set late = ' + case when ' ~ cell ~ '_form = 3 then ' ~ day ~ ' else 0 end'
                if column.storage == 'converted' else '' -%}
            {%- set since = '(' ~ wall ~ ' % ' ~ day ~ late ~ ')' -%}
            {%- set midnight = '(' ~ wall ~ ' - ' ~ since ~ ')' -%}
        {%- endif -%}
        {%- set since = time_of_day(as_text(clock)) if clock else since -%}
        {%- set local = '(' ~ midnight ~ ' + ' ~ since ~ ' + case when ' ~ since ~ ' < '
            ~ source.day_starts_us ~ ' then ' ~ day ~ ' else 0 end)' -%}
        case
            {% if clock -%}
            {% elif is_text -%}
            when {{ cell }} like '%Z' or {{ cell }} like '%+%' or {{ cell }} like '%:%-%'
                then {{ micros(cell, true) }}
            {% elif column.storage == 'converted' -%}
            when {{ cell }}_form = 1 then {{ cell }}
            {% endif -%}
            when true then {{ local }} - {{ offset_at(local, source.clock, on_wall_clock=true) }}
        end
    {%- endif -%}
{%- endmacro %}

{# Microseconds since midnight of text such as 21:30:00, 25:30 or 9:30 PM. #}
{% macro time_of_day(text) -%}
    {%- set digits = "trim(replace(replace(lower(" ~ text ~ "), 'am', ''), 'pm', ''))" -%}
    {%- set hour = "cast(split_part(" ~ digits ~ ", ':', 1) as bigint)" -%}
    (
        case
            when lower({{ text }}) like '%am' then {{ hour }} % 12
            when lower({{ text }}) like '%pm' then {{ hour }} % 12 + 12
            else {{ hour }}
        end * 3600000000
        + cast(split_part({{ digits }}, ':', 2) as bigint) * 60000000
        + cast(round(
            cast('0' || split_part({{ digits }}, ':', 3) as {{ type_double() }}) * 1000000
        ) as bigint)
    )
{%- endmacro %}
