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

  - description: On its last step, the targets' and the controls' totals are at least three quarters of the usual.
    type: expect_column_values_to_be_between
    kwargs: {column: last_day_complete, min_value: 0.75}
    meta: {check: last_day_complete, warns_the_rest: true}

  - description: No target or control turns to zero, and no target dips below 70% of what the controls suggest.
    type: expect_column_values_to_be_between
    kwargs: {column: no_outage, min_value: 0.7}
    meta: {check: no_outage, warns_the_rest: true}

  - description: No target doubles for a few steps while the controls do not.
    type: expect_column_values_to_be_between
    kwargs: {column: loaded_once, max_value: 1.5}
    meta: {check: loaded_once}

  - description: No series changes at once by a factor beyond 0.2 or 5.
    type: expect_column_values_to_be_between
    kwargs: {column: same_unit, min_value: 0.2, max_value: 5}
    meta: {check: same_unit}

  - description: No day that the study reads has aged out of the source since an earlier run.
    type: expect_column_values_to_be_between
    kwargs: {column: rows_kept, max_value: 0}
    meta: {check: rows_kept}

  - description: No day that the study reads fails an expectation of the source's owner.
    type: expect_column_values_to_be_between
    kwargs: {column: own_expectations, max_value: 0}
    meta: {check: own_expectations, warns_the_rest: true}
