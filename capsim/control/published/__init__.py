"""Our implementations of published methods, to compare with in a paper.

docs/reference/policies.md says where each differs.
"""
