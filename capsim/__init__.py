"""Measure whether scaling ahead of load beats the Kubernetes HPA."""

__version__ = "0.1.0"
