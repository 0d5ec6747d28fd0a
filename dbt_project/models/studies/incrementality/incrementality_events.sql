-- Grain: one study and event of a unit that had an opportunity, from four weeks before the start.
{{ by_study_version() }}

select
    studies.study_key, studies.version, events.source_key, events.unit_id, events.event_id,
    names.slot, names.event_key,
    events.occurred_at_us - studies.start_us as time_us,
    coalesce(events.value, 0) as value,
    units.is_used = 1 as is_used,
    true as is_valid
from {{ ref('stg_distinct_events') }} as events
inner join {{ source('config', 'config_incrementality_events') }} as names on names.event = events.event
inner join ({{ studies_to_build('config_incrementality') }}) as studies
    on studies.study_key = names.study_key
inner join (
    select study_key, unit_id, max(case when is_used then 1 else 0 end) as is_used
    from {{ ref('incrementality_opportunities') }}
    where is_valid
    group by study_key, unit_id
) as units on units.study_key = studies.study_key and units.unit_id = events.unit_id
where events.occurred_at_us >= studies.history_us
    and events.occurred_at_us < studies.stop_us
    and {{ is_kept_day('studies.study_key', 'events.occurred_at_us') }}
