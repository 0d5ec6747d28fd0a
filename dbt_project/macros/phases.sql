{#
    The events in each unit's pre-period and window. `slot` is the event's place in its study, and
    `phase` is 0 before assignment, 1 where triggered, and 2 for the rest.
#}
{% macro phased_events(use, studies, look_back) %}
    {% set plan = layout() %}
    {% set scopes = plan.experiment.scopes or [] %}
    {% set triggers = ref('triggers') %}
    select
        units.study_key, units.version, units.unit_id, events.source_key, events.value,
        events.session_id,
        {{ aged_time(plan.calendar) }} - units.assigned_at_us as age_us,
        {{ local_day('events.occurred_at_us', plan.calendar) }} as day,
        {% for name, content in plan.properties.items() -%}
        events.{{ name }} as {{ name }}_{{ content }},
        {% endfor -%}
        case
            {% for slot in range(plan.experiment.slots or 1) -%}
            when events.event_key = units.event_{{ slot }} then {{ slot }}
            {% endfor -%}
        end as slot,
        case
            when events.occurred_at_us < units.assigned_at_us then 0
            {% if 'session' in scopes or 'onward' in scopes -%}
            when sessions.unit_id is not null then 1
            {% endif -%}
            {% if 'onward' in scopes -%}
            when units.trigger_scope = 'onward' and events.occurred_at_us >= firsts.triggered_at_us
                then 1
            {% endif -%}
            else 2
        end as phase
    from ({{ keyed_events(use) }}) as events
    inner join ({{ units_to_build(studies) }}) as units on units.unit_id = events.unit_id
    {% if 'session' in scopes or 'onward' in scopes -%}
    left join {{ triggers }} as sessions
        on sessions.study_key = units.study_key
        and sessions.unit_id = units.unit_id
        and sessions.session_id = events.session_id
    {% endif -%}
    {% if 'onward' in scopes -%}
    left join (
        select study_key, unit_id, min(triggered_at_us) as triggered_at_us
        from {{ triggers }}
        group by study_key, unit_id
    ) as firsts on firsts.study_key = units.study_key and firsts.unit_id = units.unit_id
    {% endif -%}
    where events.occurred_at_us >= units.assigned_at_us - units.{{ look_back }}
        and {{ aged_time(plan.calendar) }} < units.until_us
        and {{ is_kept_day('units.study_key', 'events.occurred_at_us') }}
{% endmacro %}
