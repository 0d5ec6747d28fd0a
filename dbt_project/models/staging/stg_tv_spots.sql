-- Grain: one row of a tv_spots source.
{{ stage_role(layout(), 'tv_spots') }}
