version: 2

models:
  - name: impact_series
    description: Each series' value on each day, with a flag where its rows disagree.
