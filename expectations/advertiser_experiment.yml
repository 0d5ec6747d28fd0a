# Validated on one row for each diagnostic. A check with a budget_share holds a p-value, and its
# `limit` is that share of the study's false_alarm_budget, divided among its rows.
name: advertiser_experiment
expectations:
  - description: There are at least six whole pairs.
    type: expect_column_values_to_be_between
    kwargs: {column: enough_pairs, min_value: 6}
    meta: {check: enough_pairs}

  - description: At most 1% of the advertisers are not in a pair of one treated and one control.
    type: expect_column_values_to_be_between
    kwargs: {column: broken_pairs, max_value: 0.01}
    meta: {check: broken_pairs}

  - description: Some source has each event that the study uses.
    type: expect_column_values_to_be_between
    kwargs: {column: event_occurs, min_value: 1}
    meta: {check: event_occurs}

  - description: An event with many rows has some that belong to the study's advertisers.
    type: expect_column_values_to_be_between
    kwargs: {column: ids_match, min_value: 1}
    meta: {check: ids_match}

  - description: The arms did not differ before the start.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: pre_period_balance, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: pre_period_balance, budget_share: 1}

  - description: At most 1% of the rows were almost sure of their arm.
    type: expect_column_values_to_be_between
    kwargs: {column: overlap, max_value: 0.01}
    meta: {check: overlap}
