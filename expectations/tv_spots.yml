# An expectation marked `of_profile` is validated on the daily profile, `results.source_profiles`.
# The others are validated on one row for each of a study's diagnostics, and their `limit` comes
# from the source's settings.
name: tv_spots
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

  - description: Spots have a cost.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: limit, column_B: missing_costs, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: missing_costs}

  - description: No airing is repeated with another cost.
    type: expect_column_values_to_be_between
    kwargs: {column: conflicting_costs, max_value: 0}
    meta: {check: conflicting_costs}

  - description: No run of days dips below a tenth of the usual volume and comes back.
    type: expect_column_values_to_be_between
    kwargs: {column: volume_in_dip, min_value: 0.1}
    meta: {check: no_outage, of_profile: true}

  - description: Costs do not all change at once by a factor beyond 0.125 or 8.
    type: expect_column_values_to_be_between
    kwargs: {column: value_factor, min_value: 0.125, max_value: 8}
    meta: {check: same_unit, of_profile: true}

  - description: At least a quarter of the usual costs are neither zero nor empty.
    type: expect_column_values_to_be_between
    kwargs: {column: values_kept, min_value: 0.25}
    meta: {check: values_present, of_profile: true}

  - description: No cost is both improbable and over 20 times the largest of a usual day.
    type: expect_column_values_to_be_between
    kwargs: {column: largest_factor, max_value: 20}
    meta: {check: no_absurd_value, of_profile: true}

  - description: No day that the study reads has aged out of the source since an earlier run.
    type: expect_column_values_to_be_between
    kwargs: {column: rows_kept, max_value: 0}
    meta: {check: rows_kept}

  - description: No day that the study reads fails an expectation of the source's owner.
    type: expect_column_values_to_be_between
    kwargs: {column: own_expectations, max_value: 0}
    meta: {check: own_expectations, warns_the_rest: true}
