name: jvm
description: Load doubles on a service whose new pods are slow until the JIT has warmed up.
load:
  start_rps: 120
  stages:
    - {duration: 3m, rps: 120}
    - {duration: 3m, rps: 240}
    - {duration: 14m, rps: 240}
workload:
  service_time: 20ms
  concurrency: 8
  cpu_request: 1
  cpu_limit: 1
  startup: 45s
  startup_cpu: 30s
  warmup: {factor: 3, time: 60s}
  timeout: 5s
hpa: {minReplicas: 2, maxReplicas: 20}
slo: {p95: 250ms}
