"""The screening model: a search's quick look at a setting, at a cost that neither the rate nor the pods raise.

Pods that were created together share one queue length. docs/method/comparison.md gives the method.
"""
