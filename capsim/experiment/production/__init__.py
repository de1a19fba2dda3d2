"""Fits a scenario to a service's own history in Prometheus, and holds the simulator to that history."""
