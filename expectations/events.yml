# Validated on one row for each diagnostic. `limit` comes from the source's settings.
name: events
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

  - description: Events that are summed have a value.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: limit, column_B: missing_values, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: missing_values}

  - description: Events that are split by session have a session id.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: limit, column_B: missing_sessions, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: missing_sessions}

  - description: The feed does not begin long after the first assignments.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: limit, column_B: covers_start, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: covers_start}

  - description: No run of days that the study reads is without rows.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: limit, column_B: covers_period, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: covers_period}

  - description: At most a quarter of the rows give way to a different row with the same event id.
    type: expect_column_values_to_be_between
    kwargs: {column: ids_name_events, max_value: 0.25}
    meta: {check: ids_name_events}
