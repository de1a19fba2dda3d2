name: spike
description: Three quiet minutes, twelve times the load for three, then quiet again.
load:
  start_rps: 10
  stages:
    - {duration: 3m, rps: 10}
    - {duration: 0s, rps: 120}
    - {duration: 3m, rps: 120}
    - {duration: 0s, rps: 10}
    - {duration: 3m, rps: 10}
workload: {service_time: 50ms, cpu_request: 1, cpu_limit: 1, startup: 10s, timeout: 5s}
hpa: {minReplicas: 2, maxReplicas: 12}
slo: {p95: 250ms}
