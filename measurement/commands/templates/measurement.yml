# Point the sources at your data, then run `measure validate` and `measure run`.

# Left out, the warehouse is DuckDB in this folder.
# warehouse: {url: "${WAREHOUSE_URL}"}    # postgresql://USER:PASSWORD@HOST/DATABASE
# warehouse: {spark: "spark://HOST:7077"}

timezone: UTC                             # where days begin

# owners:                                 # who is alerted, as Apprise URLs
#   growth: {notify: ["${GROWTH_SLACK_URL}"]}

sources:
  ab_log:
    role: assignments                     # unit_id, arm, [assigned_at], [experiment_id]
    file: data/assignments.csv            # CSV or Parquet; or `table: SCHEMA.NAME`
    # columns: {unit_id: account}         # only the names that differ
  activity:
    role: events                          # unit_id, event, occurred_at, [value], [session_id], [event_id]
    file: data/events.csv
    # timezone: Asia/Tokyo                # for times with no offset; UTC by default
    # constants: {event: purchase}        # if the file has no event column
    # owner: growth
  # customers:
  #   role: units                         # unit_id, then any attributes
  #   file: data/customers.csv

metrics:
  revenue: {event: purchase, aggregate: sum}    # sum, count or any
  orders: {event: purchase, aggregate: count}
  order_value: {ratio: [revenue, orders]}       # add `per_unit: true` for the mean of units' ratios
  # spend: {column: spend}                      # from a units source
  # latency: {event: page_load, aggregate: quantile, quantile: 0.95, good: down}

studies:
  checkout:
    kind: experiment                      # or tv, incrementality, impact, kpi_change: see docs/
    control: old
    metrics: [revenue, order_value]
    # start: 2026-03-01
    # end: 2026-03-14                     # inclusive; leave it out while the study is open-ended
    # allocation: {old: 9, new: 1}        # equal by default
    # window_days: 7                      # outcomes count for this long after a unit's assignment
    # pre_days: 28                        # the metrics before assignment narrow the intervals
    # covariates: [tenure]                # so do columns of a units source
    # trigger: {event: checkout_viewed, scope: session}    # or unit, or onward
    # segments: [country]                 # columns of a units source, fixed before assignment
    # primary: [revenue]                  # what decides whether to ship; by default every metric
    # guardrails: [order_value]           # what must not get worse
    # margins: {order_value: 2%}          # by more than this
    # owner: growth
