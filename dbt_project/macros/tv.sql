{# A number for a network or feed, whatever its case, spaces and punctuation. #}
{% macro name_key(name) -%}
    {%- set bare = namespace(sql='lower(' ~ name ~ ')') -%}
    {%- for mark in ' -_.' -%}
        {%- set bare.sql = 'replace(' ~ bare.sql ~ ", '" ~ mark ~ "', '')" -%}
    {%- endfor -%}
    {{ fingerprint([bare.sql]) }}
{%- endmacro %}

{# Joins a study's `aliases` for a network, and its `delays` for a feed. #}
{% macro join_aliases_and_delays(study_key, network, feed) %}
    left join {{ source('config', 'config_tv_networks') }} as aliases
        on aliases.study_key = {{ study_key }}
        and {{ name_key('aliases.logged') }} = {{ name_key(network) }}
    left join {{ source('config', 'config_tv_feeds') }} as delays
        on delays.study_key = {{ study_key }}
        and {{ name_key('delays.feed') }} = {{ name_key(feed) }}
{% endmacro %}

{% macro whole_hours(micros) -%}
    cast(floor(cast({{ micros }} as {{ type_double() }}) / 3600000000) as bigint)
{%- endmacro %}

{# Moves `from_us` past what earlier rows of the group cover, so that no moment counts twice. #}
{% macro past_overlaps(group) -%}
    greatest(from_us, coalesce(max(until_us) over (
        partition by {{ fingerprint([group]) }} order by from_us
        rows between unbounded preceding and 1 preceding
    ), from_us))
{%- endmacro %}

{#
    Each viewing row of the studies still to be built, with its fate. `from_us` and `until_us` are
    when its content was broadcast.
#}
{% macro tv_viewing_rows(plan) %}
    {% set panels, feeds = plan.tv.panels or [], plan.tv.feed_fields or [] %}
    {% set content = 'coalesce(viewing.broadcast_at_us, viewing.started_at_us)' %}
    select
        studies.study_key, studies.version, studies.history_us, studies.start_us,
        studies.flight_stop_us,
        viewing.source_key, viewing.unit_id, viewing.network,
        coalesce(
            viewing.feed,
            {% for field in feeds -%}
            case when studies.feed_field = '{{ field }}'
                then cast(units.{{ field }} as {{ dbt.type_string() }}) end,
            {% endfor -%}
            ''
        ) as feed,
        {{ content }} as from_us,
        {{ content }} + least(viewing.ended_at_us - viewing.started_at_us, studies.cap_us) as until_us,
        case
            when viewing.lacks_key or viewing.started_at_us >= studies.stop_us
                or viewing.started_at_us < studies.read_from_us then null
            when viewing.ended_at_us < viewing.started_at_us then 'ends_before_start'
            {% for key in panels -%}
            when studies.panel_key = {{ key }} and coalesce(units.rows_{{ key }}, 0) = 0
                then 'outside_panel'
            {% endfor -%}
            when viewing.started_at_us - {{ content }} > studies.playback_us then 'late_playback'
            when {{ content }} >= studies.flight_stop_us then 'outside_dates'
            when viewing.ended_at_us - viewing.started_at_us > studies.cap_us then 'capped'
            else 'included'
        end as fate
    from {{ ref('stg_tv_viewing') }} as viewing
    cross join ({{ studies_to_build('config_tv') }}) as studies
    -- depends_on: {{ ref('unit_attributes') }}
    {% if panels or feeds -%}
    left join {{ ref('unit_attributes') }} as units on units.unit_id = viewing.unit_id
    {%- endif %}
{% endmacro %}

{#
    The viewing that counts, timed from the study's start. A delayed feed's times are moved back to
    those of the spot log.
#}
{% macro tv_sessions(plan, condition='true') %}
    select
        viewing.study_key, viewing.version, viewing.unit_id,
        channels.network_key, channels.feed_key, channels.channel_key,
        greatest(viewing.from_us - channels.delay_us, viewing.history_us)
            - viewing.start_us as from_us,
        least(viewing.until_us - channels.delay_us, viewing.flight_stop_us)
            - viewing.start_us as until_us
    from ({{ tv_viewing_rows(plan) }}) as viewing
    inner join (
        select distinct study_key, network, feed, network_key, feed_key, delay_us,
            {{ fingerprint(['study_key, network_key, feed_key']) }} as channel_key
        from {{ ref('tv_channels') }} where {{ condition }}
    ) as channels
        on channels.study_key = viewing.study_key
        and channels.network = viewing.network
        and channels.feed = viewing.feed
    where viewing.fate in ('included', 'capped')
{% endmacro %}
