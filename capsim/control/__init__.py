"""Queueing models, forecasts, policies and the floor rule. No I/O and no clock: pods and simulator share this code."""
