name: measurement
profile: measurement
config-version: 2

flags:
  send_anonymous_usage_stats: false

models:
  measurement:
    # Views here would stop the owners of the source tables from altering them.
    staging:
      +materialized: ephemeral
    marts:
      +materialized: table
      +incremental_strategy: append
      +on_schema_change: append_new_columns
      +pre-hook: "{{ tune_session() }}"
      +post-hook: "{{ gather_statistics() }}"
    studies:
      +incremental_strategy: append
      +on_schema_change: append_new_columns
      +pre-hook: "{{ tune_session() }}"
      +post-hook: "{{ gather_statistics() }}"
