name: maintenance
description: Load triples, then two of four nodes are drained in turn. --mode kube,maint compares the schedulers.
load:
  start_rps: 40
  stages:
    - {duration: 2m, rps: 40}
    - {duration: 4m, rps: 120}
    - {duration: 24m, rps: 120}
workload: {service_time: 50ms, cpu_request: 1, cpu_limit: 1, startup: 45s, timeout: 5s}
hpa: {minReplicas: 2, maxReplicas: 12}
slo: {p95: 250ms}
nodes:
  - {name: worker, count: 4, cpu: 6}
maintenance: # announced at time zero, when every node already has a pod that no scheduler will move
  - {node: worker-1, start: 15m, duration: 5m, notice: 15m}
  - {node: worker-2, start: 22m, duration: 5m, notice: 22m}
arms:
  kube: {set: {scheduler: kube}}
  maint: {set: {scheduler: maint}}
