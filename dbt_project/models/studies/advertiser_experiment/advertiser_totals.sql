-- Grain: one study, advertiser, source and event, before the start or during the study.
-- depends_on: {{ ref('unit_attributes') }}
{{ by_study_version() }}

select
    study_key, version, unit_id, source_key, event_key, is_during,
    coalesce(sum(value), 0) as total,
    count(*) as n_events
from (
    select
        studies.study_key, studies.version, studies.event_key,
        events.unit_id, events.source_key, events.value,
        case when events.occurred_at_us >= studies.start_us then 1 else 0 end as is_during
    from {{ ref('stg_distinct_events') }} as events
    inner join ({{ studies_to_build('config_advertisers') }}) as studies on studies.event = events.event
    where not events.lacks_key
        and events.occurred_at_us >= studies.history_us
        and events.occurred_at_us < studies.stop_us
        and {{ is_kept_day('studies.study_key', 'events.occurred_at_us') }}
) as own
group by study_key, version, unit_id, source_key, event_key, is_during
