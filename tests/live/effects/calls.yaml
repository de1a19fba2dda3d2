name: effect-calls
description: The front has room for the spike, and the one pod that it calls has not.
load:
  warmup: 20s
  start_rps: 10
  stages:
    - {duration: 10s, rps: 10}
    - {duration: 0s, rps: 45}
    - {duration: 110s, rps: 45}
slo: {p95: 500ms}
workload:
  cpu_request: 100m
  cpu_limit: 100m
  service_time: 5ms
  concurrency: 4
  startup: 5s
  timeout: 2s
  calls: [{service: back}]
hpa:
  minReplicas: 4
  maxReplicas: 5
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 30}}}]
  behavior: {scaleUp: {policies: [{type: Pods, value: 8, periodSeconds: 15}]}}
services:
  back:
    workload:
      cpu_request: 100m
      cpu_limit: 100m
      service_time: 5ms
      concurrency: 1
      startup: 5s
      timeout: 2s
    hpa:
      minReplicas: 1
      maxReplicas: 5
      metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 30}}}]
      behavior: {scaleUp: {policies: [{type: Pods, value: 8, periodSeconds: 15}]}}
