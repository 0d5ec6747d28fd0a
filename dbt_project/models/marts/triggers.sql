-- Grain: one session in which a unit of one experiment triggered. With unit scope, one unit.
{{ config(materialized=incremental_or_table(), pre_hook="{{ delete_outdated(ref('cohorts')) }}") }}
{% set plan = layout() %}

with fired as (
    select
        units.study_key, units.version, units.unit_id, units.trigger_is_metric,
        events.source_key, events.occurred_at_us,
        case when units.trigger_scope <> 'unit' then events.session_id end as session_id
    from ({{ keyed_events('is_trigger') }}) as events
    inner join ({{ units_to_build('studies.trigger_key is not null') }}) as units
        on units.unit_id = events.unit_id
    -- Not written as an equality, which would invite a join on the event alone.
    where events.event_key - units.trigger_key = 0
        and events.occurred_at_us >= units.assigned_at_us
        and {{ aged_time(plan.calendar) }} < units.until_us
        and {{ 'true' if plan.experiment.scopes else 'false' }}
)

select
    study_key,
    version,
    unit_id,
    session_id,
    -- A trigger with only a date sits at its day's last instant, but may have fired at any time.
    min(occurred_at_us - case when (occurred_at_us + 1) % 900000000 = 0 then 90000000000 else 0 end)
        as triggered_at_us
    {{ rows_by_source(sources_in(plan, 'events'), 'not trigger_is_metric') }}
from fired
group by study_key, version, unit_id, session_id
