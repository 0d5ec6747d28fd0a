version: 2

models:
  - name: incrementality_opportunities
    description: Each chance to bid, whether or not the bid was submitted, counted once.
  - name: incrementality_events
    description: The conversions and retargeting events of the units that had such a chance.
