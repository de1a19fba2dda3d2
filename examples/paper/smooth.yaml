description: A day of a database's queries, which change slowly.
load:
  trace: database.csv
  unit: rate
  time_unit: m
  start: 7d
  duration: 1d
  history: 7d
  peak_rps: 120
