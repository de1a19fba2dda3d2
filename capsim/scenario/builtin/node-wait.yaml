name: node-wait
description: Load climbs fourfold in four minutes, and the new pods wait three for their nodes.
load:
  start_rps: 60
  arrivals: poisson
  stages:
    - {duration: 10m, rps: 60}
    - {duration: 4m, rps: 240}
    - {duration: 10m, rps: 240}
    - {duration: 4m, rps: 60}
    - {duration: 32m, rps: 60}
workload: {service_time: 50ms, startup: 20s, memory_request: 1Gi}
hpa: {minReplicas: 2, maxReplicas: 40}
node_pools:
  - {name: general, cpu: 4, memory: 16Gi, price: 0.19, min: 1, max: 20, boot: 3m, daemonsets: {cpu: 300m, memory: 512Mi, pods: 3}}
