"""Runs experiments on a backend, and judges the simulator against live runs."""
