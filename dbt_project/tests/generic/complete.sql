{# Like not_null, for several columns in one scan. #}
{% test complete(model, columns) %}
    select 1 as failure from {{ model }} where {{ columns | join(' is null or ') }} is null
{% endtest %}
