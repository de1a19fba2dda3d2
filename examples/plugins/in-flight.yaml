description: A spike, under the HPA and under the autoscaler of in_flight.py.
load:
  start_rps: 10
  stages: [{duration: 1m, rps: 10}, {duration: 10s, rps: 120}, {duration: 3m, rps: 120}, {duration: 2m, rps: 10}]
arms:
  in-flight:
    set:
      custom_autoscaler: {kind: "in_flight:InFlight", minReplicas: 2, maxReplicas: 12, settings: {target: 0.7}}
