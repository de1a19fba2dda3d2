name: effect-connections
description: The spike, where the old pods stay overloaded until two fifths of the clients have reconnected.
load:
  warmup: 20s
  start_rps: 10
  stages:
    - {duration: 10s, rps: 10}
    - {duration: 0s, rps: 75}
    - {duration: 110s, rps: 75}
slo: {p95: 500ms}
workload:
  cpu_request: 100m
  cpu_limit: 100m
  service_time: 5ms
  concurrency: 1
  startup: 5s
  timeout: 2s
  routing: sticky
  connections: 100
  connection_age: 90s
hpa:
  minReplicas: 3
  maxReplicas: 8
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 30}}}]
  behavior: {scaleUp: {policies: [{type: Pods, value: 8, periodSeconds: 15}]}}
