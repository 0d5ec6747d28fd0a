-- Grain: one distinct row of a sampled unit, or else all the other rows of a source, topic and hour.
-- This is the one scan that counts, hashes and profiles the sources.
-- depends_on: {{ ref('identities') }}
{% set plan = layout() %}
{% set staged = {
    'events': ref('stg_distinct_events'), 'assignments': ref('stg_assignments'), 'units': ref('stg_units'),
} %}

with source_rows as (
    {% for name, role in plan.roles.items() if sources_in(plan, name) %}
    {% set cells = role.attributes | list %}
    {% if name == 'events' %}
        {% do cells.extend(['occurred_at_us', 'value', 'session_id']) %}
    {% elif name == 'assignments' %}
        {% do cells.extend(['assigned_at_us', 'arm']) %}
    {% else %}
        {% for field, content in role.fields.items() if field != role.unit %}
            {% do cells.append(field ~ ('_us' if content == 'time' else '')) %}
        {% endfor %}
    {% endif %}
    {{ profiled_rows(
        plan, name, staged.get(name) or '(' ~ stage_role(plan, name) ~ ')', cells,
        lacks_key='unit_id is null' if name == 'units' else 'lacks_key',
        copies='copies' if name == 'events' else '1',
    ) }}
    union all
    {% endfor %}
    -- A row that gave way to another with its event id is only counted, as a negative copy.
    select
        source_key, event as topic, occurred_at_us as time_us, -copies as copies, false as lacks_key,
        false as lacks_value, false as lacks_session, 0 as fingerprint, 1 as stride, 0 as unit_key,
        cast(null as bigint) as row_key, cast(null as bigint) as content_key,
        cast(null as {{ type_double() }}) as value, 0 as is_priced,
        cast(null as {{ type_double() }}) as chance, cast(null as {{ type_double() }}) as volume
    from {{ ref('repeated_events') }}
    where is_superseded
)

select
    source_key,
    topic,
    hour,
    row_key,
    cast(sum(abs(copies)) as bigint) as n_rows,
    {{ count_where('copies > 0 and not lacks_key') }} as counted,
    cast(sum(least(copies, 0)) as bigint) * -1 as superseded,
    cast(sum(case when lacks_key then copies else 0 end) as bigint) as missing_keys,
    {{ count_where('lacks_value') }} as missing_values,
    {{ count_where('lacks_session') }} as missing_sessions,
    max(time_us) as latest_us,
    cast({{ wide_sum('fingerprint') }} % 4611686018427387904 as bigint) as checksum,
    min(value) as smallest,
    max(value) as largest,
    sum(value) as total,
    sum(volume) as volume,
    max(stride) as stride,
    max(unit_key) as unit_key,
    max(content_key) as content_key,
    max(is_priced) as is_priced,
    max(chance) as chance
from (select *, {{ local_hour('time_us', plan.calendar) }} as hour from source_rows) as dated
group by source_key, topic, hour, row_key
