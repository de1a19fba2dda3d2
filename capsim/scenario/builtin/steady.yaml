name: steady
description: A constant 120 req/s, with nothing to predict.
load:
  start_rps: 120
  stages:
    - {duration: 3m, rps: 120}
workload: {service_time: 50ms, cpu_request: 1, cpu_limit: 1, startup: 10s, timeout: 5s}
hpa: {minReplicas: 2, maxReplicas: 12}
slo: {p95: 250ms}
