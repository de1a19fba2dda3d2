# Tuned by capsim in simulation, for short and p95 within 1s.
# adaptive was chosen. The plain HPA may do as well: add reactive to --mode to search it.
# On fresh seeds the choice meets the SLO: 0.00 ± 0.00 % of requests miss, and 5 % may. The scenario as it is has
# 77.01 ± 1.49 %, and the choice costs 114.4 % more.
# No later stretch was checked, since the load is not a trace. The settings are fitted to this one load.
# adaptive set the HPA's CPU target to 90 % as a backstop.
# adaptive at times put the HPA's CPU target out of reach, at 200 %.
hpa:
  minReplicas: 5
  maxReplicas: 8
  metrics:
  - type: Resource
    resource:
      name: cpu
      target:
        type: Utilization
        averageUtilization: 60
  behavior: null
policies:
  adaptive:
    miss_penalty: 5.0
    direct: true
    backstop: 0.9
    stand_back: 5m
    hold: 20s
    forecaster: seasonal
slo:
  p95: 1s
