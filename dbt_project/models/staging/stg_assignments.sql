-- Grain: one row of an assignments source.
{% set plan = layout() %}

select
    *,
    unit_id is null or arm is null
        or (has_times and assigned_at_us is null)
        or (has_experiments and experiment_id is null) as lacks_key
from (
    {{ stage(plan, 'assignments', {
        'unit_id': 'text', 'arm': 'text', 'experiment_id': 'text', 'assigned_at': 'time',
    }) }}
) as staged
