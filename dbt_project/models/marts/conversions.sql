-- Grain: one unit of one experiment that has any of the study's events. A study's events fill
-- numbered slots, and each column is one aggregate of one slot in one phase, such as pre_sum_0.
{{ config(
    materialized=incremental_or_table(),
    indexes=study_index(),
    pre_hook="{{ delete_outdated(ref('cohorts')) }}"
) }}
{% set plan = layout() %}

select
    study_key,
    version,
    unit_id
    {% for total in plan.experiment.totals or [] -%}
    , {{ total.sql }} as {{ total.name }}
    {% endfor -%}
    {{ rows_by_source(sources_in(plan, 'events')) }}
from ({{ phased_events('is_metric', 'studies.event_0 is not null', 'pre_us') }}) as phased
where slot is not null
group by study_key, version, unit_id
{{ cluster_by_study(plan) }}
