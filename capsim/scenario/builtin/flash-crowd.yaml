# Traffic: tweets that named AAPL on 31 March 2015, from the Numenta Anomaly Benchmark.
# Copyright 2014-2024 Numenta Inc., MIT licence.
name: flash-crowd
description: A real flash crowd on Twitter, five hours in half an hour, rescaled.
load:
  trace: builtin:flash-crowd
  peak_rps: 120
  speedup: 10
workload: {service_time: 50ms, cpu_request: 1, cpu_limit: 1, startup: 10s, timeout: 5s}
hpa: {minReplicas: 2, maxReplicas: 12}
slo: {p95: 250ms}
