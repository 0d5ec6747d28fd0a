-- Grain: one study in this run.
{% set day = 'coalesce(days.day, reads.first_day)' %}

select
    reads.study_key,
    {{ checksum([
        'reads.settings', 'reads.source_key', 'reads.last_day', 'days.topic', 'days.day', 'days.checksum'
    ]) }} as version
from {{ source('config', 'config_reads') }} as reads
left join {{ ref('source_days') }} as days
    on days.source_key = reads.source_key and {{ day }} between reads.first_day and reads.last_day
group by reads.study_key
