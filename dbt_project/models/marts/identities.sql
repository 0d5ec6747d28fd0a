-- Grain: one anonymous id that is linked to some other id.
{% set plan = layout() %}

select
    anonymous_id,
    case when min(unit_id) = max(unit_id) then min(unit_id) end as unit_id
    {{ rows_by_source(sources_in(plan, 'identities')) }}
from ({{ stage_as_logged(plan, 'identities', {'anonymous_id': 'text', 'unit_id': 'text'}) }}) as links
where anonymous_id <> unit_id
group by anonymous_id
