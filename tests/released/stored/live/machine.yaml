# Measured from 'spike-predictive-20261226T085430Z-seed1.csv'.
workload:
  startup: 10.7s # created to ready: mean of 10 pods, 10.2 to 11.4 s
  overhead: 0.21ms # least squares on every scrape of every pod
  idle_cpu: 0.0035 # least squares on every scrape of every pod
  startup_cpu: 196ms # CPU used by a pod's first scrape, before any request
cluster:
  container_start: 1.5s # created to started: mean of 10 pods, 1.2 to 2.3 s
  network_latency: 1.22ms # the 10th percentile of latency, less the time in the pod
