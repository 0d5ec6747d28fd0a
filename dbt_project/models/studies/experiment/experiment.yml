version: 2

models:
  - name: experiment_units
    description: >
      One row for each unit that a readout counts, with its totals and attributes. Python reads only
      counts, means and covariances of it.

  - name: experiment_days
    description: The daily profile of each experiment's events, by arm.
