# Validated on one row for each diagnostic. A check with a budget_share holds a p-value, and its
# `limit` is that share of the study's false_alarm_budget, divided among its rows.
name: impact
expectations:
  - description: A target has at least ten values before the start.
    type: expect_column_values_to_be_between
    kwargs: {column: enough_history, min_value: 10}
    meta: {check: enough_history}

  - description: A target lacks at most a fifth of its values from the start on.
    type: expect_column_values_to_be_between
    kwargs: {column: target_complete, max_value: 0.2}
    meta: {check: target_complete}

  - description: The sampler's chains agree on the counterfactual.
    type: expect_column_values_to_be_between
    kwargs: {column: converged, max_value: 1.1}
    meta: {check: converged}

  - description: At pretended starts, forecasts typically miss by at most 3.5 standard errors.
    type: expect_column_values_to_be_between
    kwargs: {column: backtest, max_value: 3.5}
    meta: {check: backtest}

  - description: The controls' pull on the target is the same in both halves of its history.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: stable_relation, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: stable_relation, budget_share: 0.5}

  - description: No control that matters moved on its own after the start.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: controls_unaffected, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: controls_unaffected, budget_share: 0.5}

  - description: Of many targets, at most a fifth fail a check.
    type: expect_column_values_to_be_between
    kwargs: {column: targets_withheld, max_value: 0.2}
    meta: {check: targets_withheld}

  - description: At least five values of the history differ from its commonest one.
    type: expect_column_values_to_be_between
    kwargs: {column: history_varies, min_value: 5}
    meta: {check: history_varies}
