# Validated on one row for each diagnostic. `limit` comes from the source's settings.
name: bids
expectations:
  - description: The source has rows.
    type: expect_column_values_to_be_between
    kwargs: {column: has_rows, min_value: 1}
    meta: {check: has_rows}

  - description: The share of rows that lack a key is within the source's max_missing_share.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: limit, column_B: missing_keys, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: missing_keys}

  - description: The feed has not been silent for longer than its own rhythm allows.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: limit, column_B: fresh, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: fresh}

  - description: Flags are true or false, and chances are from 0 to 1.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: limit, column_B: values_in_range, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: values_in_range}

  - description: Wins have a cost.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: limit, column_B: missing_costs, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: missing_costs}

  - description: At most 1% of the rows share their opportunity id with a different bid.
    type: expect_column_values_to_be_between
    kwargs: {column: ids_name_opportunities, max_value: 0.01}
    meta: {check: ids_name_opportunities}
