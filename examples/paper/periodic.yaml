description: A day of a function whose load swings about once an hour.
load:
  trace: functions.csv
  column: f_e369a477
  unit: count
  time_unit: m
  start: 7d
  duration: 1d
  history: 7d
  peak_rps: 120
