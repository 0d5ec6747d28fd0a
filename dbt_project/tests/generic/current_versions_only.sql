{# Rows of an outdated version beside the current ones would count a unit twice. #}
{% test current_versions_only(model) %}
    select built.version
    from (select distinct study_key, version from {{ model }}) as built
    inner join {{ source('config', 'config_experiments') }} as studies using (study_key)
    where built.version not in (select version from {{ ref('cohorts') }})
{% endtest %}
