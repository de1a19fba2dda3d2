name: grpc
description: Load doubles on 200 long connections, which reach new pods only as they reconnect.
load:
  start_rps: 120
  stages:
    - {duration: 3m, rps: 120}
    - {duration: 2m, rps: 240}
    - {duration: 15m, rps: 240}
workload:
  service_time: 20ms
  cpu_request: 1
  cpu_limit: 1
  startup: 10s
  timeout: 5s
  routing: sticky
  connections: 200
  connection_age: 5m
hpa: {minReplicas: 2, maxReplicas: 20}
slo: {p95: 250ms}
