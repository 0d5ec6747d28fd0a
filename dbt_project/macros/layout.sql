{#
    The sources' columns and the studies' needs, which decide what columns the models have.
    They come from a table because dbt would render variables as Jinja, and parse again for them.
#}
{% macro layout() %}
    {% set table = source('config', 'config_layout') %}
    {% if not execute %}
        {{ return({
            'sources': [], 'roles': {}, 'attributes': {}, 'properties': {}, 'calendar': [[0, 0]],
            'experiment': {}, 'tv': {},
        }) }}
    {% endif %}
    {{ return(fromjson(run_query('select layout from ' ~ table).rows[0][0])) }}
{% endmacro %}

{% macro sources_in(plan, role) %}
    {{ return(plan.sources | selectattr('role', 'eq', role) | list) }}
{% endmacro %}

{% macro any_has(sources, field) %}
    {{ return(sources | selectattr('columns.' ~ field, 'defined') | list | length > 0) }}
{% endmacro %}
