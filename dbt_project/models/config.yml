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
      - name: config_reads
        description: The days of each source that each study in this run reads.
      - name: config_excluded_days
        description: The days that each study leaves out. It is written only if there are any.
      - name: config_experiments
        description: The dates, windows, trigger and event slots of each experiment in this run.
      - name: config_experiment_events
        description: The events that each experiment counts, or is triggered by.
      - name: config_tv
        description: The campaign, dates and viewing rules of each TV study in this run.
      - name: config_tv_hours
        description: Each hour of a TV study's history and campaign, with its place in the week.
      - name: config_tv_networks
        description: The viewing data's name for a network in the spot log, where they differ.
      - name: config_tv_feeds
        description: How long after the logged time a feed shows a spot.
      - name: config_tv_events
        description: The events that each TV study counts.
      - name: config_advertisers
        description: The dates and events of each advertiser experiment in this run.
      - name: config_incrementality
        description: The campaign and dates of each incrementality study in this run.
      - name: config_incrementality_events
        description: The events that each of them reads.
