-- Grain: one row of an auctions source.
{{ stage_role(layout(), 'auctions') }}
