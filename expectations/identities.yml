# Validated on one row for each diagnostic. `limit` comes from the source's settings.
name: identities
expectations:
  - description: The source has rows.
    type: expect_column_values_to_be_between
    kwargs: {column: has_rows, min_value: 1}
    meta: {check: has_rows}

  - description: Some row links an anonymous id to another id.
    type: expect_column_values_to_be_between
    kwargs: {column: has_links, min_value: 1}
    meta: {check: has_links}

  - description: The share of anonymous ids with several users is within the source's max_missing_share.
    type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs:
      {column_A: limit, column_B: shared_ids, or_equal: true, ignore_row_if: either_value_is_missing}
    meta: {check: shared_ids}

  - description: No day that the study reads fails an expectation of the source's owner.
    type: expect_column_values_to_be_between
    kwargs: {column: own_expectations, max_value: 0}
    meta: {check: own_expectations, warns_the_rest: true}
