{#
    Time zones as arithmetic. `offsets` lists [since, offset] in microseconds, newest first. The
    engines' own functions are slower, and disagree about the hour that is repeated or skipped.
#}

{# A repeated hour is read as its second pass; a skipped one keeps the offset from before. #}
{% macro to_utc(wall, offsets) -%}
    ({{ wall }} - {{ offset_at(wall, offsets, on_wall_clock=true) }})
{%- endmacro %}

{# Days since 1970, in the zone. #}
{% macro local_day(instant, offsets) -%}
    cast(floor(
        cast({{ instant }} + {{ offset_at(instant, offsets) }} as {{ type_double() }}) / 86400000000
    ) as bigint)
{%- endmacro %}

{# Hours since 1970, on the zone's clock. #}
{% macro local_hour(instant, offsets) -%}
    cast(floor(
        cast({{ instant }} + {{ offset_at(instant, offsets) }} as {{ type_double() }}) / 3600000000
    ) as bigint)
{%- endmacro %}

{% macro offset_at(moment, offsets, on_wall_clock=false) -%}
    {%- if offsets | length == 1 -%}
        ({{ offsets[0][1] }})
    {%- else -%}
        {%- set middle = (offsets | length) // 2 -%}
        {%- set since, offset = offsets[middle - 1] -%}
        case when {{ moment }} >= {{ since + (offset if on_wall_clock else 0) }}
            then {{ offset_at(moment, offsets[:middle], on_wall_clock) }}
            else {{ offset_at(moment, offsets[middle:], on_wall_clock) }} end
    {%- endif -%}
{%- endmacro %}
