name: spike
description: Three quiet minutes, twelve times the load for three, then quiet again.
load:
  column: null
  unit: null
  step: null
  time_column: null
  timezone: null
  date_order: null
  decimal: null
  start_rps: 10.0
  stages:
  - duration: 3m
    rps: 10.0
  - duration: 0s
    rps: 120.0
  - duration: 3m
    rps: 120.0
  - duration: 0s
    rps: 10.0
  - duration: 3m
    rps: 10.0
  arrivals: even
  warmup: 1m
  duration: null
  peak_rps: null
  speedup: 1.0
  trace: null
  start: null
  history: null
workload:
  service_time: 3.75ms
  distribution: fixed
  variation: 1.0
  overhead: 0.75ms
  wait_time: 0s
  concurrency: 1
  queue_limit: 1000
  idle_cpu: 0.0
  container: echo
  cpu_request: 0.09
  cpu_limit: 0.09
  sidecars: []
  startup: 10s
  startup_cpu: 0s
  shutdown: 2s
  timeout: 5s
  routing: random
  connections: 100
hpa:
  minReplicas: 2
  maxReplicas: 12
  metrics:
  - type: Resource
    resource:
      name: cpu
      target:
        type: Utilization
        averageUtilization: 60
slo:
  p95: 250ms
policies: {}
scaler:
  down_delay: 1m
  poll_interval: 1s
cluster:
  initial_replicas: null
  hpa_period: 15s
  hpa_tolerance: 0.1
  hpa_downscale_stabilization: 5m
  hpa_cpu_initialization_period: 5m
  hpa_initial_readiness_delay: 30s
  hpa_immediate_reconcile: false
  hpa_rate_window: 1m
  kubelet_sample_min: 10s
  kubelet_sample_max: 20s
  metrics_resolution: 15s
  scrape_interval: 5s
  discovery_interval: 5s
  container_start: 1s
  endpoint_delay: 500ms
  network_latency: 0s
  cfs_period: 100ms
