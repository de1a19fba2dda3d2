# docs/how-to/deploy.md is the manual.

# What `capsim image --registry REPOSITORY` prints. With `--policy MODULE:CLASS` it holds a policy of your own.
image: ""
imagePullSecrets: []

prometheus:
  # With its path, if it has one: https://mimir.monitoring.svc:8443/prometheus
  url: ""
  # token, username, password, ca, cert and key are each a SECRET/KEY of this namespace, and so are the values of
  # secret_headers. headers are sent as they are: {X-Scope-OrgID: shop}
  login: {}
  # Send a token of the predictor's own ServiceAccount, which the kubelet rotates.
  serviceAccountToken: false
  # In a store of several clusters, what picks this one's series of kube-state-metrics: {cluster: eu-1}
  labels: {}

# The only namespaces to serve, and to have rights in. With none, all.
namespaces: []

# Policies by NAMESPACE/DEPLOYMENT, as `capsim tune` and `capsim deploy --values` write them. An HPA may carry its
# own, in the annotation capsim/policy.
services: {}

predictor:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

scaler:
  # Metric delivery needs none, and capsim then has no right to write.
  enabled: true
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}

# A class of yours. With none the chart makes one of this value, which never preempts.
priorityClassName: ""
priority: 1000000
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []

networkPolicy:
  enabled: true
  # Where Prometheus, or whatever scrapes for it, runs: by default `monitoring`. The namespace of a prometheus.url
  # with .svc counts too. Any other URL's port is open to every address.
  monitoringNamespaces: []
  apiServerPorts: [443, 6443, 8443]
  # With none, those ports are open to every address. `kubectl -n default get endpointslice kubernetes` shows yours.
  apiServerCIDRs: []

# These are made where the cluster has the Prometheus operator's kinds.
serviceMonitor:
  enabled: true
  # Those that your Prometheus selects by, such as {release: kube-prometheus-stack}. The alert rules get them too.
  labels: {}
  # Metric delivery was simulated with scaler.scrape_interval, which is 5s too.
  interval: 5s
alerts:
  enabled: true

# A ConfigMap, for Grafana's sidecar.
dashboard:
  enabled: true
  labels: {grafana_dashboard: "1"}
