-- Grain: one unit of one experiment that has any of the study's events. A study's events fill
-- numbered slots, and each column is one aggregate of one slot in one phase, such as pre_sum_0.
{{ config(
    materialized=incremental_or_table(),
    indexes=study_index(),
    pre_hook="{{ delete_outdated(ref('cohorts')) }}"
) }}
{% set plan = layout() %}
{% set needs = plan.experiment %}
{% set scopes = needs.scopes or [] %}
{% set phases = {'pre': 0, 'triggered': 1, 'rest': 2} %}
{% set triggers = ref('triggers') %}

with phased as (
    select
        units.study_key, units.version, units.unit_id, events.source_key, events.value,
        case
            {% for slot in range(needs.slots or 1) -%}
            when events.event_key = units.event_{{ slot }} then {{ slot }}
            {% endfor -%}
        end as slot,
        case
            when events.occurred_at_us < units.assigned_at_us then {{ phases.pre }}
            {% if 'session' in scopes or 'onward' in scopes -%}
            when sessions.unit_id is not null then {{ phases.triggered }}
            {% endif -%}
            {% if 'onward' in scopes -%}
            when units.trigger_scope = 'onward' and events.occurred_at_us >= firsts.triggered_at_us
                then {{ phases.triggered }}
            {% endif -%}
            else {{ phases.rest }}
        end as phase
    from ({{ keyed_events('is_metric') }}) as events
    inner join ({{ units_to_build('studies.event_0 is not null') }}) as units
        on units.unit_id = events.unit_id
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
    where events.occurred_at_us >= units.assigned_at_us - units.pre_us
        and events.occurred_at_us < units.until_us
)

select
    study_key,
    version,
    unit_id
    {% for total in needs.totals or [] -%}
    , {{ total.aggregate }}(
        case when slot = {{ total.slot }} and phase = {{ phases[total.phase] }}
            then {{ 'value' if total.aggregate == 'sum' else 1 }} end
    ) as {{ total.name }}
    {% endfor -%}
    {{ rows_by_source(sources_in(plan, 'events')) }}
from phased
where slot is not null
group by study_key, version, unit_id
{{ cluster_by_study(plan) }}
