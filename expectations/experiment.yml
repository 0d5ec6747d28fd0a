# Validated on one row for each diagnostic. A check with a budget_share holds an anytime-valid
# p-value. Its `limit` is that share of the study's false_alarm_budget, divided among its rows,
# so the shares add up to 1.
name: experiment
expectations:
  - description: A study that has started has units.
    type: expect_column_values_to_be_between
    kwargs: {column: units_assigned, min_value: 1}
    meta: {check: units_assigned}

  - description: Some source has each event that the study uses.
    type: expect_column_values_to_be_between
    kwargs: {column: event_occurs, min_value: 1}
    meta: {check: event_occurs}

  - description: An event with many rows has some that belong to the study's units.
    type: expect_column_values_to_be_between
    kwargs: {column: ids_match, min_value: 1}
    meta: {check: ids_match}

  - description: Every arm in the log is in the allocation.
    type: expect_column_values_to_be_between
    kwargs: {column: undeclared_arms, max_value: 0}
    meta: {check: undeclared_arms}

  - description: At most 1% of units are seen in more than one arm.
    type: expect_column_values_to_be_between
    kwargs: {column: units_in_two_arms, max_value: 0.01}
    meta: {check: units_in_two_arms}

  - description: No cluster has units in more than one arm.
    type: expect_column_values_to_be_between
    kwargs: {column: clusters_in_one_arm, max_value: 0}
    meta: {check: clusters_in_one_arm}

  - description: Some event passes each metric's filter.
    type: expect_column_values_to_be_between
    kwargs: {column: filter_matches, min_value: 1}
    meta: {check: filter_matches}

  - description: The arms' sizes follow the allocation.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: sample_ratio, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: sample_ratio, budget_share: 0.25}

  - description: They follow it on each day.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: daily_sample_ratio, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: daily_sample_ratio, budget_share: 0.05, waived_with: sample_ratio}

  - description: The arms have the same mix of segments.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: segment_balance, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: segment_balance, budget_share: 0.03}

  - description: The arms did not differ before assignment.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: pre_period_balance, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: pre_period_balance, budget_share: 0.1}

  - description: The arms do not differ in a column named as a covariate.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: covariate_balance, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: covariate_balance, budget_share: 0.07, warns_the_rest: true}

  - description: The treatment does not change what triggers.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: trigger_rate, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: trigger_rate, budget_share: 0.1}

  - description: The treatment does not change untriggered outcomes.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: untriggered_complement, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: untriggered_complement, budget_share: 0.3}

  - description: The treatment does not change a triggered ratio's denominator.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: denominator, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: denominator, budget_share: 0.05}

  - description: The treatment does not change which units have a value.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: attrition, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: attrition, budget_share: 0.03}

  - description: The treatment does not change which units have a per-unit ratio.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: ratio_population, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: ratio_population, budget_share: 0.02, warns_the_rest: true}
