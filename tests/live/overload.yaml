name: overload
description: Three pods' worth of load on two. The warm-up has it too, so the HPA and the policy can act at once.
load:
  warmup: 30s
  start_rps: 60
  stages: [{duration: 30s, rps: 60}]
# Small pods leave the cores to a cluster of three nodes, and a short timeout ends a run sooner.
workload: {service_time: 5ms, cpu_request: 100m, cpu_limit: 100m, startup: 0s, timeout: 2s}
hpa: {minReplicas: 2, maxReplicas: 8}
cluster: {initial_replicas: 2}
