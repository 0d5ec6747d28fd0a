-- Grain: one row of a units source, with the attributes that some study uses.
{% set plan = layout() %}

{{ stage(plan, 'units', dict(plan.attributes, unit_id='text', loaded_at='time')) }}
