-- Grain: one unit that an experiment's readout counts: it is in one arm, and its window has closed.
{{ config(materialized='view') }}
{% set plan = layout() %}
-- depends_on: {{ ref('unit_events') }}
{% set event_sources = sources_in(plan, 'events') %}

with triggered as (
    select
        study_key,
        unit_id
        {% for source in event_sources -%}
        , sum(rows_{{ source.key }}) as rows_{{ source.key }}
        {% endfor %}
    from {{ ref('triggers') }}
    group by study_key, unit_id
)

select
    units.study_key,
    units.unit_id,
    units.arm,
    units.cohort_day,
    case when triggered.unit_id is null then 0 else 1 end as triggered
    {% for total in plan.experiment.totals or [] -%}
    , coalesce(conversions.{{ total.name }}, 0) as {{ total.name }}
    {% endfor -%}
    {% for name in plan.attributes -%}
    , attributes.{{ name }}, attributes.{{ name }}_conflicts
    {% endfor -%}
    {% for source in event_sources -%}
    {% set rows = 'rows_' ~ source.key -%}
    , coalesce(conversions.{{ rows }}, 0) + coalesce(triggered.{{ rows }}, 0) as {{ rows }}
    {% endfor -%}
    {% for source in sources_in(plan, 'units') -%}
    , coalesce(attributes.rows_{{ source.key }}, 0) as rows_{{ source.key }}
    {% endfor %}
from {{ ref('exposures') }} as units
inner join {{ source('config', 'config_experiments') }} as studies
    on studies.study_key = units.study_key
left join triggered
    on triggered.study_key = units.study_key and triggered.unit_id = units.unit_id
left join {{ ref('conversions') }} as conversions
    on conversions.study_key = units.study_key and conversions.unit_id = units.unit_id
left join {{ ref('unit_attributes') }} as attributes on attributes.unit_id = units.unit_id
where {{ is_counted() }}
