-- Grain: one row of a tv_viewing source.
{{ stage_role(layout(), 'tv_viewing') }}
