description: A day of a function with bursts that nothing predicts.
load:
  trace: functions.csv
  column: f_704b0cff
  unit: count
  time_unit: m
  start: 7d
  duration: 1d
  history: 7d
  peak_rps: 120
