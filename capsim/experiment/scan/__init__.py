"""`capsim scan`: every autoscaled service is measured, replayed, and if the replay matches, tuned.

See docs/method/scanning.md.
"""
