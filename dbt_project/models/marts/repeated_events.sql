-- Grain: one event id that a source holds more than once, with the copy that counts.
{% set properties = layout().properties %}

with repeated as (
    -- Staged afresh: an engine would copy all of stg_events aside if it were read twice.
    select source_key, event_id
    from ({{ stage(layout(), 'events', {'event_id': 'text'}) }}) as ids
    where event_id is not null
    group by source_key, event_id
    having count(*) > 1
),

ranked as (
    select
        events.*,
        count(*) over (partition by events.source_key, events.event_id) as copies,
        -- A correction wins by its load time. The rest of the order only makes the choice stable.
        row_number() over (
            partition by events.source_key, events.event_id
            order by
                lacks_key, loaded_at_us desc nulls last, occurred_at_us nulls last,
                value nulls last, unit_id nulls last, event nulls last, session_id nulls last
                {% for name in properties %}, {{ name }} nulls last{% endfor %}
        ) as place
    from {{ ref('stg_events') }} as events
    inner join repeated
        on repeated.source_key = events.source_key and repeated.event_id = events.event_id
)

select source_key, event_id, unit_id, event, occurred_at_us, value, session_id, lacks_key, copies
    {% for name in properties %}, {{ name }}{% endfor %}
from ranked
where place = 1
