-- Grain: one event of one unit of one experiment, for the metrics that totals cannot serve.
{{ config(
    materialized=incremental_or_table(),
    indexes=study_index(),
    pre_hook="{{ delete_outdated(ref('cohorts')) }}"
) }}
{% set plan = layout() %}

select *
from ({{ phased_events('is_kept', 'studies.kept_pre_us is not null', 'kept_pre_us') }}) as phased
where slot is not null and {{ 'true' if plan.experiment.keeps_events else 'false' }}
{{ cluster_by_study(plan) }}
