-- Grain: the units of one experiment that were first assigned on one day, and whose windows
-- have closed. `version` changes if they do, or if the events of any day that they read do.
{% set plan = layout() %}

with cohorts as (
    select
        units.study_key,
        units.cohort_day,
        min(units.assigned_at_us - studies.pre_us) as from_us,
        max({{ window_end() }}) - 1 as to_us,
        {{ checksum([
            'studies.measurement', 'units.unit_id', 'units.assigned_at_us', 'units.rolled_out_at_us'
        ]) }} as members
    from {{ ref('exposures') }} as units
    inner join {{ source('config', 'config_experiments') }} as studies using (study_key)
    where {{ is_counted() }}
    group by units.study_key, units.cohort_day
),

event_days as (
    select events.study_key, days.*
    from {{ source('config', 'config_experiment_events') }} as events
    inner join {{ ref('source_days') }} as days on days.topic = events.event
)

select
    cohorts.study_key,
    cohorts.cohort_day,
    cohorts.from_us,
    cohorts.to_us,
    {{ checksum([
        'cohorts.members', 'days.source_key', 'days.topic', 'days.day', 'days.checksum'
    ]) }} as version
from cohorts
left join event_days as days
    on days.study_key = cohorts.study_key
    and days.day between {{ local_day('cohorts.from_us', plan.calendar) }}
        and {{ local_day('cohorts.to_us', plan.calendar) }}
group by cohorts.study_key, cohorts.cohort_day, cohorts.from_us, cohorts.to_us
