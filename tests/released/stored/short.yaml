load:
  start_rps: 10
  stages: [{duration: 20s, rps: 10}, {duration: 5s, rps: 60}, {duration: 65s, rps: 60}]
hpa: {minReplicas: 2, maxReplicas: 8}
