# Measured from 'effect-spike-reactive-20270101T063018Z.csv'.
workload:
  startup: 5.7s # created to ready: mean of 5 pods, 5.5 to 5.8 s
  overhead: 0.36ms # least squares on every scrape of every pod
  idle_cpu: 0.0003 # least squares on every scrape of every pod
  startup_cpu: 142ms # CPU used by a pod's first scrape, before any request
cluster:
  container_start: 1.5s # created to started: mean of 5 pods, 0.7 to 1.7 s
  network_latency: 0.38ms # the 10th percentile of latency, less the time in the pod
