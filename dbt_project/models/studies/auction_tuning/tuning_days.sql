-- Grain: one auctions source and day.
{{ config(materialized='table') }}

select
    source_key,
    day,
    count(*) as candidates,
    {{ count_where('not is_valid') }} as invalid
from (
    select source_key, is_valid, {{ local_day('occurred_at_us', layout().calendar) }} as day
    from {{ ref('auction_candidates') }}
) as dated
group by source_key, day
