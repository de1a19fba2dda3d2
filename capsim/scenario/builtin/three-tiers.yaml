name: three-tiers
description: Load triples on a front end that calls an API, which calls a database of a fixed size.
load:
  start_rps: 60
  stages:
    - {duration: 3m, rps: 60}
    - {duration: 0s, rps: 180}
    - {duration: 9m, rps: 180}
workload:
  {service_time: 50ms, concurrency: 16, cpu_request: 1, cpu_limit: 1, startup: 20s, timeout: 5s, calls: [{service: api}]}
hpa: {minReplicas: 2, maxReplicas: 20}
services:
  api:
    workload: {service_time: 10ms, concurrency: 16, startup: 20s, timeout: 2s, calls: [{service: db, count: 2}]}
    hpa: {minReplicas: 2, maxReplicas: 12}
  db:
    workload: {service_time: 2ms, concurrency: 20, timeout: 1s}
    hpa: {minReplicas: 1, maxReplicas: 1}
slo: {p95: 250ms}
arms:
  slow-db: {set: {services.db.workload.service_time: 3500us}}
