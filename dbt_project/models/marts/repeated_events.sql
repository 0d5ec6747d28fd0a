-- Grain: one distinct row among those whose event id a source holds more than once.
{% set properties = layout().properties | list %}
{% set content = (['event', 'unit_id', 'value', 'session_id', 'other_cells'] + properties) | join(', ') %}

with repeated as (
    -- Staged afresh: an engine would copy all of stg_events aside if it were read twice.
    select source_key, event_id
    from ({{ stage(layout(), 'events', {'event_id': 'text'}) }}) as ids
    where event_id is not null
    group by source_key, event_id
    having count(*) > 1
),

distinct_rows as (
    select
        source_key, event_id, {{ content }}, occurred_at_us, lacks_key,
        count(*) as copies,
        coalesce(max(loaded_at_us), 0) as loaded_at_us
    from {{ ref('stg_events') }} as events
    inner join repeated using (source_key, event_id)
    group by source_key, event_id, {{ content }}, occurred_at_us, lacks_key
),

loads as (
    select
        *,
        loaded_at_us < max(loaded_at_us) over (partition by source_key, event_id, event, lacks_key)
            as is_corrected
    from distinct_rows
)

select
    source_key, event_id, {{ content }}, occurred_at_us, lacks_key, copies,
    -- A retry differs from the first try only by a slightly later time.
    not lacks_key and (is_corrected or coalesce(
        occurred_at_us - lag(occurred_at_us) over (
            partition by source_key, event_id, {{ content }}, is_corrected order by occurred_at_us nulls last
        ) < 3600000000,
        false
    )) as is_superseded
from loads
