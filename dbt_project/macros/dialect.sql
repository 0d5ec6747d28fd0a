{# Everything that DuckDB, PostgreSQL and Spark spell differently. The default is DuckDB's. #}

{% macro type_double() %}{{ adapter.dispatch('type_double', 'measurement')() }}{% endmacro %}
{% macro default__type_double() %}double{% endmacro %}
{% macro postgres__type_double() %}double precision{% endmacro %}

{# PostgreSQL will not join columns that have two different collations. #}
{% macro usual_collation() -%}
    {{ ' collate "default"' if target.type == 'postgres' }}
{%- endmacro %}

{# Microseconds since 1970 of an instant, or of a wall-clock time read as if it were in UTC. #}
{% macro micros(value, is_instant) -%}
    {{ adapter.dispatch('micros', 'measurement')(value, is_instant) }}
{%- endmacro %}
{% macro default__micros(value, is_instant) -%}
    epoch_us(cast({{ value }} as {{ 'timestamptz' if is_instant else 'timestamp' }}))
{%- endmacro %}
{% macro postgres__micros(value, is_instant) -%}
    {%- set moment = 'cast(' ~ value ~ (' as timestamptz)' if is_instant else ' as timestamp)') -%}
    case when isfinite({{ moment }})
        then cast(date_part('epoch', {{ moment }}) * 1000000 as bigint) end
{%- endmacro %}
{% macro spark__micros(value, is_instant) -%}
    {%- if is_instant -%}
        unix_micros(cast({{ value }} as timestamp))
    {%- else -%}
        timestampdiff(microsecond, timestamp_ntz '1970-01-01', cast({{ value }} as timestamp_ntz))
    {%- endif -%}
{%- endmacro %}

{# A hash of some values, from 0 to 2^62. #}
{% macro fingerprint(values) -%}
    {{ adapter.dispatch('fingerprint', 'measurement')(values | join(', ')) }}
{%- endmacro %}
{% macro default__fingerprint(values) -%}
    cast(hash(hash({{ values }})) >> 2 as bigint)
{%- endmacro %}
{% macro postgres__fingerprint(values) -%}
    (hash_record_extended(row({{ values }}), 1) & 4611686018427387903)
{%- endmacro %}
{% macro spark__fingerprint(values) -%}
    shiftrightunsigned(xxhash64({{ values }}), 2)
{%- endmacro %}

{# In a select list, one row for each integer from `first` to `last`. #}
{% macro each_integer(first, last) -%}
    {{ adapter.dispatch('each_integer', 'measurement')(first ~ ', ' ~ last) }}
{%- endmacro %}
{% macro default__each_integer(ends) %}unnest(generate_series({{ ends }})){% endmacro %}
{% macro postgres__each_integer(ends) %}generate_series({{ ends }}){% endmacro %}
{% macro spark__each_integer(ends) %}explode(sequence({{ ends }})){% endmacro %}

{# A sum of bigints that does not overflow. #}
{% macro wide_sum(value) %}{{ adapter.dispatch('wide_sum', 'measurement')(value) }}{% endmacro %}
{% macro default__wide_sum(value) %}sum({{ value }}){% endmacro %}
{% macro spark__wide_sum(value) %}sum(cast({{ value }} as decimal(20, 0))){% endmacro %}

{# Spark's plain tables cannot delete rows, so there these marts are rebuilt whole. #}
{% macro incremental_or_table() %}
    {{ return('table' if target.type == 'spark' else 'incremental') }}
{% endmacro %}

{% macro tune_session() %}{{ adapter.dispatch('tune_session', 'measurement')() }}{% endmacro %}
{% macro default__tune_session() %}{% endmacro %}
{# Staging's expressions have no statistics, so the planner takes large joins for small ones. #}
{% macro postgres__tune_session() %}
    set local work_mem = '256MB';
    set local jit = off;
    set local enable_nestloop = off;
    set local enable_mergejoin = off;
    set local standard_conforming_strings = on
{% endmacro %}

{% macro gather_statistics() -%}
    {{ adapter.dispatch('gather_statistics', 'measurement')() }}
{%- endmacro %}
{% macro default__gather_statistics() %}{% endmacro %}
{% macro postgres__gather_statistics() -%}
    {{ 'analyze ' ~ this if config.get('materialized') != 'view' }}
{%- endmacro %}

{# Keeps a study's rows together, so that reading one study skips the others' blocks. #}
{% macro cluster_by_study(plan) -%}
    {{ 'order by study_key, version' if plan.many_studies and target.type != 'spark' }}
{%- endmacro %}

{% macro study_index() %}
    {{ return([{'columns': ['study_key'], 'type': 'brin'}] if target.type == 'postgres' else []) }}
{% endmacro %}
