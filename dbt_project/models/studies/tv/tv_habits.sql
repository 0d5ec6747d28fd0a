-- Grain: one household, network and daypart. Viewing outside the weekly hours in which the
-- campaign aired has no daypart, and no network unless the campaign used that network.
{{ by_study_version() }}
{% set double = type_double() %}

with airings as (
    select * from {{ ref('tv_airings') }} where place = 1
),

-- A spot with no feed airs on all of them.
heard as (
    select airings.study_key, airings.network_key, channels.feed_key, slot, hour, daypart
    from airings
    inner join (
        select distinct study_key, network_key, feed_key from {{ ref('tv_channels') }}
    ) as channels
        on channels.study_key = airings.study_key and channels.network_key = airings.network_key
    where airings.feed_key in (0, channels.feed_key)
),

slots as (
    select study_key, network_key, feed_key, slot, daypart, count(*) as spots
    from heard
    group by study_key, network_key, feed_key, slot, daypart
),

-- Every hour of each channel that the campaign used.
grid as (
    select
        channels.study_key, channels.network_key, channels.feed_key, hours.hour,
        hours.history_hours, hours.all_hours, slots.slot, slots.daypart, slots.spots,
        case when aired.hour is null then 0 else 1 end as has_spot
    from (select distinct study_key, network_key, feed_key from slots) as channels
    inner join {{ source('config', 'config_tv_hours') }} as hours
        on hours.study_key = channels.study_key
    left join slots
        on slots.study_key = channels.study_key
        and slots.network_key = channels.network_key
        and slots.feed_key = channels.feed_key
        and slots.slot = hours.slot
    left join (select distinct study_key, network_key, feed_key, hour from heard) as aired
        on aired.study_key = channels.study_key
        and aired.network_key = channels.network_key
        and aired.feed_key = channels.feed_key
        and aired.hour = hours.hour
),

pieces as (
    select
        *,
        {{ each_integer(
            tv_hour('from_us', 'history_us'), tv_hour('(until_us - 1)', 'history_us')
        ) }} as hour
    from (
        select
            study_key, version, unit_id, history_us, network_key, feed_key, until_us,
            {{ past_overlaps('study_key, unit_id, network_key, feed_key') }} as from_us
        from ({{ tv_sessions(layout()) }}) as sessions
    ) as apart
    where until_us > from_us
),

by_slot as (
    select
        pieces.study_key, pieces.version, pieces.unit_id, grid.network_key, grid.feed_key,
        grid.slot, grid.daypart,
        max(grid.spots) as spots,
        max(grid.history_hours) as history_hours,
        max(grid.all_hours) as all_hours,
        max(grid.has_spot) as has_spot,
        {% set begins = 'pieces.history_us + pieces.hour * 3600000000' %}
        {% for name, side in {'before': '<', 'during': '>='}.items() -%}
        cast(sum(case when {{ begins }} {{ side }} studies.start_us
            then least(until_us, {{ begins }} + 3600000000) - greatest(from_us, {{ begins }})
            else 0 end) as {{ double }}) / 3600000000 as {{ name }}_hours{{ ',' if loop.first }}
        {% endfor %}
    from pieces
    inner join {{ source('config', 'config_tv') }} as studies on studies.study_key = pieces.study_key
    left join grid
        on grid.study_key = pieces.study_key
        and grid.network_key = pieces.network_key
        and grid.feed_key = pieces.feed_key
        and grid.hour = pieces.hour
    group by
        pieces.study_key, pieces.version, pieces.unit_id, grid.network_key, grid.feed_key,
        grid.slot, grid.daypart
)

select
    study_key, version, unit_id, network_key, daypart,
    sum(before_hours) as before_hours,
    sum(during_hours) as during_hours,
    coalesce(max(has_spot), 0) as is_eligible,
    -- The log of the chance of missing every spot, by the household's past share of each slot.
    coalesce(sum(
        spots * ln(greatest(1 - before_hours / greatest(history_hours, 1), 1e-300))
    ), 0) as log_miss,
    coalesce(sum(spots * (before_hours + during_hours) / all_hours), 0) as expected_spots
from by_slot
group by study_key, version, unit_id, network_key, daypart
