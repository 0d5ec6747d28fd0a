-- Grain: one study and opportunity. `copies` is the number of source rows that it stands for, and
-- `time_us` is the time since the study's start.
{{ by_study_version() }}
{% set plan = layout() %}
{% set attributes = plan.roles.bids.attributes if execute else {} %}
{% set key = fingerprint(['bids.campaign_id, bids.unit_id, bids.opportunity_id']) %}

{% set own %}
    select studies.study_key, studies.version, bids.*, occurred_at_us - studies.start_us as time_us,
        {{ key }} as bid_key
    -- Staged afresh each time: an engine would copy a shared staging model aside.
    from ({{ stage_role(plan, 'bids') }}) as bids
    inner join ({{ studies_to_build('config_incrementality') }}) as studies
        on studies.campaign_id = bids.campaign_id
    where not lacks_key and occurred_at_us >= studies.start_us and occurred_at_us < studies.bids_stop_us
        and {{ is_kept_day('studies.study_key', 'bids.occurred_at_us') }}
{% endset %}

with repeated as (
    select distinct bid_key from (
        select bid_key from ({{ own }}) as own group by study_key, bid_key having count(*) > 1
    ) as ids
),

distinct_bids as (
    select *, 1 as copies, 1 as place, false as conflicts
    from ({{ own }}) as own
    where not exists (select 1 from repeated where repeated.bid_key = own.bid_key)
    union all
    select
        *,
        count(*) over (partition by study_key, unit_id, opportunity_id),
        -- A correction wins by its load time, and otherwise the copy that knows of the win.
        row_number() over (
            partition by study_key, unit_id, opportunity_id
            order by
                loaded_at_us desc nulls last, won desc nulls last, cost desc nulls last, time_us,
                submitted, submit_probability, win_probability nulls last, bid nulls last, source_key
        ),
        -- A notice of the win adds to a row. Anything else that differs makes it another bid.
        {% set same_load = 'over (partition by study_key, unit_id, opportunity_id, loaded_at_us)' %}
        coalesce(
            max(time_us) {{ same_load }} - min(time_us) {{ same_load }} > 3600000000
            {% for cell in ['submitted', 'submit_probability', 'win_probability', 'bid',
                'case when won = 1 then cost end'] + attributes | list %}
            or min({{ cell }}) {{ same_load }} < max({{ cell }}) {{ same_load }}
            {% endfor %},
            false
        )
    from ({{ own }}) as own
    where bid_key in (select bid_key from repeated)
)

select
    study_key, version, source_key, copies, conflicts, unit_id, opportunity_id, time_us,
    case when submitted = 1 then 1 else 0 end as submitted,
    submit_probability,
    case when won = 1 then 1 else 0 end as won,
    cost, win_probability, bid,
    {% for name, content in attributes.items() -%}
    {{ name }} as {{ name }}_{{ content }},
    {% endfor -%}
    is_valid,
    -- A bid that was sure to be submitted has no holdout to show its effect.
    is_valid and submit_probability < 1 as is_used
from (
    select
        *,
        submitted in (0, 1)
            and coalesce(won, 0) in (0, 1)
            and submit_probability between 0 and 1
            and (submit_probability < 1 or submitted = 1)
            and coalesce(win_probability, 0) between 0 and 1 as is_valid
    from distinct_bids
    where place = 1
) as judged
