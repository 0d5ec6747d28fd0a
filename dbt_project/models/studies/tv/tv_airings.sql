-- Grain: one row of a spot log in a study's campaign. `place` is 1 for the copy that counts,
-- and `aired_us` is the time since the study's start.
{{ by_study_version() }}

with own as (
    select
        studies.study_key, studies.version,
        spots.source_key, spots.spot_id, spots.creative, spots.cost, spots.loaded_at_us,
        coalesce(spots.cost < 0, false) as is_credit,
        coalesce(aliases.viewed, spots.network) as network,
        {{ name_key('coalesce(aliases.viewed, spots.network)') }} as network_key,
        case when spots.feed is null then 0 else {{ name_key('spots.feed') }} end as feed_key,
        spots.feed,
        spots.aired_at_us - coalesce(delays.delay_us, 0) - studies.start_us as aired_us,
        greatest(1, least(
            studies.min_overlap_us,
            coalesce(cast(round(spots.duration_seconds * 1000000) as bigint), studies.min_overlap_us)
        )) as needed_us,
        studies.flight_stop_us - studies.start_us as flight_us
    from {{ ref('stg_tv_spots') }} as spots
    inner join ({{ studies_to_build('config_tv') }}) as studies
        on studies.campaign_id = spots.campaign_id
    {{ join_aliases_and_delays('studies.study_key', 'spots.network', 'spots.feed') }}
    where not spots.lacks_key and spots.aired_at_us < studies.stop_us
        and {{ is_kept_day('studies.study_key', 'spots.aired_at_us') }}
),

ranked as (
    select
        *,
        {% set airing = 'study_key, spot_id, network_key, feed_key, aired_us, is_credit' %}
        {{ fingerprint([airing]) }} as airing_key,
        {{ whole_hours('aired_us') }} as hour,
        row_number() over (
            partition by {{ airing }}
            order by loaded_at_us desc nulls last, cost nulls last, creative nulls last, source_key
        ) as place,
        min(cost) over (partition by {{ airing }}, loaded_at_us)
            < max(cost) over (partition by {{ airing }}, loaded_at_us) as costs_differ
    from own
    where aired_us >= 0 and aired_us < flight_us
),

-- A busy network's viewing may begin or end, as when it is renamed.
networks as (
    select
        study_key, network_key,
        sum(n_rows) >= 200 as is_busy,
        min(first_us) - 86400000000 as first_us,
        max(last_us) + 86400000000 as last_us
    from {{ ref('tv_channels') }}
    where fate in ('included', 'capped')
    group by study_key, network_key
),

channels as (
    select distinct study_key, network_key, feed_key
    from {{ ref('tv_channels') }}
    where fate in ('included', 'capped')
)

select
    ranked.study_key, ranked.version, source_key, airing_key, place, spot_id, network,
    ranked.network_key, feed, ranked.feed_key, creative, cost, is_credit, costs_differ, aired_us, needed_us,
    ranked.hour, hours.slot, hours.daypart, hours.history_hours, hours.all_hours,
    networks.network_key is not null as has_network,
    networks.network_key is not null and (ranked.feed_key = 0 or channels.feed_key is not null)
        as is_matched
from ranked
inner join {{ source('config', 'config_tv_hours') }} as hours
    on hours.study_key = ranked.study_key and hours.hour = ranked.hour
left join networks
    on networks.study_key = ranked.study_key
    and networks.network_key = ranked.network_key
    and (not networks.is_busy or ranked.aired_us between networks.first_us and networks.last_us)
left join channels
    on channels.study_key = ranked.study_key
    and channels.network_key = ranked.network_key
    and channels.feed_key = ranked.feed_key
