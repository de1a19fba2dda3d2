name: diurnal
description: A day in eight minutes, with a morning peak, a dip and a higher evening peak.
load:
  start_rps: 15
  stages: # 20 s stand for an hour, from 04:00
    - {duration: 40s, rps: 15}
    - {duration: 80s, rps: 90}
    - {duration: 60s, rps: 70}
    - {duration: 60s, rps: 80}
    - {duration: 60s, rps: 120}
    - {duration: 40s, rps: 110}
    - {duration: 80s, rps: 25}
    - {duration: 60s, rps: 15}
workload: {service_time: 50ms, cpu_request: 1, cpu_limit: 1, startup: 10s, timeout: 5s}
hpa: {minReplicas: 2, maxReplicas: 12}
slo: {p95: 250ms}
