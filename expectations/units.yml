# Validated on one row for each diagnostic. `limit` comes from the source's settings.
name: units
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

  - description: No unit has two different values of a column.
    type: expect_column_values_to_be_between
    kwargs: {column: conflicting_units, max_value: 0}
    meta: {check: conflicting_units}

  - description: The study's units have a value in each metric's column.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: limit, column_B: missing_outcomes, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: missing_outcomes}

  - description: No day that the study reads fails an expectation of the source's owner.
    type: expect_column_values_to_be_between
    kwargs: {column: own_expectations, max_value: 0}
    meta: {check: own_expectations, warns_the_rest: true}
