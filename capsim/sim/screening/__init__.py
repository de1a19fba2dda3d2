"""The screening model: a search's quick look at a setting, at a cost that neither the rate nor the pods raise.

Pods that were created together share one queue length. docs/search.md gives the method and how far it is off.
"""
