-- Grain: one household and airing that it saw.
{{ by_study_version() }}
{% set airings = ref('tv_airings') %}

with pieces as (
    select
        study_key, version, unit_id, network_key, feed_key, from_us, until_us,
        -- A little earlier too, for the session that takes over from another during a spot.
        {{ each_integer(whole_hours('from_us - 600000000'), whole_hours('until_us')) }} as hour
    from (
        {{ tv_sessions(layout(), 'network_key in (select network_key from ' ~ airings ~ ')') }}
    ) as sessions
    where until_us > from_us and until_us > 0
),

seen as (
    select
        pieces.study_key, pieces.version, pieces.unit_id, airings.airing_key, airings.needed_us,
        greatest(pieces.from_us, airings.aired_us) as from_us,
        least(pieces.until_us, airings.aired_us + airings.needed_us) as until_us
    from pieces
    inner join {{ airings }} as airings
        on airings.study_key = pieces.study_key
        and airings.network_key = pieces.network_key
        and airings.hour = pieces.hour
    where airings.place = 1
        and not airings.is_credit
        and airings.feed_key in (0, pieces.feed_key)
        and pieces.from_us < airings.aired_us + airings.needed_us
        and pieces.until_us > airings.aired_us
)

select study_key, version, unit_id, airing_key
from (
    select *, until_us - {{ past_overlaps('airing_key, unit_id') }} as added_us from seen
) as parts
where added_us > 0
group by study_key, version, unit_id, airing_key, needed_us
having sum(added_us) >= needed_us
