version: 2

models:
  - name: tv_channels
    description: The networks and feeds in the viewing data, and what became of their rows.
  - name: tv_airings
    description: The campaign's spots, each with its hour of the week and whether anyone's viewing can match it.
  - name: tv_exposures
    description: Which household saw which airing.
  - name: tv_habits
    description: >
      Each household's viewing, and its chance of meeting the spots. It has rows only where the
      household watched, never one for each spot.
  - name: tv_outcomes
    description: Each unit's conversions and their value, before and from the campaign's start.
  - name: tv_households
    description: Each household's propensity, and whether it is exposed, a control or neither.
