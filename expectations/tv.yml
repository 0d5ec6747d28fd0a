# Validated on one row for each diagnostic. A check with a budget_share holds a p-value, and its
# `limit` is that share of the study's false_alarm_budget, divided among its rows.
name: tv
expectations:
  - description: Some spot log has the campaign.
    type: expect_column_values_to_be_between
    kwargs: {column: campaign_occurs, min_value: 1}
    meta: {check: campaign_occurs}

  - description: Some source has each event that the study uses.
    type: expect_column_values_to_be_between
    kwargs: {column: event_occurs, min_value: 1}
    meta: {check: event_occurs}

  - description: An event with many rows has some that belong to the study's households.
    type: expect_column_values_to_be_between
    kwargs: {column: ids_match, min_value: 1}
    meta: {check: ids_match}

  - description: Some viewing has each feed that is said to be delayed.
    type: expect_column_values_to_be_between
    kwargs: {column: feed_occurs, min_value: 1}
    meta: {check: feed_occurs}

  - description: At most 10% of the spend is on networks or feeds that have no viewing.
    type: expect_column_values_to_be_between
    kwargs: {column: networks_match, max_value: 0.1}
    meta: {check: networks_match}

  - description: There are exposed households, and controls.
    type: expect_column_values_to_be_between
    kwargs: {column: both_groups, min_value: 2}
    meta: {check: both_groups}

  - description: At most 20% of the exposed were likelier to be exposed than any control.
    type: expect_column_values_to_be_between
    kwargs: {column: overlap, max_value: 0.2}
    meta: {check: overlap}

  - description: After weighting, no covariate differs by more than 0.1 standard deviations.
    type: expect_column_values_to_be_between
    kwargs: {column: balance, max_value: 0.1}
    meta: {check: balance}

  - description: After weighting, the percentiles of viewing are alike.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: limit, column_B: viewing_percentiles, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: viewing_percentiles}

  - description: The weighted controls count as at least 30 equal ones.
    type: expect_column_values_to_be_between
    kwargs: {column: effective_sample_size, min_value: 30}
    meta: {check: effective_sample_size}

  - description: No control carries more than 15% of the weight.
    type: expect_column_values_to_be_between
    kwargs: {column: largest_weight, max_value: 0.15}
    meta: {check: largest_weight}

  - description: The campaign has no effect on the period before it.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: placebo, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: placebo, budget_share: 0.7}

  - description: Nor has any network, daypart or creative.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: segment_placebo, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: segment_placebo, budget_share: 0.3}
