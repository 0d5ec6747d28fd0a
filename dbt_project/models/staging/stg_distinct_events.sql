-- Grain: one event. `copies` is the number of source rows that it stands for.
{% set columns = [
    'source_key', 'unit_id', 'event', 'occurred_at_us', 'value', 'session_id', 'event_id', 'lacks_key',
    'other_cells',
] + layout().properties | list %}
{% set repeated = ref('repeated_events') %}

select events.{{ columns | join(', events.') }}, 1 as copies
from {{ ref('stg_events') }} as events
{% if any_has(sources_in(layout(), 'events'), 'event_id') %}
where not exists (
    select 1 from {{ repeated }} as repeated
    where repeated.source_key = events.source_key and repeated.event_id = events.event_id
)
union all
select {{ columns | join(', ') }}, copies from {{ repeated }} where not is_superseded
{% endif %}
