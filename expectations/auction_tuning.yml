# Validated on one row for each diagnostic. A check with a budget_share holds a p-value, and its
# `limit` is that share of the study's false_alarm_budget, divided among its rows.
name: auction_tuning
expectations:
  - description: Each half of the auctions has at least 50 clicks.
    type: expect_column_values_to_be_between
    kwargs: {column: enough_clicks, min_value: 50}
    meta: {check: enough_clicks}

  - description: Replay at the logged λ gives the logged slate in all but 1% of auctions.
    type: expect_column_values_to_be_between
    kwargs: {column: slates_match, max_value: 0.01}
    meta: {check: slates_match}

  - description: It gives the logged price for all but 1% of their ads.
    type: expect_column_values_to_be_between
    kwargs: {column: prices_match, max_value: 0.01}
    meta: {check: prices_match}

  - description: The click model foretells the other half's clicks.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: clicks_calibrated, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: clicks_calibrated, budget_share: 0.4}

  - description: Replay agrees with the auctions that had the same slate.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: replay_agrees, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: replay_agrees, budget_share: 0.3}

  - description: The importance weights average 1, but for what was not explored.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: weights_average_one, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: weights_average_one, budget_share: 0.15}

  - description: Weighting the auctions leaves their predicted values as they were.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: lambdas_random, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: lambdas_random, budget_share: 0.15}

  - description: The weighted rows count as at least 100.
    type: expect_column_values_to_be_between
    kwargs: {column: effective_sample_size, min_value: 100}
    meta: {check: effective_sample_size}

  - description: At most 10% of the target's choices are outside what was explored.
    type: expect_column_values_to_be_between
    kwargs: {column: explored, max_value: 0.1}
    meta: {check: explored}
