name: short-spike
description: Long enough for both the scaler and the HPA to act, and no longer.
load:
  warmup: 45s
  start_rps: 10
  stages:
    - {duration: 15s, rps: 10}
    - {duration: 0s, rps: 80}
    - {duration: 75s, rps: 80}
workload: {startup: 2s}
hpa: {minReplicas: 2, maxReplicas: 12}
