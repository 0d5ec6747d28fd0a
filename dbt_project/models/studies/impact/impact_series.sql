-- Grain: one series and day. Where rows have load times, the latest stands.
-- `total` adds up its different rows, as for a spend that has a row for each campaign.
{{ config(materialized='table') }}
{% set plan = layout() %}

with ranked as (
    select
        *,
        rank() over (partition by series, day order by loaded_at_us desc nulls last) = 1 as is_latest,
        rank() over (partition by series, day, other_cells order by loaded_at_us desc nulls last) = 1
            as is_latest_part,
        row_number() over (
            partition by series, day, other_cells, value order by loaded_at_us desc nulls last, source_key
        ) = 1 as is_first_copy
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
    {% set part = 'is_latest_part and is_first_copy' -%}
    {{ count_where('is_latest and is_first_copy and value is not null') }} > 1 as conflicts,
    sum(case when {{ part }} then value end) as total,
    {{ count_where('is_latest_part and not is_first_copy and value <> 0') }} as copies,
    min(case when is_latest then source_key end) as source_key
    {{ rows_by_source(sources_in(plan, 'series')) }}
    {% for source in sources_in(plan, 'series') -%}
    , {{ count_where(part ~ ' and source_key = ' ~ source.key) }} as parts_{{ source.key }}
    {% endfor %}
from ranked
group by series, day
