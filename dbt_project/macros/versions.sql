{#
    An incremental mart's rows carry a `version`: a hash of everything that they were made from.
    A run deletes the versions that are no longer wanted and adds those that are missing, in one
    transaction. So a mart cannot differ from a full rebuild, whatever changed or crashed.
#}

{# An order-free hash of a group's rows. #}
{% macro checksum(values) -%}
    cast({{ wide_sum(fingerprint(values)) }} % 4611686018427387904 as bigint)
{%- endmacro %}

{# The rows of `versions` that this mart has yet to build. #}
{% macro missing_from_this(versions) %}
    select * from {{ versions }}
    {% if is_incremental() %}
    where version not in (select distinct version from {{ this }})
    {% endif %}
{% endmacro %}

{# Studies that are configured but not in this run keep their rows. #}
{% macro delete_outdated(versions) %}
    {% set studies = source('config', 'config_studies') %}
    {% if is_incremental() %}
    delete from {{ this }}
    where version not in (select version from {{ versions }})
        and study_key not in (select study_key from {{ studies }} where not in_this_run)
    {% endif %}
{% endmacro %}

{# The settings of a kind's studies that this mart has yet to build. #}
{% macro studies_to_build(settings) %}
    select studies.*, missing.version
    from {{ source('config', settings) }} as studies
    inner join ({{ missing_from_this(ref('study_versions')) }}) as missing
        on missing.study_key = studies.study_key
{% endmacro %}

{# For a mart that is built for a whole study at a time. #}
{% macro by_study_version() %}
    {{ config(
        materialized=incremental_or_table(),
        pre_hook="{{ delete_outdated(ref('study_versions')) }}"
    ) }}
{% endmacro %}
