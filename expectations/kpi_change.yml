# Validated on one row for each diagnostic. A check with a budget_share holds a p-value, and its
# `limit` is that share of the study's false_alarm_budget, divided among its rows.
name: kpi_change
expectations:
  - description: Both periods have volume.
    type: expect_column_values_to_be_between
    kwargs: {column: both_periods, min_value: 1}
    meta: {check: both_periods}

  - description: At most 30% of the volume is in segments that the reference lacks.
    type: expect_column_values_to_be_between
    kwargs: {column: overlap, max_value: 0.3}
    meta: {check: overlap}

  - description: After reweighting, at most 2% of a supply feature's volume is in other levels.
    type: expect_column_values_to_be_between
    kwargs: {column: balance, max_value: 0.02}
    meta: {check: balance}

  - description: After reweighting, at least 1% of the reference's volume counts.
    type: expect_column_values_to_be_between
    kwargs: {column: effective_share, min_value: 0.01}
    meta: {check: effective_share}

  - description: The reference's first half explains its second.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: backtest, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: backtest, budget_share: 1, warns_the_rest: true}

  - description: A watched KPI is within the noise of its forecast.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: on_forecast, column_B: limit, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: on_forecast}
