-- Grain: one household of a study's panel that watched anything.
{{ by_study_version() }}

with habits as (
    select
        habits.study_key, habits.version, habits.unit_id,
        sum(before_hours) as before_hours,
        sum(during_hours) as during_hours,
        sum(case when network_key is null then 0 else before_hours + during_hours end)
            as network_hours,
        sum(expected_spots) as expected_spots,
        1 - exp(greatest(sum(log_miss), -700)) as propensity,
        max(is_eligible) as is_eligible
    from {{ ref('tv_habits') }} as habits
    where habits.version in (select version from ({{ studies_to_build('config_tv') }}) as studies)
    group by habits.study_key, habits.version, habits.unit_id
)

select
    habits.*,
    coalesce(seen.impressions, 0) as impressions,
    case
        when seen.impressions > 0 then 'exposed'
        when habits.is_eligible = 1 then 'control'
        else 'not_eligible'
    end as status
from habits
left join (
    select study_key, unit_id, count(*) as impressions
    from {{ ref('tv_exposures') }}
    group by study_key, unit_id
) as seen on seen.study_key = habits.study_key and seen.unit_id = habits.unit_id
