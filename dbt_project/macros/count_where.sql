{% macro count_where(condition) -%}
    count(case when {{ condition }} then 1 end)
{%- endmacro %}

{# A column `rows_<key>` for each source, so that every source's rows can be accounted for. #}
{% macro rows_by_source(sources, condition='true') -%}
    {%- for source in sources -%}
        , {{ count_where('source_key = ' ~ source.key ~ ' and ' ~ condition) }} as rows_{{ source.key }}
    {% endfor -%}
{%- endmacro %}
