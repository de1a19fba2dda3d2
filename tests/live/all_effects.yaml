name: all-effects
description: Two pods that serve under 20 req/s each meet 80, with every effect on.
load:
  warmup: 20s
  start_rps: 10
  stages:
    - {duration: 10s, rps: 10}
    - {duration: 0s, rps: 80}
    - {duration: 20s, rps: 80}
slo: {p95: 500ms}
workload:
  cpu_request: 100m
  cpu_limit: 100m
  service_time: 5ms
  concurrency: 2
  startup: 2s
  timeout: 1s
  warmup: {factor: 20, time: 10m}
  routing: sticky
  connections: 40
  calls: [{service: back}]
  readiness: {periodSeconds: 1, failureThreshold: 2}
  liveness: {periodSeconds: 2, failureThreshold: 3}
client: {retries: 1}
hpa: {minReplicas: 2, maxReplicas: 2}
services:
  back:
    workload: {cpu_request: 200m, cpu_limit: 200m, service_time: 2ms, startup: 0s}
    hpa: {minReplicas: 1, maxReplicas: 1}
