-- Grain: one series and day. Where rows have load times, the latest stands.
{{ config(materialized='table') }}
{% set plan = layout() %}

with ranked as (
    select
        *,
        rank() over (partition by series, day order by loaded_at_us desc nulls last) = 1 as is_latest
    from (
        select *, {{ local_day('date_us', plan.calendar) }} as day
        from {{ ref('stg_series') }} as staged
        where not lacks_key
    ) as dated
)

select
    series,
    day,
    {% set latest = 'case when is_latest then value end' -%}
    max({{ latest }}) as value,
    coalesce(min({{ latest }}) < max({{ latest }}), false) as conflicts,
    min(case when is_latest then source_key end) as source_key
    {{ rows_by_source(sources_in(plan, 'series')) }}
from ranked
group by series, day
