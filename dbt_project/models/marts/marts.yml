version: 2

models:
  - name: identities
    description: >
      The user that each anonymous id stands for, in every source. An id that several users share
      stands for none.

  - name: repeated_events
    description: >
      The rows of each event id that a source repeats. Exact copies count once, a correction or a
      retry supersedes a row, and rows that differ in any other way all count.

  - name: source_rows
    description: >
      The one scan of every source. It keeps each distinct row of a sample of units, which is all of
      them up to a million rows, and adds up the other rows by hour.

  - name: source_days
    description: >
      Counts, a checksum and a profile of each source's rows by topic and day. It feeds the health
      checks and the exclusion counts, and shows which days have changed.
    columns:
      - name: day
        description: Days since 1970 in the project's time zone; NULL for rows with no time.

  - name: study_versions
    description: >
      A hash of each study's settings and of the days that it reads. The marts of kinds other than
      experiments are rebuilt for a study when this changes.

  - name: exposure_versions
    description: A hash of each experiment's dates and of the assignments within them.

  - name: exposures
    description: Each unit's arm and first assignment in each experiment.
    data_tests:
      - complete:
          arguments:
            columns: [unit_id, arm, assigned_at_us]
    columns:
      - name: excluded_because
        description: Why no readout counts the unit; NULL if it counts.
      - name: rolled_out_at_us
        description: When the log shows that the arms stopped differing. Every window ends there.
      - name: credited_source
        description: The source whose row is counted as included; the unit's others are repeats.

  - name: cohorts
    description: The unit of incremental work for triggers and conversions.
    columns:
      - name: version
        data_tests: [unique]

  - name: triggers
    description: The sessions, or units, that met an experiment's trigger within their window.

  - name: conversions
    description: >
      Each unit's event totals in three phases: `pre` before assignment, `triggered`, and the `rest`
      of its window.
    data_tests: [current_versions_only]

  - name: unit_events
    description: The single events of those metrics that need them, for quantiles and daily effects.

  - name: auction_candidates
    description: Each ad that competed in each auction, with gaps filled and impossible rows flagged.

  - name: unit_attributes
    description: Each unit's attributes, with a flag on any that its rows disagree about.
