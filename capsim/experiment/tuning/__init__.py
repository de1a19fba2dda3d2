"""Finds the cheapest settings that meet the SLO, and checks them on data that it did not use.

See docs/method/tuning.md.
"""
