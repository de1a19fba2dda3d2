name: retry-storm
description: A burst of half a minute makes clients retry, and their retries outlast it.
load:
  start_rps: 100
  stages:
    - {duration: 2m, rps: 100}
    - {duration: 0s, rps: 190}
    - {duration: 30s, rps: 190}
    - {duration: 0s, rps: 100}
    - {duration: 570s, rps: 100}
workload: {service_time: 50ms, cpu_request: 1, cpu_limit: 1, startup: 30s, timeout: 1s, abandoned: serve}
client: {retries: 3, backoff: 25ms}
hpa:
  minReplicas: 2
  maxReplicas: 14
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]
slo: {p95: 250ms}
arms:
  budget: {set: {client.budget: 0.2}}
