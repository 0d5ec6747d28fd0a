{# Whether a readout counts one of `units`, the exposures. A roll-out closes every window. #}
{% macro is_counted() -%}
    units.excluded_because is null
    and (units.assigned_at_us <= studies.closed_by_us or units.rolled_out_at_us is not null)
{%- endmacro %}

{% macro window_end() -%}
    least(
        coalesce(units.assigned_at_us + studies.window_us, studies.stop_us),
        coalesce(units.rolled_out_at_us, 4611686018427387904)
    )
{%- endmacro %}

{# The units whose cohorts this mart has yet to build, each with its study's settings. #}
{% macro units_to_build(condition) %}
    select
        studies.*,
        missing.version,
        units.unit_id,
        units.assigned_at_us,
        {{ window_end() }} as until_us
    from {{ ref('exposures') }} as units
    inner join ({{ missing_from_this(ref('cohorts')) }}) as missing
        on missing.study_key = units.study_key and missing.cohort_day = units.cohort_day
    inner join {{ source('config', 'config_experiments') }} as studies
        on studies.study_key = units.study_key
    where {{ is_counted() }} and {{ condition }}
{% endmacro %}

{#
    An event's time, for measuring it against a unit's windows. One with only a date sits at its
    day's last instant, which a clock change since assignment must not push into the next day.
#}
{% macro aged_time(calendar) -%}
    {%- set moment = 'events.occurred_at_us' -%}
    {%- if calendar | length > 1 -%}
        ({{ moment }} + case when ({{ moment }} + 1) % 900000000 = 0 and units.window_us is not null
            then {{ offset_at(moment, calendar) }} - {{ offset_at('units.assigned_at_us', calendar) }}
            else 0 end)
    {%- else -%}
        {{ moment }}
    {%- endif -%}
{%- endmacro %}

{# The events that some study uses in the given way, with a number in place of each name. #}
{% macro keyed_events(use) %}
    -- depends_on: {{ ref('cohorts') }}
    select events.*, names.event_key
    from {{ ref('stg_distinct_events') }} as events
    inner join (
        select distinct event, event_key
        from {{ source('config', 'config_experiment_events') }}
        where {{ use }}
    ) as names on names.event = events.event
    -- The join says the same, but may be planned after the far dearer one with the units.
    where events.event in (
        select event from {{ source('config', 'config_experiment_events') }} where {{ use }}
    )
    {% if is_incremental() %}
    -- Most days are older than any cohort that is still to be built.
    and events.occurred_at_us >= (
        select min(from_us) from ({{ missing_from_this(ref('cohorts')) }}) as missing
        where study_key in (
            select study_key from {{ source('config', 'config_experiment_events') }} where {{ use }}
        )
    )
    {% endif %}
{% endmacro %}
