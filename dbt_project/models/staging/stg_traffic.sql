-- Grain: one row of a traffic source.
{{ stage_role(layout(), 'traffic') }}
