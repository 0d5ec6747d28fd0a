version: 2

models:
  - name: kpi_traffic
    description: The traffic with its day and its features. A missing value counts as zero.
