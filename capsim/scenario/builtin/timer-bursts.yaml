# Traffic: function f44479da of Microsoft Azure's Functions trace of 2019, as calls a minute.
# Licence: CC BY 4.0, https://creativecommons.org/licenses/by/4.0/. Cite Shahrad et al., USENIX ATC 2020.
name: timer-bursts
description: Ten minutes with a burst every five, after a week of history. Such traffic suits prediction best.
load:
  trace: builtin:timer-bursts
  unit: count
  time_unit: m
  start: 7d
  duration: 10m
  history: 7d
  peak_rps: 120
workload: {service_time: 50ms, cpu_request: 1, cpu_limit: 1, startup: 60s, timeout: 5s}
hpa: {minReplicas: 2, maxReplicas: 12}
slo: {p95: 250ms}
scaler: {delivery: metric}
