# Measured from 'azure_llm_2023_conv-predictive-20261225T102902Z.csv'.
workload:
  startup: 11.6s # created to ready: mean of 8 pods, 10.8 to 12.8 s
  overhead: 0.44ms # least squares on every scrape of every pod
  idle_cpu: 0.0028 # least squares on every scrape of every pod
  startup_cpu: 189ms # CPU used by a pod's first scrape, before any request
cluster:
  container_start: 2s # created to started: mean of 8 pods, 1.7 to 2.8 s
  network_latency: 1.16ms # the 10th percentile of latency, less the time in the pod
