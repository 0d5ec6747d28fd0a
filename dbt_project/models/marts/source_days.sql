-- Grain: one source, topic (an event, experiment or campaign) and day.
{% set day = 'cast(floor(cast(hour as ' ~ type_double() ~ ') / 24) as bigint)' %}
{% set counts = ['n_rows', 'counted', 'superseded', 'missing_keys', 'missing_values', 'missing_sessions'] %}

with hours as (
    select
        source_key, topic, hour, {{ day }} as day,
        {% for name in counts %}sum({{ name }}) as {{ name }}, {% endfor %}
        max(latest_us) as latest_us, {{ wide_sum('checksum') }} as checksum, max(stride) as stride,
        min(smallest) as smallest, max(largest) as largest, sum(total) as total, sum(volume) as volume
    from {{ ref('source_rows') }}
    group by source_key, topic, hour
),

days as (
    select
        source_key, topic, day,
        {% for name in counts %}cast(sum({{ name }}) as bigint) as {{ name }}, {% endfor %}
        max(latest_us) as latest_us,
        cast(sum(checksum) % 4611686018427387904 as bigint) as checksum,
        max(stride) as stride, min(smallest) as smallest, max(largest) as largest,
        sum(total) as total, sum(volume) as volume, count(hour) as hours,
        -- Each hour that has rows counts by the share of all rows that fall at its time of day.
        sum(hour_rows / topic_rows) as day_covered
    from (
        select
            *,
            cast(sum(n_rows) over (partition by source_key, topic, hour - 24 * day)
                as {{ type_double() }}) as hour_rows,
            cast(sum(n_rows) over (partition by source_key, topic) as {{ type_double() }}) as topic_rows
        from hours
    ) as weighted
    group by source_key, topic, day
),

distinct_rows as (
    select
        source_key, topic, {{ day }} as day, max(unit_key) as unit_key, max(latest_us) as time_us,
        -- Rows that share an opportunity id count once in the marts, so they are no copies here.
        sum(case when row_key = content_key then counted else 1 end) as copies,
        max(largest) as value, max(is_priced) as is_priced, sum(chance) as chance
    from {{ ref('source_rows') }}
    where row_key is not null
    group by source_key, topic, hour, content_key
),

samples as (
    select
        source_key, topic, day,
        {{ sample_statistics() }},
        sum(chance) as sampled_chance
    from distinct_rows
    group by source_key, topic, day
)

select
    days.*,
    n_rows - missing_keys - counted as repeats,
    sampled_rows, sampled_distinct, sampled_units, sampled_priced, sampled_empty, sampled_zero,
    sampled_moments, sampled_in_twos, sampled_in_threes, sampled_chance,
    geometric_mean, lower_quartile, median, upper_quartile
from days
left join samples
    on samples.source_key = days.source_key
    and coalesce(samples.topic, '') = coalesce(days.topic, '')
    and coalesce(samples.day, -1) = coalesce(days.day, -1)
