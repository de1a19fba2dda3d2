"""Holds the simulator to reality: measures a machine or a service, and compares simulation with what happened."""

VALIDATION_SEEDS = 30
