-- Grain: one row of a series source.
{{ stage_role(layout(), 'series', {'other_cells': 'text'}) }}
