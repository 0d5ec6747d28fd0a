# Validated on one row for each diagnostic. A check with a budget_share holds a p-value, and its
# `limit` is that share of the study's false_alarm_budget, divided among its rows.
name: incrementality
expectations:
  - description: Some bid log has the campaign.
    type: expect_column_values_to_be_between
    kwargs: {column: campaign_occurs, min_value: 1}
    meta: {check: campaign_occurs}

  - description: Some source has each event that the study uses.
    type: expect_column_values_to_be_between
    kwargs: {column: event_occurs, min_value: 1}
    meta: {check: event_occurs}

  - description: An event with many rows has some that belong to the study's units.
    type: expect_column_values_to_be_between
    kwargs: {column: ids_match, min_value: 1}
    meta: {check: ids_match}

  - description: A finished study has wins, and withheld bids.
    type: expect_column_values_to_be_between
    kwargs: {column: both_arms, min_value: 1}
    meta: {check: both_arms}

  - description: No bid won without being submitted.
    type: expect_column_values_to_be_between
    kwargs: {column: holdout_wins, max_value: 0}
    meta: {check: holdout_wins}

  - description: Units keep one arm if and only if the study is randomised by unit.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: limit, column_B: randomised_as_stated, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: randomised_as_stated}

  - description: Where units are randomised, at most 1% of the bids came just before the start.
    type: expect_column_values_to_be_between
    kwargs: {column: starts_with_campaign, max_value: 0.01}
    meta: {check: starts_with_campaign}

  - description: The instruments move the ad stock as a whole, apart from its parts.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: instrument_strength, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: instrument_strength}

  - description: Realised and residual credit add up to the model's total.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: limit, column_B: credit_reconciles, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: credit_reconciles, warns_the_rest: true}

  - description: Bids are submitted as often as their stated chance.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: submit_rate, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: submit_rate, budget_share: 0.15}

  - description: Submitted and withheld bids are alike in their attributes and chance of winning.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: arms_alike, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: arms_alike, budget_share: 0.15}

  - description: Submitting a bid has no effect on conversions before it.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: earlier_conversions, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: earlier_conversions, budget_share: 0.15}

  - description: The instruments agree on the effect.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: over_identification, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: over_identification, budget_share: 0.2}

  - description: The model agrees with the plain holdout comparison.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: holdout_lift, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: holdout_lift, budget_share: 0.05}

  - description: No effect is left after the longest kernel has faded.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: effect_ends, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: effect_ends, budget_share: 0.3}
