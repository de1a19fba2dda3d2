"""Kubernetes as plain values, which every layer shares: a pod, the workload, and the cluster's flags."""
