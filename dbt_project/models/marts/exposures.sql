-- Grain: one unit in one experiment.
{{ config(
    materialized=incremental_or_table(),
    indexes=study_index(),
    pre_hook="{{ delete_outdated(ref('exposure_versions')) }}"
) }}
{% set plan = layout() %}
{% set sources = sources_in(plan, 'assignments') %}

with studies as (
    select missing.version, studies.*, matches.has_experiments
    from ({{ missing_from_this(ref('exposure_versions')) }}) as missing
    inner join {{ source('config', 'config_experiments') }} as studies using (study_key)
    -- A row that names no experiment is for all of them. Two keys keep this an equality join.
    cross join (select true as has_experiments union all select false) as matches
),

assigned as (
    select
        studies.study_key, studies.version, log.unit_id, log.arm, log.source_key,
        coalesce(log.assigned_at_us, studies.start_us) as assigned_at_us
    from {{ ref('stg_assignments') }} as log
    inner join studies
        on coalesce(log.experiment_id, '')
            = case when studies.has_experiments then studies.experiment_id else '' end
    where not log.lacks_key
        and coalesce(log.assigned_at_us, studies.start_us) >= studies.start_us
        and coalesce(log.assigned_at_us, studies.start_us) < studies.stop_us
),

units as (
    select
        study_key,
        version,
        unit_id,
        min(arm) as arm,
        min(arm) <> max(arm) as in_two_arms,
        min(assigned_at_us) as assigned_at_us,
        min(source_key) as credited_source
        {{ rows_by_source(sources) }}
    from assigned
    group by study_key, version, unit_id
)

select *, {{ local_day('assigned_at_us', plan.calendar) }} as cohort_day from units
{{ cluster_by_study(plan) }}
