name: timer-bursts
description: Ten minutes of an Azure Function that has a burst every five, after a week of history.
load:
  trace: invocations.csv
  unit: count
  time_unit: m
  start: 7d
  duration: 10m
  history: 7d
  peak_rps: 120
  arrivals: even
  warmup: 30s
workload: {service_time: 50ms, startup: 60s}
hpa: {minReplicas: 2, maxReplicas: 12}
cluster: {scrape_interval: 5s}
scaler: {delivery: metric}
arms:
  rival: {set: {hpa.minReplicas: 6, hpa.targetCPUUtilizationPercentage: 76}}
  dearer-rival: {set: {hpa.minReplicas: 7, hpa.targetCPUUtilizationPercentage: 76}}
