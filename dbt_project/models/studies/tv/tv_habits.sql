-- Grain: one household, network and daypart. Viewing outside the weekly hours in which the
-- campaign aired has no daypart, and no network unless the campaign used that network.
{{ by_study_version() }}
{% set double = type_double() %}

with airings as (
    select * from {{ ref('tv_airings') }} where place = 1 and not is_credit
),

-- A spot with no feed airs on all of them.
heard as (
    select airings.study_key, airings.network_key, channels.feed_key,
        slot, hour, daypart, history_hours, all_hours
    from airings
    inner join (
        select distinct study_key, network_key, feed_key from {{ ref('tv_channels') }}
    ) as channels
        on channels.study_key = airings.study_key and channels.network_key = airings.network_key
    where airings.feed_key in (0, channels.feed_key)
),

-- A slot is a channel's hour of the week.
slots as (
    select
        study_key, network_key, feed_key, slot, daypart,
        {{ fingerprint(['study_key, network_key, feed_key, slot']) }} as slot_key,
        max(history_hours) as history_hours,
        max(all_hours) as all_hours,
        count(*) as spots
    from heard
    group by study_key, network_key, feed_key, slot, daypart
),

-- Every hour of each channel that the campaign used.
grid as (
    select
        {{ fingerprint(['channels.study_key, channels.network_key, channels.feed_key']) }}
            as channel_key,
        hours.hour,
        slots.slot_key,
        aired.hour is not null as has_spot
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
    select *, {{ each_integer(whole_hours('from_us'), whole_hours('until_us - 1')) }} as hour
    from (
        select
            study_key, unit_id, channel_key, until_us,
            {{ past_overlaps('unit_id, channel_key') }} as from_us
        from ({{ tv_sessions(layout()) }}) as sessions
    ) as apart
    where until_us > from_us
),

-- There are nearly as many groups as sessions, so their keys and sums are kept narrow.
by_slot as (
    select
        unit_id, place_key,
        sum(case when hour < 0 then viewed_us else 0 end) / 3600000000 as before_hours,
        sum(case when hour < 0 then 0 else viewed_us end) / 3600000000 as during_hours,
        bool_or(has_spot) as has_spot
    from (
        select
            pieces.unit_id, pieces.hour, grid.has_spot,
            coalesce(grid.slot_key, grid.channel_key, pieces.study_key) as place_key,
            cast(
                least(until_us, (pieces.hour + 1) * 3600000000)
                - greatest(from_us, pieces.hour * 3600000000) as {{ double }}
            ) as viewed_us
        from pieces
        left join grid on grid.channel_key = pieces.channel_key and grid.hour = pieces.hour
    ) as placed
    group by unit_id, place_key
),

places as (
    select slot_key as place_key, study_key, network_key, daypart, spots, history_hours, all_hours
    from slots
    union all
    select distinct
        {{ fingerprint(['study_key, network_key, feed_key']) }}, study_key, network_key,
        cast(null as {{ dbt.type_string() }}), 0, 1, 1
    from slots
    union all
    select study_key, study_key, null, null, 0, 1, 1 from {{ source('config', 'config_tv') }}
),

habits as (
    select
        study_key, unit_id, network_key, daypart,
        sum(before_hours) as before_hours,
        sum(during_hours) as during_hours,
        max(case when has_spot then 1 else 0 end) as is_eligible,
        -- The log of the chance of missing every spot, by the household's past share of each slot.
        sum(spots * ln(greatest(1 - before_hours / greatest(history_hours, 1), 1e-300))) as log_miss,
        sum(spots * (before_hours + during_hours) / all_hours) as expected_spots
    from by_slot
    inner join places on places.place_key = by_slot.place_key
    group by study_key, unit_id, network_key, daypart
)

select versions.version, habits.*
from habits
inner join {{ ref('study_versions') }} as versions on versions.study_key = habits.study_key
