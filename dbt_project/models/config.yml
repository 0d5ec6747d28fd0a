version: 2

sources:
  - name: config
    schema: "{{ target.schema }}"
    description: Small tables that each run writes from measurement.yml.
    tables:
      - name: config_layout
        description: One JSON document with the sources' columns and the totals that studies need.
      - name: config_studies
        description: Every configured study, and whether it is in this run.
      - name: config_experiments
        description: The dates, windows, trigger and event slots of each experiment in this run.
      - name: config_experiment_events
        description: The events that each experiment counts, or is triggered by.
