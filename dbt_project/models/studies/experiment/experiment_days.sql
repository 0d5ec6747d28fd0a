-- Grain: one experiment, source, event, arm and day, among the units that the profile samples.
{{ config(materialized='view') }}

with own as (
    select
        units.study_key, logged.source_key, logged.topic, units.arm, logged.unit_key, logged.hour,
        cast(floor(cast(logged.hour as {{ type_double() }}) / 24) as bigint) as day,
        logged.counted as copies, logged.largest as value, logged.is_priced, logged.stride,
        logged.latest_us as time_us,
        case
            when logged.latest_us < units.assigned_at_us then 'before'
            when logged.latest_us >= units.assigned_at_us + studies.window_us then 'after'
        end as phase
    from {{ ref('source_rows') }} as logged
    inner join {{ ref('exposures') }} as units on {{ fingerprint(['units.unit_id']) }} = logged.unit_key
    inner join {{ source('config', 'config_experiments') }} as studies
        on studies.study_key = units.study_key
    inner join {{ source('config', 'config_experiment_events') }} as events
        on events.study_key = units.study_key and events.event = logged.topic
    where logged.row_key is not null and units.excluded_because is null
        and logged.latest_us >= studies.profile_from_us and logged.latest_us < studies.read_until_us
)

select
    study_key, source_key, topic, arm, day,
    {{ sample_statistics() }},
    max(value) as largest,
    max(stride) as stride,
    count(distinct hour) as hours,
    {% for phase in ['before', 'after'] -%}
    cast(sum(case when phase = '{{ phase }}' then copies else 0 end) as bigint) as rows_{{ phase }}
    {{ ',' if not loop.last }}
    {% endfor %}
from own
group by study_key, source_key, topic, arm, day
