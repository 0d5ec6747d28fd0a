-- Grain: one row of an events source, repeats included.
{% set plan = layout() %}

select
    source_key, unit_id, event, occurred_at_us, value, session_id, event_id, loaded_at_us, other_cells,
    {% for name in plan.properties %}{{ name }}, {% endfor %}
    unit_id is null or event is null or occurred_at_us is null as lacks_key
from (
    {{ stage(plan, 'events', dict({
        'unit_id': 'text', 'event': 'text', 'occurred_at': 'time_or_day_end', 'value': 'number',
        'session_id': 'text', 'event_id': 'text', 'loaded_at': 'time', 'other_cells': 'text',
    }, **plan.properties)) }}
) as staged
