"""Kubernetes' HorizontalPodAutoscaler controller, rule for rule. The simulator and `capsim hpa replay` share it."""
