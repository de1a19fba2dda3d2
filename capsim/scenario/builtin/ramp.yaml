name: ramp
description: A linear climb from 10 to 120 req/s over four minutes.
load:
  start_rps: 10
  stages:
    - {duration: 30s, rps: 10}
    - {duration: 4m, rps: 120}
    - {duration: 1m, rps: 120}
workload: {service_time: 50ms, cpu_request: 1, cpu_limit: 1, startup: 10s, timeout: 5s}
hpa: {minReplicas: 2, maxReplicas: 12}
slo: {p95: 250ms}
