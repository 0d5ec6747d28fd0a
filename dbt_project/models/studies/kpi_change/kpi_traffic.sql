-- Grain: one row of a traffic source, on the days that some study reads.
-- On PostgreSQL a view would stop the source's owner from altering it.
{{ config(materialized='table' if target.type == 'postgres' else 'view') }}
{% set plan = layout() %}
{% set days = plan.kpi_change if execute else {} %}

select *
from (
    select
        source_key,
        {{ local_day('date_us', plan.calendar) }} as day,
        volume,
        coalesce(value, 0) as value
        {% for name in (plan.roles.traffic.attributes if execute else []) -%}
        , {{ name }}
        {% endfor %}
    from {{ ref('stg_traffic') }} as staged
    where not lacks_key
) as dated
where day between {{ days.first_day }} and {{ days.last_day }}
