-- Grain: one study, viewing source, network, feed and fate of its rows.
{{ by_study_version() }}

with counted as (
    select study_key, version, source_key, network, feed, fate, count(*) as n_rows,
        min(from_us - start_us) as first_us, max(until_us - start_us) as last_us
    from ({{ tv_viewing_rows(layout()) }}) as viewing
    where fate is not null
    group by study_key, version, source_key, network, feed, fate
)

select
    counted.*,
    {{ name_key('coalesce(aliases.viewed, counted.network)') }} as network_key,
    case when counted.feed = '' then 0 else {{ name_key('counted.feed') }} end as feed_key,
    coalesce(delays.delay_us, 0) as delay_us
from counted
{{ join_aliases_and_delays('counted.study_key', 'counted.network', 'counted.feed') }}
