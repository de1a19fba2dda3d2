kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
    extraPortMappings:
      - {containerPort: 30080, hostPort: 30080, listenAddress: 127.0.0.1} # echo
      - {containerPort: 30090, hostPort: 30090, listenAddress: 127.0.0.1} # Prometheus
      - {containerPort: 30030, hostPort: 30030, listenAddress: 127.0.0.1} # Grafana
