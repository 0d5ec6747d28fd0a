-- Grain: one row of an auctions source. `position` is 0 for an ad that was not shown, and
-- `position_probability` is 0 outside exploration traffic.
-- On PostgreSQL a view would stop the source's owner from altering it.
{{ config(materialized='table' if target.type == 'postgres' else 'view') }}

select
    source_key, auction_id, advertiser_id, occurred_at_us,
    coalesce(ad_id, advertiser_id) as ad_id,
    bid, click_probability, user_satisfaction, advertiser_satisfaction,
    lambda_user, lambda_advertiser,
    coalesce(size, 1) as size,
    {% for name in ['position', 'price', 'clicked', 'randomised', 'position_probability'] -%}
    coalesce(staged.{{ name }}, 0) as {{ name }},
    {% endfor -%}
    {% for name in ['user', 'advertiser'] -%}
    {% set is_logged = any_has(sources_in(layout(), 'auctions'), name ~ '_outcome') -%}
    -- With no outcome of its own, a click is worth what the ranking expected of it.
    coalesce(
        {{ name ~ '_outcome' if is_logged else name ~ '_satisfaction / nullif(click_probability, 0)' }}, 0
    ) as {{ name }}_outcome,
    {% endfor -%}
    bid >= 0
        and click_probability > 0 and click_probability <= 1
        and coalesce(size, 1) > 0
        and coalesce(clicked, 0) in (0, 1)
        and coalesce(position_probability, 0) between 0 and 1
        and (coalesce(staged.position, 0) = 0 or (staged.position > 0 and coalesce(price, -1) >= 0))
        as is_valid
from {{ ref('stg_auctions') }} as staged
where not lacks_key
