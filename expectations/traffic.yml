# An expectation marked `of_profile` is validated on the daily profile, `results.source_profiles`.
# The others are validated on one row for each of a study's diagnostics, and their `limit` comes
# from the source's settings.
name: traffic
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

  - description: No run of days that the study reads is without rows.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: limit, column_B: covers_period, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: covers_period}

  - description: Rows have a value.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: limit, column_B: missing_values, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: missing_values}

  - description: Volumes are not negative.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: limit, column_B: values_in_range, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: values_in_range}

  - description: No run of days dips below three quarters of the usual volume and comes back.
    type: expect_column_values_to_be_between
    kwargs: {column: volume_in_dip, min_value: 0.75}
    meta: {check: no_outage, of_profile: true}

  - description: The volume does not fall at once below 60% of the usual and stay there.
    type: expect_column_values_to_be_between
    kwargs: {column: volume_since_fall, min_value: 0.6}
    meta: {check: no_collapse, of_profile: true}

  - description: The last day has at least 80% of the usual volume.
    type: expect_column_values_to_be_between
    kwargs: {column: last_day_loaded, min_value: 0.8}
    meta: {check: last_day_complete, of_profile: true, warns_the_rest: true}

  - description: No day has over a tenth more rows than distinct rows, unless the feed usually does.
    type: expect_column_values_to_be_between
    kwargs: {column: copies_per_row, max_value: 1.1}
    meta: {check: loaded_once, of_profile: true}

  - description: Values for each unit of volume do not all change at once by a factor beyond 0.125 or 5.
    type: expect_column_values_to_be_between
    kwargs: {column: value_factor, min_value: 0.125, max_value: 5}
    meta: {check: same_unit, of_profile: true}

  - description: At least a quarter of the usual values are neither zero nor empty.
    type: expect_column_values_to_be_between
    kwargs: {column: values_kept, min_value: 0.25}
    meta: {check: values_present, of_profile: true}

  - description: No value is both improbable and over 5 times the largest of a usual day.
    type: expect_column_values_to_be_between
    kwargs: {column: largest_factor, max_value: 5}
    meta: {check: no_absurd_value, of_profile: true}

  - description: No day that the study reads has aged out of the source since an earlier run.
    type: expect_column_values_to_be_between
    kwargs: {column: rows_kept, max_value: 0}
    meta: {check: rows_kept}

  - description: No day that the study reads fails an expectation of the source's owner.
    type: expect_column_values_to_be_between
    kwargs: {column: own_expectations, max_value: 0}
    meta: {check: own_expectations, warns_the_rest: true}
