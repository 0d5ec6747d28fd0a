-- Grain: one source, topic (an event, experiment or campaign) and day.
-- depends_on: {{ ref('identities') }}
{% set plan = layout() %}
{% set text = dbt.type_string() %}

with source_rows as (
    select
        source_key, event as topic, occurred_at_us as time_us, copies, false as is_superseded, lacks_key,
        value is null as lacks_value,
        session_id is null as lacks_session,
        {{ fingerprint(['unit_id', 'occurred_at_us', 'value', 'session_id'] + plan.properties | list) }}
            as fingerprint
    from {{ ref('stg_distinct_events') }}
    union all
    select source_key, event, occurred_at_us, copies, true, false, false, false, 0
    from {{ ref('repeated_events') }}
    where is_superseded
    union all
    select
        source_key, experiment_id, assigned_at_us, 1, false, lacks_key, false, false,
        {{ fingerprint(['unit_id', 'assigned_at_us', 'arm']) }}
    from {{ ref('stg_assignments') }}
    union all
    select
        source_key, cast(null as {{ text }}), cast(null as bigint), 1, false, unit_id is null,
        false, false,
        {{ fingerprint(['unit_id', 'loaded_at_us'] + plan.attributes | list) }}
    from {{ ref('stg_units') }}
    {% for name, role in plan.roles.items()
        if name not in ('events', 'assignments', 'units') and sources_in(plan, name) %}
    {% set cells = role.attributes | list %}
    {% for field, content in role.fields.items() %}
        {% do cells.append(field ~ ('_us' if content == 'time' else '')) %}
    {% endfor %}
    union all
    select
        source_key, cast({{ role.topic or 'null' }} as {{ text }}),
        {{ role.time ~ '_us' if role.time else 'cast(null as bigint)' }}, 1, false, lacks_key,
        {{ 'value is null' if 'value' in role.fields else 'false' }}, false, {{ fingerprint(cells) }}
    from ({{ stage_role(plan, name) }}) as own
    {% endfor %}
)

select
    source_key,
    topic,
    day,
    cast(sum(copies) as bigint) as n_rows,
    cast(sum(case when lacks_key then 0 when is_superseded then copies else copies - 1 end) as bigint)
        as repeats,
    cast(sum(case when is_superseded then copies else 0 end) as bigint) as superseded,
    cast(sum(case when lacks_key then copies else 0 end) as bigint) as missing_keys,
    {{ count_where('lacks_value') }} as missing_values,
    {{ count_where('lacks_session') }} as missing_sessions,
    max(time_us) as latest_us,
    cast({{ wide_sum('fingerprint') }} % 4611686018427387904 as bigint) as checksum
from (select *, {{ local_day('time_us', plan.calendar) }} as day from source_rows) as dated
group by source_key, topic, day
