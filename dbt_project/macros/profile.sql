{#
    A source's rows in the form that the profile reads. `fingerprint` is of all that a study could
    read in a row. `row_key` tells rows apart, and `content_key` does so while ignoring their id.
#}
{% macro profiled_rows(plan, name, rows, cells, lacks_key='lacks_key', copies='1') %}
    {% set role = plan.roles[name] %}
    {% set content = cells | reject('eq', role.row_id) | reject('eq', 'loaded_at_us') | list %}
    {% set is_sampled = 'unit_key % stride = 0 and not (' ~ lacks_key ~ ')' %}
    {% set content_key = fingerprint(['unit_key'] + content + ['other_cells'] * (name == 'events')) %}
    {% set no_number = 'cast(null as ' ~ type_double() ~ ')' %}
    select
        source_key,
        cast({{ role.topic or 'null' }} as {{ dbt.type_string() }}) as topic,
        {{ role.time ~ '_us' if role.time else 'cast(null as bigint)' }} as time_us,
        {{ copies }} as copies,
        {{ lacks_key }} as lacks_key,
        {{ 'value is null' if 'value' in role.fields
            else 'win_probability is null' if name == 'bids' else 'false' }} as lacks_value,
        {{ 'session_id is null' if 'session_id' in role.fields else 'false' }} as lacks_session,
        {{ fingerprint(['unit_key'] + cells) }} as fingerprint,
        stride,
        unit_key,
        case when {{ is_sampled }} then
            {{ fingerprint(['unit_key', role.row_id]) if role.row_id else content_key }} end as row_key,
        case when {{ is_sampled }} then {{ content_key }} end as content_key,
        {% if name == 'bids' -%}
        case when won = 1 then cost end as value, coalesce(won, 0) as is_priced,
        submitted * coalesce(win_probability, 1) as chance, {{ no_number }} as volume
        {%- else -%}
        {{ role.value or no_number }} as value, {{ 1 if role.value else 0 }} as is_priced,
        {{ no_number }} as chance, {{ 'volume' if name == 'traffic' else no_number }} as volume
        {%- endif %}
    from (
        select
            *,
            {{ fingerprint([role.unit] if role.unit else content) }} as unit_key,
            case source_key {% for source in sources_in(plan, name) -%}
                when {{ source.key }} then {{ source.stride }} {% endfor %}end as stride
        from {{ rows }} as own
    ) as keyed
{% endmacro %}

{# What the sampled rows of a day show. Each is a distinct row, which occurs `copies` times. #}
{% macro sample_statistics() -%}
    cast(sum(copies) as bigint) as sampled_rows,
    count(*) as sampled_distinct,
    count(distinct unit_key) as sampled_units,
    count(distinct {{ fingerprint(['unit_key', 'time_us']) }}) as sampled_moments,
    {{ count_where('copies % 2 = 0') }} as sampled_in_twos,
    {{ count_where('copies % 3 = 0') }} as sampled_in_threes,
    cast(sum(is_priced * copies) as bigint) as sampled_priced,
    cast(sum(case when value is null then is_priced * copies else 0 end) as bigint) as sampled_empty,
    cast(sum(case when value = 0 then copies else 0 end) as bigint) as sampled_zero,
    exp(avg(ln(abs(nullif(value, 0))))) as geometric_mean,
    percentile_cont(0.25) within group (order by nullif(value, 0)) as lower_quartile,
    percentile_cont(0.5) within group (order by nullif(value, 0)) as median,
    percentile_cont(0.75) within group (order by nullif(value, 0)) as upper_quartile
{%- endmacro %}

{# False on the days that a study leaves out of its enrolment, or else of all its other rows. #}
{% macro is_kept_day(study_key, time_us, enrolment=false) -%}
    {%- set excluded = source('config', 'config_excluded_days') -%}
    {%- if layout().excludes_days -%}
        not exists (
            select 1 from {{ excluded }} as excluded
            where excluded.study_key = {{ study_key }} and excluded.is_enrolment = {{ enrolment | int }}
                and {{ time_us }} >= excluded.from_us and {{ time_us }} < excluded.until_us
        )
    {%- else -%}
        true
    {%- endif -%}
{%- endmacro %}
