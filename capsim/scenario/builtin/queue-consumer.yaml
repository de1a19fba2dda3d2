name: queue-consumer
description: Two batches of Kafka messages, with a pause between in which KEDA scales the consumers to zero.
load:
  start_rps: 0
  stages:
    - {duration: 1m, rps: 0}
    - {duration: 2m, rps: 40}
    - {duration: 6m, rps: 40}
    - {duration: 0s, rps: 0}
    - {duration: 10m, rps: 0}
    - {duration: 0s, rps: 25}
    - {duration: 6m, rps: 25}
workload: {service_time: 200ms, cpu_request: 1, cpu_limit: 1, startup: 20s}
queue: {partitions: 12}
keda:
  minReplicaCount: 0
  maxReplicaCount: 12
  triggers:
    - {type: kafka, metadata: {bootstrapServers: "kafka:9092", consumerGroup: workers, topic: orders, lagThreshold: "50"}}
slo: {p95: 60s}
