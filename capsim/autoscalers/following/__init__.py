"""Metric delivery: the ScaledObject that follows a policy, and the query with which it falls back."""
