version: 2

models:
  - name: advertiser_pairs
    description: Each advertiser's pair and arm, as its source has them.
  - name: advertiser_totals
    description: Each advertiser's events before the start and during the study.
