apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: $name, namespace: $namespace}
spec:
  selector:
    matchLabels: {app: $name}
  podMetricsEndpoints: [{port: metrics, interval: $interval}]
