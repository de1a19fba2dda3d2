"""The readers that make a scenario: YAML, traces, manifests, and a service's history in Prometheus."""
