name: effect-probes
description: A shorter spike, in which pods turn unready and restart, so that the HPA has no sample until it is over.
load:
  warmup: 20s
  start_rps: 10
  stages:
    - {duration: 10s, rps: 10}
    - {duration: 0s, rps: 75}
    - {duration: 55s, rps: 75}
    - {duration: 0s, rps: 25}
    - {duration: 55s, rps: 25}
slo: {p95: 500ms}
workload:
  cpu_request: 100m
  cpu_limit: 100m
  service_time: 5ms
  concurrency: 1
  startup: 5s
  timeout: 2s
  readiness: {periodSeconds: 2, failureThreshold: 3}
  liveness: {periodSeconds: 3, failureThreshold: 3}
hpa:
  minReplicas: 3
  maxReplicas: 8
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 30}}}]
  behavior: {scaleUp: {policies: [{type: Pods, value: 8, periodSeconds: 15}]}}
