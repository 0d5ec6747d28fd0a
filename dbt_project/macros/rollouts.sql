{#
    CTEs that end in `rollouts`: for each experiment, the moment from which its log shows that the
    arms no longer differ. That is the first of a day's moves, on the first day with many of them.
    A move is a unit that switches arms, or one that first appears after the study's end.
#}
{% macro rollouts(units, studies, calendar) %}
arms as (
    select
        study_key, first_arm as arm, count(assigned_at_us) as n_units, max(first_us) as last_joined_us,
        row_number() over (partition by study_key order by max(first_us) desc, first_arm) as recency
    from {{ units }}
    group by study_key, first_arm
),

enrolment as (
    select
        study_key,
        sum(n_units) as n_units,
        max(case when recency = 1 then arm end) as last_arm,
        max(last_joined_us) as last_joined_us,
        max(case when recency = 2 then last_joined_us end) as others_last_joined_us
    from arms
    group by study_key
),

moves as (
    select study_key, second_arm as arm, switched_at_us as at_us, true as is_switch
    from {{ units }}
    where switched_at_us > first_us and first_us = assigned_at_us
    union all
    select study_key, first_arm, first_us, false
    from {{ units }}
    where assigned_at_us is null
),

daily_moves as (
    select
        moves.study_key, moves.arm, {{ local_day('moves.at_us', calendar) }} as day,
        min(moves.at_us) as first_us,
        count(*) as n_moves,
        -- New units in one arm are evidence only as far as the other arms were due some.
        sum(case when moves.is_switch then 1
            else 0.5 - 0.5 * coalesce(arms.n_units, 0) / enrolment.n_units end) as evidence,
        min(enrolment.n_units) as n_units,
        min(studies.stop_us) as stop_us
    from moves
    inner join enrolment on enrolment.study_key = moves.study_key
    inner join {{ studies }} as studies on studies.study_key = moves.study_key
    left join arms on arms.study_key = moves.study_key and arms.arm = moves.arm
    where enrolment.n_units > 0 and moves.at_us >= studies.start_us and (
        (moves.is_switch and moves.at_us >= studies.stop_us)
        -- While other arms still gain units, a switch is a fault and no roll-out.
        or moves.at_us > case when moves.arm = enrolment.last_arm
            then enrolment.others_last_joined_us else enrolment.last_joined_us end
    )
    group by 1, 2, 3
),

rollouts as (
    select study_key, min(first_us) as rolled_out_at_us
    from (
        select *, sum(n_moves) over (partition by study_key, day) as all_moves from daily_moves
    ) as days
    where evidence >= 5 and n_moves >= 0.005 * n_units
        and (n_moves >= 0.9 * all_moves or first_us >= stop_us)
    group by study_key
)
{% endmacro %}
