version: 2

models:
  - name: stg_assignments
    description: >
      Every assignments source under the role's column names. Ids are text, and times are
      microseconds since 1970 in UTC.
  - name: stg_events
    description: Every events source, likewise. A bare date becomes its day's last instant.
  - name: stg_distinct_events
    description: The events, with one row for each repeated event id.
  - name: stg_units
    description: Every units source, with the attributes that some study uses.
  - name: stg_tv_spots
    description: Every spot log, with broadcast days turned into instants.
  - name: stg_tv_viewing
    description: Every viewing log, likewise.
  - name: stg_auctions
    description: Every auctions source.
  - name: stg_series
    description: Every series source.
  - name: stg_traffic
    description: Every traffic source.
