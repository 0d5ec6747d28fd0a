-- Grain: one unit. Where a source has load times, a unit's latest row stands.
{% set plan = layout() %}
{% set sources = sources_in(plan, 'units') %}

with flagged as (
    select
        *,
        {% if any_has(sources, 'loaded_at') -%}
        rank() over (partition by source_key, unit_id order by loaded_at_us desc nulls last) = 1
        {%- else %}true{% endif %} as is_latest
    from {{ ref('stg_units') }} as units
    where unit_id is not null
)

select
    unit_id
    {% for name in plan.attributes -%}
    {% set latest = 'case when is_latest then ' ~ name ~ ' end' -%}
    , max({{ latest }}) as {{ name }}
    , min({{ latest }}) <> max({{ latest }}) as {{ name }}_conflicts
    {% endfor -%}
    {{ rows_by_source(sources) }}
from flagged
group by unit_id
