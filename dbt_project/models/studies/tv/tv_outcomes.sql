-- Grain: one study, unit, source, event and phase: 0 for the history that the weights may use, 1 for
-- the placebo period after it, and 2 from the campaign's start.
{{ by_study_version() }}

select
    study_key, version, unit_id, source_key, event_key, phase,
    count(*) as n_rows,
    -- A refund lowers the total, and is no conversion.
    {{ count_where('coalesce(value, 0) >= 0') }} as conversions,
    coalesce(sum(value), 0) as total
from (
    select
        studies.study_key, studies.version, events.unit_id, events.source_key, names.event_key,
        events.value,
        case
            when events.occurred_at_us < studies.placebo_us then 0
            when events.occurred_at_us < studies.start_us then 1
            else 2
        end as phase
    from {{ ref('stg_distinct_events') }} as events
    inner join {{ source('config', 'config_tv_events') }} as names on names.event = events.event
    inner join ({{ studies_to_build('config_tv') }}) as studies on studies.study_key = names.study_key
    where not events.lacks_key
        and events.occurred_at_us >= studies.history_us
        and events.occurred_at_us < studies.stop_us
        and {{ is_kept_day('studies.study_key', 'events.occurred_at_us') }}
) as phased
group by study_key, version, unit_id, source_key, event_key, phase
