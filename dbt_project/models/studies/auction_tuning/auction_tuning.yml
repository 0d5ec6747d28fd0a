version: 2

models:
  - name: tuning_days
    description: The candidates of each source and day, and how many of them are impossible.
