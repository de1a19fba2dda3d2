# What every mode and rival runs on.
workload: {service_time: 50ms, cpu_request: 1, cpu_limit: 1, startup: 60s}
hpa: {minReplicas: 2, maxReplicas: 20, targetCPUUtilizationPercentage: 60}
slo: {p95: 250ms}
cluster: {scrape_interval: 15s}
scaler: {delivery: metric}
