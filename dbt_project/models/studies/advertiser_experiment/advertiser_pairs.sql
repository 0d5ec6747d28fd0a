-- Grain: one row of a pairs source.
-- A plan replays the auctions.
-- depends_on: {{ ref('auction_candidates') }}
{{ config(materialized='table') }}

select source_key, unit_id, pair_id, arm, experiment_id, daily_loss
from ({{ stage_role(layout(), 'pairs') }}) as staged
where not lacks_key
