-- Grain: one unit in one experiment.
{{ config(
    materialized=incremental_or_table(),
    indexes=study_index(),
    pre_hook="{{ delete_outdated(ref('exposure_versions')) }}"
) }}
{% set plan = layout() %}
{% set sources = sources_in(plan, 'assignments') %}

{% set log %}
    select
        studies.study_key, studies.version, log.unit_id, log.arm, log.source_key,
        coalesce(log.assigned_at_us, studies.start_us) as at_us,
        coalesce(log.assigned_at_us, studies.start_us) between studies.start_us and studies.stop_us - 1
            as is_in_dates
    from {{ ref('stg_assignments') }} as log
    inner join studies_by_match as studies
        on coalesce(log.experiment_id, '')
            = case when studies.has_experiments then studies.experiment_id else '' end
    where not log.lacks_key
        and coalesce(log.assigned_at_us, studies.start_us) >= studies.read_from_us
        and coalesce(log.assigned_at_us, studies.start_us) < studies.read_until_us
        and {{ is_kept_day('studies.study_key', 'log.assigned_at_us', enrolment=true) }}
{% endset %}

with studies as (
    select missing.version, studies.*
    from ({{ missing_from_this(ref('exposure_versions')) }}) as missing
    inner join {{ source('config', 'config_experiments') }} as studies using (study_key)
),

-- A row that names no experiment is for all of them. Two keys keep this an equality join.
studies_by_match as (
    select * from studies cross join (select true as has_experiments union all select false) as matches
),

logged as (
    select
        study_key,
        version,
        unit_id,
        min(arm) as arm,
        min(arm) <> max(arm) as has_switched,
        min(at_us) as first_us,
        min(case when is_in_dates then at_us end) as assigned_at_us,
        min(case when is_in_dates then source_key end) as credited_source
        {{ rows_by_source(sources, 'is_in_dates') }}
    from ({{ log }}) as log
    group by study_key, version, unit_id
),

arms_in_turn as (
    select
        log.study_key, log.unit_id, log.arm, min(log.at_us) as at_us,
        row_number() over (partition by log.study_key, log.unit_id order by min(log.at_us), log.arm) as turn
    from ({{ log }}) as log
    inner join logged on logged.study_key = log.study_key and logged.unit_id = log.unit_id
    where logged.has_switched
    group by log.study_key, log.unit_id, log.arm
),

switches as (
    select
        study_key,
        unit_id,
        max(case when turn = 1 then arm end) as first_arm,
        max(case when turn = 2 then arm end) as second_arm,
        max(case when turn = 2 then at_us end) as switched_at_us
    from arms_in_turn
    group by study_key, unit_id
),

units as (
    select
        logged.*, coalesce(switches.first_arm, logged.arm) as first_arm,
        switches.second_arm, switches.switched_at_us
    from logged
    left join switches on switches.study_key = logged.study_key and switches.unit_id = logged.unit_id
),

{{ rollouts('units', 'studies', plan.calendar) }}

select
    units.study_key, units.version, units.unit_id, units.first_arm as arm, units.assigned_at_us,
    units.credited_source, rollouts.rolled_out_at_us,
    {{ local_day('units.assigned_at_us', plan.calendar) }} as cohort_day,
    case
        when units.first_us < studies.start_us then 'exposed_before_start'
        when units.assigned_at_us >= rollouts.rolled_out_at_us then 'after_rollout'
        when units.switched_at_us >= rollouts.rolled_out_at_us then null
        when units.switched_at_us < studies.stop_us
            or units.switched_at_us < units.assigned_at_us + studies.window_us then 'two_arms'
    end as excluded_because
    {% for source in sources %}, units.rows_{{ source.key }}{% endfor %}
from units
inner join studies on studies.study_key = units.study_key
left join rollouts on rollouts.study_key = units.study_key
where units.assigned_at_us is not null
{{ 'order by 1, 2' if cluster_by_study(plan) }}
