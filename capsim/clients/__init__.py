"""The clients of Kubernetes and Prometheus."""
