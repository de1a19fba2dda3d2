"""Knative Serving 1.23: its pod autoscaler, the KPA, without the activator."""
