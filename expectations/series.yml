# Validated on one row for each diagnostic. `limit` comes from the source's settings.
name: series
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

  - description: No series has two different values on one day.
    type: expect_column_values_to_be_between
    kwargs: {column: conflicting_values, max_value: 0}
    meta: {check: conflicting_values}

  - description: No spend row has an exact twin, unless the targets were loaded twice as well.
    type: expect_column_values_to_be_between
    kwargs: {column: spend_is_clear, max_value: 0}
    meta: {check: spend_is_clear}
