{# One select for each source of a role, with the role's names and types, and with users' own ids. #}
{% macro stage(plan, role, fields) %}
    {% set identities = ref('identities') %}
    {% if 'unit_id' in fields and role != 'identities' and sources_in(plan, 'identities') %}
    select
        coalesce(identities.unit_id, own.unit_id) as unit_id,
        {% for field, content in fields.items() if field != 'unit_id' -%}
        own.{{ field }}{{ '_us' if content.startswith('time') }},
        {% endfor -%}
        own.source_key, own.has_times, own.has_experiments
    from ({{ stage_as_logged(plan, role, fields) }}) as own
    left join {{ identities }} as identities on identities.anonymous_id = own.unit_id
    {% else %}
    {{ stage_as_logged(plan, role, fields) }}
    {% endif %}
{% endmacro %}

{% macro stage_as_logged(plan, role, fields) %}
    {% for source in sources_in(plan, role) or [{'key': 0, 'columns': {}}] %}
    select
        cast({{ source.key }} as bigint) as source_key,
        {% for field, content in fields.items() -%}
            {%- set column = source.columns.get(field) -%}
            {%- if not column -%}
                cast(null as {{ {'text': dbt.type_string(), 'number': type_double()}.get(content, 'bigint') }})
            {%- elif content == 'text' -%}
                {{ as_text(column) }}
            {%- elif content == 'number' -%}
                {{ as_number(column) }}
            {%- elif source.broadcast and field != 'loaded_at' -%}
                {{ as_air_time(column, source, source.columns.get('aired_time')) }}
            {%- else -%}
                {{ as_instant(column, source, content == 'time_or_day_end') }}
            {%- endif %} as {{ field }}{{ '_us' if content.startswith('time') }},
        {% endfor -%}
        {{ 'true' if 'assigned_at' in source.columns else 'false' }} as has_times,
        {{ 'true' if 'experiment_id' in source.columns else 'false' }} as has_experiments
    {{ 'from ' ~ source.relation if source.relation else 'where 1 = 0' }}
    {{ 'union all' if not loop.last }}
    {% endfor %}
{% endmacro %}

{# A role's own columns and attributes, and whether a row lacks one of its keys. #}
{% macro stage_role(plan, name, more={}) %}
    {% do ref('identities') %}
    {% if execute %}
    {% set role = plan.roles[name] %}
    select
        *,
        {% for key in role.key_fields -%}
        {{ key }}{{ '_us' if role.fields[key] == 'time' }} is null {{ 'or' if not loop.last }}
        {% endfor %} as lacks_key
    from ({{ stage(plan, name, dict(dict(role.fields, **role.attributes), **more)) }}) as staged
    {% endif %}
{% endmacro %}

{% macro as_text(column) -%}
    {%- set text = dbt.type_string() -%}
    {%- if column.storage in ('float', 'decimal') -%}
        {# An id stored as 7.0 is the id 7. NaN sorts above every number. #}
        case
            when {{ column.sql }} = floor({{ column.sql }}) and abs({{ column.sql }}) < 1e37
                then cast(cast({{ column.sql }} as decimal(38, 0)) as {{ text }})
            when abs({{ column.sql }}) < 1e37 then cast({{ column.sql }} as {{ text }})
        end
    {%- elif column.storage == 'integer' -%}
        cast({{ column.sql }} as {{ text }})
    {%- else -%}
        nullif(cast({{ column.sql }} as {{ text }}){{ usual_collation() }}, '')
    {%- endif -%}
{%- endmacro %}

{# NaN and the infinities count as missing. #}
{% macro as_number(column) -%}
    {%- set value = column.sql if column.storage != 'boolean' else 'cast(' ~ column.sql ~ ' as int)' -%}
    {%- set value = as_text(column) if column.storage in ('text', 'other') else value -%}
    {%- set value = 'cast(' ~ value ~ ' as ' ~ type_double() ~ ')' -%}
    case when abs({{ value }}) < 1e100 then {{ value }}{{ ' / 1000000' if column.in_micros }} end
{%- endmacro %}

{#
    Microseconds since 1970 in UTC. With `day_end`, a bare date is its day's last instant: an event
    on the day of assignment may have come after it, so it must never count as before.
#}
{% macro as_instant(column, source, day_end) -%}
    {%- set cell = as_text(column) if column.storage in ('text', 'other') else column.sql -%}
    {%- if column.storage == 'converted' -%}
        {%- set wall, instant = cell, cell -%}
    {%- elif column.storage == 'integer' -%}
        {%- set instant = epoch_micros(cell) -%}
        {%- set wall = instant -%}
    {%- else -%}
        {%- set wall, instant = micros(cell, column.storage == 'instant'), micros(cell, true) -%}
    {%- endif -%}
    {%- set dated = to_utc('(' ~ wall ~ ' + 86400000000)', source.calendar) ~ ' - 1' if day_end
        else to_utc(wall, source.calendar) -%}
    {%- if column.dates_at == 'stored' -%}
        case when {{ wall }} % 86400000000 = 0 then {{ dated }} else
    {% elif column.dates_at == 'zoned' and day_end -%}
        {%- set midnight = '(' ~ instant ~ ' + ' ~ offset_at(instant, source.calendar) ~ ')' -%}
        case when {{ midnight }} % 86400000000 = 0
            then {{ midnight }} + 86399999999
                - {{ offset_at('(' ~ instant ~ ' + 86400000000)', source.calendar) }} else
    {% endif -%}
    {%- if column.storage == 'date' -%}
        null
    {%- elif column.storage in ('instant', 'integer') -%}
        {{ instant }}
    {%- elif column.storage == 'local' -%}
        {{ to_utc(wall, source.clock) }}
    {%- elif column.storage == 'converted' -%}
        case {{ cell }}_form when 1 then {{ instant }} when 2 then {{ dated }}
            else {{ to_utc(wall, source.clock) }} end
    {%- else -%}
        case
            when length({{ cell }}) = 10 then {{ dated }}
            when {{ cell }} like '%Z' or {{ cell }} like '%+%' or {{ cell }} like '%:%-%'
                then {{ instant }}
            else {{ to_utc(wall, source.clock) }}
        end
    {%- endif -%}
    {{ ' end' if column.dates_at == 'stored' or (column.dates_at and day_end) }}
{%- endmacro %}

{# Seconds, milliseconds, microseconds or nanoseconds: for any plausible date, the size tells. #}
{% macro epoch_micros(cell) -%}
    (case
        when {{ cell }} < 100000000000 then cast({{ cell }} as bigint) * 1000000
        when {{ cell }} < 100000000000000 then cast({{ cell }} as bigint) * 1000
        when {{ cell }} < 100000000000000000 then cast({{ cell }} as bigint)
        else cast(floor(cast({{ cell }} as decimal(25, 0)) * 0.001) as bigint)
    end)
{%- endmacro %}
