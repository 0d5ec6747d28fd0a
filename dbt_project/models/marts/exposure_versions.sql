-- Grain: one experiment that has assignments.
{% set logs = sources_in(layout(), 'assignments') | map(attribute='key') | list %}

select
    studies.study_key,
    {{ checksum([
        'studies.enrolment', 'days.source_key', 'days.day', 'days.checksum', 'days.missing_keys'
    ]) }} as version
from {{ source('config', 'config_experiments') }} as studies
cross join {{ ref('source_days') }} as days
where days.source_key in ({{ (logs or [0]) | join(', ') }})
    and coalesce(days.topic, studies.experiment_id) = studies.experiment_id
    and coalesce(days.day, studies.first_day) between studies.first_day and studies.last_day
group by studies.study_key
